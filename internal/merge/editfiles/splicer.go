package editfiles

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
)

// splicer rewrites one file a row group at a time. New values wait until their row group is complete; if they grow
// past the limit first, the row group is cut short there.
type splicer struct {
	to *table.Rewriter
	// groups are those not yet written in full, and next is the first row not yet written.
	groups  []parquet.Group
	next    int64
	deleted *roaring64.Bitmap
	// pending has, for each column, patches by rising row.
	pending      [][]table.Patch
	pendingBytes int64
	// pendingRows counts the rows patched since the last write.
	pendingRows int
	limit       int64
	// changed are the columns that were ever patched, in order.
	changed []int
	drop    []int64
}

// mostListed bounds the lists of rows to drop and to patch, and so cuts a giant row group in which very many change.
const mostListed = 512 << 10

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
		s.pendingBytes += int64(batch.Bytes(patch.Values))
		if at, known := slices.BinarySearch(s.changed, column); !known {
			s.changed = slices.Insert(s.changed, at, column)
		}
	}
	if err := s.writeGroupsBefore(end); err != nil || s.pendingBytes <= s.limit && s.pendingRows <= mostListed {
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
		if err := s.to.Splice(s.next, stop, s.drop, patches); err != nil {
			return err
		}
		s.next, s.pendingRows = stop, 0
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
	var rows [][]int64
	var values []arrow.Array
	pending := s.pending[column]
	for len(pending) > 0 && pending[0].Rows[0] < end {
		first := pending[0]
		n, _ := slices.BinarySearch(first.Rows, end)
		s.pendingBytes -= int64(batch.Bytes(first.Values))
		rows, values = append(rows, first.Rows[:n]), append(values, array.NewSlice(first.Values, 0, int64(n)))
		if n == len(first.Rows) {
			pending[0], pending = table.Patch{}, pending[1:]
			continue
		}
		rest := array.NewSlice(first.Values, int64(n), int64(len(first.Rows)))
		pending[0] = table.Patch{Rows: first.Rows[n:], Values: rest}
		s.pendingBytes += int64(batch.Bytes(rest))
	}
	s.pending[column] = pending
	if len(rows) == 0 {
		return table.Patch{}
	}
	if len(rows) == 1 {
		return table.Patch{Rows: rows[0], Values: values[0]}
	}
	return table.Patch{Rows: slices.Concat(rows...), Values: batch.Concat(values)}
}

func (s *splicer) finish(rows int64) (*table.File, error) {
	if err := s.writeGroupsBefore(rows); err != nil {
		return nil, err
	}
	return s.to.Close()
}
