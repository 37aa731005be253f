package parquet

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func TestWrittenFilesHoldTheirRows(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			schema, rows := modelSchema(r), pickOne(r, 0, 1, 9, 700, 700, 20_000)
			columns := make([][]any, schema.NumFields())
			for i := range columns {
				columns[i] = newCellMaker(r).cells(schema.Field(i), rows)
			}
			out, summary := writeArrays(t, schema, arraysOfCells(schema, columns), pickOne(r, 13, 5000, 1<<20),
				WriteOptions{
					Compression: pickOne(r, "", "", "zstd", "gzip", "lz4", "none"),
					GroupBytes:  pickOne(r, 0, 0, 20_000),
					Pool:        []*memlimit.Pool{nil, smallPool(t, 0), smallPool(t, 0)}[seed%3],
				})
			requireFile(t, out.Bytes(), summary, columns)
		})
	}
}

func oneColumn(dataType arrow.DataType) *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{{Name: "c", Type: dataType, Nullable: true}}, nil)
}

func cellsFrom(n int, cell func(row int) any) []any {
	cells := make([]any, n)
	for row := range cells {
		cells[row] = cell(row)
	}
	return cells
}

// writeCells writes and checks a file.
func writeCells(t testing.TB, schema *arrow.Schema, options WriteOptions, columns ...[]any) *memoryFile {
	t.Helper()
	out, summary := writeArrays(t, schema, arraysOfCells(schema, columns), math.MaxInt32, options)
	requireFile(t, out.Bytes(), summary, columns)
	return out
}

func pageEncodings(t testing.TB, f *File) (encodings []format.Encoding) {
	for _, page := range dataPagesOf(t, f, 0, f.leaves[0]) {
		encodings = append(encodings, page.encoding)
	}
	return slices.Compact(encodings)
}

func TestEncodingsFollowTheValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	text, integer := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int64
	for name, c := range map[string]struct {
		dataType arrow.DataType
		cell     func(row int) any
		want     []format.Encoding
	}{
		"few strings": {
			text, func(row int) any { return fmt.Sprint(row % 50) }, []format.Encoding{format.RLEDictionary}},
		"distinct strings": {text, func(row int) any { return fmt.Sprint(row) }, []format.Encoding{format.Plain}},
		"rising integers": {
			integer, func(row int) any { return int64(row) }, []format.Encoding{format.DeltaBinaryPacked}},
		"short runs of a rising key": {
			integer, func(row int) any { return int64(row / 4 * 7) }, []format.Encoding{format.DeltaBinaryPacked}},
		"short runs of few integers": {
			integer, func(row int) any { return int64(row / 4 % 99) }, []format.Encoding{format.RLEDictionary}},
		"random integers": {integer, func(int) any { return r.Int64() }, []format.Encoding{format.Plain}},
		"few, then many": {
			text, func(row int) any { return fmt.Sprint(max(row, 9000)) },
			[]format.Encoding{format.RLEDictionary, format.Plain},
		},
	} {
		f := openWritten(t, writeCells(t, oneColumn(c.dataType), WriteOptions{}, cellsFrom(60_000, c.cell)).Bytes())
		if got := pageEncodings(t, f); !slices.Equal(got, c.want) {
			t.Errorf("%s are stored as %v, want %v", name, got, c.want)
		}
	}
}

func TestZstdStoresARunInAboutTheSizeOfOneValue(t *testing.T) {
	const runs = 15_000
	r := rand.New(rand.NewPCG(1, 1))
	for distinct, bytesEach := range map[int64]int{1000: 3, 1 << 24: 5} {
		var cells []any
		for range runs {
			cells = append(cells, slices.Repeat([]any{r.Int64N(distinct)}, 4)...)
		}
		out := writeCells(t, oneColumn(arrow.PrimitiveTypes.Int64), WriteOptions{Compression: "zstd"}, cells)
		if len(out.Bytes()) > runs*bytesEach {
			t.Errorf("%d runs of %d values take %d bytes", runs, distinct, len(out.Bytes()))
		}
	}
}

func TestCompressionResumesAfterNoise(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	cells := cellsFrom(4000, func(row int) any {
		cell := make([]byte, 1000)
		for i := 0; i < len(cell) && (row < 500 || i < 8); i++ {
			cell[i] = byte(r.Uint32())
		}
		return string(cell)
	})
	if size := writeCells(t, oneColumn(arrow.BinaryTypes.Binary), WriteOptions{}, cells).Len(); size > 1_500_000 {
		t.Errorf("500 kB of noise and 3.5 MB of zeros take %d bytes", size)
	}
}

