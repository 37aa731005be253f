package compress

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/testkit/must"
)

func TestPagesInPartsDecodeAsOne(t *testing.T) {
	codecs := []format.CompressionCodec{format.Uncompressed, format.Snappy, format.Lz4Raw, format.Gzip, format.Zstd}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		parts := [][]byte{{1}, nil, nil, nil}
		for i := range 1 + random.IntN(6) {
			// Literals of 15 and 270 bytes are where their length takes another byte.
			stretch := make([]byte, []int{0, 3, 14, 269, UsualWindowBytes, 100_000}[random.IntN(6)]+random.IntN(2))
			for at := range len(stretch) * random.IntN(3) / 2 {
				stretch[at] = byte(random.Uint32())
			}
			parts[1+i/2] = append(parts[1+i/2], stretch...)
		}
		want := bytes.Join(parts, nil)
		for _, codec := range codecs {
			var stored bytes.Buffer
			must.Succeed(EncodeTo(&stored, parts, codec))
			got := stored.Bytes()
			if codec != format.Uncompressed {
				got = make([]byte, len(want))
				must.Succeed(Decode(codec, got, stored.Bytes()))
			}
			if !bytes.Equal(got, want) {
				t.Fatalf("seed %d: %s changed the page", seed, codec)
			}
		}
	}
}

func TestZstdCanFavourSize(t *testing.T) {
	page, sizes := sentences(256<<10), map[bool]int{}
	for _, smaller := range []bool{false, true} {
		block, err := Encode(nil, page, format.Zstd, &Backoff{Smaller: smaller})
		back := make([]byte, len(page))
		if err != nil || Decode(format.Zstd, back, block) != nil || !bytes.Equal(back, page) {
			t.Fatalf("with Smaller %t, the page does not come back: %v", smaller, err)
		}
		sizes[smaller] = len(block)
	}
	if sizes[true] >= sizes[false] {
		t.Errorf("the smaller page has %d bytes, and the quick one %d", sizes[true], sizes[false])
	}
}
