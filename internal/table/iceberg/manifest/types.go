package manifest

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
)

// Type is a primitive type as table metadata spells it, such as "long" or "decimal(9,2)". Its values are those of
// package value: a time is an int64, and a UUID is a string of 16 bytes.
type Type string

// Family returns the name of the type without its arguments.
func (t Type) Family() string {
	end := strings.IndexAny(string(t), "([")
	if end < 0 {
		return string(t)
	}
	return string(t[:end])
}

// IsFloat reports whether a value of the type can be NaN.
func (t Type) IsFloat() bool { return t == "float" || t == "double" }

func (t Type) precisionAndScale() (precision, scale int) {
	_, _ = fmt.Sscanf(strings.ReplaceAll(string(t), " ", ""), "decimal(%d,%d)", &precision, &scale) // checked on load
	return precision, scale
}

// Scale returns that of a decimal.
func (t Type) Scale() int32 {
	_, scale := t.precisionAndScale()
	return int32(scale)
}

// CanPartition reports whether a manifest can hold partition values of the type.
func (t Type) CanPartition() bool {
	_, err := t.avro(0)
	return err == nil
}

// width returns the size of a type that Avro stores as fixed.
func (t Type) width() (size int) {
	switch t.Family() {
	case "uuid":
		return 16
	case "decimal":
		precision, _ := t.precisionAndScale()
		return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	}
	_, _ = fmt.Sscanf(strings.ReplaceAll(string(t), " ", ""), "fixed[%d]", &size) // checked on load
	return size
}

// Encode returns a value that is not null in the form in which bounds are stored.
func (t Type) Encode(v value.Value) []byte {
	switch v := v.(type) {
	case bool:
		return appendBool(nil, v)
	case int64:
		if t == "int" || t == "date" {
			return binary.LittleEndian.AppendUint32(nil, uint32(v))
		}
		return binary.LittleEndian.AppendUint64(nil, uint64(v))
	case float64:
		if t == "float" {
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v)))
		}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))
	case decimal128.Num:
		wide := appendDecimal(nil, v, 16)
		for len(wide) > 1 && int8(wide[0]) == int8(wide[1])>>7 {
			wide = wide[1:]
		}
		return wide
	}
	return append([]byte{}, v.(string)...)
}

// Decode reads a bound, which may have been written before the type was promoted. It returns nil for bytes that are
// no value of the type, and for NaN, which bounds nothing.
func (t Type) Decode(data []byte) value.Value {
	const microsPerDay = 86_400_000_000
	switch family := t.Family(); family {
	case "boolean":
		if len(data) == 1 {
			return data[0] != 0
		}
	case "int", "date", "long", "time", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns":
		if len(data) == 8 {
			return int64(binary.LittleEndian.Uint64(data))
		}
		if len(data) != 4 {
			return nil
		}
		narrow := int64(int32(binary.LittleEndian.Uint32(data)))
		if family == "int" || family == "date" || family == "long" {
			return narrow
		}
		if family == "timestamp" && max(narrow, -narrow) < math.MaxInt64/microsPerDay { // it was a date
			return narrow * microsPerDay
		}
	case "float", "double":
		if f := decodeFloat(data); !math.IsNaN(f) {
			return f
		}
	case "decimal":
		return decodeDecimal(data)
	case "string", "binary", "fixed", "uuid":
		return string(data)
	}
	return nil
}

func decodeFloat(data []byte) float64 {
	switch len(data) {
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(data))
	}
	return math.NaN()
}

func decodeDecimal(data []byte) value.Value {
	if len(data) == 0 || len(data) > 16 {
		return nil
	}
	var wide [16]byte
	for i := range wide {
		wide[i] = byte(int8(data[0]) >> 7)
	}
	copy(wide[16-len(data):], data)
	return decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:]))
}

func appendDecimal(to []byte, v decimal128.Num, width int) []byte {
	wide := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.HighBits())), v.LowBits())
	return append(to, wide[16-width:]...)
}

// avro returns the Avro schema of a partition field.
func (t Type) avro(id int) (string, error) {
	fixed := fmt.Sprintf(`{"type":"fixed","name":"f%d","size":%d`, id, t.width())
	switch family := t.Family(); family {
	case "boolean", "int", "long", "float", "double", "string":
		return `"` + family + `"`, nil
	case "binary":
		return `"bytes"`, nil
	case "date":
		return `{"type":"int","logicalType":"date"}`, nil
	case "time":
		return `{"type":"long","logicalType":"time-micros"}`, nil
	case "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns":
		unit := "micros"
		if strings.HasSuffix(family, "_ns") {
			unit = "nanos"
		}
		isUTC := strings.HasPrefix(family, "timestamptz")
		return fmt.Sprintf(`{"type":"long","logicalType":"timestamp-%s","adjust-to-utc":%t}`, unit, isUTC), nil
	case "fixed":
		return fixed + "}", nil
	case "uuid":
		return fixed + `,"logicalType":"uuid"}`, nil
	case "decimal":
		if precision, scale := t.precisionAndScale(); precision > 0 && precision <= 38 {
			return fmt.Sprintf(`%s,"logicalType":"decimal","precision":%d,"scale":%d}`, fixed, precision, scale), nil
		}
	}
	return "", fmt.Errorf("a partition field has the type %q", t)
}

// appendAvro appends a partition value that is not null, and reports whether it is one of the type.
func (t Type) appendAvro(to []byte, v value.Value) (_ []byte, ok bool) {
	switch family := t.Family(); family {
	case "boolean":
		flag, ok := v.(bool)
		return appendBool(to, flag), ok
	case "float", "double":
		f, ok := v.(float64)
		return append(to, t.Encode(f)...), ok
	case "string", "binary":
		text, ok := v.(string)
		return appendBytes(to, text), ok
	case "fixed", "uuid":
		text, ok := v.(string)
		return append(to, text...), ok && len(text) == t.width()
	case "decimal":
		n, ok := v.(decimal128.Num)
		return appendDecimal(to, n, t.width()), ok && len(t.Encode(n)) <= t.width()
	}
	n, ok := v.(int64)
	return binary.AppendVarint(to, n), ok && (t != "int" && t != "date" || n == int64(int32(n)))
}
