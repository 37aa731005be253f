package batch_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/arrowtest"
)

// forRandomTypes runs a check with a source of arrays of one type, for many types and shares of nulls.
func forRandomTypes(t *testing.T, check func(t *testing.T, r *rand.Rand, draw func(n int) arrow.Array)) {
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		dataType := arrowtest.RandomType(r, int(seed%4))
		if seed%100 == 0 {
			dataType = arrow.Null
		}
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			check(t, r, func(n int) arrow.Array {
				return arrowtest.RandomArray(r, dataType, n, []float64{0, 0, 0.3, 1}[r.IntN(4)])
			})
		})
	}
}

// randomRows returns scattered rows or long runs.
func randomRows(r *rand.Rand, from int) []int32 {
	rows := []int32{}
	longest := []int{1, 3, 60}[r.IntN(3)]
	for range min(from, r.IntN(6)*r.IntN(6)) {
		start := r.IntN(from)
		for row := start; row < min(from, start+longest); row++ {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func at(values []string, rows []int32) []string {
	picked := make([]string, len(rows))
	for i, row := range rows {
		picked[i] = "null"
		if row >= 0 {
			picked[i] = values[row]
		}
	}
	return picked
}

func checkArray(t *testing.T, got arrow.Array, want []string) {
	t.Helper()
	if err := array.ValidateFull(got); err != nil {
		t.Fatal(err)
	}
	arrowtest.Equal(t, arrowtest.Values(got), want)
	if nulls := len(want) - len(slices.DeleteFunc(slices.Clone(want),
		func(v string) bool { return v == "null" })); got.NullN() != nulls {
		t.Fatalf("counts %d nulls, has %d", got.NullN(), nulls)
	}
}

func TestTake(t *testing.T) {
	forRandomTypes(t, func(t *testing.T, r *rand.Rand, draw func(int) arrow.Array) {
		for _, n := range []int{0, 5, 150} {
			column, rows := draw(n), randomRows(r, n)
			checkArray(t, batch.Take(column, rows), at(arrowtest.Values(column), rows))
			rows = slices.Insert(rows, r.IntN(len(rows)+1), -1)
			checkArray(t, batch.Take(column, rows), at(arrowtest.Values(column), rows))
		}
	})
}

func TestGatherAndConcat(t *testing.T) {
	forRandomTypes(t, func(t *testing.T, r *rand.Rand, draw func(int) arrow.Array) {
		arrays := []arrow.Array{draw(0), draw(70), draw(3), draw(45)}
		refs, gathered, all := []batch.Ref{{Row: -1}}, []string{"null"}, []string{}
		for _, a := range r.Perm(len(arrays)) {
			rows := randomRows(r, arrays[a].Len())
			for _, row := range rows {
				refs = append(refs, batch.Ref{Array: int32(a), Row: row})
			}
			gathered = append(gathered, at(arrowtest.Values(arrays[a]), rows)...)
		}
		for _, column := range arrays {
			all = append(all, arrowtest.Values(column)...)
		}
		checkArray(t, batch.Gather(arrays, refs), gathered)
		checkArray(t, batch.Gather(arrays, refs[1:]), gathered[1:])
		checkArray(t, batch.Concat(arrays), all)
		checkArray(t, batch.Nulls(arrays[0].DataType(), 9), slices.Repeat([]string{"null"}, 9))
	})
}

func TestEncodeDecode(t *testing.T) {
	forRandomTypes(t, func(t *testing.T, r *rand.Rand, draw func(int) arrow.Array) {
		var chunks [][]byte
		var want [2][]string
		for _, n := range []int{40, 0, 1, 90} {
			columns, rows := []arrow.Array{draw(n), draw(n)}, randomRows(r, n)
			dirty := slices.Repeat([]byte{0xff}, 1<<12)
			chunks = append(chunks, batch.Encode(dirty[:1], columns, rows)[1:], batch.Encode(nil, columns, nil))
			for c, column := range columns {
				want[c] = slices.Concat(want[c], at(arrowtest.Values(column), rows), arrowtest.Values(column))
			}
		}
		dataType := draw(0).DataType()
		decoded := batch.Decode([]arrow.DataType{dataType, dataType}, chunks)
		var reused batch.Decoder
		for _, some := range [][][]byte{chunks[:1], chunks[1:], chunks[2:4], chunks[4:]} {
			again := reused.Decode([]arrow.DataType{dataType, dataType}, some)
			checkArray(t, again[1], arrowtest.Values(batch.Decode([]arrow.DataType{dataType, dataType}, some)[1]))
		}
		for _, chunk := range chunks {
			clear(chunk)
		}
		checkArray(t, decoded[0], want[0])
		checkArray(t, decoded[1], want[1])
	})
}

func TestADecoderDoesNotKeepTheLargestValuesOfEveryColumn(t *testing.T) {
	const columns, valueBytes = 50, 1 << 20
	types := slices.Repeat([]arrow.DataType{arrow.BinaryTypes.Binary}, columns)
	value := batch.Parts{Values: make([]byte, valueBytes), Offsets: []int32{0, valueBytes}}.Array(types[0], 1)
	var decoder batch.Decoder
	for filled := range columns {
		row := slices.Repeat([]arrow.Array{batch.Nulls(types[0], 1)}, columns)
		row[filled] = value
		held := 0
		for _, column := range decoder.Decode(types, [][]byte{batch.Encode(nil, row, nil)}) {
			held += cap(column.Data().Buffers()[2].Buf())
		}
		if held > 6*valueBytes {
			t.Fatalf("after %d columns, the decoder holds %d bytes", filled+1, held)
		}
	}
}

func TestEncodeDoesNotAllocate(t *testing.T) {
	schema := arrowtest.Schema(t, "a int64, b string, c array<struct<x:float32>>, d map<string,boolean>")
	columns := arrowtest.RandomBatch(rand.New(rand.NewPCG(1, 0)), schema, 100, 0.2).Columns()
	dst, rows := make([]byte, 0, 1<<16), []int32{1, 2, 50, 99}
	if n := testing.AllocsPerRun(10, func() { batch.Encode(dst, columns, rows) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestMarkDistinct(t *testing.T) {
	zeros := strings.NewReplacer("-0.0,", "0.0,", "-0.0]", "0.0]", "-0.0}", "0.0}", `-0.0"`, `0.0"`)
	forRandomTypes(t, func(t *testing.T, r *rand.Rand, draw func(int) arrow.Array) {
		const n = 60
		a, refs := draw(n), make([]batch.Ref, n)
		for i := range refs {
			refs[i] = batch.Ref{Array: r.Int32N(2), Row: int32(i)}
		}
		b := batch.Gather([]arrow.Array{a, draw(n)}, refs)
		distinct := make([]bool, n)
		distinct[0] = true
		batch.MarkDistinct(a, b, distinct)
		valuesA, valuesB := arrowtest.Values(a), arrowtest.Values(b)
		for i, got := range distinct {
			if want := i == 0 || zeros.Replace(valuesA[i]+",") != zeros.Replace(valuesB[i]+","); got != want {
				t.Fatalf("%s and %s: distinct is %v", valuesA[i], valuesB[i], got)
			}
		}
	})
}

func TestRepeat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, dataType := range arrowtest.Primitives() {
		column := arrowtest.RandomArray(r, dataType, 20, 0.1)
		for row, text := range arrowtest.Values(column) {
			checkArray(t, batch.Repeat(dataType, value.At(column, row), row), slices.Repeat([]string{text}, row))
		}
	}
}

func TestBytesCountsOnlyTheSlice(t *testing.T) {
	column := arrowtest.Array(t, "struct<a:array<string>>", `[{"a":["long long long"]}, {"a":["ab","c"]}, {"a":[]}]`)
	if got, want := batch.Bytes(array.NewSlice(column, 1, 2)), 4+2*4+3; got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestFormat(t *testing.T) {
	for dataType, texts := range map[string][]string{
		"float64":                  {"3.0", "-0.0", "0.1", "1e+16", "1e-07", "NaN", "-Infinity"},
		"float32":                  {"0.1", "3.4028235e+38"},
		"decimal(38,2)":            {"0.00", "-0.05", "12.50", "-100000000000000000000000000000000000.01"},
		"date":                     {"1969-12-31", "0001-01-01", "+10000-01-01", "-0001-12-31"},
		"timestamp":                {"1969-12-31T23:59:59.999999Z", "2024-01-31T12:00:00.500Z"},
		"timestamp_ntz":            {"2024-01-31T00:00:00"},
		"binary":                   {`\x`, `\x00ff`},
		"map<int32,array<string>>": {`{"1":["a\"\n\u001b\u009b",null],"2":[]}`},
	} {
		for _, text := range texts {
			column := arrowtest.Array(t, dataType, "["+quoteUnlessObject(text)+"]")
			if got := batch.Format(column, 0); got != text {
				t.Errorf("%s: got %s, want %s", dataType, got, text)
			}
		}
	}
}

func quoteUnlessObject(text string) string {
	if text[0] == '{' {
		return text
	}
	return string(batch.AppendJSONString(nil, text))
}

func benchmarkRows(b *testing.B) (arrow.RecordBatch, []int32) {
	r := rand.New(rand.NewPCG(1, 0))
	rows := arrowtest.RandomBatch(r, arrowtest.Schema(b, "a int64, b float64, c string, d int32"), 8192, 0)
	shuffled := make([]int32, rows.NumRows())
	for i, row := range r.Perm(len(shuffled)) {
		shuffled[i] = int32(row)
	}
	b.SetBytes(int64(arrowtest.Bytes(rows)))
	return rows, shuffled
}

func BenchmarkTakeRows(b *testing.B) {
	rows, shuffled := benchmarkRows(b)
	for b.Loop() {
		batch.TakeRows(rows, shuffled)
	}
}

func BenchmarkRouteSmallChunks(b *testing.B) {
	rows, shuffled := benchmarkRows(b)
	var types []arrow.DataType
	for _, column := range rows.Columns() {
		types = append(types, column.DataType())
	}
	chunks := make([][]byte, len(shuffled)/32)
	for b.Loop() {
		for i := range chunks {
			chunks[i] = batch.Encode(chunks[i][:0], rows.Columns(), shuffled[i*32:][:32])
		}
		batch.Decode(types, chunks)
	}
}
