package parse

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// namedTypes has the names of each primitive; the first is the one that we print.
var namedTypes = []struct {
	dataType arrow.DataType
	names    []string
}{
	{arrow.BinaryTypes.String, []string{"string", "text", "varchar", "char", "utf8", "str"}},
	{arrow.PrimitiveTypes.Int64, []string{"int64", "bigint", "long"}},
	{arrow.PrimitiveTypes.Int32, []string{"int32", "int", "integer"}},
	{arrow.PrimitiveTypes.Int16, []string{"int16", "smallint", "short"}},
	{arrow.PrimitiveTypes.Int8, []string{"int8", "tinyint", "byte"}},
	{arrow.PrimitiveTypes.Float64, []string{"float64", "double"}},
	{arrow.PrimitiveTypes.Float32, []string{"float32", "float", "real"}},
	{arrow.FixedWidthTypes.Boolean, []string{"boolean", "bool"}},
	{arrow.FixedWidthTypes.Date32, []string{"date", "date32"}},
	{value.Timestamp, []string{"timestamp", "timestamptz", "timestamp_ltz"}},
	{value.TimestampNTZ, []string{"timestamp_ntz", "datetime"}},
	{arrow.BinaryTypes.Binary, []string{"binary", "varbinary", "blob", "bytes", "bytea"}},
	{arrow.Null, []string{"null", "void"}},
	{value.Variant(), []string{"variant"}},
}

// PrimitiveName returns the name of a primitive type; for a stored one, that is a name which Type reads.
func PrimitiveName(dataType arrow.DataType) string {
	for _, named := range namedTypes {
		if arrow.TypeEqual(named.dataType, dataType) {
			return named.names[0]
		}
	}
	return dataType.String()
}

func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c >= 0x80 }

// QuoteName writes the name of a struct field as Type reads it.
func QuoteName(name string) string {
	if s := (scanner{text: name}); name != "" && s.word() == name {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// Type reads a stored type as users write it: SQL, Delta and Arrow names, such as bigint, long, int64,
// decimal(6,1), timestamp_ntz or array<string>. Its errors are errs.Usage.
func Type(text string) (arrow.DataType, error) {
	s := scanner{text: text}
	dataType, err := s.dataType(0)
	s.skipSpaces()
	if err == nil && s.text != "" {
		err = fmt.Errorf("unexpected %.20q", s.text)
	}
	if err != nil {
		return nil, errs.Usage.Errorf("%.80q is not a type: %w", text, err)
	}
	return dataType, nil
}

// DeclaredType is Type for a new column, which may also be a uuid, a time, fixed(N) or a timestamp in nanoseconds.
func DeclaredType(text string) (arrow.DataType, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	digits, isFixed := strings.CutPrefix(name, "fixed(")
	width, err := strconv.ParseUint(strings.TrimSuffix(digits, ")"), 10, 16)
	switch {
	case name == "uuid":
		return value.UUID, nil
	case name == "timestamp_ns", name == "timestamptz_ns":
		return value.TimestampOf(name == "timestamptz_ns", true), nil
	case name == "time":
		return arrow.FixedWidthTypes.Time64us, nil
	case isFixed && strings.HasSuffix(digits, ")") && err == nil && width > 0:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(width)}, nil
	}
	return Type(text)
}

func (s *scanner) word() string {
	s.skipSpaces()
	n := 0
	for n < len(s.text) && isNameByte(s.text[n]) {
		n++
	}
	word := s.text[:n]
	s.text = s.text[n:]
	return word
}

func (s *scanner) token(c byte) bool {
	s.skipSpaces()
	return s.skip(c)
}

// phrase consumes all of these words or none.
func (s *scanner) phrase(words ...string) bool {
	ahead := *s
	for _, word := range words {
		if !strings.EqualFold(ahead.word(), word) {
			return false
		}
	}
	*s = ahead
	return true
}

func (s *scanner) dataType(depth int) (arrow.DataType, error) {
	const deepest = 100
	if depth > deepest {
		return nil, fmt.Errorf("it is nested more than %d deep", deepest)
	}
	switch {
	case s.phrase("timestamp", "without", "time", "zone"):
		return value.TimestampNTZ, nil
	case s.phrase("timestamp", "with", "time", "zone"):
		return value.Timestamp, nil
	case s.phrase("double", "precision"):
		return arrow.PrimitiveTypes.Float64, nil
	}
	name := strings.ToLower(s.word())
	switch name {
	case "decimal", "numeric", "decimal128":
		return s.decimalType()
	case "array", "list", "map", "struct":
		return s.nestedType(name, depth)
	case "varchar", "char":
		if s.token('(') {
			s.word()
			if !s.token(')') {
				return nil, errors.New(`expected ")"`)
			}
		}
	}
	known := []string{"decimal", "array", "map", "struct"}
	for _, named := range namedTypes {
		if slices.Contains(named.names, name) {
			return named.dataType, nil
		}
		known = append(known, named.names...)
	}
	if nearest, ok := names.Nearest(known, name); ok {
		return nil, fmt.Errorf("did you mean %q?", nearest)
	}
	return nil, errors.New("use one such as string, int64, float64, decimal(10,2), boolean, date, " +
		"timestamp or array<string>")
}

func (s *scanner) decimalType() (arrow.DataType, error) {
	var precision, scale int64
	closed := false
	if s.token('(') {
		s.skipSpaces()
		precision, _ = s.digits(3)
		if s.token(',') {
			s.skipSpaces()
			scale, _ = s.digits(3)
		}
		closed = s.token(')')
	}
	if closed && scale <= precision && precision >= 1 && precision <= value.MaxDigits {
		return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}, nil
	}
	return nil, fmt.Errorf("write decimal(P,S), with P digits in all, up to %d, and S of them after the point",
		value.MaxDigits)
}

func (s *scanner) nestedType(kind string, depth int) (arrow.DataType, error) {
	errForm := errors.New("write array<T>, map<K,V> or struct<name:T,...>")
	if !s.token('<') {
		return nil, errForm
	}
	var fields []arrow.Field
	for more := true; more; more = s.token(',') {
		field := arrow.Field{Nullable: true}
		if kind == "struct" {
			field.Name = s.fieldName()
			s.token(':')
		}
		var err error
		field.Type, err = s.dataType(depth + 1)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	switch {
	case !s.token('>'):
		return nil, errForm
	case kind == "struct":
		return arrow.StructOf(fields...), nil
	case kind == "map" && len(fields) == 2:
		return arrow.MapOf(fields[0].Type, fields[1].Type), nil
	case kind != "map" && len(fields) == 1:
		return arrow.ListOf(fields[0].Type), nil
	}
	return nil, errForm
}

// fieldName reads a word, or a name in backticks or double quotes, which are doubled inside it.
func (s *scanner) fieldName() string {
	for _, quote := range []string{"`", `"`} {
		var parts []string
		for s.skipSpaces(); s.skip(quote[0]); {
			var part string
			part, s.text, _ = strings.Cut(s.text, quote)
			parts = append(parts, part)
		}
		if parts != nil {
			return strings.Join(parts, quote)
		}
	}
	return s.word()
}
