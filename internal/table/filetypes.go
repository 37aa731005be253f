package table

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// This file converts between the stored types and the others that data files may hold; see schema.PrimitiveOf.

func storedBounds(bounds value.Bounds, inFile arrow.DataType) value.Bounds {
	bounds.Min, bounds.Max = schema.StoredValue(bounds.Min, inFile), schema.StoredValue(bounds.Max, inFile)
	return bounds
}

// encoder returns what turns the stored values of a column into those of the files, or nil if they are the same.
func (l *layout) encoder(column int) converter {
	if column >= len(l.fileTypes) || l.fileTypes[column] == nil {
		return nil
	}
	return func(stored arrow.Array) (arrow.Array, error) {
		encoded, err := cast.Restore(stored, l.fileTypes[column])
		if err != nil {
			return nil, errs.Location{Column: l.logical.Field(column).Name}.Wrap(errs.Data.Errorf("%v", err))
		}
		return encoded, nil
	}
}

// encoded converts the columns that files hold.
func (l *layout) encoded(stored []arrow.Array) (_ []arrow.Array, err error) {
	if l.fileTypes == nil {
		return stored, nil
	}
	columns := make([]arrow.Array, len(stored))
	for i, column := range l.inFiles {
		columns[i] = stored[i]
		if encode := l.encoder(column); encode != nil {
			columns[i], err = encode(stored[i])
			if err != nil {
				return nil, err
			}
		}
	}
	return columns, nil
}

// takesAsIs reports whether any values of a type are values of a column, in the layout of its files.
func (l *layout) takesAsIs(column int, dataType arrow.DataType) bool {
	switch inFile := l.physical.Field(column).Type.(type) {
	case arrow.ExtensionType:
		return arrow.TypeEqual(dataType, inFile.StorageType())
	case *arrow.FixedSizeBinaryType:
		return arrow.TypeEqual(dataType, inFile)
	}
	return l.encoder(column) == nil && arrow.TypeEqual(dataType, l.logical.Field(column).Type)
}
