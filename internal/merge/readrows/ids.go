package readrows

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/position"
)

// idColumn collects the ids that new rows take from those that they replace. The others have null.
type idColumn struct {
	values []int64
	valid  []byte
}

func newIDColumn(rows int) idColumn {
	return idColumn{make([]int64, rows), make([]byte, bitutil.BytesForBits(int64(rows)))}
}

// set gives a row the id that its action leads to, if it does.
func (c idColumn) set(row int, to uint64) {
	if id, ok := position.ID(to); ok {
		c.values[row] = id
		bitutil.SetBit(c.valid, row)
	}
}

func (c idColumn) array() arrow.Array {
	parts := batch.Parts{Valid: c.valid, Values: arrow.GetBytes(c.values)}
	return parts.Array(arrow.PrimitiveTypes.Int64, len(c.values))
}

// appendWithIDs appends the new rows that were made of some rows of a batch, whose actions lead to targets.
func (r *rowReader) appendWithIDs(values []arrow.Array, targets []uint64, rows []int32) error {
	if !r.merge.Table.TracksRows() {
		return r.appender.Append(values)
	}
	ids := newIDColumn(len(rows))
	for i, row := range rows {
		ids.set(i, targets[row])
	}
	return r.appender.Append(r.merge.Table.AsUpdated(values, ids.array(), len(rows)))
}

// idsOfPart returns the ids for a part of the source in which each row has one action.
func (r *rowReader) idsOfPart(part int) (arrow.Array, error) {
	space := r.merge.Source.Space
	ids := newIDColumn(int(space.Rows(part)))
	for block, end := space.BlocksOf(part); block < end; block++ {
		_, start, _ := space.Span(block)
		err := r.actions.Each(block, func(from position.Tag, to uint64) error {
			ids.set(int(start+from.Row()), to)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return ids.array(), nil
}

// mark marks the target row of an action, unless the stage that found its id has.
func (r *rowReader) mark(to uint64, label int) {
	if !position.IsID(to) {
		r.toMarks.Add(to, label)
	}
}
