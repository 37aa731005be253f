package parquet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/arrowipc"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
)

var arrowCodecs = []compress.Compression{
	compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Brotli,
	compress.Codecs.Zstd, compress.Codecs.Lz4Raw,
}

func batchOf(columns ...arrow.Array) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: column.DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, -1)
}

func textOfColumns(rows arrow.RecordBatch) (columns [][]string) {
	for _, column := range rows.Columns() {
		columns = append(columns, textOf(column))
	}
	return columns
}

func randomLayout(r *rand.Rand) []arrowparquet.WriterProperty {
	return []arrowparquet.WriterProperty{
		arrowparquet.WithCompression(pickOne(r, arrowCodecs[:3]...)),
		arrowparquet.WithDataPageVersion(pickOne(r, arrowparquet.DataPageV1, arrowparquet.DataPageV2)),
		arrowparquet.WithDictionaryDefault(r.IntN(2) == 0),
		arrowparquet.WithDictionaryPageSizeLimit(pickOne[int64](r, 300, 1<<20)),
		arrowparquet.WithBatchSize(pickOne[int64](r, 37, 1024)),
		arrowparquet.WithDataPageSize(pickOne[int64](r, 200, 1<<20)),
		arrowparquet.WithMaxRowGroupLength(pickOne[int64](r, 300, 1<<20)),
		arrowparquet.WithPageIndexEnabled(r.IntN(2) == 0),
		arrowparquet.WithStoreDecimalAsInteger(r.IntN(2) == 0),
	}
}

func randomTable(r *rand.Rand, n int) arrow.RecordBatch {
	columns := make([]arrow.Array, 1+r.IntN(3))
	for i := range columns {
		column := arrowtest.RandomArray(r, arrowtest.RandomType(r, r.IntN(4)), n, pickOne(r, 0, 0.02, 0.5, 1))
		all := make([]int32, n)
		for i := range all {
			all[i] = int32(i)
		}
		columns[i] = batch.Take(column, all) // arrow-go's writer mishandles slices
	}
	return batchOf(columns...)
}

func TestRandomTypesAndLayouts(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 2))
			rows := randomTable(r, pickOne(r, 1, 70, 700, 700, 4500))
			f := openData(writeWithArrow(rows, randomLayout(r)...))
			if !f.Schema().Equal(rows.Schema()) {
				t.Fatalf("got %s, want %s", f.Schema(), rows.Schema())
			}
			checkRows(t, f, textOfColumns(rows))
		})
	}
}

func TestEveryEncodingAndCodec(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	encodings := &arrowparquet.Encodings
	for encoding, types := range map[arrowparquet.Encoding]string{
		encodings.RLE:                  "boolean",
		encodings.DeltaBinaryPacked:    "int8 int32 int64",
		encodings.DeltaLengthByteArray: "string",
		encodings.DeltaByteArray:       "string",
		encodings.ByteStreamSplit:      "float double int32 int64 decimal(15,2)",
	} {
		for name := range strings.FieldsSeq(types) {
			t.Run(fmt.Sprint(encoding, "/", name), func(t *testing.T) {
				rows := batchOf(batch.Concat([]arrow.Array{
					arrowtest.RandomArray(r, arrowtest.Type(t, name), 4300, 0),
					arrowtest.RandomArray(r, arrowtest.Type(t, name), 900, 0.3),
				}))
				data := writeWithArrow(rows, arrowparquet.WithDictionaryDefault(false),
					arrowparquet.WithEncoding(encoding))
				checkRows(t, openData(data), textOfColumns(rows))
			})
		}
	}
	_, rows := typicalTable(500)
	for _, codec := range arrowCodecs {
		checkRows(t, openData(writeWithArrow(rows, arrowparquet.WithCompression(codec))), textOfColumns(rows))
	}
}

