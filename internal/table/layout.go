package table

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// layout says where each column of a table lives: in the files, or in the partition values of the log.
type layout struct {
	format            FileFormat
	logical, physical *arrow.Schema
	mapping           schema.Mapping
	partition         []int
	// specs is nil unless the table has a Partitioning, and spec is the number of the current one.
	specs map[int32][]derivedValue
	spec  int32
	// fileTypes has schema.Type.Converted of the columns, up to the last that has one.
	fileTypes []arrow.DataType
	// inFiles are the columns that files hold, and file is their schema. Partition and void columns are left out.
	inFiles []int
	file    *arrow.Schema
	// hidden counts the last columns, which are not in the schema; see RowTracking.
	hidden int
}

func newLayout(definition Definition) (*layout, error) {
	columns := definition.Schema
	l := &layout{
		format: definition.FileFormat, logical: columns.Arrow(), physical: columns.Physical(),
		mapping: columns.Mapping(),
	}
	for column, member := range columns.Root().Members {
		if converted := member.Type.Converted(); converted != nil {
			l.fileTypes = append(l.fileTypes, make([]arrow.DataType, column-len(l.fileTypes))...)
			l.fileTypes = append(l.fileTypes, converted)
		}
	}
	if p := definition.Partitioning; p != nil {
		l.specs, l.spec = bindSpecs(p, columns), p.Current
		l.placeColumns()
		return l, nil
	}
	known := names.Of(l.logical.Fields())
	for _, name := range definition.Settings.PartitionBy {
		column := names.Find(known, name)
		if column < 0 {
			return nil, errs.Data.Errorf("the log is damaged: partition column %q is not in the schema", name)
		}
		if dataType := l.logical.Field(column).Type; arrow.IsNested(dataType.ID()) {
			return nil, errs.Unsupported.Errorf("partition column %q has the nested type %s", name,
				cast.TypeName(dataType))
		}
		l.partition = append(l.partition, column)
	}
	l.placeColumns()
	return l, nil
}

func (l *layout) placeColumns() {
	var fields []arrow.Field
	for column, field := range l.physical.Fields() {
		if !l.isPartition(column) && field.Type.ID() != arrow.NULL {
			l.inFiles = append(l.inFiles, column)
			fields = append(fields, field)
		}
	}
	l.file = arrow.NewSchema(fields, nil)
}

// ofChanges returns the layout of change files, whose last column is the type of the change.
func (l *layout) ofChanges() *layout {
	return l.with(arrow.Field{Name: ChangeTypeColumn, Type: arrow.BinaryTypes.String, Nullable: true})
}

// with returns the layout of files that have more columns than the schema.
func (l *layout) with(more ...arrow.Field) *layout {
	wider := &layout{
		format:    l.format,
		logical:   arrow.NewSchema(append(l.logical.Fields(), more...), nil),
		physical:  arrow.NewSchema(append(l.physical.Fields(), more...), nil),
		mapping:   l.mapping,
		partition: l.partition,
		specs:     l.specs,
		spec:      l.spec,
		fileTypes: l.fileTypes,
	}
	wider.placeColumns()
	return wider
}

func (l *layout) isPartition(column int) bool { return slices.Contains(l.partition, column) }

// checkStorable refuses a schema that no Parquet file can hold.
func (l *layout) checkStorable() error {
	if len(l.inFiles) == 0 {
		return errs.Unsupported.Errorf("every column is a partition column or void, so no data file can be written")
	}
	for _, column := range l.inFiles {
		if field := l.logical.Field(column); holdsVoid(field.Type) {
			return errs.Unsupported.Errorf("column %q has a part of type void, which cannot be written", field.Name)
		}
	}
	return l.checkDerivable()
}

func holdsVoid(dataType arrow.DataType) bool {
	nested, ok := dataType.(arrow.NestedType)
	if !ok {
		return dataType.ID() == arrow.NULL
	}
	return slices.ContainsFunc(nested.Fields(), func(field arrow.Field) bool { return holdsVoid(field.Type) })
}

// partitionText returns what the log says of a partition column of a file; nil is null.
func (l *layout) partitionText(file *File, column int) *string {
	logged, name := file.PartitionValues(), l.physical.Field(column).Name
	if text, ok := logged[name]; ok {
		return text
	}
	for other, text := range logged {
		if strings.EqualFold(other, name) {
			return text
		}
	}
	return nil
}

func (l *layout) partitionValue(file *File, column int) (value.Value, error) {
	field := l.logical.Field(column)
	v, err := l.format.ParsePartitionValue(l.partitionText(file, column), field.Type)
	if err != nil {
		return nil, errs.Data.Errorf("the log is damaged: partition column %q of %s: %w", field.Name, file.Path, err)
	}
	return v, nil
}
