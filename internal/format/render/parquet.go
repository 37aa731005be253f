package render

import (
	"bytes"
	"encoding/base64"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/pkg/memlimit"
)

type parquetWriter struct {
	file   *parquet.Writer
	fields []arrow.Field
}

// newParquet gives each column the nearest Parquet type, and leaves the rest of its Arrow type in the footer, where
// Arrow's readers look for it.
func newParquet(out io.Writer, schema *arrow.Schema, limits memlimit.Limits) (writer, error) {
	pool, err := memlimit.NewPool(limits)
	if err != nil {
		return nil, err
	}
	var declared bytes.Buffer
	if err := ipc.NewWriter(&declared, ipc.WithSchema(schema)).Close(); err != nil {
		return nil, err
	}
	fields := parquetFields(schema.Fields())
	file, err := parquet.NewWriter(plainWriter{out}, arrow.NewSchema(fields, nil), parquet.WriteOptions{
		Pool:     pool,
		Metadata: map[string]string{"ARROW:schema": base64.StdEncoding.EncodeToString(declared.Bytes())},
	})
	return &parquetWriter{file, fields}, err
}

func parquetFields(fields []arrow.Field) []arrow.Field {
	mapped := make([]arrow.Field, len(fields))
	for i, field := range fields {
		mapped[i] = arrow.Field{Name: field.Name, Type: parquetType(field.Type), Nullable: field.Nullable}
	}
	return mapped
}

func parquetType(declared arrow.DataType) arrow.DataType {
	switch t := declared.(type) {
	case arrow.ExtensionType:
		if value.IsUUID(t) {
			return t
		}
		return parquetType(t.StorageType())
	case *arrow.DictionaryType:
		return parquetType(t.ValueType)
	case *arrow.RunEndEncodedType:
		return parquetType(t.Encoded())
	case *arrow.StructType:
		return arrow.StructOf(parquetFields(t.Fields())...)
	case *arrow.MapType:
		fields := parquetFields([]arrow.Field{t.KeyField(), t.ItemField()})
		return arrow.MapOfFields(fields[0], fields[1])
	case arrow.ListLikeType:
		return arrow.ListOfField(parquetFields([]arrow.Field{t.ElemField()})[0])
	case *arrow.TimestampType:
		return &arrow.TimestampType{Unit: max(t.Unit, arrow.Millisecond), TimeZone: t.TimeZone}
	case *arrow.Time32Type:
		return arrow.FixedWidthTypes.Time32ms
	case *arrow.NullType:
		return arrow.BinaryTypes.String
	case *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type, *arrow.Float16Type,
		*arrow.Time64Type, *arrow.DurationType, *arrow.FixedSizeBinaryType:
		return declared
	}
	if stored, err := cast.StoredType(declared); err == nil {
		return stored
	}
	return declared // which the writer refuses by name
}

func (w *parquetWriter) write(rows arrow.RecordBatch) error {
	columns := make([]arrow.Array, len(w.fields))
	for i, column := range rows.Columns() {
		var err error
		columns[i], err = recast(column, w.fields[i].Type)
		if err != nil {
			return err
		}
	}
	return w.file.Write(columns)
}

// recast converts between two types that have the same stored type.
func recast(column arrow.Array, to arrow.DataType) (arrow.Array, error) {
	if arrow.TypeEqual(column.DataType(), to) {
		return column, nil
	}
	column, err := cast.To(column, cast.Carrier(to), cast.Options{})
	if err != nil {
		return nil, err
	}
	return cast.Restore(column, to)
}

func (w *parquetWriter) finish() error {
	_, err := w.file.Finish()
	return err
}

func (w *parquetWriter) close() { w.file.Close() }

// plainWriter is a blob.Writer whose owner ends it.
type plainWriter struct{ io.Writer }

func (w plainWriter) CopyFrom(from blob.Reader, span blob.Range) error {
	return blob.CopyRange(w.Writer, from, span)
}
func (plainWriter) Close() error { return nil }
func (plainWriter) Abort()       {}
