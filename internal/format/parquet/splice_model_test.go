package parquet

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// foreignFile writes arrays with the Arrow project's writer.
func foreignFile(t testing.TB, schema *arrow.Schema, arrays []arrow.Array, options ...parquet.WriterProperty) []byte {
	t.Helper()
	var out bytes.Buffer
	options = append([]parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}, options...)
	writer, err := pqarrow.NewFileWriter(schema, &out, parquet.NewWriterProperties(options...),
		pqarrow.DefaultWriterProps())
	orFatal(t, err)
	orFatal(t, writer.Write(array.NewRecordBatch(schema, arrays, int64(arrays[0].Len()))))
	orFatal(t, writer.Close())
	return out.Bytes()
}

func randomForeignFile(t testing.TB, r *rand.Rand, schema *arrow.Schema, columns [][]any) []byte {
	arrays := make([]arrow.Array, len(columns))
	for i, cells := range columns {
		arrays[i] = unslicedArrayOfCells(schema.Field(i).Type, cells)
	}
	return foreignFile(t, schema, arrays,
		parquet.WithDataPageSize(pickOne[int64](r, 2000, 1<<20)),
		parquet.WithDictionaryPageSizeLimit(pickOne[int64](r, 4000, 1<<20)),
		parquet.WithDictionaryDefault(r.IntN(4) > 0), parquet.WithStats(r.IntN(4) > 0),
		parquet.WithPageIndexEnabled(r.IntN(2) == 0),
		parquet.WithDataPageVersion(pickOne(r, parquet.DataPageV1, parquet.DataPageV1, parquet.DataPageV2)),
		parquet.WithMaxRowGroupLength(pickOne[int64](r, 5000, 1<<20)))
}

// randomRows picks rows from lo up to hi, alone and in runs.
func randomRows(r *rand.Rand, lo, hi int64, taken []int64) (rows []int64) {
	share, run := pickOne(r, 0, 0, 0.0002, 0.01, 0.3, 1), pickOne(r, 1, 1, 1, 5, 9000)
	for row, left := lo, 0; row < hi; row, left = row+1, left-1 {
		if left <= 0 && r.Float64() < share {
			left = run
		}
		if _, found := slices.BinarySearch(taken, row); left > 0 && !found {
			rows = append(rows, row)
		}
	}
	return rows
}

// randomSplice draws a splice of some rows, and appends its result to want.
func randomSplice(
	r *rand.Rand, splice Splice, schema *arrow.Schema, makers []*cellMaker, columns, want [][]any,
) Splice {
	if r.IntN(3) == 0 {
		splice.Drop = randomRows(r, splice.Start, splice.End, nil)
	}
	for i, field := range schema.Fields() {
		column, rows := SpliceColumn{From: i}, randomRows(r, splice.Start, splice.End, splice.Drop)
		cells := slices.Clone(columns[i][splice.Start:splice.End])
		if field.Nullable && r.IntN(20) == 0 {
			column.From = -1
			clear(cells)
		}
		maker, unchanged := pickOne(r, makers[i], makers[i], newCellMaker(r)), r.IntN(6) == 0
		var values []any
		for _, row := range rows {
			if !unchanged {
				cells[row-splice.Start] = maker.cell(field)
			}
			values = append(values, cells[row-splice.Start])
		}
		column.Patch = given(rows, arrayOfCells(field.Type, values))
		splice.Columns = append(splice.Columns, column)
		for at, cell := range cells {
			if _, dropped := slices.BinarySearch(splice.Drop, splice.Start+int64(at)); !dropped {
				want[i] = append(want[i], cell)
			}
		}
	}
	return splice
}

// spliceAtRandom rewrites a file, checks the result, and returns it with its model.
func spliceAtRandom(
	t *testing.T, r *rand.Rand, data []byte, schema *arrow.Schema, makers []*cellMaker, columns [][]any,
) ([]byte, [][]any) {
	from, out, want := openWritten(t, data), new(memoryFile), make([][]any, len(columns))
	writer, err := NewWriter(out, schema, WriteOptions{
		Like: pickOne(r, from, from, from, nil), Compression: pickOne(r, "", "", "", "", "zstd"),
		GroupBytes: pickOne(r, 0, 30_000),
	})
	orFatal(t, err)
	for _, group := range from.Groups() {
		cuts := []int64{group.Start, group.Start + group.Rows}
		for range pickOne(r, 0, 0, 0, 2) {
			cuts = append(cuts, group.Start+r.Int64N(group.Rows))
		}
		slices.Sort(cuts)
		for i, end := range cuts[1:] {
			splice := Splice{From: from, Start: cuts[i], End: end, Validate: r.IntN(4) == 0}
			splice.HasSpareCore = r.IntN(2) == 0
			orFatal(t, writer.Splice(context.Background(), randomSplice(r, splice, schema, makers, columns, want)))
		}
		if r.IntN(4) == 0 {
			added := make([][]any, len(want))
			for i := range added {
				added[i] = makers[i].cells(schema.Field(i), 50)
				want[i] = append(want[i], added[i]...)
			}
			orFatal(t, writer.Write(arraysOfCells(schema, added)))
		}
	}
	summary, err := writer.Finish()
	orFatal(t, err)
	requireFile(t, out.Bytes(), summary, want)
	return out.Bytes(), want
}

func TestSplicesAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 2))
			schema, rows := modelSchema(r), pickOne(r, 1, 40, 3000, 3000, 27_000)
			makers, columns := make([]*cellMaker, schema.NumFields()), make([][]any, schema.NumFields())
			for i := range columns {
				makers[i] = newCellMaker(r)
				columns[i] = makers[i].cells(schema.Field(i), rows)
			}
			var data []byte
			if r.IntN(3) == 0 {
				data = randomForeignFile(t, r, schema, columns)
			} else {
				out, _ := writeArrays(t, schema, arraysOfCells(schema, columns), rows, WriteOptions{})
				data = out.Bytes()
			}
			for range 3 {
				data, columns = spliceAtRandom(t, r, data, schema, makers, columns)
			}
		})
	}
}