func TestFilesOfParquetGo(t *testing.T) {
	type point struct {
		X *int32   `parquet:"x,optional"`
		Y []string `parquet:"y,list"`
	}
	type row struct {
		ID     int64    `parquet:"id,delta"`
		Name   string   `parquet:"name,delta,zstd"`
		Fixed  [3]byte  `parquet:"fixed"`
		Score  float32  `parquet:"score,split,lz4"`
		Legacy []uint32 `parquet:"legacy,gzip"`
		Points []point  `parquet:"points,list"`
		Maybe  *point   `parquet:"maybe,optional"`
	}
	r := rand.New(rand.NewPCG(4, 4))
	rows := make([]row, 2000)
	for i := range rows {
		rows[i] = row{ID: r.Int64(), Name: fmt.Sprint("name ", i), Fixed: [3]byte{1, byte(i >> 4), byte(i)},
			Score: r.Float32()}
		for range r.IntN(4) {
			p := point{pickOne(r, nil, new(r.Int32())), strings.Fields("a bb ccc")[r.IntN(4):]}
			rows[i].Legacy, rows[i].Points, rows[i].Maybe = append(rows[i].Legacy, r.Uint32()),
				append(rows[i].Points, p), &p
		}
	}
	want := readWithArrow(writeWithParquetGo(rows))
	for version := 1; version <= 2; version++ {
		checkRows(t, openData(writeWithParquetGo(rows, parquet.DataPageVersion(version), parquet.PageBufferSize(2000))),
			want)
	}

	type measure struct { // in encodings that arrow-go lacks
		Value float64 `parquet:"value"`
		Code  [2]byte `parquet:"code,delta"`
	}
	f := openData(writeWithParquetGo([]measure{{1.25, [2]byte{'a', 'b'}}, {-7.5, [2]byte{'a', 'c'}},
		{1e300, [2]byte{'d', 'c'}}}, parquet.DefaultEncodingFor(parquet.Double, &parquet.ALP)))
	checkRows(t, f, [][]string{{"[1.25]", "[-7.5]", "[1e+300]"}, {`["ab"]`, `["ac"]`, `["dc"]`}})
}

func TestCursorWithoutColumnsCountsRows(t *testing.T) {
	_, rows := typicalTable(25)
	var sizes []int64
	f := openData(writeWithArrow(rows, arrowparquet.WithMaxRowGroupLength(10)))
	must.Succeed(scanFile(f, nil, ReadOptions{BatchRows: 7},
		func(rows arrow.RecordBatch) { sizes = append(sizes, rows.NumRows()) }))
	if want := []int64{7, 3, 7, 3, 5}; !slices.Equal(sizes, want) {
		t.Errorf("got %v, want %v", sizes, want)
	}
}

func declaredFields() *arrow.Schema {
	id := func(n string) arrow.Metadata { return arrow.NewMetadata([]string{FieldIDKey}, []string{n}) }
	return arrow.NewSchema([]arrow.Field{
		{Name: "large", Type: arrow.BinaryTypes.LargeString, Metadata: id("0")},
		{Name: "vector", Type: arrow.FixedSizeListOf(3, arrow.PrimitiveTypes.Float32), Nullable: true,
			Metadata: id("7")},
		{Name: "zoned", Type: &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "Europe/Oslo"}},
	}, nil)
}

func declaredFile() []byte {
	var out bytes.Buffer
	must.Succeed(must.Get(pqarrow.NewFileWriter(declaredFields(), &out, nil,
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))).Close())
	return out.Bytes()
}

func TestDeclaredSchemaAndFieldIDs(t *testing.T) {
	f, schema := openData(declaredFile()), declaredFields()
	for i, read := range []string{"utf8", "list<item: float32, nullable>", "timestamp[ms, tz=UTC]"} {
		want, withID := schema.Field(i), f.SchemaWithIDs().Field(i)
		if got := f.Schema().Field(i).Type.String(); got != read {
			t.Errorf("read as %s, want %s", got, read)
		}
		if got := f.DeclaredSchema(arrowipc.ParseSchema).Field(i).Type; !arrow.TypeEqual(got, want.Type) {
			t.Errorf("declared as %s, want %s", got, want.Type)
		}
		if withID.Nullable != want.Nullable || !withID.Metadata.Equal(want.Metadata) {
			t.Errorf("got %s, want %s", withID, want)
		}
	}
}

func stringsOf(n int, text func(int) string) arrow.Array {
	b := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range n {
		if s := text(i); s == "null" {
			b.AppendNull()
		} else {
			b.Append(s)
		}
	}
	return b.NewArray()
}

