package joinkeys

import (
	"context"
	"sync/atomic"
	"time"

	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table/keyindex"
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

// liveHits passes on the rows that the index finds, less those that are deleted. They come in the order of their
// keys, and the deletion vectors of a large table are not all in memory at once, so they wait to be checked by file.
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
		return &keyindex.DamagedError{Segment: "for " + h.access.Files[item].Path}
	case h.access.Files[item].DeletedRows() == 0:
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
		for _, each := range hits {
			if deleted.Contains(uint64(each.row)) {
				continue
			}
			if err := h.pass(item, each); err != nil {
				return err
			}
		}
	}
	clear(h.waiting)
	h.waitingHits = 0
	return nil
}

func (h *liveHits) pass(item int, live hit) error {
	h.passed++
	return h.found(live.key, h.access.Space.Of(item, live.row))
}
