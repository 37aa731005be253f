package table

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table/schema"
)

// WriteDefault is what schema.Traits.WriteDefault gives a column or a field, and the fields inside it, in a row that
// is written without them. The zero value gives nothing.
type WriteDefault struct {
	member *schema.Member
	stored arrow.DataType
}

// WriteDefault returns that of a column.
func (t *Table) WriteDefault(column int) WriteDefault {
	return WriteDefault{&t.Schema.Root().Members[column], t.layout.logical.Field(column).Type}
}

func writeDefaultOf(member *schema.Member) value.Value { return member.WriteDefault }

// Field returns that of a field of a struct.
func (d WriteDefault) Field(i int) WriteDefault {
	if d.member == nil {
		return d
	}
	return WriteDefault{&d.member.Type.Members[i], d.stored.(*arrow.StructType).Field(i).Type}
}

// Value returns the default, or nil for null.
func (d WriteDefault) Value() *expr.Expr {
	if d.member == nil || d.member.WriteDefault == nil {
		return nil
	}
	c := constantOf(d.member, d.stored, writeDefaultOf)
	return expr.Null(d.stored).Mapped(batch.Format(c.repeated(1), 0), func(nulls arrow.Array) arrow.Array {
		return c.repeated(nulls.Len())
	})
}

// Complete gives their defaults to the fields that a value lacked before it was cast from the type given.
func (d WriteDefault) Complete(cast *expr.Expr, given arrow.DataType) *expr.Expr {
	if d.member == nil {
		return cast
	}
	complete := completionOf(d.member.Type, d.stored, given, writeDefaultOf)
	if complete == nil {
		return cast
	}
	return cast.Mapped(cast.String(), func(values arrow.Array) arrow.Array {
		return array.MakeFromData(complete(values.Data()))
	})
}
