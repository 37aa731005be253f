package fetch

import (
	"context"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
)

// LinkedRows is a batch of source rows, one for each link, in source order.
type LinkedRows struct {
	expr.Input
	// Tags has the row of each within its block, and the label of its link.
	Tags []position.Tag
	// Targets has the target position of each row, or position.None.
	Targets []uint64
	block   int
}

// Origin returns the source position of a row.
func (r *LinkedRows) Origin(row int32) uint64 { return r.Tags[row].Position(r.block) }

// Delivery returns what routes a row to its target, under a label.
func (r *LinkedRows) Delivery(row int32, label int) position.Delivery {
	to := r.Targets[row]
	tag := position.NewTag(to, label)
	return position.Delivery{Block: position.Block(to), Tag: tag, Row: row, Origin: r.Origin(row)}
}

// LinkedReader reads the source rows that have links. It belongs to one goroutine, and reuses its memory.
type LinkedReader struct {
	source     *planner.Source
	columns    []int
	batchRows  int
	batchBytes int

	links    position.LinkReader
	distinct []int64
	repeats  []int32
}

// NewLinkedReader returns a reader of some source columns, in batches of at most batchRows.
func NewLinkedReader(m *planner.Merge, columns []int, batchRows int) *LinkedReader {
	return &LinkedReader{source: m.Source, columns: columns, batchRows: batchRows, batchBytes: m.Pool.BatchBytes()}
}

// Read passes the linked rows of a source block to visit. A batch is valid until visit returns.
func (r *LinkedReader) Read(ctx context.Context, of *position.Links, block int, visit func(*LinkedRows) error) error {
	part, start, _ := r.source.Space.Span(block)
	return r.links.Read(of, block, func(tags []position.Tag, targets []uint64) error {
		cursor, err := r.source.Cursor(ctx, part, r.columns, true)
		if err != nil {
			return err
		}
		defer cursor.Close()
		r.distinct = r.distinct[:0]
		for i, tag := range tags {
			if i == 0 || tag.Row() != tags[i-1].Row() {
				r.distinct = append(r.distinct, start+tag.Row())
			}
		}
		rest := LinkedRows{Tags: tags, Targets: targets, block: block}
		for wanted := r.distinct; len(wanted) > 0 && ctx.Err() == nil; wanted = wanted[rest.Rows:] {
			rest.Input = expr.Input{} // a large value in it makes room for the next
			rest.Input, err = cursor.Take(wanted[:min(len(wanted), r.batchRows)])
			if err != nil {
				return err
			}
			if err := r.pairUp(&rest, wanted[rest.Rows-1]-start, visit); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// pairUp visits the links of the distinct rows in rest.Input, the last of which is lastRow, and takes them off rest.
// A row that matches several target rows is repeated, in batches that stay bounded.
func (r *LinkedReader) pairUp(rest *LinkedRows, lastRow int64, visit func(*LinkedRows) error) error {
	n := rest.Rows
	for n < len(rest.Tags) && rest.Tags[n].Row() <= lastRow {
		n++
	}
	tags, targets := rest.Tags[:n], rest.Targets[:n]
	rest.Tags, rest.Targets = rest.Tags[n:], rest.Targets[n:]
	if n == rest.Rows {
		return visit(&LinkedRows{rest.Input, tags, targets, rest.block})
	}
	r.repeats = append(r.repeats[:0], 0)
	for i := 1; i < n; i++ {
		r.repeats = append(r.repeats, r.repeats[i-1])
		if tags[i].Row() != tags[i-1].Row() {
			r.repeats[i]++
		}
	}
	for low := 0; low < n; {
		high := r.endOfBatch(rest.Input, low)
		repeated := rest.Take(r.repeats[low:high])
		if err := visit(&LinkedRows{repeated, tags[low:high], targets[low:high], rest.block}); err != nil {
			return err
		}
		low = high
	}
	return nil
}

// endOfBatch returns how far the repeats from low on fit in a batch. The distinct rows do, so only copies count.
func (r *LinkedReader) endOfBatch(distinct expr.Input, low int) int {
	high, room := low+1, r.batchBytes
	measured, rowBytes := int32(-1), 0
	for ; high < len(r.repeats) && high-low < r.batchRows; high++ {
		row := r.repeats[high]
		if row != r.repeats[high-1] {
			continue
		}
		if row != measured {
			measured, rowBytes = row, 0
			for _, column := range distinct.Source {
				if column != nil {
					rowBytes += batch.RangeBytes(column, int(row), 1)
				}
			}
		}
		room -= rowBytes
		if room < 0 {
			break
		}
	}
	return high
}
