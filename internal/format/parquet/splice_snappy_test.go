package parquet

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/klauspost/compress/s2"
)

// editAtRandom replaces, removes and inserts bytes, and returns the result with the spans that it keeps.
func editAtRandom(r *rand.Rand, old []byte) (page []byte, spans []keptSpan) {
	gap := pickOne(r, 10, 300, 20_000)
	for at := 0; at < len(old) && len(spans) < maxKeptSpans; {
		at += min(pickOne(r, 0, 1, 8, r.IntN(100)), len(old)-at)
		page = append(page, strings.Repeat("?", pickOne(r, 0, 1, 8, r.IntN(100), r.IntN(3000)))...)
		length := min(r.IntN(gap), len(old)-at)
		spans = append(spans, keptSpan{at, len(page), length})
		page, at = append(page, old[at:at+length]...), at+length
	}
	return page, spans
}

func FuzzSnappyPatcher(f *testing.F) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 4))
		var text []byte
		for size := pickOne(r, 0, 50, 5000, 150_000); len(text) < size; {
			if len(text) > 0 && r.IntN(2) == 0 {
				for n, back := r.IntN(90), 1+r.IntN(min(len(text), pickOne(r, 5, 2100, size))); n > 0; n-- {
					text = append(text, text[len(text)-back])
				}
			}
			for range pickOne(r, 1, 3, 5, 70, 300) {
				text = append(text, byte(r.Uint32()))
			}
		}
		f.Add(s2.EncodeSnappy(nil, text), seed)
		f.Add(s2.EncodeBetter(nil, text), seed) //nolint:staticcheck // wanted for its repeats, which are not Snappy
	}
	f.Fuzz(func(t *testing.T, block []byte, seed uint64) {
		if size, err := s2.DecodedLen(block); err != nil || size > 1<<20 {
			return
		}
		old, err := s2.Decode(nil, block)
		if err != nil {
			return
		}
		page, spans := editAtRandom(rand.New(rand.NewPCG(seed, 5)), old)
		patched, ok := new(snappyPatcher).patch(nil, page, block, spans)
		if !ok && bytes.Equal(block, s2.EncodeSnappy(nil, old)) {
			t.Fatal("a Snappy block was refused")
		}
		if got, err := s2.Decode(nil, patched); ok && (err != nil || !bytes.Equal(got, page)) {
			t.Fatalf("the patched block gives other bytes: %v", err)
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
