package iceberg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// keyColumns reads the fields by which equality deletes match, from data files and delete files alike.
type keyColumns struct {
	// table has only those fields, and the structs around them.
	table *table.Table
	paths [][]string
	types []arrow.DataType
}

func (d definition) keyColumnsOf(pool *memlimit.Pool, ids []int64) (*keyColumns, error) {
	var fields []schemaField
	for _, id := range ids {
		ancestry := d.ancestryOf(id)
		if ancestry == nil {
			return nil, errs.Data.Errorf("%s has equality deletes on the field with the id %d, which is no primitive "+
				"outside lists and maps in any of its schemas", d.log.Store.Location(), id)
		}
		fields = withAncestry(fields, ancestry)
	}
	narrow := *d.meta
	narrow.Schemas = []*tableSchema{{ID: narrow.CurrentSchemaID, Fields: fields}}
	columns, _, err := narrow.readColumns()
	if err != nil {
		return nil, err
	}
	k := &keyColumns{}
	for _, id := range ids {
		field, _ := columns.FieldByID(id)
		if err := keys.Check(arrow.Field{Name: strings.Join(field.Path, "."), Type: field.Type}); err != nil {
			return nil, errs.Unsupported.Errorf("%s has equality deletes, but %v", d.log.Store.Location(), err)
		}
		k.paths, k.types = append(k.paths, field.Path), append(k.types, field.Type)
	}
	k.table, err = (&table.Table{Store: d.log.Store, Pool: pool, Log: d.log}).Redefined(table.Definition{
		Schema: columns, Partitioning: d.meta.partitioning(), FileFormat: d.fileFormat(),
	})
	return k, err
}

// ancestryOf returns the structs around a primitive field and then the field, as the last schema with it had them.
func (d definition) ancestryOf(id int64) []schemaField {
	for _, s := range slices.Backward(append(slices.Clip(d.meta.Schemas), d.meta.currentSchema())) {
		if found := ancestryIn(s.Fields, id); found != nil {
			return found
		}
	}
	return nil
}

func ancestryIn(fields []schemaField, id int64) []schemaField {
	for _, field := range fields {
		if field.ID == id && len(field.Type.Fields) == 0 {
			return []schemaField{field}
		}
		if field.Type.Name != structType {
			continue
		}
		if inner := ancestryIn(field.Type.Fields, id); inner != nil {
			return append([]schemaField{field}, inner...)
		}
	}
	return nil
}

// withAncestry adds a field and its structs. They are named by their ids, since a dropped field's name may be taken.
func withAncestry(fields, ancestry []schemaField) []schemaField {
	if len(ancestry) == 0 {
		return fields
	}
	field := ancestry[0]
	at := slices.IndexFunc(fields, func(other schemaField) bool { return other.ID == field.ID })
	if at < 0 {
		field.Name, field.Type.Fields, field.Required = fmt.Sprintf("%s (%d)", field.Name, field.ID), nil, false
		at, fields = len(fields), append(fields, field)
	}
	fields[at].Type.Fields = withAncestry(fields[at].Type.Fields, ancestry[1:])
	return fields
}

// read passes visit the parts of the keys of each batch, which it may keep, and the position of the first.
func (k *keyColumns) read(
	ctx context.Context, file *table.File, visit func(parts []arrow.Array, first int64) error,
) error {
	opened, err := k.table.OpenFile(ctx, file)
	if err != nil {
		return err
	}
	defer opened.Close()
	cursor, err := opened.Cursor(k.table.AllColumns(), false)
	if err != nil {
		return err
	}
	defer cursor.Close()
	var next int64
	return eachBatch(ctx, cursor, func(columns []arrow.Array) error {
		parts := make([]arrow.Array, len(k.paths))
		for i, path := range k.paths {
			parts[i] = fieldAt(columns[k.table.Schema.Arrow().FieldIndices(path[0])[0]], path[1:])
		}
		first := next
		next += int64(parts[0].Len())
		return visit(slices.Clip(parts), first)
	})
}

// fieldAt returns a field inside a column, which is null where a struct around it is.
func fieldAt(column arrow.Array, path []string) arrow.Array {
	for _, name := range path {
		parent := column.(*array.Struct)
		at, _ := parent.DataType().(*arrow.StructType).FieldIdx(name)
		column = batch.Hide(parent.Field(at), parent.IsNull)
	}
	return column
}
