package table

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
)

// Bounds returns what the log says of the columns and struct fields of a file, partition values included.
func (t *Table) Bounds(file *File) func(path []string) value.Bounds {
	stats := sync.OnceValue(func() func(schema.Field) value.Bounds { return t.FieldBounds(file) })
	return func(path []string) value.Bounds {
		if bounds, ok := t.layout.partitionBounds(file, path); ok {
			return bounds
		}
		field, ok := t.Schema.Field(path)
		if !ok {
			return value.Bounds{}
		}
		if t.Partitioning == nil {
			return stats()(field)
		}
		return t.layout.derivedBounds(file, path).Intersect(storedBounds(stats()(field), field.InFile))
	}
}

// partitionBounds reports whether the path is that of a partition column.
func (l *layout) partitionBounds(file *File, path []string) (value.Bounds, bool) {
	for _, column := range l.partition {
		if len(path) != 1 || l.logical.Field(column).Name != path[0] {
			continue
		}
		if v, err := l.partitionValue(file, column); err == nil {
			return value.Exactly(v), true
		}
		return value.Bounds{}, true // reading the file reports the damage
	}
	return value.Bounds{}, false
}

// GroupBounds is Table.Bounds for one row group.
func (f *DataFile) GroupBounds(group int) func(path []string) value.Bounds {
	return func(path []string) value.Bounds {
		if bounds, ok := f.layout.partitionBounds(f.Entry, path); ok {
			return bounds
		}
		switch field, ok := f.locate(path); {
		case !ok:
			return value.Bounds{}
		case field.path == nil && f.mayComplete(path):
			return f.absentBounds(path)
		case field.path == nil:
			return value.Exactly(nil)
		default:
			return field.convert(f.parquet.GroupBounds(group, field.path))
		}
	}
}

// absentBounds is GroupBounds for a field that has a value although the file lacks it.
func (f *DataFile) absentBounds(path []string) value.Bounds {
	absent, err := f.absentColumn(f.layout.logical.FieldIndices(path[0])[0])
	if err != nil || len(path) > 1 || absent.value == nil {
		return value.Bounds{}
	}
	return value.Exactly(absent.value)
}

// Pages returns the pages of a column in a row group, or nil if their bounds are not known.
func (f *DataFile) Pages(group, column int) ([]parquet.Page, error) {
	return f.FieldPages(group, []string{f.layout.logical.Field(column).Name})
}

// FieldPages is Pages for the path of a column or struct field.
func (f *DataFile) FieldPages(group int, path []string) ([]parquet.Page, error) {
	field, ok := f.locate(path)
	if !ok || field.path == nil || arrow.IsNested(field.inFile.ID()) {
		return nil, nil
	}
	pages, err := f.parquet.Pages(group, field.path)
	if err != nil || pages == nil || field.sharesBounds() {
		return pages, err
	}
	converted := make([]parquet.Page, len(pages))
	for i, page := range pages {
		converted[i] = parquet.Page{Start: page.Start, Rows: page.Rows, Bounds: field.convert(page.Bounds)}
	}
	return converted, nil
}

// fileField is a column or struct field as a file holds it. Its path is nil if the file lacks it.
type fileField struct {
	path            []string
	inFile, inTable arrow.DataType
}

// locate follows a path of logical names into the file. It fails if the table or the file has another shape.
func (f *DataFile) locate(path []string) (fileField, bool) {
	columns := f.layout.logical.FieldIndices(path[0])
	if len(columns) == 0 {
		return fileField{}, false
	}
	column := columns[0]
	if f.from[column] < 0 {
		return fileField{}, true
	}
	inFile, physical := f.fields[f.from[column]], f.layout.physical.Field(column).Type
	field := fileField{[]string{inFile.Name}, inFile.Type, f.layout.logical.Field(column).Type}
	for _, name := range path[1:] {
		fileStruct, isStruct := field.inFile.(*arrow.StructType)
		tableStruct, inStruct := field.inTable.(*arrow.StructType)
		if !isStruct || !inStruct {
			return fileField{}, false
		}
		i, ok := tableStruct.FieldIdx(name)
		if !ok {
			return fileField{}, false
		}
		child := physical.(*arrow.StructType).Field(i)
		at := matchFields(f.layout.mapping, []arrow.Field{child}, fileStruct.Fields())[0]
		if at < 0 {
			return fileField{}, true
		}
		inFile, physical = fileStruct.Field(at), child.Type
		field = fileField{append(field.path, inFile.Name), inFile.Type, tableStruct.Field(i).Type}
	}
	return field, true
}

func (f fileField) sharesBounds() bool {
	return arrow.TypeEqual(f.inFile, f.inTable) && value.TicksPerMicro(f.inTable) == 1
}

// convert turns bounds in the stored type of the file into bounds in the type of the table.
func (f fileField) convert(bounds value.Bounds) value.Bounds {
	if f.sharesBounds() {
		return bounds
	}
	from, err := cast.StoredType(f.inFile)
	if err != nil {
		return value.Bounds{}
	}
	switch a, b := scaleOf(from), scaleOf(f.inTable); {
	case a == b && a != decimalScale && a != noScale:
		return bounds.InUnitOf(f.inTable)
	case a == dayScale && b == microScale, a.isExact() && (b.isExact() || b == floatScale):
		bounds.Min, bounds.Max = convertBound(bounds.Min, from, f.inTable), convertBound(bounds.Max, from, f.inTable)
		bounds.NoNaN = true
		return bounds
	}
	return value.Bounds{AllNulls: bounds.AllNulls} // a cast may reorder values, and make blank text null
}

func convertBound(bound value.Value, from, to arrow.DataType) value.Value {
	if bound == nil {
		return nil
	}
	converted, err := cast.To(batch.Repeat(from, bound, 1), to, cast.Options{})
	if err != nil {
		return nil
	}
	return value.At(converted, 0)
}

// scale is what a value.Value of a type counts. Types on one scale, decimals apart, share their bounds.
type scale int

const (
	noScale scale = iota
	integerScale
	decimalScale
	floatScale
	dayScale
	microScale
	byteScale
)

func (s scale) isExact() bool { return s == integerScale || s == decimalScale }

func scaleOf(stored arrow.DataType) scale {
	switch stored.ID() {
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64:
		return integerScale
	case arrow.DECIMAL128:
		return decimalScale
	case arrow.FLOAT32, arrow.FLOAT64:
		return floatScale
	case arrow.DATE32:
		return dayScale
	case arrow.TIMESTAMP:
		return microScale
	case arrow.STRING, arrow.BINARY:
		return byteScale
	}
	return noScale
}
