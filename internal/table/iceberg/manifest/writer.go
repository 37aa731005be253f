package manifest

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// Header is what a manifest says of the table.
type Header struct {
	FormatVersion int
	// Schema is the JSON of the table's schema, and Spec that of the fields of the partition spec.
	Schema, Spec     string
	SchemaID, SpecID int
	Partition        []PartitionField
	HoldsDeletes     bool
}

// Writer writes one manifest.
type Writer struct {
	header   Header
	file     *containerWriter
	manifest Manifest
	// least and greatest are the bounds of each partition field so far.
	least, greatest []value.Value
}

// NewWriter starts the manifest at a path, for the snapshot with this id and sequence number.
func NewWriter(out io.Writer, header Header, path string, snapshotID, sequence int64) (*Writer, error) {
	schema, err := header.avroSchema()
	if err != nil {
		return nil, errs.Unsupported.Errorf("the manifest %s cannot be written: %w", path, err)
	}
	content := "data"
	if header.HoldsDeletes {
		content = "deletes"
	}
	count := len(header.Partition)
	return &Writer{
		header: header, least: make([]value.Value, count), greatest: make([]value.Value, count),
		file: newContainerWriter(out, schema, map[string]string{
			"schema": header.Schema, "schema-id": strconv.Itoa(header.SchemaID), "content": content,
			"partition-spec": header.Spec, "partition-spec-id": strconv.Itoa(header.SpecID),
			"format-version": strconv.Itoa(header.FormatVersion),
		}),
		manifest: Manifest{
			Path: path, SpecID: header.SpecID, HoldsDeletes: header.HoldsDeletes, SnapshotID: snapshotID,
			Sequence: sequence, LeastSequence: sequence, FirstRowID: Absent, Partitions: make([]Summary, count),
		},
	}, nil
}

// Add appends an entry. One that is Added may leave its sequence numbers Absent, to inherit them.
func (w *Writer) Add(e *Entry) error {
	to := appendLongs(w.file.records, int64(e.Status))
	to = appendOptional(appendOptional(appendOptional(to, e.SnapshotID), e.Sequence), e.FileSequence)
	to = appendBytes(appendBytes(appendLongs(to, int64(e.Content)), e.Path), e.Format)
	for i, field := range w.header.Partition {
		if e.Partition[i] == nil {
			to = append(to, null)
			continue
		}
		var fits bool
		to, fits = field.Type.appendAvro(append(to, present), e.Partition[i])
		if !fits {
			return errs.Data.Errorf("the partition value %q of %s is no %s", field.Name, e.Path, field.Type)
		}
	}
	to = appendLongs(to, e.Rows, e.Size)
	to = e.NaNs.appendAvro(e.Nulls.appendAvro(e.Values.appendAvro(e.Sizes.appendAvro(to))))
	to = appendOptionalBytes(e.Upper.appendAvro(e.Lower.appendAvro(to)), e.KeyMetadata)
	to = appendOptionalArray(to, len(e.SplitOffsets), appendLongs(nil, e.SplitOffsets...))
	to = appendOptionalArray(to, len(e.EqualityIDs), appendLongs(nil, e.EqualityIDs...))
	to = appendOptionalBytes(appendOptional(to, e.SortOrderID), e.DataFile)
	if w.header.FormatVersion >= 3 {
		to = appendOptional(appendOptional(appendOptional(to, e.FirstRowID), e.Offset), e.Length)
	}
	w.file.records = to
	w.count(e)
	return w.file.endRecord()
}

func (w *Writer) count(e *Entry) {
	m := &w.manifest
	m.Files[e.Status]++
	m.Rows[e.Status] += e.Rows
	if e.Status != Deleted && e.Sequence != Absent {
		m.LeastSequence = min(m.LeastSequence, e.Sequence)
	}
	for i, v := range e.Partition {
		switch f, isFloat := v.(float64); {
		case v == nil:
			m.Partitions[i].HasNull = true
		case isFloat && math.IsNaN(f):
			m.Partitions[i].MayHaveNaN = true
		case w.least[i] == nil:
			w.least[i], w.greatest[i] = v, v
		case isFloat: // these put -0 before 0
			w.least[i], w.greatest[i] = min(w.least[i].(float64), f), max(w.greatest[i].(float64), f)
		case value.Compare(v, w.least[i]) < 0:
			w.least[i] = v
		case value.Compare(v, w.greatest[i]) > 0:
			w.greatest[i] = v
		}
	}
}

