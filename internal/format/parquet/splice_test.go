package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/pkg/errs"
)

// wholeGroup returns a splice that keeps the first row group as it is.
func wholeGroup(f *File) Splice {
	splice := Splice{From: f, End: f.Groups()[0].Rows}
	for i := range f.Schema().NumFields() {
		splice.Columns = append(splice.Columns, SpliceColumn{From: i})
	}
	return splice
}

func trySplice(schema *arrow.Schema, splice Splice, options WriteOptions) (*memoryFile, Summary, error) {
	out := new(memoryFile)
	options.Like = splice.From
	writer, err := NewWriter(out, schema, options)
	if err != nil {
		return nil, Summary{}, err
	}
	if err := writer.Splice(context.Background(), splice); err != nil {
		return nil, Summary{}, err
	}
	summary, err := writer.Finish()
	return out, summary, err
}

// spliced makes and checks a splice.
func spliced(t testing.TB, schema *arrow.Schema, splice Splice, want ...[]any) *memoryFile {
	t.Helper()
	out, summary, err := trySplice(schema, splice, WriteOptions{})
	orFatal(t, err)
	requireFile(t, out.Bytes(), summary, want)
	return out
}

func given(rows []int64, values arrow.Array) func() (Patch, error) {
	return func() (Patch, error) { return Patch{rows, values}, nil }
}

// patch changes cells, and returns the same change for a splice.
func patch(from int, dataType arrow.DataType, cells []any, rows []int64, values ...any) SpliceColumn {
	for i, row := range rows {
		cells[row] = values[i]
	}
	return SpliceColumn{From: from, Patch: given(rows, arrayOfCells(dataType, values))}
}

// newPages counts the data pages of a leaf whose stored bytes are not in the old file.
func newPages(t testing.TB, old, data []byte, leaf int) (n int) {
	f := openWritten(t, data)
	for _, page := range dataPagesOf(t, f, 0, f.leaves[leaf]) {
		if !page.hasCRC {
			t.Error("a page has no checksum")
		}
		if !bytes.Contains(old, data[page.bodyOffset():page.end()]) {
			n++
		}
	}
	return n
}

func TestSpliceCopiesWhatDoesNotChange(t *testing.T) {
	const category, note = 3, 7
	columns := orderCells(someRows(20_000, 1), 0)
	old := writeCells(t, orderSchema, WriteOptions{}, columns...).Bytes()
	splice := wholeGroup(openWritten(t, old))
	if out := spliced(t, orderSchema, splice, columns...); !bytes.Equal(out.Bytes(), old) || out.copies != 1 {
		t.Errorf("a splice without changes differs, or took %d copies", out.copies)
	}
	for i, field := range orderSchema.Fields() {
		splice.Columns[i] = patch(i, field.Type, columns[i], []int64{5, 15_000}, columns[i][5], columns[i][15_000])
	}
	if out := spliced(t, orderSchema, splice, columns...); !bytes.Equal(out.Bytes(), old) {
		t.Error("a splice that sets the old values differs")
	}
	splice = wholeGroup(splice.From)
	for _, i := range []int{category, note} {
		splice.Columns[i] = patch(i, arrow.BinaryTypes.String, columns[i], []int64{9000, 9001}, "never seen before",
			nil)
	}
	out := spliced(t, orderSchema, splice, columns...)
	if a, b := newPages(t, old, out.Bytes(), category), newPages(t, old, out.Bytes(), note); a != 1 || b != 1 ||
		out.copies != 2 {
		t.Errorf("it wrote %d and %d new pages, and took %d copies", a, b, out.copies)
	}
}