func TestBatchesAreBoundedInBytes(t *testing.T) {
	const limit, rowBytes = 256 << 10, 50_000
	vectors := array.NewListBuilder(memory.DefaultAllocator, arrow.PrimitiveTypes.Float32)
	for range 400 {
		vectors.Append(true)
		vectors.ValueBuilder().AppendEmptyValues(768)
	}
	_, typical := typicalTable(200)
	for name, rows := range map[string]arrow.RecordBatch{
		"one long value, repeated": batchOf(stringsOf(60, func(int) string { return strings.Repeat("x", rowBytes) })),
		"long after short": batchOf(
			stringsOf(3000, func(i int) string { return strings.Repeat("y", i/2950*rowBytes) })),
		"vectors":      batchOf(vectors.NewArray()),
		"many columns": batchOf(slices.Repeat(typical.Columns(), 50)...),
	} {
		for _, encoding := range []arrowparquet.WriterProperty{arrowparquet.WithDictionaryDefault(true),
			arrowparquet.WithDictionaryDefault(false)} {
			f, batches := openData(writeWithArrow(rows, encoding)), 0
			must.Succeed(scanFile(f, everyColumn(f), ReadOptions{BatchBytes: limit}, func(got arrow.RecordBatch) {
				if batches++; arrowtest.Bytes(got) > limit+rowBytes {
					t.Errorf("%s: a batch has %d bytes", name, arrowtest.Bytes(got))
				}
			}))
			if most := 2*arrowtest.Bytes(rows)/limit + 1; batches > most {
				t.Errorf("%s: %d batches, want at most %d", name, batches, most)
			}
		}
	}
}

func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// expectStrings scans a file of one column, and returns how much that allocated.
func expectStrings(t *testing.T, f *File, want arrow.Array) uint64 {
	t.Helper()
	row := int64(0)
	allocated := allocatedBy(func() {
		must.Succeed(scanFile(f, []int{0}, ReadOptions{BatchBytes: 256 << 10, Reuse: true},
			func(got arrow.RecordBatch) {
				if !array.SliceEqual(got.Column(0), 0, got.NumRows(), want, row, row+got.NumRows()) {
					t.Fatalf("the batch from row %d differs", row)
				}
				row += got.NumRows()
			}))
	})
	if row != int64(want.Len()) {
		t.Fatalf("got %d rows, want %d", row, want.Len())
	}
	return allocated
}

func TestHugePagesAreStreamed(t *testing.T) {
	const rows, size = 400, 64 << 10
	r := rand.New(rand.NewPCG(5, 5))
	_, typical := typicalTable(2000)
	prose := string(typical.Column(7).(*array.String).ValueBytes())
	column := stringsOf(rows, func(i int) string {
		return pickOne(r, "null", "", fmt.Sprint(i, prose[:size]),
			fmt.Sprint(i, strings.Repeat(prose[i:2*i+1], size/(i+1))))
	})
	column = batch.Concat([]arrow.Array{column,
		stringsOf(rows/2, func(i int) string { return fmt.Sprint(-i, strings.Repeat("z", size)) })})
	for i, codec := range arrowCodecs {
		for _, dictionary := range []bool{false, true} {
			t.Run(fmt.Sprint(codec, "/", dictionary), func(t *testing.T) {
				version := []arrowparquet.DataPageVersion{arrowparquet.DataPageV1, arrowparquet.DataPageV2}[i%2]
				f := openData(writeWithArrow(batchOf(column), arrowparquet.WithCompression(codec),
					arrowparquet.WithCompressionLevel(1),
					arrowparquet.WithDictionaryDefault(dictionary), arrowparquet.WithDictionaryPageSizeLimit(1<<30),
					arrowparquet.WithDataPageSize(1<<30), arrowparquet.WithDataPageVersion(version),
					arrowparquet.WithStats(false)))
				page := uint64(batch.Bytes(column))
				most := page * 3 / 4
				if codec == compress.Codecs.Snappy { // this encoder refers far back, so the page is held once
					most = page * 3 / 2
				}
				if allocated := expectStrings(t, f, column); allocated > most {
					t.Errorf("allocated %d bytes for a page of %d", allocated, page)
				}
			})
		}
	}
}

func TestHugeDictionaryInAnyOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	column := stringsOf(400, func(i int) string {
		if i >= 150 {
			i = r.IntN(150)
		}
		return strings.Repeat(fmt.Sprintf("%08d", i), 8<<10)
	})
	expectStrings(t, openData(writeWithArrow(batchOf(column), arrowparquet.WithDictionaryPageSizeLimit(1<<30))), column)
}

