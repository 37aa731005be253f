package compress

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/format"
)

// randomBlock writes tokens of every form, which no one encoder does.
func randomBlock(r *rand.Rand) []byte {
	tokens, size := []byte{0, 'x'}, 1
	for range r.IntN(400) {
		offset, length := 1+r.IntN(min(size, oneOf(r, 3, 20, 70, 2047))), 1+r.IntN(64)
		switch r.IntN(8) {
		case 0, 1, 2:
			literal := make([]byte, oneOf(r, 1, length, length, 1+r.IntN(300)))
			for i := range literal {
				literal[i] = byte(r.Uint32())
			}
			tokens, length = appendLiteralToken(tokens, literal), len(literal)
		case 3, 4:
			length = 4 + length%8
			tokens = append(tokens, byte(offset>>8<<5|(length-4)<<2|snappyCopy1), byte(offset))
		case 5, 6:
			tokens = binary.LittleEndian.AppendUint16(append(tokens, byte(length-1)<<2|snappyCopy2), uint16(offset))
		default:
			tokens = binary.LittleEndian.AppendUint32(append(tokens, byte(length-1)<<2|3), uint32(offset))
		}
		size += length
	}
	return append(binary.AppendUvarint(nil, uint64(size)), tokens...)
}

// FuzzDecodeSnappy holds the assembly to the library: it takes the same blocks, gives the same bytes, and writes no
// others.
func FuzzDecodeSnappy(f *testing.F) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 5))
		block := randomBlock(r)
		if seed%5 == 0 {
			block = s2.EncodeSnappy(nil, repetitiveBytes(r))
		}
		damaged := slices.Clone(block)
		damaged[r.IntN(len(block))] = byte(r.Uint32())
		f.Add(block)
		f.Add(damaged)
		f.Add(block[:r.IntN(len(block))])
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		size, err := s2.DecodedLen(block)
		if err != nil || size > 1<<20 {
			return
		}
		fence := bytes.Repeat([]byte{0xAA}, 2*quickMargin)
		memory := slices.Concat(fence, make([]byte, size), fence)
		got := memory[len(fence):][:size]
		ok := decodeSnappy(got, block)
		want, err := snappy.DecodeStrict(nil, block)
		if ok != (err == nil) || ok && !bytes.Equal(got, want) {
			t.Fatalf("decoded: %t, equal: %t; the library says %v", ok, bytes.Equal(got, want), err)
		}
		if !bytes.HasPrefix(memory, fence) || !bytes.HasSuffix(memory, fence) {
			t.Fatal("it wrote outside its page")
		}
	})
}

func TestCutPiecesDecodeAlone(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 6))
		block := randomBlock(r)
		if seed%2 == 0 {
			block = s2.EncodeSnappy(nil, repetitiveBytes(r))
		}
		old, _ := s2.Decode(nil, block)
		cutter := NewSnappyCutter(block)
		for start := r.IntN(10); start < len(old); {
			end := min(start+oneOf(r, 1, 50, 3000, 70_000), len(old))
			page := append([]byte("levels")[:r.IntN(7)], old[start:end]...)
			piece, ok := cutter.Cut(nil, page, start, end)
			if got, err := snappy.DecodeStrict(nil, piece); !ok || err != nil || !bytes.Equal(got, page) {
				t.Fatalf("seed %d: bytes %d to %d are wrong: %t, %v", seed, start, end, ok, err)
			}
			start = end + oneOf(r, 0, 0, 0, 200)
		}
	}
}

func TestQuickWalksEqualThePortableOnes(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 8))
		block := randomBlock(r)
		old, _ := s2.Decode(nil, block)
		_, spans := editAtRandom(r, old)
		var quick, portable SnappyPatcher
		quick.start(block, spans)
		portable.start(block, spans)
		for _, span := range spans {
			for end := span.Old + span.Length; quick.place < end; {
				cutter := SnappyCutter{block, quick.at, quick.place}
				twin := cutter
				cutter.passTokens(span.Old, end)
				twin.passTokensPortably(span.Old, end)
				quick.adjustTokens(span.New-span.Old, end)
				portable.adjustTokensPortably(span.New-span.Old, end)
				if cutter.at != twin.at || cutter.place != twin.place || quick.at != portable.at ||
					quick.place != portable.place || !bytes.Equal(quick.adjusted, portable.adjusted) {
					t.Fatalf("seed %d: the walks differ at byte %d", seed, portable.at)
				}
				if quick.place < end {
					header, literal, length, _ := parseSnappyElement(block[quick.at:])
					quick.at, quick.place = quick.at+header+literal, quick.place+literal+length
					portable.at, portable.place = quick.at, quick.place
				}
			}
		}
	}
}

// sentences returns a page of texts of eight words each, from a vocabulary of 2,000.
func sentences(size int) (page []byte) {
	r := rand.New(rand.NewPCG(1, 7))
	words := make([][]byte, 2000)
	for i := range words {
		for range 3 + r.IntN(7) {
			words[i] = append(words[i], byte('a'+r.IntN(16)))
		}
	}
	for len(page) < size {
		var text []byte
		for range 8 {
			text = append(append(text, words[r.IntN(len(words))]...), ' ')
		}
		page = append(binary.LittleEndian.AppendUint32(page, uint32(len(text))), text...)
	}
	return page[:size]
}

// BenchmarkCodecs works through 4 MiB of pages, which is too much for a processor to learn their branches.
func BenchmarkCodecs(b *testing.B) {
	pages := slices.Collect(slices.Chunk(sentences(4<<20), SnappyFragmentBytes))
	blocks := map[format.CompressionCodec][][]byte{}
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Zstd} {
		for _, page := range pages {
			block, _ := Encode(nil, page, codec, new(Backoff))
			blocks[codec] = append(blocks[codec], block)
		}
	}
	page, room := make([]byte, SnappyFragmentBytes), make([]byte, 2*SnappyFragmentBytes)
	var patcher SnappyPatcher
	kept := []KeptSpan{{10, 0, SnappyFragmentBytes - 10}}
	for _, c := range []struct {
		name string
		do   func(i int)
	}{
		{"copy", func(i int) { copy(page, pages[i]) }},
		{"snappy/decode", func(i int) { _ = Decode(format.Snappy, page, blocks[format.Snappy][i]) }},
		{"snappy/library", func(i int) { _, _ = s2.Decode(page, blocks[format.Snappy][i]) }},
		{"snappy/encode", func(i int) { _, _ = Encode(room, pages[i], format.Snappy, new(Backoff)) }},
		{"snappy/cut", func(i int) {
			cutter := NewSnappyCutter(blocks[format.Snappy][i])
			cutter.Cut(room[:0], pages[i][30:], 30, SnappyFragmentBytes)
		}},
		{"snappy/patch", func(i int) {
			patcher.Patch(room[:0], pages[i][10:], blocks[format.Snappy][i], kept)
		}},
		{"zstd/decode", func(i int) { _ = Decode(format.Zstd, room[:len(page)], blocks[format.Zstd][i]) }},
		{"zstd/encode", func(i int) { _, _ = Encode(room, pages[i], format.Zstd, new(Backoff)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(pages) * SnappyFragmentBytes))
			for b.Loop() {
				for i := range pages {
					c.do(i)
				}
			}
		})
	}
}
