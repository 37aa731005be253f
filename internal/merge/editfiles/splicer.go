package editfiles

import (
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// splicer rewrites one file a row group at a time. New values wait until their row group is complete. If they grow
// past the limit first, the row group is cut short there, unless so many columns change that its chunks would be
// tiny: then the values are spilled.
type splicer struct {
	to   *table.Rewriter
	pool *memlimit.Pool
	// groups are those not yet written in full, and next is the first row not yet written.
	groups  []parquet.Group
	next    int64
	deleted *roaring64.Bitmap
	// pending has, for each column, patches by rising row.
	pending      [][]table.Patch
	pendingBytes int64
	// spilled is nil, or has patches that come before those.
	spilled *spilledPatches
	// pendingRows counts the rows patched since the last write.
	pendingRows int
	limit       int64
	// changed are the columns that were ever patched, in order.
	changed []int
	drop    []int64
}

const (
	// mostListed bounds the lists of rows to drop and to patch, and so cuts a giant row group in which many change.
	mostListed = 512 << 10
	// Values are spilled if each column has less than leastChunkBytes, until one has mostSpilledBytes.
	leastChunkBytes, mostSpilledBytes = 256 << 10, 2 << 20
	// arrayBytes is what an array takes apart from its values, which may be more than those in a wide table.
	arrayBytes = 400
)

// rowLists lets columns that change in the same rows share one list of them, which may well outweigh their values.
type rowLists [][]int64

func (l *rowLists) share(rows []int64) []int64 {
	for _, known := range *l {
		if slices.Equal(known, rows) {
			return known
		}
	}
	*l = append(*l, rows)
	return rows
}

// patch takes the updates of some rows, all of them before end. No row before end changes later.
func (s *splicer) patch(updates []rowUpdate, end int64) error {
	// A large row is written at once, and apart from the patches before it, as joining them would copy it.
	isLarge := len(updates) == 1 && len(updates[0].rows) == 1 && batch.HasLarge(updates[0].values)
	if isLarge && s.pendingRows > 0 {
		if err := s.writeBefore(updates[0].rows[0]); err != nil {
			return err
		}
	}
	for _, update := range updates {
		s.pendingRows += len(update.rows)
	}
	var lists rowLists
	for column := range s.pending {
		var rows [][]int64
		var values []arrow.Array
		for _, update := range updates {
			if update.values[column] != nil {
				rows, values = append(rows, update.rows), append(values, update.values[column])
			}
		}
		if len(rows) == 0 {
			continue
		}
		patch := table.Patch{Rows: rows[0], Values: values[0]}
		if len(rows) > 1 {
			merged, refs := batch.Interleave(rows)
			patch = table.Patch{Rows: lists.share(merged), Values: batch.Gather(values, refs)}
		}
		s.pending[column] = append(s.pending[column], patch)
		s.pendingBytes += patchBytes(patch)
		if at, known := slices.BinarySearch(s.changed, column); !known {
			s.changed = slices.Insert(s.changed, at, column)
		}
	}
	if isLarge {
		return s.writeBefore(end)
	}
	if err := s.writeGroupsBefore(end); err != nil || s.pendingBytes <= s.limit && s.pendingRows <= mostListed {
		return err
	}
	narrow := int64(len(s.changed))*leastChunkBytes <= s.limit
	if narrow || s.pendingRows > mostListed || s.spilled != nil && s.spilled.largest > min(s.limit, mostSpilledBytes) {
		return s.writeUpTo(end)
	}
	return s.spill(end)
}

// spill moves the pending patches, which all lie before end, to disk.
func (s *splicer) spill(end int64) error {
	if s.spilled == nil {
		s.spilled = newSpilledPatches(s.pool)
	}
	for _, column := range s.changed {
		if patch := s.takePending(column, end); len(patch.Rows) > 0 {
			if err := s.spilled.add(column, patch); err != nil {
				return err
			}
		}
	}
	return nil
}

// close frees the spill file.
func (s *splicer) close() {
	if s.spilled != nil {
		s.spilled.buckets.Close()
		s.spilled = nil
	}
}

// writeBefore writes all rows before end, and cuts their last row group short if need be.
func (s *splicer) writeBefore(end int64) error {
	if err := s.writeGroupsBefore(end); err != nil {
		return err
	}
	return s.writeUpTo(end)
}

func (s *splicer) writeGroupsBefore(end int64) error {
	for ; len(s.groups) > 0 && s.groups[0].Start+s.groups[0].Rows <= end; s.groups = s.groups[1:] {
		if err := s.writeUpTo(s.groups[0].Start + s.groups[0].Rows); err != nil {
			return err
		}
	}
	return nil
}

// writeUpTo writes the rows before end, which lie in one row group.
func (s *splicer) writeUpTo(end int64) error {
	for s.next < end {
		stop := s.collectDropped(end)
		patches := make([]table.Patch, len(s.pending))
		var lists rowLists
		for column := range patches {
			patches[column] = s.takePending(column, stop)
			patches[column].Rows = lists.share(patches[column].Rows)
		}
		err := s.to.Splice(s.next, stop, s.drop, func(column int) (table.Patch, error) {
			if s.spilled == nil {
				return patches[column], nil
			}
			return s.spilled.load(column, s.next, stop, patches[column])
		})
		if err != nil {
			return err
		}
		s.next, s.pendingRows = stop, 0
		if s.spilled != nil && s.spilled.end <= stop {
			s.close()
		}
	}
	return nil
}

// collectDropped lists the deleted rows from next on, and returns where the list ends: at end, unless it is full.
func (s *splicer) collectDropped(end int64) int64 {
	s.drop = s.drop[:0]
	deleted := s.deleted.Iterator()
	for deleted.AdvanceIfNeeded(uint64(s.next)); deleted.HasNext(); {
		row := int64(deleted.Next())
		if row >= end || len(s.drop) == mostListed {
			return min(row, end)
		}
		s.drop = append(s.drop, row)
	}
	return end
}

// takePending removes and joins the patches of a column for the rows before end.
func (s *splicer) takePending(column int, end int64) table.Patch {
	pending := s.pending[column]
	n := sort.Search(len(pending), func(i int) bool { return pending[i].Rows[0] >= end })
	if n == 0 {
		return table.Patch{}
	}
	taken := pending[:n]
	s.pending[column] = slices.Clone(pending[n:])
	for _, patch := range taken {
		s.pendingBytes -= patchBytes(patch)
	}
	if last := taken[n-1]; last.Rows[len(last.Rows)-1] >= end {
		before, rest := cutPatch(last, end)
		taken[n-1], s.pending[column] = before, slices.Insert(s.pending[column], 0, rest)
		s.pendingBytes += patchBytes(rest)
	}
	return joinPatches(taken)
}

func patchBytes(patch table.Patch) int64 { return int64(batch.Bytes(patch.Values)) + arrayBytes }

// cutPatch splits a patch before a row.
func cutPatch(patch table.Patch, row int64) (before, rest table.Patch) {
	n, _ := slices.BinarySearch(patch.Rows, row)
	return table.Patch{Rows: patch.Rows[:n], Values: array.NewSlice(patch.Values, 0, int64(n))},
		table.Patch{Rows: patch.Rows[n:], Values: array.NewSlice(patch.Values, int64(n), int64(len(patch.Rows)))}
}

func joinPatches(patches []table.Patch) table.Patch {
	if len(patches) == 1 {
		return patches[0]
	}
	rows, values := make([][]int64, len(patches)), make([]arrow.Array, len(patches))
	for i, patch := range patches {
		rows[i], values[i] = patch.Rows, patch.Values
	}
	return table.Patch{Rows: slices.Concat(rows...), Values: batch.Concat(values)}
}

func (s *splicer) finish(rows int64) (*table.File, error) {
	if err := s.writeGroupsBefore(rows); err != nil {
		return nil, err
	}
	return s.to.Close()
}
