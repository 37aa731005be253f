package parquetio

import (
	"fmt"
	"math/rand/v2"
	"testing"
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
			out, summary := writeArrays(t, schema, arraysOfCells(schema, columns), pickOne(r, 13, 5000, 1<<20), WriteOptions{
				Compression: pickOne(r, "", "", "zstd", "gzip", "lz4", "none"), GroupBytes: pickOne(r, 0, 0, 20_000),
			})
			requireFile(t, out.Bytes(), summary, columns)
		})
	}
}
