package bytemask

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestVectorsAndPortableTwinFindEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		var wanted [4]byte
		for i := range wanted {
			wanted[i] = byte(random.IntN(4) * random.IntN(86))
		}
		data := make([]byte, 7+random.IntN(5*BlockBytes))[random.IntN(8):]
		want := make([]Masks, (len(data)+BlockBytes-1)/BlockBytes)
		for at := range data {
			// Neighbours of the wanted bytes, and those that differ in the top bit, trip arithmetic on words.
			data[at] = wanted[random.IntN(4)] + []byte{0, 0, 1, 0xff, 0x80, byte(random.Uint32())}[random.IntN(6)]
			for i, c := range wanted {
				if data[at] == c {
					want[at/BlockBytes][i] |= 1 << (at % BlockBytes)
				}
			}
		}
		room := random.IntN(7)
		if got := Find(make([]Masks, room), data, wanted); !slices.Equal(got, want[:min(room, len(want))]) {
			t.Fatalf("round %d: found %x in %x as %x, not %x", round, wanted, data, got, want)
		}
		twin := make([]Masks, len(data)/BlockBytes)
		findPortably(twin, data, &wanted)
		if !slices.Equal(twin, want[:len(twin)]) {
			t.Fatalf("round %d: the twin found %x in %x as %x, not %x", round, wanted, data, twin, want)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	data := bytes.Repeat([]byte("17,\"a, b\",2.5\r\n\n"), 2<<10)
	masks, wanted := make([]Masks, len(data)/BlockBytes), [4]byte{',', '"', '\n', '\r'}
	for name, find := range map[string]func([]Masks, []byte, *[4]byte){"vectors": find, "portable": findPortably} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				find(masks, data, &wanted)
			}
		})
	}
}
