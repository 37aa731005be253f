// Package sparksql writes expressions, names, values and types in Spark SQL. An expression keeps the meaning that it
// has in package expr, and whatever a name or a value holds stays text.
package sparksql

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
)

// Name quotes a name. Spark has no escapes in names, so one that holds ${...} needs variable substitution off.
func Name(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Text quotes a text.
func Text(text string) string {
	out := []byte{'\''}
	for _, r := range text {
		switch {
		case r == '\'' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '$' || !unicode.IsPrint(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out) + "'"
}

// Cast converts an expression to a stored type.
func Cast(sql string, to arrow.DataType) string { return "CAST(" + sql + " AS " + Type(to) + ")" }

// Value writes a value of a stored type, such that it has that type in Spark.
func Value(t arrow.DataType, v value.Value) string {
	switch v := v.(type) {
	case bool:
		return strconv.FormatBool(v)
	case int64:
		return integer(t, v)
	case float64:
		text := strconv.FormatFloat(v, 'g', -1, t.(arrow.FixedWidthDataType).BitWidth())
		return Cast(Text(text), t)
	case decimal128.Num:
		return Cast(string(batch.AppendDecimal(nil, v, t.(*arrow.Decimal128Type).Scale))+"BD", t)
	case string:
		if t.ID() == arrow.BINARY {
			return fmt.Sprintf("X'%x'", v)
		}
		return Text(v)
	}
	return Cast("NULL", t)
}

func integer(t arrow.DataType, v int64) string {
	switch t.ID() {
	case arrow.DATE32:
		return "DATE " + Text(time.Unix(v*86_400, 0).UTC().Format(time.DateOnly))
	case arrow.TIMESTAMP:
		text := time.UnixMicro(v).UTC().Format(time.DateTime + ".999999")
		if t.(*arrow.TimestampType).TimeZone == "" {
			return "TIMESTAMP_NTZ " + Text(text)
		}
		return "TIMESTAMP " + Text(text+"Z")
	}
	return strconv.FormatInt(v, 10) + map[arrow.Type]string{arrow.INT8: "Y", arrow.INT16: "S", arrow.INT64: "L"}[t.ID()]
}

// Type writes a stored type.
func Type(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return "TIMESTAMP_NTZ"
		}
		return "TIMESTAMP"
	case *arrow.MapType:
		return "MAP<" + Type(t.KeyType()) + ", " + Type(t.ItemType()) + ">"
	case *arrow.ListType:
		return "ARRAY<" + Type(t.Elem()) + ">"
	case *arrow.StructType:
		if value.IsVariant(t) {
			return "VARIANT"
		}
		fields := make([]string, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = Name(field.Name) + ": " + Type(field.Type)
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	}
	return map[arrow.Type]string{
		arrow.NULL: "VOID", arrow.BOOL: "BOOLEAN", arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INT",
		arrow.INT64: "BIGINT", arrow.FLOAT32: "FLOAT", arrow.FLOAT64: "DOUBLE", arrow.STRING: "STRING",
		arrow.BINARY: "BINARY", arrow.DATE32: "DATE",
	}[t.ID()]
}

// Raise returns an expression that fails with a message, which is itself an expression.
func Raise(message string) string { return "raise_error(" + message + ")" }
