package encoding

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/mem"
	"mergeinsert/internal/testkit/must"
)

func TestRunsDecodeInPartsOfAnySize(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for width := 1; width < 32; width++ {
		var want []int32
		for len(want) < 500 {
			want = append(want, slices.Repeat([]int32{int32(r.Int64N(1 << width))}, 1+r.IntN(2)*r.IntN(40))...)
		}
		runs := RunDecoder{Width: width, Data: must.Get((&rle.Encoding{BitWidth: width}).EncodeInt32(nil, want))}
		got := make([]int32, len(want))
		for part := range slices.Chunk(got, 1+r.IntN(30)) {
			must.Succeed(runs.ReadInt32s(part))
		}
		if !slices.Equal(got, want) {
			t.Errorf("values of %d bits differ", width)
		}
	}
}

func TestDeltasDecodeInPartsOfAnySize(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for bits := range 63 {
		want := make([]int64, 1+r.IntN(400))
		for i := range want {
			want[i] = r.Int64N(1<<bits) - 1000
		}
		page := must.Get(new(delta.BinaryPackedEncoding).EncodeInt64(nil, want))
		var scratch Scratch
		decoder := must.Get(NewDecoder(format.Int64, 8, format.DeltaBinaryPacked, page, len(want), &scratch))
		for part := range slices.Chunk(want, 1+r.IntN(50)) {
			var got Values
			must.Succeed(decoder.Decode(len(part), &got, &scratch))
			if !slices.Equal(mem.ViewAs[int64](got.Data), part) {
				t.Fatalf("values of %d bits differ", bits)
			}
		}
	}
}

func TestADictionaryGivesBackItsValues(t *testing.T) {
	for _, width := range []int{3, 4, 8, 16} {
		var plain []byte
		for i := range 1000 {
			plain = append(plain, bytes.Repeat([]byte{byte(i % 200)}, width)...)
		}
		var d Dictionary
		d.Reset(width)
		indices := make([]uint32, 1000)
		d.Encode(indices, plain)
		if d.Entries != 200 || !bytes.Equal(d.Decode(nil, indices), plain) {
			t.Errorf("values of %d bytes gave %d entries, or came back changed", width, d.Entries)
		}
	}
}
