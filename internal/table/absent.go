package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

// This file gives values to the columns and fields that a data file lacks.

// absentValue returns the value of a member that the file lacks: its own partition value, or else its default.
func (f *DataFile) absentValue(member *schema.Member) value.Value {
	for _, d := range f.layout.specs[f.Entry.Spec] {
		if d.Source != member.ID || d.Transform.Kind != transform.Identity {
			continue
		}
		if v, known := d.logged(f.layout.format, f.Entry.PartitionValues()); known {
			return v
		}
	}
	return member.InitialDefault
}

// absentColumn returns the one value of a column that the file does not hold.
func (f *DataFile) absentColumn(column int) (c constant, err error) {
	c.dataType = f.layout.logical.Field(column).Type
	if f.layout.isPartition(column) {
		c.value, err = f.layout.partitionValue(f.Entry, column)
	} else if members := f.table.Schema.Root().Members; column < len(members) {
		c = constantOf(&members[column], c.dataType, f.absentValue)
	}
	return c, err
}

// memberValues gives members their values, in the types of the files.
type memberValues func(*schema.Member) value.Value

// constantOf returns the stored value of a member.
func constantOf(member *schema.Member, stored arrow.DataType, valueOf memberValues) constant {
	c := constant{dataType: stored}
	switch v := valueOf(member); {
	case v == nil:
	case member.Type.Kind == schema.Struct:
		for i, field := range stored.(*arrow.StructType).Fields() {
			c.fields = append(c.fields, constantOf(&member.Type.Members[i], field.Type, valueOf))
		}
	default:
		c.value = schema.StoredValue(v, member.Type.FileType())
	}
	return c
}

// completion replaces the null fields that a cast made for those that its input lacked.
type completion func(arrow.ArrayData) arrow.ArrayData

// completionOf returns nil if every field that is lacking is null. present is the type that was cast.
func completionOf(t *schema.Type, stored, present arrow.DataType, valueOf memberValues) completion {
	if stored.ID() != present.ID() {
		return nil
	}
	switch t.Kind {
	case schema.List:
		return inChildren(completionOf(t.Element, cast.ElementOf(stored), cast.ElementOf(present), valueOf))
	case schema.Map:
		stored, present := stored.(*arrow.MapType), present.(*arrow.MapType)
		return inChildren(inChildren(completionOf(t.Key, stored.KeyType(), present.KeyType(), valueOf),
			completionOf(t.Element, stored.ItemType(), present.ItemType(), valueOf)))
	case schema.Struct:
		fields, given := stored.(*arrow.StructType).Fields(), present.(*arrow.StructType).Fields()
		each := make([]completion, len(fields))
		for i, at := range names.Match(names.Of(given), names.Of(fields)) {
			if at >= 0 {
				each[i] = completionOf(t.Members[i].Type, fields[i].Type, given[at].Type, valueOf)
			} else if c := constantOf(&t.Members[i], fields[i].Type, valueOf); !c.isNull() {
				each[i] = func(nulls arrow.ArrayData) arrow.ArrayData { return c.repeated(nulls.Len()).Data() }
			}
		}
		return inChildren(each...)
	}
	return nil
}

func inChildren(each ...completion) completion {
	if !slices.ContainsFunc(each, func(complete completion) bool { return complete != nil }) {
		return nil
	}
	return func(data arrow.ArrayData) arrow.ArrayData {
		children := slices.Clone(data.Children())
		for i, complete := range each {
			if complete != nil {
				children[i] = complete(children[i])
			}
		}
		return array.NewData(data.DataType(), data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
	}
}

// mayComplete reports whether the field at a path in a column may have a value where the file lacks it.
func (f *DataFile) mayComplete(path []string) bool {
	field, _ := f.table.Schema.Field(path)
	return f.absentValue(&schema.Member{ID: field.ID, Traits: field.Traits}) != nil
}

// mapNames gives the columns of a file the ids that they lack, by the aliases of the table's members.
func (f *DataFile) mapNames() error {
	root := f.table.Schema.Root()
	hasID := func(field arrow.Field) bool { return fieldID(field) != "" }
	hasAlias := func(member schema.Member) bool { return len(member.Aliases) > 0 }
	if !slices.ContainsFunc(f.fields, hasID) && !slices.ContainsFunc(root.Members, hasAlias) {
		return errs.Data.Errorf("%s has no field ids, and the table has no mapping from names to ids", f.name)
	}
	f.fields, f.isNameMapped = withMappedIDs(f.fields, root)
	return nil
}
