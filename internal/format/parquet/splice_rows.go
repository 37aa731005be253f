package parquet

import (
	"bytes"

	"mergeinsert/internal/format/parquet/encoding"
)

// pagePosition is the start of a row in a pageValues.
type pagePosition struct{ row, level, value, offset int }

func (p *pageValues) end() pagePosition { return pagePosition{p.rows, p.levels, p.count, len(p.data)} }

// widthOf returns the size of each value in a page, or 0 if that varies.
func (l *leafLayout) widthOf(p *pageValues) int {
	if p.indexed {
		return indexWidth
	}
	return l.width
}

// advance moves a place on by so many rows.
func (l *leafLayout) advance(p *pageValues, at *pagePosition, rows int) {
	at.row += rows
	if at.row == p.rows {
		*at = p.end()
		return
	}
	end := at.level + rows
	if l.maxRep > 0 {
		for end = at.level; rows > 0; rows-- {
			end += 1 + bytes.IndexByte(p.rep[end+1:], 0)
		}
	}
	values := end - at.level
	if !p.dense() {
		values = countLevel(p.def[at.level:end], l.maxDef)
	}
	at.level, at.value = end, at.value+values
	if width := l.widthOf(p); width > 0 {
		at.offset += values * width
		return
	}
	data, offset := p.data, at.offset
	for range values {
		offset = encoding.PrefixedEnd(data, offset)
	}
	at.offset = offset
}

// between returns some rows of the page, in its memory.
func (p *pageValues) between(from, to pagePosition) pageValues {
	part := pageValues{
		rows: to.row - from.row, levels: to.level - from.level, count: to.value - from.value,
		data: p.data[from.offset:to.offset], indexed: p.indexed,
	}
	if len(p.rep) > 0 {
		part.rep = p.rep[from.level:to.level]
	}
	if !part.dense() {
		part.def = p.def[from.level:to.level]
	}
	return part
}

// appendRows copies so many rows of src from a place, which it moves past them.
func (l *leafLayout) appendRows(dst, src *pageValues, at *pagePosition, rows int) {
	level, value, offset := at.level, at.value, at.offset
	l.advance(src, at, rows)
	if levels, values := at.level-level, at.value-value; levels == values {
		dst.addPresent(values, l.maxDef)
	} else {
		dst.spellOutLevels(l.maxDef)
		dst.def = append(dst.def, src.def[level:at.level]...)
		dst.levels, dst.count = dst.levels+levels, dst.count+values
	}
	if l.maxRep > 0 {
		dst.rep = append(dst.rep, src.rep[level:at.level]...)
	}
	dst.data = append(dst.data, src.data[offset:at.offset]...)
	dst.rows, dst.indexed = dst.rows+rows, src.indexed
}

func (p *pageValues) equal(other *pageValues) bool {
	return p.levels == other.levels && bytes.Equal(p.data, other.data) && bytes.Equal(p.def, other.def) &&
		bytes.Equal(p.rep, other.rep)
}

// small reports whether the rows should share a page with their neighbours.
func (p *pageValues) small() bool { return p.rows < targetPageRows/4 && p.size() < targetPageBytes/4 }

// push appends rows to the chunk. A page may be half again as large as the target, and a small one waits for more
// rows, so that repeated splices neither split nor shrink pages for ever.
func (c *chunkWriter) push(rows pageValues) error {
	if c.pending.indexed != rows.indexed {
		if err := c.flushPending(false); err != nil {
			return err
		}
	}
	for rows.rows > 0 {
		n := c.rowsToTake(&rows)
		var at pagePosition
		var err error
		if c.pending.rows == 0 && (n < rows.rows || !rows.small()) {
			c.advance(&rows, &at, n)
			err = c.writePage(rows.between(pagePosition{}, at), false)
		} else {
			c.appendRows(&c.pending, &rows, &at, n)
			if n < rows.rows || !c.pending.small() {
				err = c.flushPending(false)
			}
		}
		if err != nil {
			return err
		}
		rows = rows.between(at, rows.end())
	}
	return nil
}

// rowsToTake returns how many of the rows should join those that are pending; at least one.
func (c *chunkWriter) rowsToTake(rows *pageValues) int {
	mostRows, mostBytes := targetPageRows*3/2, c.out.pageBytes*3/2
	held, size := c.pending.size(), rows.size()
	if c.pending.rows+rows.rows <= mostRows && held+size <= mostBytes {
		return rows.rows
	}
	n := min(rows.rows, targetPageRows-c.pending.rows, (c.out.pageBytes-held)*rows.rows/max(size, 1))
	for ; n > 1; n /= 2 {
		var at pagePosition
		c.advance(rows, &at, n)
		if held+at.offset <= mostBytes {
			break
		}
	}
	return max(n, 1)
}
