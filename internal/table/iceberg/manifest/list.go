package manifest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
)

// Manifest is an entry of a manifest list.
type Manifest struct {
	Path         string
	Size         int64
	SpecID       int
	HoldsDeletes bool
	// SnapshotID and Sequence are those of the snapshot that wrote it. LeastSequence is the least of its live files.
	SnapshotID, Sequence, LeastSequence int64
	// Files and Rows count the entries, and their rows, by Status. In version 1 they may be Absent.
	Files, Rows [3]int64
	// Partitions has a summary for each field of the spec, or none.
	Partitions  []Summary
	KeyMetadata []byte
	FirstRowID  int64
}

// Summary bounds one partition field in a manifest. A bound that is not known is nil.
type Summary struct {
	HasNull, MayHaveNaN bool
	Lower, Upper        []byte
}

// Unlisted returns a manifest that a snapshot of version 1 names without a list. Its size and counts are Absent.
func Unlisted(path string) Manifest {
	absent := [3]int64{Absent, Absent, Absent}
	return Manifest{Path: path, Size: Absent, SnapshotID: Absent, Files: absent, Rows: absent, FirstRowID: Absent}
}

// ReadSpecID reads the id of the partition spec from the header of a manifest.
func ReadSpecID(stream io.Reader, name string) (id int, _ error) {
	found := errors.New("the header was read")
	err := readContainer(name, stream, func(metadata map[string]string) binding {
		id, _ = strconv.Atoi(metadata["partition-spec-id"]) // the first spec needs no id
		return skip
	}, func() error { return found })
	if errors.Is(err, found) {
		return id, nil
	}
	return id, err
}

// HasCounts reports whether the list counts the manifest's files and rows.
func (m *Manifest) HasCounts() bool { return min(slices.Min(m.Files[:]), slices.Min(m.Rows[:])) >= 0 }

// LiveFiles counts the entries that are not Deleted, if the manifest has counts.
func (m *Manifest) LiveFiles() int64 { return m.Files[Existing] + m.Files[Added] }

// LiveRows counts their rows.
func (m *Manifest) LiveRows() int64 { return m.Rows[Existing] + m.Rows[Added] }

// IsEmpty reports whether the manifest is known to have no live file.
func (m *Manifest) IsEmpty() bool { return m.Files[Existing] == 0 && m.Files[Added] == 0 }

// ReadList reads a manifest list. The name is for errors.
func ReadList(stream io.Reader, name string) (manifests []Manifest, _ error) {
	blank := Summary{MayHaveNaN: true}
	m, summary, content := Unlisted(""), blank, 0
	summaries := array(record(fields{
		509: boolean(&summary.HasNull), 518: boolean(&summary.MayHaveNaN),
		510: bytesOf(&summary.Lower), 511: bytesOf(&summary.Upper),
	}), func() {
		summary.Lower, summary.Upper = bytes.Clone(summary.Lower), bytes.Clone(summary.Upper)
		m.Partitions, summary = append(m.Partitions, summary), blank
	})
	partitions := func(n *node) read {
		readSummaries := summaries.bind(n)
		return func(d *decoder) {
			m.Partitions = []Summary{}
			readSummaries(d)
		}
	}
	entry := record(fields{
		500: bytesOf(&m.Path), 501: integer(&m.Size), 502: integer(&m.SpecID), 517: integer(&content),
		515: integer(&m.Sequence), 516: integer(&m.LeastSequence), 503: integer(&m.SnapshotID),
		504: integer(&m.Files[Added]), 505: integer(&m.Files[Existing]), 506: integer(&m.Files[Deleted]),
		512: integer(&m.Rows[Added]), 513: integer(&m.Rows[Existing]), 514: integer(&m.Rows[Deleted]),
		507: partitions, 519: bytesOf(&m.KeyMetadata), 520: integer(&m.FirstRowID),
	})
	err := readContainer(name, stream, func(map[string]string) binding { return entry }, func() error {
		if m.Path == "" || m.Size < 0 || content != 0 && content != 1 {
			return Damaged(name, errors.New("a manifest lacks its path, its size or its content"))
		}
		m.HoldsDeletes, m.KeyMetadata = content == 1, bytes.Clone(m.KeyMetadata)
		manifests, m, content = append(manifests, m), Unlisted(""), 0
		return nil
	})
	return manifests, err
}

