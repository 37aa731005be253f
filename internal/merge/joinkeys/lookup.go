package joinkeys

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
)

// indexLookup is the join's way into the index. It is safe for concurrent use.
type indexLookup struct {
	*Stage
	rows, nanoseconds atomic.Int64
}

// orNil returns the lookup, or nil if the index answers for no file.
func (l *indexLookup) orNil() join.Lookup {
	if len(l.access.Items) == 0 {
		return nil
	}
	return func(ctx context.Context, count int, key func(int) []byte, found func(int, uint64) error) error {
		start, hits := time.Now(), &liveHits{Stage: l.Stage, found: found, waiting: map[int][]hit{}}
		err := l.access.Index.Lookup(ctx, count, key, hits.add)
		if err == nil {
			err = hits.flush()
		}
		l.rows.Add(hits.passed)
		l.nanoseconds.Add(int64(time.Since(start)))
		return err
	}
}

func (l *indexLookup) cost() stage.Cost {
	return stage.Cost{Operator: "IndexLookup", Rows: l.rows.Load(), Time: time.Duration(l.nanoseconds.Load())}
}

// liveHits passes on the rows that the index finds, less those that are deleted or fail --target-where. They come in
// the order of their keys, so they wait to be checked by file.
type liveHits struct {
	*Stage
	found       func(key int, target uint64) error
	waiting     map[int][]hit // by item
	waitingHits int
	passed      int64
}

type hit struct {
	key int
	row int64
}

const mostWaitingHits = 64 << 10

func (h *liveHits) add(key, file int, row int64) error {
	item, kept := h.access.Items[file]
	switch {
	case !kept:
		return nil
	case row < 0 || row >= h.access.Space.Rows(item):
		return h.damaged(item)
	case h.access.Files[item].DeletedRows() == 0 && h.merge.TargetWhere == nil:
		return h.pass(item, hit{key, row})
	}
	h.waiting[item] = append(h.waiting[item], hit{key, row})
	h.waitingHits++
	if h.waitingHits < mostWaitingHits {
		return nil
	}
	return h.flush()
}

func (h *liveHits) flush() error {
	for item, hits := range h.waiting {
		deleted, err := h.files.Deleted(item)
		if err != nil {
			return err
		}
		hits = slices.DeleteFunc(hits, func(each hit) bool { return deleted.Contains(uint64(each.row)) })
		if h.access.MustFilter(item) {
			hits, err = h.filter(item, hits)
			if err != nil {
				return err
			}
		}
		for _, each := range hits {
			if err := h.pass(item, each); err != nil {
				return err
			}
		}
	}
	clear(h.waiting)
	h.waitingHits = 0
	return nil
}

// filter returns the hits in one file whose rows meet --target-where.
func (h *liveHits) filter(item int, hits []hit) (met []hit, _ error) {
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Compare(a.row, b.row) })
	rows := make([]int64, len(hits))
	for i, each := range hits {
		rows[i] = each.row
		if i > 0 && rows[i] == rows[i-1] { // no row has two keys
			return nil, h.damaged(item)
		}
	}
	where := h.merge.TargetWhere
	reader := h.files.NewReader(item, where.Columns(expr.Target))
	defer reader.Close()
	for len(rows) > 0 {
		in, err := reader.Take(rows[:min(len(rows), h.merge.Pool.BatchRows())])
		if err != nil {
			return nil, err
		}
		chosen, _, err := where.Split(in, nil)
		if err != nil {
			return nil, planner.AtRow(err, func(i int) errs.Location { return h.access.Locate(item, rows[i]) })
		}
		met = append(met, batch.Pick(hits, chosen)...)
		rows, hits = rows[in.Rows:], hits[in.Rows:]
	}
	return met, nil
}

func (h *liveHits) damaged(item int) error {
	return &keyindex.DamagedError{Segment: "for " + h.access.Files[item].Path}
}

func (h *liveHits) pass(item int, live hit) error {
	h.passed++
	return h.found(live.key, h.access.Space.Of(item, live.row))
}
