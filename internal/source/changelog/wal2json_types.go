package changelog

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/text"
)

// postgresEncoding returns how wal2json writes a type. Its name is as SQL has it, such as "timestamp(3) with time
// zone" and "integer[]", or with include-typmod=0 as the catalog has it, such as "timestamptz" and "_int4".
func postgresEncoding(name string) *encoding {
	element, isArray := strings.CutSuffix(name, "[]")
	if !isArray {
		element, isArray = strings.CutPrefix(name, "_")
	}
	dataType := postgresType(element)
	switch {
	case isArray:
		return plain(arrow.ListOf(dataType))
	case dataType.ID() == arrow.BINARY:
		return &encoding{dataType, spellBytea}
	}
	return plain(dataType)
}

func postgresType(name string) arrow.DataType {
	before, rest, _ := strings.Cut(name, "(")
	modifiers, after, _ := strings.Cut(rest, ")")
	switch before + after {
	case "smallint", "int2":
		return arrow.PrimitiveTypes.Int16
	case "integer", "int4":
		return arrow.PrimitiveTypes.Int32
	case "bigint", "int8", "oid":
		return arrow.PrimitiveTypes.Int64
	case "real", "float4":
		return arrow.PrimitiveTypes.Float32
	case "double precision", "float8":
		return arrow.PrimitiveTypes.Float64
	case "boolean", "bool":
		return arrow.FixedWidthTypes.Boolean
	case "numeric":
		precisionDigits, scaleDigits, _ := strings.Cut(modifiers, ",")
		precision, _ := strconv.Atoi(precisionDigits) // without one it is text, which holds any number
		scale, _ := strconv.Atoi(scaleDigits)
		return decimalType(precision, scale)
	case "bytea":
		return arrow.BinaryTypes.Binary
	case "date":
		return arrow.FixedWidthTypes.Date32
	case "timestamp without time zone", "timestamp":
		return value.TimestampNTZ
	case "timestamp with time zone", "timestamptz":
		return value.Timestamp
	case "time without time zone", "time":
		return arrow.FixedWidthTypes.Time64us
	}
	return arrow.BinaryTypes.String
}

// spellBytea puts back the \x that wal2json takes off.
func spellBytea(dst, raw []byte) ([]byte, error) {
	return append(append(dst, `\x`...), bytes.TrimPrefix(text.Unquoted(raw), []byte(`\x`))...), nil
}

// encodingFor returns how wal2json writes a column that must get some type, with include-types=0.
func (*wal2json) encodingFor(wanted arrow.DataType, _ *guesses) *encoding {
	if wanted.ID() == arrow.BINARY {
		return &encoding{arrow.BinaryTypes.String, spellBytea}
	}
	return plain(arrow.BinaryTypes.String)
}
