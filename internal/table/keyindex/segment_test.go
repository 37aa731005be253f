package keyindex

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

func TestSortRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for range 300 {
		records, width, outliers := make([]record, random.IntN(1<<random.IntN(14))), random.IntN(65), random.IntN(3)
		for i := range records {
			records[i] = (record{random.Uint64()>>width + 1<<63 - 50, uint64(i)})
			if random.IntN(100) < outliers {
				records[i].rank = random.Uint64()
			}
		}
		want := slices.Clone(records)
		slices.SortStableFunc(want, func(a, b record) int { return cmp.Compare(a.rank, b.rank) })
		sortRecords(records, make([]record, len(records)))
		if !slices.Equal(records, want) {
			t.Fatalf("%d records of %d bits are out of order", len(records), 64-width)
		}
	}
}

// rawSegment writes and opens a segment of one file.
func rawSegment(t testing.TB, store blob.Store, rows int, fill func(*treeWriter) error) *segment {
	const name = "segment"
	size := must.Get(writeSegment(t.Context(), store, name, footer{slots: []slot{{rows: int64(rows)}}}, fill))
	s := must.Get(openSegment(t.Context(), store, blob.Info{Name: name, Size: size}))
	s.serves[0] = 0
	return s
}

// findInts calls found for the rows of these integer keys.
func findInts(t testing.TB, s *segment, ids []int64, found func(i, file int, row int64) error) error {
	key := func(i int) []byte { return keys.AppendInt(nil, ids[i]) }
	return (&search{
		ctx: t.Context(), key: key, found: found, probes: (&ranker{integer: true}).probes(len(ids), key),
	}).run(s)
}

func TestTreesOfEveryHeight(t *testing.T) {
	const leaf, parent = 256, 256 * fanOut
	for _, rows := range []int{1, leaf - 1, leaf, leaf + 1, parent, parent + 1, 2*parent + leaf, parent*fanOut + 1} {
		// Repeats cross the ends of leaves and of parents, and the longest more leaves than a search plans at once.
		for _, repeats := range []int{1, 7, maxWants*leaf + 999} {
			s := rawSegment(t, blobtest.NewMemory(), rows, func(out *treeWriter) error {
				for row := range rows {
					out.add(1<<63+uint64(row/repeats), uint64(row), nil)
				}
				return nil
			})
			ids, found, want := []int64{-1, int64(rows)}, 0, 0
			for id := 0; id*repeats < rows; id += 1 + id/1000 {
				ids, want = append(ids, int64(id)), want+min(repeats, rows-id*repeats)
			}
			err := findInts(t, s, ids, func(i, _ int, row int64) error {
				if row/int64(repeats) == ids[i] {
					found++
				}
				return nil
			})
			err = cmp.Or(err, s.check(t.Context(), nil))
			if err != nil || found != want {
				t.Errorf("%d rows, %d for each key: found %d of %d, %v", rows, repeats, found, want, err)
			}
		}
	}
}

func TestSortWithSeveralPasses(t *testing.T) {
	const rows = 3000
	pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, TempDir: t.TempDir()}))
	sorter := newSorter(pool)
	buffer := sorter.newBuffer()
	for row, id := range rand.New(rand.NewPCG(7, 7)).Perm(rows) {
		if err := buffer.add(1<<63+uint64(id), uint64(id), nil); err != nil || (row%10 == 9 && buffer.flush() != nil) {
			t.Fatal(err)
		}
	}
	if len(sorter.runs) <= sorter.fanIn() {
		t.Fatalf("%d runs need only one pass", len(sorter.runs))
	}
	s := rawSegment(t, blobtest.NewMemory(), rows, func(out *treeWriter) error {
		return sorter.drain(t.Context(), out)
	})
	sorter.close()
	var got []int64
	err := findInts(t, s, serial(0, rows), func(_, _ int, row int64) error {
		got = append(got, row)
		return nil
	})
	if err != nil || !slices.Equal(got, serial(0, rows)) || pool.Used() != 0 {
		t.Errorf("found %d rows, %v; the pool holds %d", len(got), err, pool.Used())
	}
}

// reseal gives blocks and a footer the right checksums, so that the fuzzer gets past them.
func reseal(blocks, footer []byte, salt uint64) []byte {
	data := slices.Clone(blocks)
	for at := 0; at+minBlockBytes <= len(data); {
		size := int(binary.LittleEndian.Uint32(data[at:]))
		if size < minBlockBytes || size > len(data)-at {
			break
		}
		body := at + size - checksumBytes
		binary.LittleEndian.PutUint64(data[body:], checksum(data[at:body], salt+uint64(at)))
		at += size
	}
	return append(data, appendTrailer(slices.Clone(footer), salt, formatVersion)...)
}

func FuzzSegment(f *testing.F) {
	for _, rows := range []int{0, 3, 600} {
		s := rawSegment(f, blobtest.NewMemory(), rows, func(out *treeWriter) error {
			for row := range rows {
				out.add(1<<63+uint64(row/2), uint64(rows-1-row), bytes.Repeat([]byte("t"), row%2))
			}
			return nil
		})
		f.Add(s.end[:s.tree.bytes], s.end[s.tree.bytes:len(s.end)-trailerBytes])
	}
	f.Fuzz(func(t *testing.T, blocks, footer []byte) {
		for _, data := range [][]byte{reseal(blocks, footer, saltOf("segment")), blocks} {
			store := blobtest.NewMemory()
			if err := store.Put(t.Context(), "segment", bytes.NewReader(data)); err != nil {
				t.Fatal(err)
			}
			if s, err := openSegment(t.Context(), store,
				blob.Info{Name: "segment", Size: int64(len(data))}); err == nil {
				useSegment(t, s)
			}
		}
	})
}

// useSegment expects that what passes the full check can be searched and merged, and that nothing panics.
func useSegment(t *testing.T, s *segment) {
	for slot := range s.serves {
		s.serves[slot] = slot
	}
	var out treeWriter
	out.start(&bytes.Buffer{}, segmentShape, 0)
	_, _, inputs := needs{}.survivors([]*segment{s})
	err := merge(t.Context(), inputs, &out)
	if s.answers() {
		err = cmp.Or(err, findInts(t, s, serial(-2, 400), func(_, file int, row int64) error {
			if row < 0 || row >= s.slots[file].rows {
				t.Errorf("row %d of a file with %d", row, s.slots[file].rows)
			}
			return nil
		}))
	}
	if s.check(t.Context(), make([]uint64, len(s.slots))) == nil && err != nil {
		t.Errorf("the segment passes the check, but: %v", err)
	}
}

func TestPackingKeepsKeysApart(t *testing.T) {
	var r ranker
	keyOf := map[string]string{}
	for _, text := range []string{
		"0123abcd", "0123456789abcdef0123456789abcdef", "01234567-89ab-cdef-0123-456789abcdef",
	} {
		key := append([]byte{valueTag}, text...)
		if packed := r.pack(key); len(packed) > 1+len(text)/2 {
			t.Errorf("%s takes %d bytes", text, len(packed))
		}
		for at := 1; at < len(key); at++ {
			for character := range 256 {
				other := slices.Clone(key)
				other[at] = byte(character)
				tail := string(r.pack(other))
				if earlier, seen := keyOf[tail]; seen && earlier != string(other) {
					t.Fatalf("%q and %q have the same tail", earlier, other)
				}
				keyOf[tail] = string(other)
			}
		}
	}
}
