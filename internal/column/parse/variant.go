package parse

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"mergeinsert/internal/column/value"
)

// MaxVariantDepth is the deepest JSON that Spark's parser takes.
const MaxVariantDepth = 1000

// The reasons for a value that no variant can hold.
var (
	ErrRepeatedKey  = errors.New("has an object with the same key twice, which a variant cannot hold")
	ErrVariantDepth = fmt.Errorf("is nested deeper than the limit of %d", MaxVariantDepth)
	errNotVariant   = errors.New("is not JSON, which is how text spells a variant; a string needs its double quotes")
)

// Variant appends the value of a JSON text to a builder. The library's own parser is not used, since it ignores
// whatever follows the first value, and makes every fraction a decimal of 16 bytes.
func Variant(b *variant.Builder, text string) error {
	if !utf8.ValidString(text) || !json.Valid([]byte(text)) {
		return errNotVariant
	}
	s := &scanner{text: text}
	s.skipJSONSpaces()
	return s.variant(b, 0)
}

// variant consumes one value of valid JSON.
func (s *scanner) variant(b *variant.Builder, depth int) error {
	if depth > MaxVariantDepth {
		return ErrVariantDepth
	}
	switch start := b.Offset(); s.text[0] {
	case '{':
		var fields []variant.FieldEntry
		err := s.jsonMembers('{', errNotObject, func(s *scanner) error {
			fields = append(fields, b.NextField(start, s.jsonKey()))
			return s.variant(b, depth+1)
		})
		if err == nil && b.FinishObject(start, fields) != nil {
			return ErrRepeatedKey
		}
		return err
	case '[':
		var offsets []int
		err := s.jsonMembers('[', errNotArray, func(s *scanner) error {
			offsets = append(offsets, b.NextElement(start))
			return s.variant(b, depth+1)
		})
		if err != nil {
			return err
		}
		return b.FinishArray(start, offsets)
	case '"':
		return b.AppendString(unquote(s.jsonValue()))
	case 't', 'f':
		return b.AppendBool(s.jsonValue() == "true")
	case 'n':
		s.jsonValue()
		return b.AppendNull()
	}
	return appendVariantNumber(b, s.jsonValue())
}

// appendVariantNumber chooses as Spark does: an integer, or else a decimal, or else a double.
func appendVariantNumber(b *variant.Builder, number string) error {
	whole, fraction, hasPoint := strings.Cut(number, ".")
	if !strings.ContainsAny(number, "eE") {
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil && !hasPoint {
			return b.AppendInt(n)
		}
		if len(fraction) <= value.MaxDigits {
			if unscaled, err := Decimal(number, value.MaxDigits, int32(len(fraction)), '.'); err == nil {
				return AppendVariantDecimal(b, unscaled, int32(len(fraction)))
			}
		}
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return errors.New("has a number that is too large for a variant")
	}
	return b.AppendFloat64(f)
}

// AppendVariantDecimal appends a decimal in the narrowest of a variant's three widths.
func AppendVariantDecimal(b *variant.Builder, unscaled decimal128.Num, scale int32) error {
	const digitsIn4, digitsIn8 = 9, 18
	switch {
	case scale <= digitsIn4 && unscaled.FitsInPrecision(digitsIn4):
		return b.AppendDecimal4(uint8(scale), decimal.Decimal32(unscaled.LowBits()))
	case scale <= digitsIn8 && unscaled.FitsInPrecision(digitsIn8):
		return b.AppendDecimal8(uint8(scale), decimal.Decimal64(unscaled.LowBits()))
	}
	return b.AppendDecimal16(uint8(scale), unscaled)
}