// ListHeader is what a manifest list says of its snapshot. ParentID is Absent for the first.
type ListHeader struct {
	FormatVersion                              int
	SnapshotID, ParentID, Sequence, FirstRowID int64
}

// WriteList writes a manifest list. Every manifest must have its counts.
func WriteList(out io.Writer, header ListHeader, manifests []Manifest) error {
	metadata := map[string]string{
		"snapshot-id": strconv.FormatInt(header.SnapshotID, 10), "parent-snapshot-id": "null",
		"sequence-number": strconv.FormatInt(header.Sequence, 10), "format-version": strconv.Itoa(header.FormatVersion),
	}
	if header.ParentID != Absent {
		metadata["parent-snapshot-id"] = strconv.FormatInt(header.ParentID, 10)
	}
	if header.FormatVersion >= 3 {
		metadata["first-row-id"] = strconv.FormatInt(header.FirstRowID, 10)
	}
	file := newContainerWriter(out, listSchema(header.FormatVersion), metadata)
	for i := range manifests {
		file.records = manifests[i].appendAvro(file.records, header.FormatVersion)
		if err := file.endRecord(); err != nil {
			return err
		}
	}
	return file.flush()
}

func (m *Manifest) appendAvro(to []byte, formatVersion int) []byte {
	var content int64
	if m.HoldsDeletes {
		content = 1
	}
	to = appendLongs(appendBytes(to, m.Path), m.Size, int64(m.SpecID), content, m.Sequence, m.LeastSequence,
		m.SnapshotID, m.Files[Added], m.Files[Existing], m.Files[Deleted],
		m.Rows[Added], m.Rows[Existing], m.Rows[Deleted])
	var summaries []byte
	for _, summary := range m.Partitions {
		summaries = appendBool(append(appendBool(summaries, summary.HasNull), present), summary.MayHaveNaN)
		for _, bound := range [][]byte{summary.Lower, summary.Upper} {
			if bound == nil {
				summaries = append(summaries, null)
			} else {
				summaries = appendBytes(append(summaries, present), bound)
			}
		}
	}
	if len(summaries) == 0 && m.Partitions != nil { // some readers expect a list for a spec without fields
		to = append(to, present, 0)
	} else {
		to = appendOptionalArray(to, len(m.Partitions), summaries)
	}
	to = appendOptionalBytes(to, m.KeyMetadata)
	if formatVersion >= 3 {
		to = appendOptional(to, m.FirstRowID)
	}
	return to
}

func listSchema(formatVersion int) string {
	summary := recordOf("r508", required("contains_null", 509, `"boolean"`), optional("contains_nan", 518, `"boolean"`),
		optional("lower_bound", 510, `"bytes"`), optional("upper_bound", 511, `"bytes"`))
	fields := []string{
		required("manifest_path", 500, `"string"`), required("manifest_length", 501, `"long"`),
		required("partition_spec_id", 502, `"int"`), required("content", 517, `"int"`),
		required("sequence_number", 515, `"long"`), required("min_sequence_number", 516, `"long"`),
		required("added_snapshot_id", 503, `"long"`), required("added_files_count", 504, `"int"`),
		required("existing_files_count", 505, `"int"`), required("deleted_files_count", 506, `"int"`),
		required("added_rows_count", 512, `"long"`), required("existing_rows_count", 513, `"long"`),
		required("deleted_rows_count", 514, `"long"`), optional("partitions", 507, listOf(508, summary)),
		optional("key_metadata", 519, `"bytes"`),
	}
	if formatVersion >= 3 {
		fields = append(fields, optional("first_row_id", 520, `"long"`))
	}
	return recordOf("manifest_file", fields...)
}