func TestGroupsAreBoundedInRowsAndBytes(t *testing.T) {
	flags := cellsFrom(maxGroupRows+1, func(row int) any { return row%3 == 0 })
	groups := openWritten(t, writeCells(t, oneColumn(arrow.FixedWidthTypes.Boolean), WriteOptions{},
		flags).Bytes()).Groups()
	if len(groups) != 2 || groups[0].Rows != maxGroupRows {
		t.Errorf("the groups are %v", groups)
	}
	options := WriteOptions{GroupBytes: 1 << 20, Compression: "none"}
	texts := cellsFrom(60, func(row int) any { return fmt.Sprint(row, strings.Repeat("x", 100_000)) })
	for _, group := range openWritten(t,
		writeCells(t, oneColumn(arrow.BinaryTypes.String), options, texts).Bytes()).Groups() {
		if group.CompressedBytes > 1<<20 || group.Rows < 5 {
			t.Errorf("a group has %d rows in %d bytes", group.Rows, group.CompressedBytes)
		}
	}
}

func TestTinyFileTakesOneWrite(t *testing.T) {
	if out := writeCells(t, orderSchema, WriteOptions{}, orderCells(someRows(10, 1), 0)...); out.writes != 1 {
		t.Errorf("it took %d", out.writes)
	}
}

func TestLongBoundsAreCut(t *testing.T) {
	text, binary := leafLayout{stored: arrow.BinaryTypes.String}, leafLayout{stored: arrow.BinaryTypes.Binary}
	repeat := strings.Repeat
	for _, c := range []struct {
		leaf             leafLayout
		value, low, high string
	}{
		{text, repeat("a", 64), repeat("a", 64), repeat("a", 64)},
		{text, repeat("a", 65), repeat("a", 64), repeat("a", 63) + "b"},
		{text, repeat("語", 30), repeat("語", 21), repeat("語", 20) + string('語'+1)},
		{text, "a" + repeat("\uD7FF", 30), "a" + repeat("\uD7FF", 21), "b"},
		{text, repeat("\U0010FFFF", 17), repeat("\U0010FFFF", 16), repeat("\U0010FFFF", 17)},
		{binary, "a" + repeat("\xFF", 70), "a" + repeat("\xFF", 63), "b"},
		{binary, repeat("\xFF", 70), repeat("\xFF", 64), repeat("\xFF", 70)},
	} {
		if low, high := c.leaf.lowerBound([]byte(c.value)), c.leaf.upperBound([]byte(c.value)); string(low) != c.low ||
			string(high) != c.high {
			t.Errorf("%q has the bounds %q and %q", c.value, low, high)
		}
	}
}

func TestBoundsEncloseBothZeros(t *testing.T) {
	for _, zero := range []float64{0, math.Copysign(0, -1)} {
		stats := floatStats([]float64{zero})
		if !math.Signbit(plainFloat(stats.min)) || math.Signbit(plainFloat(stats.max)) {
			t.Errorf("%v has the bounds %v", zero, stats)
		}
	}
}

func TestFieldIDsAndNullabilityAreKept(t *testing.T) {
	field := func(name string, id int, dataType arrow.DataType) arrow.Field {
		metadata := arrow.NewMetadata([]string{FieldIDKey}, []string{fmt.Sprint(id)})
		return arrow.Field{Name: name, Type: dataType, Nullable: id%2 == 1, Metadata: metadata}
	}
	integer := arrow.PrimitiveTypes.Int32
	schema := arrow.NewSchema([]arrow.Field{
		field("s", 1, arrow.StructOf(field("a", 2, integer),
			field("b", 3, arrow.ListOfField(field("element", 4, integer))))),
		field("m", 6, arrow.MapOfFields(field("key", 8, integer), field("value", 9, integer))),
	}, nil)
	if got := openWritten(t, writeCells(t, schema, WriteOptions{}, nil,
		nil).Bytes()).SchemaWithIDs(); !got.Equal(schema) {
		t.Errorf("the schema is %v, want %v", got, schema)
	}
}

func TestTypesForExports(t *testing.T) {
	fixed, integers := &arrow.FixedWidthTypes, &arrow.PrimitiveTypes
	for dataType, text := range map[arrow.DataType]string{
		integers.Uint8: "[1, 255, null]", integers.Uint16: "[1, 65535, null]", integers.Uint32: "[1, 4294967295, null]",
		integers.Uint64: "[1, 9223372036854775808, null]", fixed.Float16: "[-1.5, 2, null]", arrow.Null: "[null, null]",
		fixed.Timestamp_ms: "[1, -2, null]", &arrow.TimestampType{Unit: arrow.Nanosecond}: "[1, -2, null]",
		fixed.Time32ms: "[1, 2, null]", fixed.Time64us: "[1, 2, null]", fixed.Time64ns: "[1, 2, null]",
		&arrow.FixedSizeBinaryType{ByteWidth: 4}: `["AAAAAQ==", "/////w==", null]`,
	} {
		want, _, err := array.FromJSON(memory.DefaultAllocator, dataType, strings.NewReader(text))
		orFatal(t, err)
		out, summary := writeArrays(t, oneColumn(dataType), []arrow.Array{want}, 2, WriteOptions{})
		if got := tableByArrow(t, out.Bytes()).Column(0).Data().Chunk(0); !array.Equal(got, want) {
			t.Errorf("%s %v reads as %s %v", dataType, want, got.DataType(), got)
		}
		if bounds := summary.Columns[0].Bounds; bounds.Min != nil && value.Compare(bounds.Min, bounds.Max) >= 0 {
			t.Errorf("%s has the bounds %v", dataType, bounds)
		}
	}
}

