package source

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/expr"
)

// addLocationColumns adds the columns that source_file() and source_line() read. No input has them.
func (r *Rows) addLocationColumns() {
	add := func(name string, dataType arrow.DataType) {
		r.columns = append(r.columns, boundColumn{
			column: &column{name: name}, name: name, isLocation: true,
			dataType: dataType, options: cast.Options{To: dataType},
		})
	}
	add(expr.SourceFileColumn, arrow.BinaryTypes.String)
	add(expr.SourceLineColumn, arrow.PrimitiveTypes.Int64)
}

// IsLocation reports whether a column only says where each row is from.
func (r *Rows) IsLocation(column int) bool {
	return column < len(r.columns) && r.columns[column].isLocation
}

// locations returns a location column for n rows of a part, which rise.
func (r *Rows) locations(name string, part, n int, rowOf func(i int) int64) arrow.Array {
	if name == expr.SourceFileColumn {
		return batch.Repeat(arrow.BinaryTypes.String, r.parts[part].name, n)
	}
	lines, lineOf := array.NewInt64Builder(memory.DefaultAllocator), r.parts[part].lines()
	lines.Reserve(n)
	for i := range n {
		lines.UnsafeAppend(lineOf(r.parts[part].inContent(rowOf(i))))
	}
	return lines.NewArray()
}

// lines returns a function for the line of a row of text, or else for the row's number in its file. It gives what
// locate does, but reads the spool once for each block rather than for each row.
func (p part) lines() func(row int64) int64 {
	switch c := p.content.(type) {
	case textContent:
		return c.byBlock(p.index, func(block int) func(int) int64 { return c.file.Lines(c.spool, block) })
	case *decodedContent:
		return c.byBlock(p.index, c.lines)
	case unnestedContent:
		return c.byBlock(p.index, c.origins)
	case *parquetContent, *datasetContent, *spooledContent:
		first := c.locate(p.index, 0).Row
		return func(row int64) int64 { return first + row }
	}
	return func(row int64) int64 {
		at := p.content.locate(p.index, row)
		return cmp.Or(at.Line, at.Row)
	}
}

// byBlock turns a function for the rows of each block into one for the rows of a part.
func (c *spooledContent) byBlock(part int, open func(block int) func(row int) int64) func(row int64) int64 {
	var inBlock func(int) int64
	opened := -1
	return func(row int64) int64 {
		block, row := c.blockOf(part, row)
		if block != opened {
			opened, inBlock = block, open(block)
		}
		return inBlock(int(row))
	}
}
