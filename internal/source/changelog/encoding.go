package changelog

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/text"
)

// encoding is how a log writes the values of a type.
type encoding struct {
	// dataType is nil if only the JSON tells it.
	dataType arrow.DataType
	spell    speller
}

// speller appends a JSON value, which is not null, as the text that package cast reads. Its error is a reason, which
// reads on from the value.
type speller func(dst, raw []byte) ([]byte, error)

func spellPlain(dst, raw []byte) ([]byte, error) { return text.AppendUnquoted(dst, raw), nil }

func plain(dataType arrow.DataType) *encoding { return &encoding{dataType, spellPlain} }

// spellUntyped decodes the one value that shows its type by itself, which is Debezium's decimal of any scale.
func spellUntyped(dst, raw []byte) ([]byte, error) {
	if raw[0] == '{' {
		if spelled, err := spellVariableDecimal(dst, raw); err == nil {
			return spelled, nil
		}
	}
	return spellPlain(dst, raw)
}

// typeOfJSON returns the type of a value for which nothing else gives one. An object stays JSON text.
func typeOfJSON(raw []byte) arrow.DataType {
	const digitsThatFit = 18
	switch {
	case isNull(raw):
		return arrow.Null
	case raw[0] == '"' || raw[0] == '{':
		return arrow.BinaryTypes.String
	case raw[0] == 't' || raw[0] == 'f':
		return arrow.FixedWidthTypes.Boolean
	case raw[0] == '[':
		element := arrow.Null
		_ = eachItem(raw, func(item []byte) error { // the array has been checked
			element = widened(element, typeOfJSON(item))
			return nil
		})
		return arrow.ListOf(element)
	case bytes.ContainsAny(raw, ".eENI"):
		return arrow.PrimitiveTypes.Float64
	case len(raw) > digitsThatFit:
		if _, fits := integerOf(raw); !fits {
			return decimalType(value.MaxDigits, 0)
		}
	}
	return arrow.PrimitiveTypes.Int64
}

// eachItem calls visit with each item of a JSON array.
func eachItem(array []byte, visit func(item []byte) error) error {
	var r text.JSONReader
	r.Reset(array)
	return r.Items(func() error {
		item, err := r.Raw()
		if err != nil {
			return err
		}
		return visit(item)
	})
}

// decimalType returns the type of a database's decimal. One that a table cannot store as a decimal is text.
func decimalType(precision, scale int) arrow.DataType {
	if scale < 0 || scale > precision || precision < 1 || precision > value.MaxDigits {
		return arrow.BinaryTypes.String
	}
	return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
}