func TestASplicedFileHasAnOffsetIndexForAllChunksOrNone(t *testing.T) {
	number := arrow.PrimitiveTypes.Int64
	numbers := func() []any { return cellsFrom(3000, func(row int) any { return int64(row) }) }
	lists := cellsFrom(3000, func(row int) any { return []any{int64(row)} })
	for indexed, kept := range map[bool][]any{true: numbers(), false: lists} {
		fields := []arrow.Field{{Name: "changed", Type: number, Nullable: true},
			{Name: "kept", Type: number, Nullable: true}}
		if !indexed {
			fields[1].Type = arrow.ListOf(number)
		}
		schema, changed := arrow.NewSchema(fields, nil), numbers()
		arrays := []arrow.Array{unslicedArrayOfCells(number, changed), unslicedArrayOfCells(fields[1].Type, kept)}
		splice := wholeGroup(openWritten(t, foreignFile(t, schema, arrays, parquet.WithDataPageSize(2000))))
		splice.Columns[0] = patch(0, number, changed, []int64{7}, int64(-1))
		f := openWritten(t, spliced(t, schema, splice, changed, kept).Bytes())
		for _, leaf := range f.leaves {
			chunk, err := f.chunk(0, leaf)
			orFatal(t, err)
			if chunk.hasOffsetIndex() != indexed {
				t.Errorf("beside a copied %s, %v has an offset index: %v", fields[1].Type, leaf.node.path(), !indexed)
			}
		}
	}
}

func TestSpliceCopiesPagesOfLists(t *testing.T) {
	list := arrow.ListOf(arrow.PrimitiveTypes.Float32)
	vector := func(row int) any { return cellsFrom(96, func(i int) any { return float64(row*96 + i) }) }
	cells := cellsFrom(1000, vector)
	old := writeCells(t, oneColumn(list), WriteOptions{}, cells).Bytes()
	splice := wholeGroup(openWritten(t, old))
	splice.Columns[0] = patch(0, list, cells, []int64{500, 501, 502}, vector(-1), []any{}, nil)
	if n := newPages(t, old, spliced(t, oneColumn(list), splice, cells).Bytes(), 0); n != 1 {
		t.Errorf("it wrote %d new pages", n)
	}
}

func TestSpliceOutgrowsADictionary(t *testing.T) {
	text := arrow.BinaryTypes.String
	cells := cellsFrom(30_000, func(row int) any { return fmt.Sprint(row % 9) })
	splice := wholeGroup(openWritten(t, writeCells(t, oneColumn(text), WriteOptions{}, cells).Bytes()))
	large := strings.Repeat("x", encoding.MaxDictionaryBytes)
	splice.Columns[0] = patch(0, text, cells, []int64{1, 12_000, 12_001}, "new", large, large+"y")
	got := pageEncodings(t, openWritten(t, spliced(t, oneColumn(text), splice, cells).Bytes()))
	if !slices.Equal(got, []format.Encoding{format.RLEDictionary, format.Plain}) {
		t.Errorf("the pages are %v", got)
	}
}

func TestRepeatedSplicesKeepPagesInSize(t *testing.T) {
	r, text := rand.New(rand.NewPCG(1, 1)), arrow.BinaryTypes.String
	draw := func(int) any { return fmt.Sprint(r.Uint64(), strings.Repeat("x", r.IntN(400))) }
	f := openWritten(t, writeCells(t, oneColumn(text), WriteOptions{}, cellsFrom(4000, draw)).Bytes())
	for round := range 150 {
		splice := wholeGroup(f)
		var rows []int64
		for row := range splice.End {
			if pick := r.IntN(100); pick == 0 {
				splice.Drop = append(splice.Drop, row)
			} else if pick < 3 {
				rows = append(rows, row)
			}
		}
		splice.Columns[0].Patch = given(rows, arrayOfCells(text, cellsFrom(len(rows), draw)))
		out, _, err := trySplice(oneColumn(text), splice, WriteOptions{})
		orFatal(t, err)
		f = openWritten(t, out.Bytes())
		pages := dataPagesOf(t, f, 0, f.leaves[0])
		for _, page := range pages[:len(pages)-1] {
			if page.uncompressedSize < targetPageBytes/4 || page.uncompressedSize > 2*targetPageBytes {
				t.Fatalf("after %d splices a page has %d bytes", round+1, page.uncompressedSize)
			}
		}
	}
}

