package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

var everyType = []struct {
	of              Type
	least, greatest value.Value
}{
	{"boolean", false, true}, {"int", int64(math.MinInt32), int64(7)}, {"long", int64(-1), int64(math.MaxInt64)},
	{"float", math.Copysign(0, -1), 0.0}, {"double", math.Inf(-1), 0.1}, {"date", int64(-3), int64(20_000)},
	{"time", int64(0), int64(86_399_999_999)}, {"timestamp", int64(-5), int64(5)},
	{"timestamptz_ns", int64(-5), int64(5)}, {"string", "", "żółw"}, {"binary", "\x00", "\xff\xfe"},
	{"fixed[3]", "abc", "abd"}, {"uuid", "0123456789abcdef", "0123456789abcdef"},
	{"decimal(9, 2)", decimal128.FromI64(-999_999_999), decimal128.FromI64(128)},
	{"decimal(38,0)", decimal128.FromI64(-129), decimal128.GetMaxValue(38)},
}

func headerOfEveryType(formatVersion int) Header {
	header := Header{FormatVersion: formatVersion, Schema: "{}", Spec: "[]", SpecID: 4}
	for i, each := range everyType {
		header.Partition = append(header.Partition, PartitionField{1000 + i, fmt.Sprintf("%d é.x", i), each.of})
	}
	return header
}

func someEntries(count int) (entries []Entry) {
	for i := range count {
		e := NewEntry()
		e.Path, e.Format, e.Rows, e.Size = fmt.Sprintf("s3://b/t/data/%d.parquet", i), Parquet, int64(10+i), 1000
		for _, each := range everyType {
			e.Partition = append(e.Partition, []value.Value{each.least, each.greatest, nil}[i%3])
		}
		e.Values, e.Nulls = e.Values.With(1, e.Rows).With(300, 1<<40), e.Nulls.With(1, 0)
		e.Lower, e.Upper = e.Lower.With(1, nil).With(2, []byte("a")), e.Upper.With(2, []byte("b"))
		e.SplitOffsets = []int64{4, 500}
		switch i % 4 {
		case 1:
			e.Status, e.SnapshotID, e.Sequence, e.FileSequence, e.FirstRowID = Existing, 11, 2, 3, 5
		case 2:
			e.Status, e.SnapshotID, e.Sequence, e.FileSequence = Deleted, 99, 1, 1
		}
		entries = append(entries, e)
	}
	return entries
}

func write(header Header, entries []Entry) ([]byte, Manifest) {
	var file bytes.Buffer
	w := must.Get(NewWriter(&file, header, "m.avro", 99, 7))
	for i := range entries {
		must.Succeed(w.Add(&entries[i]))
	}
	m := must.Get(w.Finish())
	return file.Bytes(), m
}

func describeAll(file []byte, m Manifest, partition []PartitionField) (entries []string, _ error) {
	err := Read(bytes.NewReader(file), &m, partition, func(e *Entry) error {
		entries = append(entries, fmt.Sprint(*e))
		return nil
	})
	return entries, err
}