func TestRequiredFieldOfOptionalStructAvoidsDelta(t *testing.T) {
	member := arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Int64}
	schema := oneColumn(arrow.StructOf(member, arrow.Field{Name: "b", Type: member.Type}))
	cells := cellsFrom(1000, func(row int) any { return []any{int64(row), int64(0)} })
	if got := pageEncodings(t, openWritten(t, writeCells(t, schema, WriteOptions{}, cells).Bytes())); !slices.Equal(got,
		[]format.Encoding{format.Plain}) {
		t.Errorf("it is stored as %v", got)
	}
}

func TestWriterRefusals(t *testing.T) {
	integer := arrow.PrimitiveTypes.Int64
	deep := integer
	for range maxSchemaDepth {
		deep = arrow.StructOf(arrow.Field{Name: "a", Type: deep})
	}
	for _, dataType := range []arrow.DataType{arrow.FixedWidthTypes.Time32s, arrow.FixedWidthTypes.Timestamp_s,
		arrow.StructOf(), deep} {
		if _, err := NewWriter(new(memoryFile), oneColumn(dataType), WriteOptions{}); err == nil ||
			errs.KindOf(err) != errs.Data {
			t.Errorf("%.40s gives %v", dataType, err)
		}
	}
	if _, err := NewWriter(new(memoryFile), oneColumn(integer), WriteOptions{Compression: "rar"}); err == nil ||
		errs.KindOf(err) != errs.Usage {
		t.Errorf("an unknown codec gives %v", err)
	}
	pair := arrow.StructOf(arrow.Field{Name: "a", Type: integer, Nullable: true}, arrow.Field{Name: "b", Type: integer})
	for want, column := range map[string]arrow.Array{
		`column "c.b" is NOT NULL`: arrayOfCells(pair, []any{nil, []any{int64(1), nil}}),
		"from an array of int64":   arrayOfCells(integer, []any{int64(1)}),
	} {
		writer, err := NewWriter(new(memoryFile), oneColumn(pair), WriteOptions{})
		orFatal(t, err)
		orFatal(t, writer.Write([]arrow.Array{array.NewNull(2)}))
		if err = writer.Write([]arrow.Array{column}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if _, again := writer.Finish(); again != err {
			t.Errorf("after %v, Finish gives %v", err, again)
		}
	}
}

// fullDisk is a blob.Writer that takes no bytes.
type fullDisk struct{ memoryFile }

var errFullDisk = errors.New("the disk is full")

func (*fullDisk) Write([]byte) (int, error) { return 0, errFullDisk }

func TestWriteErrorsAreReported(t *testing.T) {
	for _, rows := range []int{1, 10_000} {
		writer, err := NewWriter(new(fullDisk), orderSchema, WriteOptions{})
		orFatal(t, err)
		orFatal(t, writer.Write(arraysOfCells(orderSchema, orderCells(someRows(rows, 1), 0))))
		if _, err := writer.Finish(); !errors.Is(err, errFullDisk) {
			t.Errorf("%d rows give %v", rows, err)
		}
	}
}

func TestManyChunksTakeLittleMemory(t *testing.T) {
	const columns, groups, mostPerChunk = 200, 100, 250
	fields, arrays := make([]arrow.Field, columns), make([]arrow.Array, columns)
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: arrow.PrimitiveTypes.Int64, Nullable: true}
		arrays[i] = batch.Repeat(fields[i].Type, int64(i), 3)
	}
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	out := &memoryFile{}
	out.Grow(8 << 20)
	w := must.Get(NewWriter(out, arrow.NewSchema(fields, nil), WriteOptions{}))
	before := live()
	for range groups {
		must.Succeed(errors.Join(w.Write(arrays), w.EndGroup()))
	}
	if each := (live() - before) / (columns * groups); each > mostPerChunk {
		t.Errorf("a finished chunk holds %d bytes", each)
	}
	must.Get(w.Finish())

	// The footer is put together by hand, and must be what the library would have written.
	footer := openWritten(t, out.Bytes()).footer
	var meta format.FileMetaData
	must.Succeed(thrift.Unmarshal(new(thrift.CompactProtocol), footer, &meta))
	if len(meta.RowGroups) != groups || !slices.Equal(must.Get(thrift.Marshal(new(thrift.CompactProtocol), &meta)),
		footer) {
		t.Errorf("the footer has %d groups, and changes when it is encoded again", len(meta.RowGroups))
	}
}
