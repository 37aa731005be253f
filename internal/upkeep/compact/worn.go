package compact

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/table"
)

// A commit that deletes more rows of a file writes its whole vector again. A file is worn once its vectors have cost
// about as much as writing the file without them, and doing so then keeps the sum of the two least.
const (
	// foldOverheadBytes stands for the commit of a fold, so that no tiny file is worth one.
	foldOverheadBytes = 64 << 10
	// leastRowBytes is what a row takes in a vector that has few.
	leastRowBytes = 2
)

// isWorn judges a file by its entries before and after one commit, since no log sums up what its vectors have cost.
func isWorn(mark table.Marked) bool {
	vector, rewrite := float64(mark.New.DeletesBytes()), float64(mark.New.Size+foldOverheadBytes)
	deleted := mark.New.DeletedRows()
	if mark.Old.DeletedRows() < 0 || deleted <= 0 { // the log does not count them
		return false
	}
	growth := float64(deleted-mark.Old.DeletedRows()) * max(vector/float64(deleted), leastRowBytes)
	// If every commit was like this one, there were vector/growth of them, and they wrote half the vector on average.
	if vector/growth*vector/2 < rewrite/2 {
		return false
	}
	// This may as well be the one small commit after a large one. So the other half of the cost is waited for by
	// drawing lots, which also keeps files that wear together from being written by one merge.
	lot := xxh3.HashString(fmt.Sprint(mark.New.Size, mark.New.Rows(), deleted))
	return float64(lot)/math.MaxUint64 < vector/(rewrite/2)
}

// planWorn returns a bin for each worn file among those that a commit marked.
func planWorn(ctx context.Context, t *table.Table, marked []table.Marked) (bins []bin, _ error) {
	worn, partitions := map[string]bool{}, map[string]bool{}
	var near []*table.File
	for _, mark := range marked {
		if isWorn(mark) {
			near = append(near, mark.New)
			worn[mark.New.Path], partitions[t.PartitionKey(mark.New)] = true, true
		}
	}
	if len(worn) == 0 {
		return nil, nil
	}
	isNeighbour := func(file *table.File) bool { return partitions[t.PartitionKey(file)] }
	neighbours, err := t.FilesNear(near).SelectNewest(ctx, t.Pool.Workers(), mostCandidates, isNeighbour)
	if err != nil {
		return nil, err
	}
	for _, files := range byPartition(t, neighbours) {
		due := slices.DeleteFunc(slices.Clone(files), func(file *table.File) bool { return !worn[file.Path] })
		// A partition that is little more than its worn files becomes one file, so that later commits mark only one.
		// In a larger one, the updated rows would only widen the key range of the file that they joined.
		if len(files) <= foldFiles && files.bytes() <= min(2*due.bytes(), t.Settings.TargetFileSize) {
			sortByKey(t, files)
			bins = append(bins, files)
			continue
		}
		for _, file := range due {
			bins = append(bins, bin{file})
		}
	}
	return bins, nil
}

// withoutShared returns the bins that have no file of the others.
func withoutShared(bins, others []bin) []bin {
	taken := map[string]bool{}
	for _, file := range slices.Concat(others...) {
		taken[file.Path] = true
	}
	return slices.DeleteFunc(bins, func(b bin) bool {
		return slices.ContainsFunc(b, func(file *table.File) bool { return taken[file.Path] })
	})
}