// decodeAll reads a file with the library, which shares no code with ours.
func decodeAll(t *testing.T, file []byte) (records []map[string]any) {
	reader := must.Get(ocf.NewReader(bytes.NewReader(file)))
	for {
		var record map[string]any
		err := reader.Decode(&record)
		if errors.Is(err, io.EOF) {
			return records
		} else if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
}

func TestEntriesReadBackWithWhatTheyInherit(t *testing.T) {
	header, entries := headerOfEveryType(3), someEntries(2000) // several blocks
	file, m := write(header, entries)
	m.FirstRowID = 100
	got := must.Get(describeAll(file, m, header.Partition))
	nextRowID := m.FirstRowID
	for i, want := range entries {
		if want.Status == Added {
			want.SnapshotID, want.Sequence, want.FileSequence, want.FirstRowID = 99, 7, 7, nextRowID
			nextRowID += want.Rows
		}
		if got[i] != fmt.Sprint(want) {
			t.Fatalf("entry %d is\n%s, not\n%v", i, got[i], want)
		}
	}
	if m.Size != int64(len(file)) || m.Files != [3]int64{500, 1000, 500} || m.LeastSequence != 2 {
		t.Errorf("the manifest is listed as %+v", m)
	}
	for i, each := range everyType {
		summary := m.Partitions[i]
		bounds := fmt.Sprint(each.of.Decode(summary.Lower), each.of.Decode(summary.Upper))
		if bounds != fmt.Sprint(each.least, each.greatest) || !summary.HasNull || summary.MayHaveNaN {
			t.Errorf("%s is summed up as %+v", each.of, summary)
		}
	}
}

func TestAnotherReaderTakesOurFiles(t *testing.T) {
	for _, version := range []int{2, 3} {
		file, m := write(headerOfEveryType(version), someEntries(3))
		described := decodeAll(t, file)[1]["data_file"].(map[string]any)
		_, hasRowID := described["first_row_id"]
		if described["record_count"] != int64(11) || hasRowID != (version == 3) ||
			described["partition"].(map[string]any)["_9_x20_xE9_x2Ex"] != "żółw" {
			t.Errorf("version %d: %v", version, described)
		}
		unpartitioned := Manifest{Path: "n", HoldsDeletes: true, Partitions: []Summary{}, FirstRowID: Absent}
		if version == 3 {
			m.FirstRowID = 0
		}
		var list bytes.Buffer
		must.Succeed(WriteList(&list, ListHeader{FormatVersion: version}, []Manifest{m, unpartitioned}))
		if listed := decodeAll(t, list.Bytes()); listed[0]["added_rows_count"] != int64(10) || len(listed) != 2 {
			t.Errorf("version %d: %v", version, listed)
		}
		if got := must.Get(ReadList(&list, "list")); !reflect.DeepEqual(got, []Manifest{m, unpartitioned}) {
			t.Errorf("version %d: the list reads back as %+v", version, got)
		}
	}
}

// foreignManifest is of version 1, with other names, another order, unknown fields and a type that is used by name.
func foreignManifest(codec ocf.Codec) []byte {
	const schema = `{"type":"record","name":"e","fields":[
		{"name":"f","field-id":2,"type":{"type":"record","name":"f","namespace":"x","fields":[
			{"name":"n","field-id":103,"type":"long"}, {"name":"z","field-id":104,"type":"int"},
			{"name":"unknown","field-id":999,"type":{"type":"map","values":["null","double",
				{"type":"fixed","name":"two","size":2}]}},
			{"name":"p","field-id":102,"type":{"type":"record","name":"p","fields":[
				{"name":"a","type":"x.two"}, {"name":"b","type":[{"type":"string","logicalType":"uuid"},"null"]}]}},
			{"name":"nulls","field-id":110,"type":{"type":"array","items":{"type":"record","name":"kv","fields":[
				{"name":"v","field-id":122,"type":"long"},{"name":"k","field-id":121,"type":"int"}]}}},
			{"name":"file_path","field-id":101,"type":"string"}, {"name":"file_format","field-id":100,"type":"string"}
		]}},
		{"name":"s","field-id":0,"type":"int"}, {"name":"id","field-id":1,"type":"long"}]}`
	var file bytes.Buffer
	w := must.Get(ocf.NewWriter(&file, must.Get(avro.Parse(schema)), ocf.WithSchema(schema), ocf.WithCodec(codec),
		ocf.WithMetadata(map[string][]byte{"partition-spec-id": []byte("3")})))
	must.Succeed(w.Encode(map[string]any{"s": 0, "id": 5, "f": map[string]any{
		"n": 8, "z": 9, "unknown": map[string]any{"q": 1.5}, "file_path": "parquet", "file_format": "/t/a",
		"p":     map[string]any{"a": []byte("hi"), "b": "30313233-3435-3637-3839-616263646566"},
		"nulls": []any{map[string]any{"k": 2, "v": 6}},
	}}))
	must.Succeed(w.Close())
	return file.Bytes()
}

var foreignPartition = []PartitionField{{1000, "a", "fixed[2]"}, {1001, "b", "uuid"}}

func TestFieldsAreFoundByID(t *testing.T) {
	want := NewEntry()
	want.Status, want.SnapshotID, want.Sequence, want.FileSequence = Existing, 5, 0, 0
	want.Path, want.Format, want.Rows, want.Size = "/t/a", "parquet", 8, 9
	want.Partition, want.Nulls = []value.Value{"hi", "0123456789abcdef"}, Counts{}.With(2, 6)
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		file := foreignManifest(codec)
		got := must.Get(describeAll(file, Unlisted("m"), foreignPartition))
		if !slices.Equal(got, []string{fmt.Sprint(want)}) || must.Get(ReadSpecID(bytes.NewReader(file), "m")) != 3 {
			t.Errorf("%s: %s", codec.Name(), got)
		}
	}
}

