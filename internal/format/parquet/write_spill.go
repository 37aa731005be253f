package parquet

import "mergeinsert/internal/format/parquet/mem"

// A row group that must fit in memory would give each of 2,000 columns a chunk of 4 KiB. Such a file is slow to read,
// and its footer soon outgrows the memory itself. So the writer of a wide table only splits rows into leaves, and
// spills them. When the row group ends, it encodes one leaf at a time.

const (
	// A table is wide if a row group in memory would have chunks of less than leastChunkBytes.
	leastChunkBytes = 32 << 10
	// Its row groups end when their chunks have about spilledChunkBytes, or the whole has mostSpilledBytes.
	spilledChunkBytes, mostSpilledBytes = 256 << 10, 512 << 20
)

// spilledGroup is the row group in progress of a wide table. Each run has a block for every leaf.
type spilledGroup struct {
	writer *runWriter
	runs   []spillRun
	bytes  int
	// ratio is the size of the last group in the file, as a share of its size here.
	ratio float64
}

// add takes rows of the bound columns, and reports whether the group is full.
func (g *spilledGroup) add(leaves []chunkWriter, lo, hi, memoryBytes int) (full bool, err error) {
	for i := range leaves {
		if err := leaves[i].shred(&leaves[i].pending, lo, hi); err != nil {
			return false, err
		}
	}
	if heldMemory(leaves) < memoryBytes {
		return false, nil
	}
	for i := range leaves {
		rows := &leaves[i].pending
		err := g.writer.add(spilledBlock{
			entries: rows.levels, count: rows.count, rows: rows.rows, data: rows.data, rep: rows.rep, def: rows.def,
		})
		if err != nil {
			return false, err
		}
		g.bytes += rows.size()
		leaves[i].resetChunk()
	}
	run, err := g.writer.finish()
	g.runs = append(g.runs, run)
	return g.bytes >= min(spilledChunkBytes*len(leaves), mostSpilledBytes), err
}

// finish writes the chunks of the group.
func (g *spilledGroup) finish(leaves []chunkWriter) ([]writtenChunk, error) {
	var memory mem.Buffer
	defer memory.Release()
	var rows pageValues
	chunks := make([]writtenChunk, len(leaves))
	sink := &leaves[0].out.sink
	start, size := sink.offset, g.bytes+heldMemory(leaves)
	for i := range leaves {
		if err := g.pushRows(&leaves[i], &rows, &memory); err != nil {
			return nil, err
		}
		finished, err := finishChunks(leaves[i : i+1])
		if err != nil {
			return nil, err
		}
		chunks[i] = finished[0]
	}
	g.runs, g.bytes, g.ratio = nil, 0, min(float64(sink.offset-start)/float64(size), 1)
	return chunks, nil
}

// pushRows passes the next leaf its spilled rows and then its pending ones, a few pages at a time.
func (g *spilledGroup) pushRows(leaf *chunkWriter, rows *pageValues, memory *mem.Buffer) error {
	last := leaf.pending
	leaf.pending, leaf.chunk.streamed = pageValues{}, true
	rows.reset()
	for i := range g.runs {
		b, err := g.runs[i].next(memory)
		if err != nil {
			return err
		}
		block := pageValues{rows: b.rows, levels: b.entries, count: b.count, rep: b.rep, def: b.def, data: b.data}
		leaf.appendRows(rows, &block, new(pagePosition), block.rows)
		if rows.size() >= 8*targetPageBytes {
			if err := leaf.push(*rows); err != nil {
				return err
			}
			rows.reset()
		}
	}
	leaf.appendRows(rows, &last, new(pagePosition), last.rows)
	return leaf.push(*rows)
}
