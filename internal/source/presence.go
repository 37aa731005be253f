package source

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

// Shapes returns a cursor on one text column, which says for each row of a part which columns it has; Lacking reads
// it. It returns nil unless the part is JSON, the only format whose rows differ in that.
func (r *Rows) Shapes(part int) batch.Cursor {
	p := r.parts[part]
	c, ok := p.content.(textContent)
	if !ok || !c.file.HasShapes {
		return nil
	}
	blocks := c.blocks[c.starts[p.index]:c.starts[p.index+1]]
	shapes := []arrow.Field{{Type: arrow.BinaryTypes.String}}
	return p.filtered(c.spool.Cursor(blocks, []int{text.ShapeSlot}, shapes, false))
}

// Lacking reports, for each column, whether a row of a part lacks it: because its file does, because its shape does,
// or because it is among some names, which are those before any renaming. The shape may be empty.
func (r *Rows) Lacking(part int, shape string, named []string) []bool {
	p := r.parts[part]
	lacking := make([]bool, len(r.columns))
	for i, column := range r.columns {
		at := p.layout.fieldIndex(i)
		if column.isLocation {
			continue
		}
		lacking[i] = at < 0 || slices.Contains(named, column.column.name)
		if !lacking[i] && shape != "" && p.layout.fields[at].isStored() {
			lacking[i] = !p.content.(textContent).file.Has(shape, p.layout.fields[at].slot)
		}
	}
	return lacking
}
