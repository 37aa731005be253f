package vector

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/testkit/must"
)

func FuzzDecodeBitmap(f *testing.F) {
	runs := roaring64.New()
	runs.AddRange(5, 70_000)
	for _, deleted := range []*roaring64.Bitmap{runs, roaring64.BitmapOf(0, 3, 6, 1<<33)} {
		framed := must.Get(Framed(deleted))
		f.Add(framed[4 : len(framed)-4])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		deleted, err := decodeBitmap(data)
		if err == nil && !deleted.IsEmpty() && !deleted.Contains(deleted.Maximum()) {
			t.Fatal("accepted a bitmap that contradicts itself")
		}
	})
}
