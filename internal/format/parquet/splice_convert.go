package parquet

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet/encoding"
)

const convertBatchBytes = 512 << 10

// convertColumn writes a column by way of Arrow arrays. Its leaves are read together, but only the first can go
// straight to the file; if the others outgrow the memory of a row group, they are left to further passes.
func (g *groupSplice) convertColumn(column int) error {
	leaves := g.writer.columns[column]
	for width := len(leaves); len(leaves) > 0; {
		pass := convertPass{groupSplice: g, column: g.Columns[column], leaves: leaves[:min(width, len(leaves))],
			width: width}
		if err := pass.run(); err != nil {
			return err
		}
		leaves, width = leaves[len(pass.leaves):], pass.width
	}
	return nil
}

// convertPass reads a column once, and writes some of its leaves.
type convertPass struct {
	*groupSplice
	column SpliceColumn
	leaves []chunkWriter
	edits  []rowEdits
	// width is how many leaves the next pass should take.
	width int
}

func (p *convertPass) run() error {
	p.edits = make([]rowEdits, len(p.leaves))
	for i := range p.leaves {
		var err error
		p.edits[i], err = p.editsOf(p.leaves[i].leafLayout)
		if err != nil {
			return err
		}
	}
	p.leaves[0].chunk.streamed = true
	if err := p.readAll(); err != nil {
		return err
	}
	chunks, err := finishChunks(p.leaves)
	p.chunks = append(p.chunks, chunks...)
	return err
}

func (p *convertPass) readAll() error {
	var columns []int
	if p.column.From >= 0 {
		columns = []int{p.column.From}
	}
	options := ReadOptions{
		BatchRows: targetPageRows, BatchBytes: convertBatchBytes, Pool: p.writer.pool, Reuse: true,
		ValidateText: p.Validate,
	}
	cursor, err := p.From.Cursor(columns, options)
	if err != nil {
		return err
	}
	defer cursor.Close()
	// An old value is not read if the new one is large: it is likely to be large too.
	row := p.Start
	for _, end := range p.largeRows {
		if err := p.readRange(cursor, row, end); err != nil {
			return err
		}
		if err := p.writeEdited(end, 1); err != nil {
			return err
		}
		row = end + 1
	}
	return p.readRange(cursor, row, p.End)
}

func (p *convertPass) readRange(cursor batch.Cursor, row, end int64) error {
	if err := cursor.SkipTo(row); err != nil {
		return err
	}
	for row < end {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		rows, err := cursor.Next(int(min(end-row, targetPageRows)))
		if err == io.EOF {
			return p.From.failure(nil, encoding.ErrEndsEarly)
		} else if err != nil {
			return err
		}
		if err := p.writeBatch(rows, row); err != nil {
			return err
		}
		row += rows.NumRows()
	}
	return nil
}

func (p *convertPass) writeBatch(rows arrow.RecordBatch, first int64) (err error) {
	var old arrow.Array
	if p.column.From < 0 {
		old = array.NewNull(int(rows.NumRows()))
	} else {
		old = rows.Column(0)
	}
	if p.column.Convert != nil {
		old, err = p.column.Convert(old)
		if err != nil {
			return err
		}
	}
	if p.column.Fill != nil {
		old = p.column.Fill(old, first)
	}
	if err := bindLeaves(p.leaves, old); err != nil {
		return err
	}
	defer unbindLeaves(p.leaves)
	return p.writeEdited(first, old.Len())
}

// writeEdited appends n rows from the row first on. Those without an edit are in the bound columns.
func (p *convertPass) writeEdited(first int64, n int) error {
	for i := 0; i < len(p.leaves); i++ {
		if err := p.leaves[i].writeEdited(&p.edits[i], first, n); err != nil {
			return err
		}
	}
	if len(p.leaves) > 1 && heldMemory(p.leaves) > p.writer.groupBytes {
		done := float64(first+int64(n)-p.Start) / float64(p.End-p.Start)
		p.width = max(1, int(float64(len(p.leaves))*done*0.75))
		for i := range p.leaves[1:] {
			p.leaves[1+i].resetChunk()
		}
		p.leaves = p.leaves[:1]
	}
	return nil
}

// writeEdited appends the n rows of the bound column, which start at the row first, with their edits.
func (c *chunkWriter) writeEdited(edits *rowEdits, first int64, n int) error {
	drops, patches := edits.before(first + int64(n))
	at, value := 0, edits.next
	edits.pass(len(drops), len(patches))
	for run := takeRun(&drops, &patches); run.rows > 0; run = takeRun(&drops, &patches) {
		if err := c.writeRows(&c.shredder, at, int(run.row-first)); err != nil {
			return err
		}
		at = int(run.row-first) + run.rows
		if run.patched {
			if err := c.writeRows(&edits.values, value, value+run.rows); err != nil {
				return err
			}
			value += run.rows
		}
	}
	return c.writeRows(&c.shredder, at, n)
}