func TestSpliceOfNoRowsWritesNoGroup(t *testing.T) {
	schema := oneColumn(arrow.PrimitiveTypes.Int64)
	splice := wholeGroup(openWritten(t, writeCells(t, schema, WriteOptions{}, []any{int64(1), nil}).Bytes()))
	splice.Drop = []int64{0, 1}
	if empty := writeCells(t, schema, WriteOptions{}, nil); !bytes.Equal(spliced(t, schema, splice, nil).Bytes(),
		empty.Bytes()) {
		t.Error("it differs from a file without rows")
	}
}

func TestSpliceConvertsOtherLayouts(t *testing.T) {
	narrow, wide := arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64
	pair := func(first, second string, dataType arrow.DataType) arrow.DataType {
		return arrow.StructOf(arrow.Field{Name: first, Type: dataType, Nullable: true},
			arrow.Field{Name: second, Type: dataType, Nullable: true})
	}
	swapped := func(cell any) any { return []any{cell.([]any)[1], cell.([]any)[0]} }
	r := rand.New(rand.NewPCG(1, 1))
	number := func(int) any { return int64(r.Int32()) }
	for name, c := range map[string]struct {
		old     *arrow.Schema
		now     arrow.DataType
		cell    func(int) any
		convert func(any) any
	}{
		"narrower": {oneColumn(narrow), wide, number, func(cell any) any { return cell }},
		"required": {arrow.NewSchema([]arrow.Field{{Name: "c", Type: wide}}, nil), wide, number,
			func(cell any) any { return cell }},
		"reordered": {oneColumn(pair("b", "a", wide)), pair("a", "b", wide),
			func(int) any { return cellsFrom(2, number) }, swapped},
	} {
		t.Run(name, func(t *testing.T) {
			cells := cellsFrom(30_000, c.cell)
			splice := wholeGroup(openWritten(t, writeCells(t, c.old, WriteOptions{}, cells).Bytes()))
			converted := func(cells []any) []any {
				return cellsFrom(len(cells),
					func(i int) any { return c.convert(cells[i]) })
			}
			want := converted(cells)
			splice.Start, splice.Drop = 10, []int64{29_999}
			splice.Columns[0] = patch(0, c.now, want, []int64{10, 20_000}, nil, c.cell(0))
			splice.Columns[0].Convert = func(old arrow.Array) (arrow.Array, error) {
				return arrayOfCells(c.now, converted(cellsOfArray(old, 0, int64(old.Len())))), nil
			}
			for _, groupBytes := range []int{0, 10_000} { // the smaller takes a pass for each leaf
				out, summary, err := trySplice(oneColumn(c.now), splice, WriteOptions{GroupBytes: groupBytes})
				orFatal(t, err)
				requireFile(t, out.Bytes(), summary, [][]any{want[10:29_999]})
			}
		})
	}
}

func foreignCells(t testing.TB, dataType arrow.DataType, cells []any, options ...parquet.WriterProperty) []byte {
	return foreignFile(t, oneColumn(dataType), []arrow.Array{unslicedArrayOfCells(dataType, cells)}, options...)
}

func TestSpliceKeepsTheLayoutOfDecimals(t *testing.T) {
	decimal := &arrow.Decimal128Type{Precision: 9, Scale: 2}
	cells := cellsFrom(20_000, func(row int) any { return decimal128.FromI64(int64(row - 100)) })
	out := spliced(t, oneColumn(decimal), wholeGroup(openWritten(t, foreignCells(t, decimal, cells))), cells)
	if physical := openWritten(t, out.Bytes()).leaves[0].physical; physical != format.FixedLenByteArray ||
		out.copies != 1 {
		t.Errorf("it wrote %s, with %d copies", physical, out.copies)
	}
}