func TestAManifestThatIsCutShortIsDamaged(t *testing.T) {
	header := headerOfEveryType(2)
	file, m := write(header, someEntries(2))
	for end := range len(file) {
		if end > 8 && end < len(file)-600 && end%97 != 0 { // most of the file is its schema
			continue
		}
		_, err := describeAll(file[:end], m, header.Partition)
		must.Fail(t, err, errs.Data, "m.avro is damaged")
	}
	outage := errors.New("the store is down")
	stream := io.MultiReader(bytes.NewReader(file[:100]), iotest.ErrReader(outage))
	if err := Read(stream, &m, nil, nil); !errors.Is(err, outage) || strings.Contains(err.Error(), "damaged") {
		t.Errorf("an outage gives %v", err)
	}
}

func TestAValueThatDoesNotFitItsPartitionFieldIsRefused(t *testing.T) {
	for of, v := range map[Type]value.Value{
		"int": int64(1 << 31), "fixed[2]": "abc", "decimal(2,0)": decimal128.FromI64(128), "long": "1",
	} {
		w := must.Get(NewWriter(io.Discard, Header{Partition: []PartitionField{{1000, "p", of}}}, "m", 1, 1))
		must.Fail(t, w.Add(&Entry{Path: "f", Partition: []value.Value{v}}), errs.Data, `"p"`, string(of))
	}
}

func TestBoundsOfPromotedTypes(t *testing.T) {
	for _, c := range []struct {
		from, to Type
		v, want  value.Value
	}{
		{"int", "long", int64(-7), int64(-7)}, {"float", "double", 0.1, float64(float32(0.1))},
		{"date", "timestamp", int64(-2), int64(-2 * 86_400_000_000)}, {"double", "double", math.NaN(), nil},
		{"decimal(4,2)", "decimal(20,2)", decimal128.FromI64(-128), decimal128.FromI64(-128)},
		{"binary", "geometry", "points", nil}, {"boolean", "long", true, nil},
	} {
		if got := c.to.Decode(c.from.Encode(c.v)); got != c.want {
			t.Errorf("%s %v reads as the %s %v", c.from, c.v, c.to, got)
		}
	}
	if got := Type("decimal(9,2)").Encode(decimal128.FromI64(128)); string(got) != "\x00\x80" {
		t.Errorf("128 is %x, which is not its shortest form", got)
	}
}

// FuzzRead takes a schema and a block apart, since few changes to a compressed file would get past its checks.
func FuzzRead(f *testing.F) {
	header := headerOfEveryType(3)
	w := must.Get(NewWriter(io.Discard, header, "m", 1, 1))
	must.Succeed(w.Add(&someEntries(1)[0]))
	f.Add(must.Get(header.avroSchema()), w.file.records)
	f.Add(listSchema(3), (&Manifest{Path: "m", Partitions: []Summary{{Lower: []byte{1}}}}).appendAvro(nil, 3))
	f.Add(`{"type":"record","name":"a","fields":[{"type":"a"},{"type":{"type":"array","items":"null"}}]}`, []byte{9})
	f.Add("", foreignManifest(ocf.SnappyCodec()))
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		if schema != "" {
			file := appendBytes(appendBytes(appendLongs([]byte(magic), 1), "avro.schema"), schema)
			file = append(file, make([]byte, 17)...)
			data = append(appendBytes(appendLongs(file, 1), data), make([]byte, 16)...)
		}
		_, listErr := ReadList(bytes.NewReader(data), "m")
		err := Read(bytes.NewReader(data), new(Unlisted("m")), header.Partition, func(e *Entry) error {
			for i, each := range everyType {
				bound, _ := e.Lower.Of(i)
				each.of.Decode(bound)
			}
			if unpacked := UnpackMetrics(e.Pack()); unpacked.Pack() != e.Pack() {
				t.Fatal("the metrics do not read back")
			}
			return nil
		})
		for _, err := range []error{listErr, err} {
			if err != nil && errs.KindOf(err) != errs.Data {
				t.Fatal(err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	entries := someEntries(10_000)
	for i := range entries {
		e := &entries[i]
		e.Partition = nil
		for id := 3; id < 20; id++ {
			e.Values, e.Nulls = e.Values.With(id, e.Rows), e.Nulls.With(id, 0)
			bound := Type("long").Encode(int64(i * id))
			e.Lower, e.Upper = e.Lower.With(id, bound), e.Upper.With(id, bound)
		}
	}
	file, m := write(Header{FormatVersion: 2}, entries)
	for b.Loop() {
		must.Succeed(Read(bytes.NewReader(file), &m, nil, func(*Entry) error { return nil }))
	}
}
