package spool_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

// randomColumn is nil, numbers, or a slice of text with nulls whose lengths lie around each change of form.
func randomColumn(random *rand.Rand, dataType arrow.DataType, rows int) arrow.Array {
	if random.IntN(5) == 0 {
		return nil
	}
	if dataType.ID() == arrow.INT64 {
		return batch.Int64s([]int64{random.Int64(), 2, 3, 4, 5, 6, 7, 8, 9, 10}[:rows])
	}
	builder, longest := array.NewStringBuilder(memory.DefaultAllocator), []int{0, 255, 256, 1 << 20}[random.IntN(4)]
	for row := range rows + 3 {
		length := []int{0, 1, longest}[random.IntN(3)]
		builder.AppendValues([]string{strings.Repeat(string(rune('a'+row)), length)}, []bool{random.IntN(9) > 0})
	}
	return array.NewSlice(builder.NewArray(), 3, int64(rows+3))
}

func TestBlocksReadBack(t *testing.T) {
	text := arrow.BinaryTypes.String
	types := []arrow.DataType{text, text, arrow.PrimitiveTypes.Int64, text, text}
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: 1 << (18 + 10*(seed%2))}))
		s := spool.New(pool)
		writer, blocks, put := s.NewWriter(), make([]spool.Block, 3), make([][]arrow.Array, 3)
		for i := range blocks {
			rows := 1 + random.IntN(10)
			put[i] = make([]arrow.Array, len(types))
			for column, dataType := range types[:len(types)-1] {
				put[i][column] = randomColumn(random, dataType, rows)
			}
			blocks[i] = must.Get(writer.Put(put[i][:len(types)-1], rows))
		}
		columns := [][]int{{0, 1, 2, 3, 4}, {3, 0, 1}, {4, 1, 1}}[random.IntN(3)]
		var fields []arrow.Field
		for _, column := range columns {
			fields = append(fields, arrow.Field{Type: types[column], Nullable: true})
		}
		cursor := s.Cursor(blocks, columns, fields, seed%4 < 2)
		for i, block := range blocks {
			for at, got := range must.Get(cursor.Next(block.Rows)).Columns() {
				want := put[i][columns[at]]
				if want == nil {
					want = batch.Nulls(got.DataType(), block.Rows)
				}
				if !array.Equal(got, want) {
					t.Fatalf("seed %d: column %d of block %d has changed", seed, columns[at], i)
				}
			}
		}
		s.Close()
	}
}
