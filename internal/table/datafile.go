package table

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// DataFile is an open data file. It is safe for concurrent use. Rows are physical: deleted ones count.
type DataFile struct {
	Entry *File

	table   *Table
	layout  *layout
	name    string
	reader  blob.Reader
	parquet *parquet.File
	// fields are the columns of the file, and from gives, for each column of the table, its place among them or -1.
	fields []arrow.Field
	from   []int
	// isNameMapped is set if some of the fields have their ids from the table.
	isNameMapped bool
	// converters is set, for each column, if the file is seen in the columns of an altered table; see As.
	converters []converter
}

// OpenFile reads the footer of a file. A missing or damaged file is errs.Data; a missing one wraps fs.ErrNotExist.
func (t *Table) OpenFile(ctx context.Context, file *File) (*DataFile, error) {
	return t.open(ctx, file, t.stored)
}

// OpenChangeFile is OpenFile for a file of the change feed. It has one more column, the type of each change.
func (t *Table) OpenChangeFile(ctx context.Context, file *File) (*DataFile, error) {
	return t.open(ctx, file, t.layout.ofChanges())
}

func (t *Table) open(ctx context.Context, file *File, layout *layout) (*DataFile, error) {
	store, name, err := t.Log.Locate(ctx, file.Path)
	if err != nil {
		return nil, err
	}
	size := file.Size
	if !t.Store.Traits().Slow() {
		size = blob.UnknownSize // asking is cheap here
	}
	f := &DataFile{Entry: file, table: t, layout: layout, name: name}
	if _, outside := t.Log.Resolve(file.Path); outside != nil {
		f.name = file.Path
	}
	f.reader, err = store.Open(ctx, name, size)
	if err == nil {
		if err = f.readFooter(); err != nil {
			f.Close()
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.Data.Errorf("the log of %s names %s, but that %w", t.Store.Location(), f.name, fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *DataFile) readFooter() (err error) {
	if size := f.reader.Size(); size != f.Entry.Size {
		return errs.Data.Errorf("%s is damaged: it has %d bytes, but the log says %d", f.name, size, f.Entry.Size)
	}
	f.parquet, err = parquet.Open(f.reader, f.name)
	if err != nil {
		return err
	}
	if logged := f.Entry.Rows(); logged >= 0 && logged != f.Rows() {
		return errs.Data.Errorf("%s is damaged: it has %d rows, but the log says %d", f.name, f.Rows(), logged)
	}
	switch f.layout.mapping {
	case schema.MappingNone, schema.MappingName:
		f.fields = f.parquet.Schema().Fields()
	case schema.MappingFieldID:
		f.fields = f.parquet.SchemaWithIDs().Fields()
		if err := f.mapNames(); err != nil {
			return err
		}
	default:
		f.fields = f.parquet.SchemaWithIDs().Fields()
		if !slices.ContainsFunc(f.fields, func(field arrow.Field) bool { return fieldID(field) != "" }) {
			return errs.Data.Errorf("%s has no field ids, but the table maps its columns by id", f.name)
		}
	}
	f.from = slices.Repeat([]int{-1}, f.layout.logical.NumFields())
	for i, at := range matchFields(f.layout.mapping, f.layout.file.Fields(), f.fields) {
		f.from[f.layout.inFiles[i]] = at
	}
	return nil
}

// Close closes the file.
func (f *DataFile) Close() {
	_ = f.reader.Close() // it was only read
}

// Name returns the name of the file in the store, or its logged path if it lies outside.
func (f *DataFile) Name() string { return f.name }

// Rows returns the number of rows.
func (f *DataFile) Rows() int64 { return f.parquet.Rows() }

// NumColumns returns how many columns a cursor can choose from, apart from the hidden ones.
func (f *DataFile) NumColumns() int { return f.layout.visible() }

// Groups returns the row groups.
func (f *DataFile) Groups() []parquet.Group { return f.parquet.Groups() }

// HasUnusedValues reports whether the file still stores a value that none of its rows has.
func (f *DataFile) HasUnusedValues(ctx context.Context) (bool, error) {
	return f.parquet.HasUnusedValues(ctx)
}

// converter turns what the file holds of a column into the table's type.
type converter = func(arrow.Array) (arrow.Array, error)

// converter returns nil for a column that the file holds in the table's type. Variants are always checked.
func (f *DataFile) converter(column int) (converter, error) {
	if f.converters != nil {
		return f.converters[column], nil
	}
	field, at := f.layout.logical.Field(column), f.from[column]
	renamed := inTableTerms(f.layout.mapping, f.fields[at].Type, f.layout.physical.Field(column).Type, field.Type)
	if arrow.TypeEqual(renamed, field.Type) && arrow.TypeEqual(f.parquet.Schema().Field(at).Type, field.Type) &&
		!value.HoldsVariant(field.Type) {
		return nil, nil
	}
	misfit := func(err error) error {
		return errs.Data.Errorf("%s does not fit the table: column %q: %v", f.name, field.Name, err)
	}
	if err := cast.Check(renamed, field.Type); err != nil {
		return nil, misfit(err)
	}
	var complete completion
	if members := f.table.Schema.Root().Members; column < len(members) {
		complete = completionOf(members[column].Type, field.Type, renamed, f.absentValue)
	}
	return func(read arrow.Array) (arrow.Array, error) {
		// Where the table has no nanoseconds, every reader cuts those of a data file.
		converted, err := cast.To(batch.Retype(read, renamed), field.Type, cast.Options{TruncateTimestamps: true})
		if err != nil {
			return nil, misfit(err)
		}
		if complete != nil {
			converted = array.MakeFromData(complete(converted.Data()))
		}
		return converted, nil
	}, nil
}
