package delta

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
)

const (
	checkpointBatchRows  = 2048
	checkpointBatchBytes = 1 << 20
)

// requiredField returns a field that every action of a kind has.
func requiredField(kind string) string {
	switch kind {
	case actionMetadata:
		return "id"
	case actionProtocol:
		return "minReaderVersion"
	case actionTxn:
		return "appId"
	case actionDomain:
		return "domain"
	}
	return "path"
}

// readParquet passes some kinds of action in a checkpoint or sidecar to visit, and returns the rows of the file.
func readParquet(
	ctx context.Context, reader blob.Reader, name string, kinds []string, visit func(action) error,
) (int64, error) {
	file, err := parquet.Open(reader, name)
	if err != nil {
		return 0, err
	}
	r := checkpointReader{file: file, name: name, visit: visit}
	for group, span := range file.Groups() {
		for column, field := range file.Schema().Fields() {
			if !slices.Contains(kinds, field.Name) || field.Type.ID() != arrow.STRUCT ||
				file.GroupBounds(group, []string{field.Name, requiredField(field.Name)}).AllNulls {
				continue
			}
			if err := r.readColumn(ctx, span, column, field.Name); err != nil {
				return 0, err
			}
		}
	}
	return file.Rows(), nil
}

type checkpointReader struct {
	file    *parquet.File
	name    string
	visit   func(action) error
	scratch fileAction
	text    []byte
}

func (r *checkpointReader) readColumn(ctx context.Context, span parquet.Group, column int, kind string) error {
	options := parquet.ReadOptions{
		BatchRows: checkpointBatchRows, BatchBytes: checkpointBatchBytes, Reuse: kind != actionRemove,
	}
	cursor, err := r.file.Cursor([]int{column}, options)
	if err != nil {
		return err
	}
	defer cursor.Close()
	if err := cursor.SkipTo(span.Start); err != nil {
		return err
	}
	for left := span.Rows; left > 0; {
		rows, err := cursor.Next(int(min(left, checkpointBatchRows)))
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		left -= rows.NumRows()
		actions := rows.Column(0).(*array.Struct)
		fields := actions.DataType().(*arrow.StructType).Fields()
		for row := range actions.Len() {
			if actions.IsNull(row) {
				continue
			}
			decoded, err := r.decode(kind, actions, fields, row)
			if err != nil {
				return damaged(r.name, err)
			}
			if err := r.visit(decoded); err != nil {
				return err
			}
		}
	}
	return nil
}

// decode reads the many file actions from their columns, and the few others by way of JSON.
func (r *checkpointReader) decode(
	kind string, actions *array.Struct, fields []arrow.Field, row int,
) (_ action, err error) {
	if kind != actionAdd && kind != actionRemove {
		return decodeAction(kind, parseOrNil(r.json(actions, row)), nil)
	}
	a := &r.scratch
	*a = fileAction{File: table.File{Size: blob.UnknownSize}}
	var rest []byte
	var parsedStats arrow.Array
	for i := range fields {
		column := actions.Field(i)
		if column.IsNull(row) || column.DataType().ID() == arrow.NULL {
			continue
		}
		switch fields[i].Name {
		case "path":
			a.Path = textAt(column, row)
		case "size":
			a.Size = integerAt(column, row)
		case "modificationTime":
			a.Modified = integerAt(column, row)
		case "deletionTimestamp":
			a.removedAt = integerAt(column, row)
		case "partitionValues":
			a.Partition = r.json(column, row)
		case "stats":
			a.details.Stats = textAt(column, row)
		case "stats_parsed":
			parsedStats = column
		case "deletionVector":
			a.Deletes, err = vectorAt(column, row)
		case "dataChange", "extendedFileMetadata", "partitionValues_parsed":
		default:
			rest = appendJSON(appendKey(rest, fields[i].Name), column, row)
		}
	}
	a.details.Rest = string(rest)
	if a.details.Stats == "" && parsedStats != nil {
		a.details.Stats = r.json(parsedStats, row)
	}
	if err != nil {
		return action{}, err
	}
	return action{kind: kind, file: a, batch: actions, row: row}, a.finish(kind)
}

func vectorAt(column arrow.Array, row int) (table.Deletes, error) {
	field := func(name string) arrow.Array {
		if vectors, ok := column.(*array.Struct); ok {
			if i, ok := vectors.DataType().(*arrow.StructType).FieldIdx(name); ok && vectors.Field(i).IsValid(row) {
				return vectors.Field(i)
			}
		}
		return nil
	}
	storageType := textAt(field("storageType"), row)
	if storageType == "" { // old versions of delta-rs write a blank vector for none
		return nil, nil
	}
	return newVector(storageType, textAt(field("pathOrInlineDv"), row),
		integerAt(field("offset"), row), integerAt(field("sizeInBytes"), row), integerAt(field("cardinality"), row))
}

func (r *checkpointReader) json(column arrow.Array, row int) string {
	r.text = appendJSON(r.text[:0], column, row)
	return string(r.text)
}

func textAt(column arrow.Array, row int) string {
	switch column := column.(type) {
	case *array.String:
		return column.Value(row)
	case *array.Binary:
		return column.ValueString(row)
	}
	return ""
}

func integerAt(column arrow.Array, row int) int64 {
	switch column := column.(type) {
	case *array.Int64:
		return column.Value(row)
	case *array.Int32:
		return int64(column.Value(row))
	}
	return -1
}

// appendJSON appends a value as a commit would spell it; null for one that JSON or the log cannot hold.
func appendJSON(text []byte, column arrow.Array, row int) []byte {
	if column.IsNull(row) {
		return jsonlite.AppendNull(text)
	}
	switch column := column.(type) {
	case *array.Struct:
		text = append(text, '{')
		for i := range column.NumField() {
			if field := column.Field(i); field.IsValid(row) {
				text = appendJSON(appendKey(text, column.DataType().(*arrow.StructType).Field(i).Name), field, row)
			}
		}
		return append(text, '}')
	case *array.Map:
		text = append(text, '{')
		for i, end := column.ValueOffsets(row); i < end; i++ {
			text = appendJSON(appendKey(text, textAt(column.Keys(), int(i))), column.Items(), int(i))
		}
		return append(text, '}')
	case *array.List:
		text = append(text, '[')
		start, end := column.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				text = append(text, ',')
			}
			text = appendJSON(text, column.ListValues(), int(i))
		}
		return append(text, ']')
	case *array.String:
		return jsonlite.AppendQuote(text, column.Value(row))
	}
	return appendPrimitive(text, column, row)
}

func appendPrimitive(text []byte, column arrow.Array, row int) []byte {
	switch dataType := column.DataType().(type) {
	case *arrow.BooleanType, *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type,
		*arrow.Decimal128Type:
		literal, _ := formatLiteral(value.At(column, row), dataType)
		return append(text, literal...)
	case *arrow.Float32Type, *arrow.Float64Type:
		if f := value.At(column, row).(float64); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return strconv.AppendFloat(text, f, 'g', -1, 64)
		}
	case *arrow.Date32Type:
		if literal, ok := formatLiteral(value.At(column, row), dataType); ok {
			return jsonlite.AppendQuote(text, literal)
		}
	case *arrow.TimestampType:
		t := column.(*array.Timestamp).Value(row).ToTime(dataType.Unit)
		if literal, ok := formatTime(t, time.DateOnly+"T15:04:05.999999"+zoneSuffix(dataType)); ok {
			return jsonlite.AppendQuote(text, literal)
		}
	}
	return jsonlite.AppendNull(text)
}
