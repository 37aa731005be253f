package compact

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// A Z-order interleaves the bits of several columns, so that rows which are near in the order are near in each
// column. The bits are those of a value's rank in a sample, which makes every type and distribution count alike.
const (
	mostZColumns = 8
	sampledRows  = 4096
	// sampledBytes of a long value decide its rank.
	sampledBytes = 64
)

// zCurve has, for each of its columns, the sorted keys of a sample of rows.
type zCurve struct {
	columns []int
	samples [][][]byte
}

// sampleCurve reads only the curve's columns. The same files give the same sample.
func sampleCurve(ctx context.Context, t *table.Table, files bin, columns []int) (*zCurve, error) {
	z := &zCurve{columns: columns, samples: make([][][]byte, len(columns))}
	random, seen := rand.New(rand.NewPCG(1, 2)), 0
	encoded := make([]keys.Encoded, len(columns))
	err := eachFile(ctx, t, files, func(rows *scan.Selection) error {
		rows.Columns, rows.Reuse = columns, true
		return rows.Read(ctx, 0, rows.File.Rows(), func(read arrow.RecordBatch) error {
			for i := range encoded {
				encoded[i].Encode(read.Columns()[i : i+1])
			}
			for row := range int(read.NumRows()) {
				seen++
				z.offer(encoded, row, random.IntN(seen))
			}
			return nil
		})
	})
	for _, sample := range z.samples {
		slices.SortFunc(sample, bytes.Compare)
	}
	return z, err
}

// offer adds a row to the sample or, once that is full, puts it in a slot if there is such a one.
func (z *zCurve) offer(encoded []keys.Encoded, row, slot int) {
	for i, sample := range z.samples {
		if len(sample) < sampledRows {
			z.samples[i] = append(sample, bytes.Clone(prefix(encoded[i].Key(row))))
		} else if slot < sampledRows {
			sample[slot] = append(sample[slot][:0], prefix(encoded[i].Key(row))...)
		}
	}
}

func prefix(key []byte) []byte { return key[:min(len(key), sampledBytes)] }

// positions returns where on the curve each row lies.
func (z *zCurve) positions(columns []arrow.Array) arrow.Array {
	n := len(z.columns)
	bits := min(63/n, 12)
	positions := make([]int64, columns[0].Len())
	var encoded keys.Encoded
	for i, column := range z.columns {
		encoded.Encode(columns[column : column+1])
		for row := range positions {
			rank := rankIn(z.samples[i], prefix(encoded.Key(row)), bits)
			for bit := range bits {
				positions[row] |= rank >> bit & 1 << (bit*n + n - 1 - i)
			}
		}
	}
	return batch.Int64s(positions)
}

// rankIn returns a number of so many bits. A key that the sample repeats ranks in the middle of its run.
func rankIn(sample [][]byte, key []byte, bits int) int64 {
	first, _ := slices.BinarySearchFunc(sample, key, bytes.Compare)
	run := 0
	if first < len(sample) && bytes.Equal(sample[first], key) {
		run = sort.Search(len(sample)-first, func(i int) bool { return !bytes.Equal(sample[first+i], key) })
	}
	return int64((2*first + run) << bits / (2*len(sample) + 1))
}

// zOrdered writes the rows of a bin along the curve of some columns, holding at most share bytes of the pool.
func zOrdered(t *table.Table, by []int, share int64) writeBin {
	return func(ctx context.Context, files bin, out *table.Appender) error {
		curve, err := sampleCurve(ctx, t, files, by)
		if err != nil {
			return err
		}
		return sorted(t, by, curve, share)(ctx, files, out)
	}
}
