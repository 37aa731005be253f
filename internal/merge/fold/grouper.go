package fold

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/pkg/plan"
)

// folder turns the entries of one key after another into changes. It holds a few entries at a time, however many a
// key has.
type folder interface {
	add(e *entry) error
	// finish ends the key.
	finish() error
}

// grouper cuts sorted entries into keys for a folder, and makes one event of those that tie.
type grouper struct {
	*Stage
	folder folder
	to     *results
	// combines is false while moves are traced, since a delete must then be seen whatever follows it.
	combines bool

	keys    keys.Encoded
	key     []byte
	inKey   bool
	waiting entry
}

// newGrouper returns a grouper with the folder that the merge needs. moves is nil unless they are being traced.
func (s *Stage) newGrouper(to *results, moves *moves) *grouper {
	g := &grouper{Stage: s, to: to, combines: moves == nil}
	switch s.merge.Fold.Kind {
	case planner.Replay:
		g.folder = &latest{replay: s.newReplay(to, moves)}
	case planner.ReplayHistory:
		g.folder = &intervals{replay: s.newReplay(to, moves)}
	case planner.Snapshot:
		g.folder = &snapshot{completion: completion{Stage: s, out: to}}
	case planner.KeepMissing:
		g.folder = &completion{Stage: s, out: to}
	}
	return g
}

func (g *grouper) add(ctx context.Context, columns []arrow.Array) error {
	b, events := newBlock(columns), int64(0)
	g.keys.Encode(batch.Pick(b.fields, g.layout.key))
	nullsDiffer := len(g.keys.HasNull) > 0 && g.merge.Request.NullKeys != plan.NullKeysMatch
	var e entry
	for row := range g.keys.Len() {
		if key := g.keys.Key(row); !bytes.Equal(key, g.key) || nullsDiffer && g.keys.HasNull[row] {
			if err := g.endKey(); err != nil {
				return err
			}
			g.key, g.inKey = append(g.key[:0], key...), true
		}
		e = b.entry(row)
		if e.kind == event {
			events++
		}
		if err := g.take(&e); err != nil {
			return err
		}
	}
	progress.From(ctx).Advance(events)
	return nil
}

func (g *grouper) take(e *entry) error {
	ties := len(g.sequence) == 0 || e.order.Equal(g.waiting.order)
	if g.combines && e.kind == event && g.waiting.exists() && ties {
		g.to.report.Duplicates++
		g.waiting = combine(&g.waiting, *e)
		return nil
	}
	if err := g.release(); err != nil {
		return err
	}
	if e.kind == event {
		g.waiting = *e
		return nil
	}
	return g.folder.add(e)
}

func (g *grouper) release() error {
	if !g.waiting.exists() {
		return nil
	}
	err := g.folder.add(&g.waiting)
	g.waiting = entry{}
	return err
}

func (g *grouper) endKey() error {
	if !g.inKey {
		return nil
	}
	if err := g.release(); err != nil {
		return err
	}
	return g.folder.finish()
}

// combine returns the one event that has the effect of two.
func combine(first *entry, second entry) entry {
	if len(second.detail) == 0 {
		return second
	}
	cells := second.cells(nil)
	var lacking mask
	for field := range cells {
		switch {
		case !second.lacks(field), first.op == changelog.Delete && second.op != changelog.Move:
		case first.op == changelog.Delete || first.lacks(field):
			lacking = lacking.with(field, len(cells))
		default:
			cells[field] = first.cell(field)
		}
	}
	if first.op == changelog.Move {
		second.op = changelog.Move
	}
	second.combined, second.detail = cells, lacking
	return second
}