func TestSpliceFindsNaNThatBoundsHide(t *testing.T) {
	cells, float := []any{1.0, math.NaN(), 2.0}, arrow.PrimitiveTypes.Float64
	spliced(t, oneColumn(float), wholeGroup(openWritten(t, foreignCells(t, float, cells))), cells)
}

func TestValidateCopiesPagesAndIndexesThem(t *testing.T) {
	text := arrow.BinaryTypes.String
	cells := cellsFrom(60_000, func(row int) any { return fmt.Sprint("text ", max(row, 20_000)) })
	old := foreignCells(t, text, cells, parquet.WithStats(false), parquet.WithDataPageSize(100_000),
		parquet.WithDictionaryPageSizeLimit(50_000))
	splice := wholeGroup(openWritten(t, old))
	splice.Validate = true
	out := spliced(t, oneColumn(text), splice, cells)
	pages, err := openWritten(t, out.Bytes()).Pages(0, []string{"c"})
	if n := newPages(t, old, out.Bytes(), 0); n != 0 || len(pages) < 3 || err != nil {
		t.Errorf("%d pages are new, and %d indexed: %v", n, len(pages), err)
	}
	for _, c := range []struct {
		dataType    arrow.DataType
		compression string
		want        bool
	}{{text, "snappy", true}, {text, "zstd", true}, {arrow.BinaryTypes.Binary, "snappy", false}} {
		writer, err := NewWriter(new(memoryFile), oneColumn(c.dataType), WriteOptions{Compression: c.compression})
		orFatal(t, err)
		if writer.CanCopy(splice.From, 0, []int{0}) != c.want {
			t.Errorf("CanCopy is wrong for %v", c)
		}
	}
}

func TestValidateCutsLargePages(t *testing.T) {
	r, text := rand.New(rand.NewPCG(1, 2)), arrow.BinaryTypes.String
	for name, c := range map[string]struct {
		dataType arrow.DataType
		cell     func(row int) any
	}{
		"near matches": {text, func(int) any { return strings.Repeat(fmt.Sprintf("%x ", r.Uint32()), 3) }},
		"far matches":  {text, func(int) any { return fmt.Sprint("a parcel for house ", r.IntN(1e6)) }},
		"floats":       {arrow.PrimitiveTypes.Float64, func(row int) any { return float64(row) }},
	} {
		for variant := range 4 {
			cells := cellsFrom(50_000, c.cell)
			for row := 0; variant >= 2 && row < len(cells); row += 1 + r.IntN(9) {
				cells[row] = nil
			}
			version := []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2}[variant%2]
			splice := wholeGroup(openWritten(t, foreignCells(t, c.dataType, cells, parquet.WithDataPageVersion(version),
				parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(4<<20))))
			splice.Validate = true
			out := spliced(t, oneColumn(c.dataType), splice, cells).Bytes()
			f := openWritten(t, out)
			for _, page := range dataPagesOf(t, f, 0, f.leaves[0]) {
				if page.uncompressedSize > maxValidatedPageBytes {
					t.Errorf("%s: a page has %d bytes", name, page.uncompressedSize)
				}
			}
			fresh := writeCells(t, oneColumn(c.dataType), WriteOptions{}, cells).Bytes()
			if len(out) > len(fresh)*9/8 {
				t.Errorf("%s: %d bytes, where a fresh file has %d", name, len(out), len(fresh))
			}
		}
	}
}

