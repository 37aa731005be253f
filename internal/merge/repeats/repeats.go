// Package repeats is a stage for a source whose files override each other. It refuses a key that one file has twice,
// as a merge of that file alone would. The join cannot, since it holds only the last row of each key.
package repeats

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/pkg/plan"
)

// Stage checks the files of one merge.
type Stage struct{ merge *planner.Merge }

// New returns the stage.
func New(m *planner.Merge) *Stage { return &Stage{m} }

// Run returns a *join.DuplicateError if a file repeats a key.
func (s *Stage) Run(ctx context.Context) error {
	rows := s.merge.Source.Rows
	progress.From(ctx).Phase("checking keys", s.merge.Source.Count)
	for first, parts := 0, len(rows.Parts()); first < parts; {
		end, name := first+1, rows.Locate(first, 0).File
		for end < parts && rows.Locate(end, 0).File == name {
			end++
		}
		if err := s.checkFile(ctx, first, end); err != nil {
			return err
		}
		first = end
	}
	return nil
}

// checkFile sorts the keys of some parts with their positions, and compares neighbours.
func (s *Stage) checkFile(ctx context.Context, firstPart, endPart int) error {
	m, width := s.merge, len(s.merge.SourceKey)
	types := append(m.KeyTypes(), arrow.PrimitiveTypes.Int64)
	by := make([]int, len(types))
	for i := range by {
		by[i] = i
	}
	sorter := rowsort.New(m.Pool, "the check of keys", budget.SortRows.Of(m.Pool), types, by)
	defer sorter.Close()
	for part := firstPart; part < endPart; part++ {
		if err := s.addPart(ctx, sorter, part); err != nil {
			return err
		}
	}
	var encoded keys.Encoded
	var previous []byte
	var first uint64
	return sorter.Each(ctx, func(columns []arrow.Array) error {
		encoded.Encode(columns[:width])
		for i, at := range columns[width].(*array.Int64).Int64Values() {
			matchesNothing := len(encoded.HasNull) > 0 && encoded.HasNull[i] && m.Request.NullKeys != plan.NullKeysMatch
			if !matchesNothing && bytes.Equal(encoded.Key(i), previous) {
				return &join.DuplicateError{First: first, Second: uint64(at)}
			}
			previous, first = append(previous[:0], encoded.Key(i)...), uint64(at)
		}
		return nil
	})
}

func (s *Stage) addPart(ctx context.Context, sorter *rowsort.Sorter, part int) error {
	from := s.merge.Source
	cursor, err := from.Cursor(ctx, part, s.merge.SourceKey, false)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for row, end := int64(0), from.Rows.Parts()[part]; row < end; {
		in, err := cursor.Range(row, end)
		if err != nil {
			return err
		}
		positions := array.NewInt64Builder(memory.DefaultAllocator)
		for range in.Rows {
			positions.Append(int64(from.Space.Of(part, row)))
			row++
		}
		columns := append(slices.Clip(batch.Pick(in.Source, s.merge.SourceKey)), positions.NewArray())
		if err := sorter.Add(ctx, columns); err != nil {
			return err
		}
		progress.From(ctx).Advance(int64(in.Rows))
	}
	return nil
}
