package source

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
)

// settleGiven finds the types that the inputs give a column. Writers make up a type for a column of only nulls, as
// pandas does with float64. So where a type would conflict with another, the values show whether it stands for any.
func (r *Rows) settleGiven(ctx context.Context, index int) (err error) {
	c := &r.columns[index]
	c.own = arrow.Null
	var ownFrom origin
	for _, from := range c.typedOrigins() {
		given := from.logical
		if from.refusal == nil && from.isStored() && c.mayConflict(given) {
			given, err = r.occupiedType(ctx, index, from)
			if err != nil {
				return err
			}
		}
		c.given = append(c.given, given)
		switch common, ok := cast.Common(c.own, given); {
		case !ok && c.conflict == nil:
			c.conflict = c.conflictOf(c.own, ownFrom, given, from)
		case ok && !arrow.TypeEqual(common, c.own):
			c.own, ownFrom = common, from
		}
	}
	return nil
}

func (c *boundColumn) mayConflict(given arrow.DataType) bool {
	differs := slices.ContainsFunc(c.origins, func(other origin) bool { return !arrow.TypeEqual(other.logical, given) })
	if c.wanted != nil {
		return cast.Check(given, c.wanted) != nil || differs && cast.Holds(c.wanted, arrow.STRUCT)
	}
	return differs || c.isOperand
}

// occupiedType returns the type of an origin, with the null type where all its inputs have only nulls. It stops at
// the batch that leaves no such part, which is usually the first.
func (r *Rows) occupiedType(ctx context.Context, column int, from origin) (arrow.DataType, error) {
	occupied := arrow.Null
	for _, p := range r.parts {
		if p.layout != from.layout || arrow.TypeEqual(occupied, from.logical) {
			continue
		}
		rows, base, err := p.content.cursor(ctx, p.index, []int{p.layout.fieldIndex(column)}, true)
		if err != nil {
			return nil, p.file.explain(ctx, err)
		}
		err = rows.SkipTo(base)
		for left := p.content.parts()[p.index]; err == nil && left > 0 && !arrow.TypeEqual(occupied, from.logical); {
			var values arrow.RecordBatch
			values, err = rows.Next(int(min(left, math.MaxInt32)))
			if err == nil {
				occupied = cast.Completed(occupied, cast.Occupied(values.Column(0), from.logical))
				left, err = left-values.NumRows(), ctx.Err()
			}
		}
		rows.Close()
		if err != nil {
			return from.logical, ctx.Err() // a value that cannot be read matters only if the merge uses the column
		}
	}
	return occupied, nil
}