func TestASpareCoreChangesNoValue(t *testing.T) {
	r, text := rand.New(rand.NewPCG(1, 3)), arrow.BinaryTypes.String
	var fields []arrow.Field
	var columns [][]any
	for i, distinct := range []int{1 << 30, 10, 40_000, 1 << 30, 500, 40_000} {
		fields = append(fields, arrow.Field{Name: fmt.Sprint("c", i), Type: text, Nullable: true})
		columns = append(columns, cellsFrom(30_000, func(int) any { return fmt.Sprintf("%20d", r.IntN(distinct)) }))
	}
	schema := arrow.NewSchema(fields, nil)
	splice := wholeGroup(openWritten(t, foreignFile(t, schema, arraysOfCells(schema, columns))))
	splice.Validate, splice.HasSpareCore = true, true
	for _, room := range []int{0, 400 << 10, 100 << 10} {
		out, summary, err := trySplice(schema, splice, WriteOptions{GroupBytes: room})
		orFatal(t, err)
		requireFile(t, out.Bytes(), summary, columns)
	}
	columns[5][20_000] = "\xff"
	splice.From = openWritten(t, foreignFile(t, schema, arraysOfCells(schema, columns)))
	_, _, err := trySplice(schema, splice, WriteOptions{})
	requireDamage(t, err, "UTF-8")
}

func TestValidateRefusesInvalidTextThatItConverts(t *testing.T) {
	text := arrow.BinaryTypes.String
	required := arrow.NewSchema([]arrow.Field{{Name: "c", Type: text}}, nil)
	splice := wholeGroup(openWritten(t, foreignFile(t, required, arraysOfCells(required, [][]any{{"a", "\xff"}}))))
	splice.Validate = true
	_, _, err := trySplice(oneColumn(text), splice, WriteOptions{})
	requireDamage(t, err, "UTF-8")
}

func TestSpliceStreamsHugePages(t *testing.T) {
	text := arrow.BinaryTypes.String
	cells := cellsFrom(10, func(row int) any { return fmt.Sprint(row, strings.Repeat("x", 1<<20)) })
	for _, indexed := range []bool{false, true} {
		from := openWritten(t, foreignCells(t, text, cells, parquet.WithDictionaryDefault(false),
			parquet.WithDataPageSize(1<<30), parquet.WithPageIndexEnabled(indexed)))
		writer, err := NewWriter(new(memoryFile), oneColumn(text), WriteOptions{})
		orFatal(t, err)
		if writer.CanCopy(from, 0, []int{0}) {
			t.Error("CanCopy accepts a page of 10 MiB")
		}
		splice := wholeGroup(from)
		splice.Drop = []int64{0}
		spliced(t, oneColumn(text), splice, cells[1:])
	}
}

func requireDamage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || errs.KindOf(err) != errs.Data || !strings.Contains(err.Error(), "written.parquet") ||
		!strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a data error about %s", err, want)
	}
}

func TestValidateRefusesInvalidText(t *testing.T) {
	text := arrow.BinaryTypes.String
	for _, dictionary := range []bool{false, true} {
		splice := wholeGroup(openWritten(t,
			foreignCells(t, text, []any{"a", "a", "a", "\xFF"}, parquet.WithDictionaryDefault(dictionary))))
		splice.Validate = true
		_, _, err := trySplice(oneColumn(text), splice, WriteOptions{})
		requireDamage(t, err, "UTF-8")
	}
}

func TestSpliceNeverHidesDamage(t *testing.T) {
	text := arrow.BinaryTypes.String
	cells := cellsFrom(20_000, func(row int) any { return fmt.Sprint(row) })
	data := writeCells(t, oneColumn(text), WriteOptions{Compression: "none"}, cells).Bytes()
	data[bytes.Index(data, []byte("1234"))]++
	for _, rows := range [][]int64{nil, {0}, {19_999}} {
		splice := wholeGroup(openWritten(t, data))
		splice.Columns[0] = patch(0, text, cells, rows, []any{"new"}[:len(rows)]...)
		out, _, err := trySplice(oneColumn(text), splice, WriteOptions{Compression: "none"})
		if err == nil {
			_, err = cellsByCursor(openWritten(t, out.Bytes()))
		}
		requireDamage(t, err, "checksum")
	}
}

