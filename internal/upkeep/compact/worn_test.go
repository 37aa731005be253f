package compact

import (
	"math"
	"math/rand/v2"
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
)

// paperVector is scattered rows of a file of a million, in a roaring bitmap.
type paperVector struct {
	table.Deletes
	rows int64
}

func (v paperVector) Rows() int64  { return v.rows }
func (v paperVector) Bytes() int64 { return 40 + min(2*v.rows, 1e6/8) }

func paperMark(size, before, after int64) table.Marked {
	return table.Marked{
		Old: &table.File{Size: size, Deletes: paperVector{rows: before}},
		New: &table.File{Size: size, Deletes: paperVector{rows: after}},
	}
}

func TestVectorsAndRewritesCostNearTheLeastPossible(t *testing.T) {
	const commits = 200_000
	for _, c := range []struct{ size, rows int64 }{{17e6, 1}, {17e6, 100}, {128e6, 10}, {1e6, 5}} {
		var written, deleted int64
		random, size := rand.New(rand.NewPCG(1, 2)), c.size
		for range commits {
			mark := paperMark(size, deleted, deleted+c.rows)
			written, deleted = written+mark.New.DeletesBytes(), deleted+c.rows
			if isWorn(mark) {
				written, deleted, size = written+size, 0, c.size+random.Int64N(1000)
			}
		}
		least := math.Sqrt(2 * float64(c.size) * float64(2*c.rows))
		if each := float64(written) / commits; each > 1.15*least {
			t.Errorf("%+v: a commit writes %.0f bytes, and the least possible is %.0f", c, each, least)
		}
	}
}

func TestSmallCommitAfterALargeOneRarelyRewrites(t *testing.T) {
	worn := 0
	for size := range int64(1000) {
		if isWorn(paperMark(84e6+size, 0, 250_000)) {
			t.Fatal("a file is worn by its first vector")
		}
		if isWorn(paperMark(84e6+size, 250_000, 250_050)) {
			worn++
		}
	}
	if worn > 10 {
		t.Errorf("%d of 1,000 files are written again", worn)
	}
}

func TestWornFileIsFoldedWithTheRestOfASmallPartition(t *testing.T) {
	now := tt.Append(t, create(t, table.Settings{}), tt.Range(t, 0, 5000, 3))
	now = tt.Append(t, now, tt.Range(t, 5000, 5010, 3))
	for row := uint64(0); row < 5000; row += 2 {
		before := now.Files()[len(now.Files())-1]
		if before.Rows() != 5000 {
			before = now.Files()[0]
		}
		deleted := must.Get(now.Deleted(t.Context(), before))
		deleted.Add(row)
		var marked []table.Marked
		now = tt.Commit(t, now, func(x *table.Txn) {
			must.Succeed(x.SetDeleted(before, before.Rows(), deleted))
			marked = x.Marked()
		})
		if folded := must.Get(Fold(t.Context(), now, nil, marked)); folded != nil {
			if files := folded.Table.Files(); row < 200 || len(files) != 1 || files[0].Deletes != nil {
				t.Errorf("the fold after row %d leaves %d files", row, len(files))
			}
			arrowtest.EqualUnordered(t, tt.Rows(t, folded.Table), tt.Rows(t, now))
			return
		}
	}
	t.Error("the file was never written again")
}
