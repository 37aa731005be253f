package keyindex

import (
	"io"

	"mergeinsert/internal/blob"
)

// shape says when a leaf is full, and whether there are levels above the leaves.
type shape struct {
	leafEntries, leafTailBytes int
	searchable                 bool
}

var (
	// A lookup reads and checks a whole leaf for one key, so the leaves of a segment are small.
	segmentShape = shape{leafEntries: 256, leafTailBytes: 1 << 10, searchable: true}
	runShape     = shape{leafEntries: maxBlockEntries, leafTailBytes: 16 << 10}
)

const (
	fanOut           = 128
	writeBufferBytes = 256 << 10
)

// tree describes a sequence of blocks in rank order, in which each parent follows its children.
type tree struct {
	entries, leaves     int64
	lowest, highest     uint64 // ranks
	bytes, largestBlock int64
	// The root is the last block, and the only one of level height-1.
	height    int
	rootBytes int64
}

func (t *tree) root() blob.Range {
	return blob.Range{Offset: t.bytes - t.rootBytes, Length: t.rootBytes}
}

// treeWriter writes entries that arrive in rank order. After a failed write it drops them, and err is set.
type treeWriter struct {
	out     io.Writer
	shape   shape
	salt    uint64
	tree    tree
	leaf    entries
	parents [maxLevels]entries // the open block above each level
	buffer  []byte
	err     error
}

// start begins a tree, keeping the buffers of the last.
func (w *treeWriter) start(out io.Writer, shape shape, salt uint64) {
	w.out, w.shape, w.salt, w.tree = out, shape, salt, tree{}
}

func (w *treeWriter) add(rank, position uint64, tail []byte) {
	leaf := &w.leaf
	if len(tail) > 0 {
		leaf.tails = append(leaf.tails, tail...)
	}
	leaf.ranks = append(leaf.ranks, rank)
	leaf.positions = append(leaf.positions, position)
	leaf.ends = append(leaf.ends, uint64(len(leaf.tails)))
	if len(leaf.ranks) == w.shape.leafEntries || len(leaf.tails) >= w.shape.leafTailBytes {
		w.endLeaf()
	}
}

func (w *treeWriter) endLeaf() {
	if w.tree.leaves == 0 {
		w.tree.lowest = w.leaf.ranks[0]
	}
	w.tree.highest = w.leaf.ranks[len(w.leaf.ranks)-1]
	w.tree.entries += int64(len(w.leaf.ranks))
	w.tree.leaves++
	w.endBlock(0, &w.leaf)
}

func (w *treeWriter) endBlock(level int, contents *entries) {
	offset, before := w.tree.bytes, len(w.buffer)
	w.buffer = appendBlock(w.buffer, level, contents, w.salt+uint64(offset))
	contents.reset()
	size := int64(len(w.buffer) - before)
	w.tree.bytes += size
	w.tree.largestBlock = max(w.tree.largestBlock, size)
	w.tree.height, w.tree.rootBytes = max(w.tree.height, level+1), size
	if len(w.buffer) >= writeBufferBytes {
		w.flush()
	}
	if !w.shape.searchable {
		return
	}
	parent := &w.parents[level]
	parent.ranks = append(parent.ranks, w.tree.highest)
	parent.positions = append(parent.positions, uint64(offset))
	parent.ends = append(parent.ends, uint64(size))
	if len(parent.ranks) == fanOut {
		w.endBlock(level+1, parent)
	}
}

func (w *treeWriter) flush() {
	if w.err == nil && len(w.buffer) > 0 {
		_, w.err = w.out.Write(w.buffer)
	}
	w.buffer = w.buffer[:0]
}

// finish writes the blocks that are still open.
func (w *treeWriter) finish() (tree, error) {
	if len(w.leaf.ranks) > 0 {
		w.endLeaf()
	}
	for level := 0; level < w.tree.height; level++ {
		parent := &w.parents[level]
		if children := len(parent.ranks); children > 1 || (children == 1 && level < w.tree.height-1) {
			w.endBlock(level+1, parent)
		}
		parent.reset()
	}
	w.flush()
	return w.tree, w.err
}
