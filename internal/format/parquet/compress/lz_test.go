package compress

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"
)

// FuzzLZStream holds the streaming decoder to the libraries: it takes the same blocks, and gives the same bytes.
func FuzzLZStream(f *testing.F) {
	text := []byte(strings.Repeat("one two, one three, aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", 9))
	f.Add(s2.EncodeSnappy(nil, text), uint16(len(text)), false)
	f.Add([]byte("\x1fa\x01\x00\x10\x50bcdef"), uint16(41), true)
	f.Add(append(s2.EncodeSnappy(nil, text), 0, 'x'), uint16(len(text)), false)
	f.Add([]byte("\x10a\x01\x00\x10b"), uint16(1), true)
	f.Add([]byte("\x10a\x02\x00\x10b"), uint16(6), true)
	f.Fuzz(func(t *testing.T, block []byte, size uint16, isLZ4 bool) {
		codec := format.Snappy
		if isLZ4 {
			codec = format.Lz4Raw
		}
		got, want := make([]byte, size), make([]byte, size)
		stream, err := newLZStream(bufio.NewReader(bytes.NewReader(block)), codec, int(size), UsualWindowBytes)
		if err == nil {
			err = ReadExactly(got, stream)
		}
		var wantErr error
		if isLZ4 {
			wantErr = Decode(codec, want, block)
		} else if wantErr = Decode(codec, want, block); wantErr == nil {
			_, wantErr = snappy.DecodeStrict(want, block) // the first also takes the dialect of S2
		}
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
			t.Fatalf("got %q and %v, want %q and %v", got, err, want, wantErr)
		}
	})
}

func oneOf(r *rand.Rand, choices ...int) int { return choices[r.IntN(len(choices))] }

// editAtRandom replaces, removes and inserts bytes, and returns the result with the spans that it keeps.
func editAtRandom(r *rand.Rand, old []byte) (page []byte, spans []KeptSpan) {
	gap := oneOf(r, 10, 300, 20_000)
	for at := 0; at < len(old) && len(spans) < MaxKeptSpans; {
		at += min(oneOf(r, 0, 1, 8, r.IntN(100)), len(old)-at)
		page = append(page, strings.Repeat("?", oneOf(r, 0, 1, 8, r.IntN(100), r.IntN(3000)))...)
		length := min(r.IntN(gap), len(old)-at)
		spans = append(spans, KeptSpan{at, len(page), length})
		page, at = append(page, old[at:at+length]...), at+length
	}
	return page, spans
}

// repetitiveBytes mixes noise with repeats of every length and distance.
func repetitiveBytes(r *rand.Rand) (text []byte) {
	for size := oneOf(r, 0, 50, 5000, 150_000); len(text) < size; {
		if len(text) > 0 && r.IntN(2) == 0 {
			for n, back := r.IntN(90), 1+r.IntN(min(len(text), oneOf(r, 5, 2100, size))); n > 0; n-- {
				text = append(text, text[len(text)-back])
			}
		}
		for range oneOf(r, 1, 3, 5, 70, 300) {
			text = append(text, byte(r.Uint32()))
		}
	}
	return text
}

func FuzzSnappyPatcher(f *testing.F) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 4))
		text := repetitiveBytes(r)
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
		patched, ok := new(SnappyPatcher).Patch(nil, page, block, spans)
		if !ok && bytes.Equal(block, s2.EncodeSnappy(nil, old)) {
			t.Fatal("a Snappy block was refused")
		}
		if got, err := s2.Decode(nil, patched); ok && (err != nil || !bytes.Equal(got, page)) {
			t.Fatalf("the patched block gives other bytes: %v", err)
		}
	})
}