// slowReader records what is announced and what is read.
type slowReader struct {
	blob.Reader
	announced         []blob.Range
	read, unannounced int64
}

func (r *slowReader) Prefetch(ranges []blob.Range) { r.announced = append(r.announced, ranges...) }

func (r *slowReader) ReadAt(dst []byte, offset int64) (int, error) {
	r.read += int64(len(dst))
	for at := offset; at < offset+int64(len(dst)); {
		i := slices.IndexFunc(r.announced,
			func(span blob.Range) bool { return span.Offset <= at && at < span.Offset+span.Length })
		if i < 0 {
			r.unannounced += offset + int64(len(dst)) - at
			break
		}
		at = r.announced[i].Offset + r.announced[i].Length
	}
	return r.Reader.ReadAt(dst, offset)
}

func TestTakeReadsFewPagesAndAnnouncesThem(t *testing.T) {
	_, table := typicalTable(60_000)
	table = batchOf(table.Column(1), table.Column(7))
	want := []int64{3, 20_000, 20_001, 31_000, 59_999}
	for _, indexed := range []bool{true, false} {
		data := writeWithArrow(table, arrowparquet.WithPageIndexEnabled(indexed),
			arrowparquet.WithDataPageSize(100<<10),
			arrowparquet.WithDictionaryPageSizeLimit(10_000), arrowparquet.WithMaxRowGroupLength(30_000))
		reader := &slowReader{Reader: blob.FromBytes(data)}
		f := must.Get(Open(reader, "slow.parquet"))
		reader.read, reader.unannounced = 0, 0
		cursor := must.Get(f.Cursor(everyColumn(f), ReadOptions{}))
		for rows := want; len(rows) > 0; {
			got := must.Get(cursor.Take(rows))
			if !array.SliceEqual(got.Column(1), 0, 1, table.Column(1), rows[0], rows[0]+1) {
				t.Errorf("row %d differs", rows[0])
			}
			rows = rows[got.NumRows():]
		}
		if reader.read > int64(len(data))/3 || reader.unannounced > 0 {
			t.Errorf("indexed %v: read %d of %d bytes, %d unannounced", indexed, reader.read, len(data),
				reader.unannounced)
		}
		reader.announced, reader.read = nil, 0
		must.Succeed(scanFile(f, everyColumn(f), ReadOptions{}, func(arrow.RecordBatch) {}))
		if reader.read > int64(len(data)) || reader.unannounced > 0 || len(reader.announced) != 4 {
			t.Errorf("a scan read %d of %d bytes, %d unannounced, in %d ranges", reader.read, len(data),
				reader.unannounced, len(reader.announced))
		}
	}
}

func checkBounds(t *testing.T, bounds value.Bounds, column arrow.Array, start, rows int64) {
	t.Helper()
	for row := start; row < start+rows; row++ {
		v := value.At(column, int(row))
		isNaN := v != v
		if v == nil && bounds.NoNulls || v != nil && bounds.AllNulls || isNaN && bounds.NoNaN || v != nil && !isNaN &&
			(bounds.Min != nil && value.Compare(v, bounds.Min) < 0 ||
				bounds.Max != nil && value.Compare(v, bounds.Max) > 0) {
			t.Fatalf("%s: %v in row %d is outside %+v", column.DataType(), v, row, bounds)
		}
	}
}

func TestBoundsEncloseTheValues(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for _, dataType := range arrowtest.Primitives() {
		column := arrowtest.RandomArray(r, dataType, 600, 0.1)
		f := openData(writeWithArrow(batchOf(column),
			append(randomLayout(r), arrowparquet.WithPageIndexEnabled(true))...))
		for i, group := range f.Groups() {
			bounds := f.GroupBounds(i, []string{"c0"})
			if bounds.Min == nil {
				t.Errorf("%s has no bounds", dataType)
			}
			checkBounds(t, bounds, column, group.Start, group.Rows)
			for _, page := range must.Get(f.Pages(i, []string{"c0"})) {
				checkBounds(t, page.Bounds, column, page.Start, page.Rows)
			}
		}
	}
}
