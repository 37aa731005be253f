package iceberg

import (
	"encoding/binary"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
)

// The details of a file are its packed manifest.Metrics and, once it has been committed, its table.FreshRows.

// fileFormat is the table.FileFormat of a definition.
type fileFormat struct {
	definition
	// types has the type of each field of the current schema, by id.
	types func() map[int64]manifest.Type
	// measured are the fields that get metrics in a new file.
	measured func() map[string]measuredField
}

func (d definition) fileFormat() table.FileFormat {
	f := fileFormat{definition: d}
	f.types = sync.OnceValue(func() map[int64]manifest.Type {
		types := map[int64]manifest.Type{}
		eachField(d.meta.schema(d.meta.CurrentSchemaID).Fields, func(field *schemaField) {
			types[field.ID] = manifest.Type(field.Type.Name)
		})
		return types
	})
	f.measured = sync.OnceValue(f.measuredFields)
	return f
}

func (f fileFormat) NewFile(name string, partition map[string]*string, summary parquet.Summary) *table.File {
	file := &table.File{Path: f.uriOf(name), Size: summary.Bytes, Partition: table.EncodePartition(partition)}
	file.SetRows(summary.Rows)
	metrics := f.metricsOf(summary)
	file.SetDetails(table.Details{Stats: metrics.Pack()})
	return file
}

// The reserved ids of fields that are in no schema.
const (
	rowIDField       = 2147483540
	rowSequenceField = 2147483539
	filePathField    = 2147483546
	positionField    = 2147483545
)

func reservedField(name string, id int, dataType arrow.DataType, nullable bool) arrow.Field {
	metadata := arrow.NewMetadata([]string{parquet.FieldIDKey}, []string{strconv.Itoa(id)})
	return arrow.Field{Name: name, Type: dataType, Nullable: nullable, Metadata: metadata}
}

// rowTracking returns the hidden columns of row lineage, or nil for a table that has none.
func (d definition) rowTracking() *table.RowTracking {
	if d.meta.FormatVersion < 3 {
		return nil
	}
	return &table.RowTracking{
		ID:      reservedField("_row_id", rowIDField, arrow.PrimitiveTypes.Int64, true),
		Version: reservedField("_last_updated_sequence_number", rowSequenceField, arrow.PrimitiveTypes.Int64, true),
	}
}

func (fileFormat) FreshRows(file *table.File) (table.FreshRows, error) {
	details, err := file.Details()
	return unpackFreshRows(details.Rest), err
}

func packFreshRows(e *manifest.Entry) string {
	return string(binary.AppendVarint(binary.AppendVarint(nil, e.FirstRowID), e.Sequence))
}

func unpackFreshRows(packed string) table.FreshRows {
	firstID, size := binary.Varint([]byte(packed))
	if size <= 0 || firstID == manifest.Absent {
		firstID = table.NoRowIDs
	}
	version, _ := binary.Varint([]byte(packed[max(size, 0):]))
	return table.FreshRows{FirstID: firstID, Version: version}
}
