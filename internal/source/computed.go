package source

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Computed is a column of rows that a stage has made, at a slot of their spool.
type Computed struct {
	Name            string
	Stored, Logical arrow.DataType
	Slot            int
}

// computedContent is spooled rows that are blamed on others.
type computedContent struct {
	*spooledContent
	origins Origins
}

// Origins says which source row each computed row stands for.
type Origins struct {
	// Position returns false if there is no such row.
	Position func(block spool.Block, row int) (uint64, bool)
	Locate   func(position uint64) errs.Location
}

// FromSpool returns rows that a stage has made. They last as long as the spool.
func FromSpool(pool *memlimit.Pool, from *spool.Spool, blocks []spool.Block, columns []Computed, origins Origins,
) *Rows {
	in, r := &input{layout: new(layout)}, &Rows{source: &Source{pool: pool}}
	in.content = computedContent{newSpooledContent(from, in, blocks), origins}
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		logical := cmp.Or(c.Logical, c.Stored)
		fields[i] = arrow.Field{Name: c.Name, Type: c.Stored, Nullable: true}
		in.layout.fieldOf = append(in.layout.fieldOf, i)
		in.layout.fields = append(in.layout.fields,
			field{name: c.Name, read: c.Stored, declared: c.Stored, logical: logical, slot: c.Slot})
		r.columns = append(r.columns, boundColumn{
			column: &column{name: c.Name}, name: c.Name, dataType: c.Stored, options: cast.Options{To: logical},
		})
	}
	for index, rows := range in.content.parts() {
		r.parts, r.rows = append(r.parts, part{input: in, index: index}), append(r.rows, rows)
	}
	r.schema = arrow.NewSchema(fields, nil)
	return r
}

func (c computedContent) locate(part int, row int64) errs.Location {
	if at, ok := c.origin(part, row); ok {
		return c.origins.Locate(at)
	}
	return errs.Location{}
}

func (c computedContent) origin(part int, row int64) (uint64, bool) {
	block, inBlock := c.blockOf(part, row)
	return c.origins.Position(c.blocks[block], int(inBlock))
}

// Origin returns the position of the source row that a computed row stands for, or false.
func (r *Rows) Origin(part int, row int64) (uint64, bool) {
	if c, ok := r.parts[part].content.(computedContent); ok {
		return c.origin(r.parts[part].index, row)
	}
	return 0, false
}