func TestSpliceRefusesWrongArguments(t *testing.T) {
	integer := arrow.PrimitiveTypes.Int64
	f := openWritten(t, writeCells(t, oneColumn(integer), WriteOptions{}, make([]any, 5)).Bytes())
	one := arrayOfCells(integer, []any{nil})
	for i, spoil := range []func(*Splice){
		func(s *Splice) { s.End++ },
		func(s *Splice) { s.Drop = []int64{2, 2} },
		func(s *Splice) { s.Columns = nil },
		func(s *Splice) { s.Columns[0].From = 1 },
		func(s *Splice) { s.Columns[0] = SpliceColumn{Patch: given([]int64{1, 2}, one)} },
		func(s *Splice) { s.Columns[0], s.Drop = SpliceColumn{Patch: given([]int64{1}, one)}, []int64{1} },
	} {
		splice := wholeGroup(f)
		spoil(&splice)
		if _, _, err := trySplice(oneColumn(integer), splice, WriteOptions{}); err == nil {
			t.Errorf("case %d gives no error", i)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	writer, err := NewWriter(new(memoryFile), oneColumn(integer), WriteOptions{})
	orFatal(t, err)
	if err := writer.Splice(ctx, wholeGroup(f)); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled splice gives %v", err)
	}
}

// FuzzSplice checks that any file is refused or spliced, and that what passes validation can be read.
func FuzzSplice(f *testing.F) {
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 3))
		schema := modelSchema(r)
		columns := make([][]any, schema.NumFields())
		for i := range columns {
			columns[i] = newCellMaker(r).cells(schema.Field(i), 30)
		}
		ours, _ := writeArrays(f, schema, arraysOfCells(schema, columns), 30, WriteOptions{})
		f.Add(ours.Bytes(), uint8(seed))
		f.Add(randomForeignFile(f, r, schema, columns), uint8(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		from, err := Open(blob.FromBytes(data), "fuzz.parquet")
		if err != nil || from.Rows() < 3 || from.Groups()[0].Rows < 3 || from.Groups()[0].Rows > 1<<20 {
			return
		}
		splice := wholeGroup(from)
		splice.Validate, splice.Start, splice.Drop = choice&1 != 0, int64(choice>>1&1), []int64{2}[:choice>>2&1]
		out, _, err := trySplice(from.SchemaWithIDs(), splice, WriteOptions{})
		if err == nil && splice.Validate {
			orFatal(t, eachBatch(openWritten(t, out.Bytes()), func(arrow.RecordBatch) {}))
		}
	})
}

func TestPatchedPagesStayCompressed(t *testing.T) {
	const rows, note = 12_000, 7
	r, text := rand.New(rand.NewPCG(1, 1)), arrow.BinaryTypes.String
	cells, others := orderCells(someRows(rows, 1), 0)[note], orderCells(someRows(rows, 1), 1)[note]
	fresh := writeCells(t, oneColumn(text), WriteOptions{}, cells)
	data, grew := fresh.Bytes(), false
	for round := range 100 {
		splice := wholeGroup(openWritten(t, data))
		var changed []int64
		for row := r.Int64N(100); row < rows; row += 1 + r.Int64N(200) {
			changed = append(changed, row)
		}
		values := cellsFrom(len(changed), func(i int) any { return others[(round*120+i)%rows] })
		splice.Columns[0] = patch(0, text, cells, changed, values...)
		out, _, err := trySplice(oneColumn(text), splice, WriteOptions{})
		orFatal(t, err)
		if data = out.Bytes(); len(data) > fresh.Len()*6/5 {
			t.Fatalf("after %d splices, %d bytes became %d", round+1, fresh.Len(), len(data))
		}
		grew = grew || len(data) > fresh.Len()*51/50
	}
	if !grew {
		t.Error("no page seems to have been patched")
	}
	requireCells(t, "Arrow", cellsByArrow(t, data), [][]any{cells})
}
