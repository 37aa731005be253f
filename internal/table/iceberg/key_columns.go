package iceberg

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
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
	return nil, errs.Unsupported.Errorf("%s has equality deletes", d.log.Store.Location())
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
