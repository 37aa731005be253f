package parquet

import (
	"errors"
	"sync/atomic"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
)

var errHelperFull = errors.New("the helper has no room for the column")

// spliceHelper encodes columns of a splice on a second goroutine, from the last one back, and holds their pages until
// their turn in the file. It leaves to the splice whatever it cannot hold or fails on.
type spliceHelper struct {
	splice  groupSplice
	out     *chunkOutput
	columns []helpedColumn
	// room is the bytes that it may hold, less those of the dictionaries that it has built.
	room int
	done chan struct{}
	err  error
}

type helpedColumn struct {
	// claimed is set by whichever goroutine comes first. If that is the helper, it sends whether it encoded the column.
	claimed atomic.Bool
	encoded chan bool
}

// startHelper returns nil if the splice is to work alone.
func (g *groupSplice) startHelper(sources [][]*chunkMeta) *spliceHelper {
	_, isRemote := g.From.reader.(blob.Prefetcher) // then the transfer is the cost, and it runs from first to last
	if !g.HasSpareCore || isRemote && !g.Validate || len(sources) < 2 {
		return nil
	}
	h := &spliceHelper{
		splice: *g, out: chunkOutputs.Get().(*chunkOutput), columns: make([]helpedColumn, len(sources)),
		room: g.writer.groupBytes, done: make(chan struct{}),
	}
	h.splice.helper = h
	own := g.writer.out
	h.out.codec, h.out.pageBytes, h.out.favoursSize = own.codec, own.pageBytes, own.favoursSize
	for i := range h.columns {
		h.columns[i].encoded = make(chan bool, 1)
	}
	go h.run(sources)
	return h
}

func (h *spliceHelper) run(sources [][]*chunkMeta) {
	defer close(h.done)
	defer parallel.Recover(&h.err)
	for i := len(sources) - 1; i > 0; i-- {
		if !h.canTake(i, sources[i]) || !h.columns[i].claimed.CompareAndSwap(false, true) {
			continue
		}
		h.columns[i].encoded <- h.hasWork(i) && h.encode(&h.splice.writer.columns[i][0], sources[i][0])
	}
}

func (h *spliceHelper) canTake(i int, sources []*chunkMeta) bool {
	column := h.splice.Columns[i]
	return len(sources) == 1 && column.Fill == nil && !column.Decode &&
		sources[0].size < int64(h.room-h.out.arena.size) && h.splice.From.canPatch(sources[0])
}

// hasWork loads the patch of a column, and reports whether its pages must be gone through. A chunk that does not
// change is quicker to copy, and a large value is not to be held twice.
func (h *spliceHelper) hasWork(i int) bool {
	g := &h.splice
	return g.loadPatch(i) == nil && len(g.largeRows) == 0 && (g.Validate || !g.keepsChunk())
}

func (h *spliceHelper) encode(leaf *chunkWriter, source *chunkMeta) bool {
	own := leaf.out
	leaf.out = h.out
	defer func() { leaf.out = own }()
	err := h.splice.patchPages(leaf, source)
	if err == nil {
		err = leaf.flushPending(true)
	}
	if err != nil {
		leaf.resetChunk()
		return false
	}
	h.room -= leaf.memory()
	return true
}

// isFull is for the helper's own goroutine.
func (h *spliceHelper) isFull() bool { return h != nil && h.out.arena.size > h.room }

// hasEncoded waits if the helper is at work on a column. Otherwise the column is the caller's from now on.
func (h *spliceHelper) hasEncoded(i int) (bool, error) {
	if h == nil || h.columns[i].claimed.CompareAndSwap(false, true) {
		return false, nil
	}
	select {
	case encoded := <-h.columns[i].encoded:
		return encoded, nil
	case <-h.done:
		if h.err != nil {
			return false, h.err
		}
		return <-h.columns[i].encoded, nil
	}
}

// stop waits for the helper, and frees its pages.
func (h *spliceHelper) stop() {
	if h == nil {
		return
	}
	for i := range h.columns {
		h.columns[i].claimed.Store(true)
	}
	<-h.done
	h.out.arena.release()
	chunkOutputs.Put(h.out)
}
