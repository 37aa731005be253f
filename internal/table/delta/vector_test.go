package delta

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table/vector"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func everyThird(count uint64) *roaring64.Bitmap {
	rows := roaring64.BitmapOf(1 << 33)
	for row := range count {
		rows.Add(3 * row)
	}
	return rows
}

func writeVectors(t testing.TB, store blob.Store, bitmaps ...*roaring64.Bitmap) (vectors []*DeletionVector) {
	w := &vectorWriter{create: func(name string) (blob.Writer, error) { return store.Create(t.Context(), name) }}
	for _, deleted := range bitmaps {
		vectors = append(vectors, must.Get(w.write(deleted)))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return vectors
}

func TestVectorsReadBack(t *testing.T) {
	store, runs := blobtest.AsRemote(blobtest.NewMemory()), roaring64.New()
	runs.AddRange(5, 200_000)
	bitmaps := []*roaring64.Bitmap{everyThird(1), everyThird(2), runs, everyThird(1000), everyThird(90_000)}
	vectors := writeVectors(t, store, bitmaps...)
	name, absolute := must.Get(resolvePath(store, vectors[4].Paths()[0])), *vectors[4]
	if !(definition{}).IsOurDeleteFile(name) || name != must.Get(resolvePath(store, vectors[0].Paths()[0])) {
		t.Errorf("stored as %v and in %s", vectors[0], name)
	}
	absolute.StorageType, absolute.PathOrInlineDv = vectorAbsolute, store.URLs()[0]+"/"+name
	for i, vector := range append(vectors, &absolute) {
		if !must.Get(vector.Read(t.Context(), store)).Equals(bitmaps[min(i, 4)]) {
			t.Errorf("vector %d differs", i)
		}
	}
}

func serialized(deleted *roaring64.Bitmap) []byte {
	framed := must.Get(vector.Framed(deleted))
	return framed[4 : len(framed)-4]
}

func TestInlineVectorsAreRead(t *testing.T) {
	for count := range uint64(4) { // with and without padding
		deleted := everyThird(count)
		data := serialized(deleted)
		vector := DeletionVector{
			StorageType: vectorInline, PathOrInlineDv: encodeZ85(data), SizeInBytes: int32(len(data)),
			Cardinality: int64(count + 1),
		}
		if !must.Get(vector.Read(t.Context(), nil)).Equals(deleted) {
			t.Errorf("the vector of %d rows differs", count+1)
		}
	}
}

func TestVectorNameOfTheProtocol(t *testing.T) {
	vector := DeletionVector{StorageType: "u", PathOrInlineDv: "ab^-aqEH.-t@S}K{vb[*k^"}
	name := must.Get(resolvePath(blobtest.NewMemory(), vector.Paths()[0]))
	if name != "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin" {
		t.Error(name)
	}
}

func TestDamagedVectorIsNamed(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	vector := writeVectors(t, f.store, everyThird(1000))[0]
	name := must.Get(resolvePath(f.store, vector.Paths()[0]))
	whole := f.read(name)
	check := func(v DeletionVector) {
		t.Helper()
		_, err := v.Read(t.Context(), f.store)
		must.Fail(t, err, errs.Data, name)
	}
	absurd, miscounted := *vector, *vector
	absurd.SizeInBytes, miscounted.Cardinality = 1<<31-1, 5
	check(absurd)
	check(miscounted)
	for _, damaged := range []string{whole[:len(whole)-1], whole[:500] + "\xfe" + whole[501:]} {
		f.put(name, damaged)
		check(*vector)
	}
	f.remove(name)
	check(*vector)
}

func FuzzZ85(f *testing.F) {
	f.Add(serialized(everyThird(20)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if padded, ok := decodeZ85(encodeZ85(data)); !ok || string(padded[:len(data)]) != string(data) {
			t.Fatal("Z85 does not read back")
		}
	})
}
