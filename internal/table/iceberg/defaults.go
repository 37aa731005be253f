package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

const localTimestampLayout = "2006-01-02T15:04:05.999999999"

// readDefault reads a default in Iceberg's JSON as a value of the type in the files.
func readDefault(written json.RawMessage, t *schema.Type) (value.Value, error) {
	text := string(written)
	switch {
	case text == "" || text == "null":
		return nil, nil
	case t.Kind == schema.Struct && strings.Trim(text, "{} \t\r\n") == "":
		return true, nil
	case t.Kind != schema.Primitive:
		return nil, errors.New("a default of a nested type is not supported")
	}
	_ = json.Unmarshal(written, &text) // what is no string stays as it is written
	v, err := parseValue(text, t.FileType())
	if err != nil {
		return nil, fmt.Errorf("%s is no %s", written, primitiveName(t.FileType()))
	}
	return v, nil
}

func parseValue(text string, inFile arrow.DataType) (value.Value, error) {
	switch inFile := inFile.(type) {
	case *arrow.BooleanType:
		return strconv.ParseBool(text)
	case *arrow.Int32Type, *arrow.Int64Type:
		return strconv.ParseInt(text, 10, inFile.(arrow.FixedWidthDataType).BitWidth())
	case *arrow.Float32Type, *arrow.Float64Type:
		return strconv.ParseFloat(text, inFile.(arrow.FixedWidthDataType).BitWidth())
	case *arrow.Decimal128Type:
		return parse.Decimal(text, inFile.Precision, inFile.Scale, '.')
	case *arrow.StringType:
		return text, nil
	case *arrow.BinaryType, *arrow.FixedSizeBinaryType:
		bytes, err := hex.DecodeString(text)
		if fixed, ok := inFile.(*arrow.FixedSizeBinaryType); ok && len(bytes) != fixed.ByteWidth {
			return nil, strconv.ErrRange
		}
		return string(bytes), err
	case arrow.ExtensionType:
		id, err := uuid.Parse(text)
		return string(id[:]), err
	case *arrow.Date32Type:
		day, err := time.Parse(time.DateOnly, text)
		return day.Unix() / secondsPerDay, err
	case *arrow.Time64Type:
		if nanos, ok := parse.TimeOfDay(text); ok {
			return nanos / 1000, nil
		}
	case *arrow.TimestampType:
		moment, err := time.Parse(time.RFC3339Nano, text)
		if inFile.TimeZone == "" {
			moment, err = time.Parse(localTimestampLayout, text)
		}
		if inFile.Unit == arrow.Nanosecond {
			return moment.UnixNano(), err
		}
		return moment.UnixMicro(), err
	}
	return nil, strconv.ErrSyntax
}

// defaultSQL returns the Member.Default of a default that was read.
func defaultSQL(written json.RawMessage, v value.Value, t *schema.Type) string {
	if v == nil || t.Kind != schema.Primitive {
		return ""
	}
	var text string
	switch {
	case t.Stored.ID() == arrow.BINARY:
		return fmt.Sprintf("X'%X'", v)
	case json.Unmarshal(written, &text) != nil:
		return string(written)
	case t.Stored.ID() == arrow.DECIMAL128:
		return text
	}
	return sparksql.Text(text)
}

// writeDefault returns the Default of a column in Iceberg's JSON, which has values but no expressions.
func writeDefault(column schema.Member) (json.RawMessage, error) {
	origin := "--default " + column.Name
	tree, err := syntax.Parse(column.Default, true)
	if err != nil {
		return nil, err
	}
	if callsFunction(tree) || column.Type.Kind != schema.Primitive || value.IsVariant(column.Type.Stored) {
		return nil, errs.Unsupported.Errorf("%s: an Iceberg table has only plain values as defaults, and no function "+
			"calls or nested values", origin)
	}
	constant, err := expr.CompileAs(column.Default, expr.Scope{Spark: true, Origin: origin}, column.Type.Stored)
	if err != nil {
		return nil, err
	}
	row, err := constant.Eval(expr.Input{Rows: 1})
	if err != nil {
		return nil, err
	}
	written, err := json.Marshal(jsonValue(value.At(row, 0), column.Type))
	if err == nil {
		_, err = readDefault(written, column.Type)
	}
	if err != nil {
		return nil, errs.Usage.Errorf("%s: %w", origin, err)
	}
	return written, nil
}

func callsFunction(node *syntax.Node) bool {
	return node.Kind == syntax.Call || node.Kind == syntax.Name || slices.ContainsFunc(node.Args, callsFunction)
}

// jsonValue takes a value of the stored type.
func jsonValue(v value.Value, t *schema.Type) any {
	if v == nil {
		return nil
	}
	switch stored := t.Stored.(type) {
	case *arrow.Float32Type:
		if f := v.(float64); !math.IsInf(f, 0) {
			return float32(f)
		}
	case *arrow.Decimal128Type:
		return string(batch.AppendDecimal(nil, v.(decimal128.Num), stored.Scale))
	case *arrow.Date32Type:
		return string(batch.AppendDate(nil, v.(int64)))
	case *arrow.TimestampType:
		text := arrow.Timestamp(v.(int64)).ToTime(stored.Unit).Format(localTimestampLayout)
		if stored.TimeZone != "" {
			text += "+00:00"
		}
		return text
	case *arrow.BinaryType:
		if id, err := uuid.FromBytes([]byte(v.(string))); err == nil && value.IsUUID(t.FileType()) {
			return id.String()
		}
		return hex.EncodeToString([]byte(v.(string)))
	}
	return v
}