// Bytes returns about how large the manifest is so far.
func (w *Writer) Bytes() int64 { return w.file.written }

// Finish writes what is left, and returns the manifest's entry for the list.
func (w *Writer) Finish() (Manifest, error) {
	err := w.file.flush()
	w.manifest.Size = w.file.written
	for i, field := range w.header.Partition {
		if summary := &w.manifest.Partitions[i]; w.least[i] != nil {
			summary.Lower, summary.Upper = field.Type.Encode(w.least[i]), field.Type.Encode(w.greatest[i])
		}
	}
	for i, field := range w.header.Partition {
		if field.Type == "uuid" && w.least[i] != w.greatest[i] { // readers disagree on the order of UUIDs
			w.manifest.Partitions = nil
		}
	}
	return w.manifest, err
}

func (h Header) avroSchema() (string, error) {
	var partition []string
	for _, field := range h.Partition {
		avro, err := field.Type.avro(field.ID)
		if err != nil {
			return "", err
		}
		partition = append(partition, optional(avroName(field.Name), field.ID, avro))
	}
	file := []string{
		required("content", 134, `"int"`), required("file_path", 100, `"string"`),
		required("file_format", 101, `"string"`), required("partition", 102, recordOf("r102", partition...)),
		required("record_count", 103, `"long"`), required("file_size_in_bytes", 104, `"long"`),
		optional("column_sizes", 108, mapOf(117, `"long"`)), optional("value_counts", 109, mapOf(119, `"long"`)),
		optional("null_value_counts", 110, mapOf(121, `"long"`)),
		optional("nan_value_counts", 137, mapOf(138, `"long"`)),
		optional("lower_bounds", 125, mapOf(126, `"bytes"`)), optional("upper_bounds", 128, mapOf(129, `"bytes"`)),
		optional("key_metadata", 131, `"bytes"`), optional("split_offsets", 132, listOf(133, `"long"`)),
		optional("equality_ids", 135, listOf(136, `"int"`)), optional("sort_order_id", 140, `"int"`),
		optional("referenced_data_file", 143, `"string"`),
	}
	if h.FormatVersion >= 3 {
		file = append(file, optional("first_row_id", 142, `"long"`), optional("content_offset", 144, `"long"`),
			optional("content_size_in_bytes", 145, `"long"`))
	}
	return recordOf("manifest_entry", required("status", 0, `"int"`), optional("snapshot_id", 1, `"long"`),
		optional("sequence_number", 3, `"long"`), optional("file_sequence_number", 4, `"long"`),
		required("data_file", 2, recordOf("r2", file...))), nil
}

// avroName escapes what Avro does not allow in a name, as other writers do.
func avroName(name string) string {
	var safe strings.Builder
	for i, c := range name {
		switch isDigit := '0' <= c && c <= '9'; {
		case c == '_', 'a' <= c|0x20 && c|0x20 <= 'z', isDigit && i > 0:
			safe.WriteRune(c)
		case isDigit:
			safe.WriteString("_" + string(c))
		default:
			fmt.Fprintf(&safe, "_x%X", c)
		}
	}
	return safe.String()
}

func required(name string, id int, avro string) string {
	return fmt.Sprintf(`{"name":"%s","type":%s,"field-id":%d}`, name, avro, id)
}

func optional(name string, id int, avro string) string {
	return fmt.Sprintf(`{"name":"%s","type":["null",%s],"default":null,"field-id":%d}`, name, avro, id)
}

func recordOf(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":"%s","fields":[%s]}`, name, strings.Join(fields, ","))
}

func listOf(id int, avro string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, avro, id)
}

func mapOf(keyID int, avro string) string {
	pair := recordOf(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required("key", keyID, `"int"`),
		required("value", keyID+1, avro))
	return fmt.Sprintf(`{"type":"array","items":%s,"logicalType":"map"}`, pair)
}
