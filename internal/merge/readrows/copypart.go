package readrows

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/merge/position"
)

var errNotVerbatim = errors.New("the part is not appended as it is")

// copyPart appends a whole row group of a Parquet source by copying its pages, if the blocks start with one whose
// every row is appended once, unchanged. It returns how many blocks that dealt with.
func (r *rowReader) copyPart(ctx context.Context, blocks []int) (int, error) {
	space := r.merge.Source.Space
	part, _, _ := space.Span(blocks[0])
	first, end := space.BlocksOf(part)
	if n := end - first; r.recorder.SeesEachChange() || blocks[0] != first || len(blocks) < n || blocks[n-1] != end-1 {
		return 0, nil
	}
	blocks = blocks[:end-first]
	columns, err := r.verbatimColumns(blocks)
	if errors.Is(err, errNotVerbatim) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	copied, err := r.copyGroup(ctx, part, columns)
	if err != nil || !copied {
		return 0, err
	}
	for _, block := range blocks {
		err := r.actions.Each(block, func(from position.Tag, to uint64) error {
			r.report.Taken++
			if to == position.None {
				r.report.Inserted++
			} else {
				r.mark(to, from.Label())
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return len(blocks), r.toMarks.Err()
}

// verbatimColumns returns the source column of each table column, if every row of the blocks is appended once, by
// clauses that agree on them.
func (r *rowReader) verbatimColumns(blocks []int) (columns []int, err error) {
	m := r.merge
	// agrees has an entry for each matched clause, and a last one for the unmatched rows.
	agrees := make([]bool, len(m.Matched)+1)
	consider := func(slot int, verbatim []int) {
		if columns == nil {
			columns = verbatim
		}
		agrees[slot] = verbatim != nil && slices.Equal(columns, verbatim)
	}
	if len(m.NotMatched) > 0 && m.NotMatched[0].If == nil {
		consider(len(m.Matched), m.NotMatched[0].Verbatim)
	}
	for label := range m.Matched {
		consider(label, m.Matched[label].Verbatim)
	}
	var seen [position.BlockRows / 64]uint64
	for _, block := range blocks {
		if _, start, end := m.Source.Space.Span(block); r.actions.Count(block) != end-start {
			return nil, errNotVerbatim
		}
		clear(seen[:])
		err := r.actions.Each(block, func(from position.Tag, to uint64) error {
			slot, word, bit := from.Label(), &seen[from.Row()/64], uint64(1)<<(from.Row()%64)
			if to == position.None {
				slot = len(m.Matched)
			}
			if !agrees[slot] || *word&bit != 0 {
				return errNotVerbatim
			}
			*word |= bit
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (r *rowReader) copyGroup(ctx context.Context, part int, columns []int) (bool, error) {
	group, err := r.merge.Source.Rows.Group(ctx, part)
	if err != nil || group == nil {
		return false, err
	}
	defer group.Close()
	from := slices.Clone(columns)
	for i, column := range columns {
		if column < 0 {
			continue
		}
		from[i] = group.Columns[column]
		if from[i] < 0 {
			return false, nil
		}
	}
	ids := func() (arrow.Array, error) { return r.idsOfPart(part) }
	return r.appender.AppendGroup(group.File, group.Group, from, ids)
}
