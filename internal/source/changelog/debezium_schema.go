package changelog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/text"
)

// connectSchema is the "schema" of a record.
type connectSchema struct {
	raw []byte
	// names and encodings are those of the columns of the row.
	names     []string
	encodings []*encoding
}

// schemaCache has the latest schemas. Every record repeats its schema, which is most of its bytes, so one that is
// known is compared and not parsed.
type schemaCache []*connectSchema

func (c *schemaCache) read(r *text.JSONReader) (*connectSchema, error) {
	const mostSchemas = 64
	for _, known := range slices.Backward(*c) {
		if bytes.HasPrefix(r.Rest(), known.raw) {
			r.Advance(len(known.raw))
			return known, nil
		}
	}
	raw, err := r.Raw()
	if err != nil {
		return nil, err
	}
	var root connectField
	if err := json.Unmarshal(raw, &root); err != nil {
		return nil, fmt.Errorf(`"schema" is not one of Kafka Connect: %w`, err)
	}
	schema := &connectSchema{raw: bytes.Clone(raw)}
	// The TIME of MySQL may be negative or many days long, and so is no time of day.
	connector := root.member("source").Name
	hasLongTimes := strings.Contains(connector, "mysql") || strings.Contains(connector, "mariadb")
	for _, field := range root.member("after").Fields {
		e := field.encoding()
		if id := e.dataType.ID(); hasLongTimes && (id == arrow.TIME32 || id == arrow.TIME64) {
			e.dataType = arrow.BinaryTypes.String
		}
		schema.names, schema.encodings = append(schema.names, field.Field), append(schema.encodings, e)
	}
	*c = append((*c)[max(len(*c)+1-mostSchemas, 0):], schema)
	return schema, nil
}

// describe gives the cells of a row their encodings. The schema may be nil.
func (s *connectSchema) describe(row image) {
	for i := 0; s != nil && i < len(row); i++ {
		at := i
		if at >= len(s.names) || s.names[at] != string(row[i].name) {
			at = slices.Index(s.names, string(row[i].name))
		}
		if at >= 0 {
			row[i].encoding = s.encodings[at]
		}
	}
}

// connectField is a type of Kafka Connect. Name is that of a logical type.
type connectField struct {
	Field, Type, Name   string
	Parameters          map[string]any
	Fields              []connectField
	Items, Keys, Values *connectField
}

func (f *connectField) member(name string) connectField {
	if i := slices.IndexFunc(f.Fields, func(member connectField) bool { return member.Field == name }); i >= 0 {
		return f.Fields[i]
	}
	return connectField{}
}

func (f *connectField) parameter(name string) int {
	n, _ := strconv.Atoi(fmt.Sprint(f.Parameters[name])) // one that is absent is 0
	return n
}

func (f *connectField) encoding() *encoding {
	types := arrow.FixedWidthTypes
	switch strings.TrimPrefix(strings.TrimPrefix(f.Name, "org.apache.kafka.connect.data."), "io.debezium.time.") {
	case "Decimal":
		precision, scale := cmp.Or(f.parameter("connect.decimal.precision"), value.MaxDigits), f.parameter("scale")
		return &encoding{decimalType(precision, scale), decimalSpeller(scale)}
	case "io.debezium.data.VariableScaleDecimal":
		return &encoding{arrow.BinaryTypes.String, spellVariableDecimal}
	case "Date":
		return &encoding{types.Date32, spellDays}
	case "Timestamp":
		return &encoding{&arrow.TimestampType{Unit: arrow.Millisecond}, timestampSpeller(arrow.Millisecond)}
	case "MicroTimestamp":
		return &encoding{value.TimestampNTZ, timestampSpeller(arrow.Microsecond)}
	case "NanoTimestamp":
		return &encoding{value.TimestampNTZ, timestampSpeller(arrow.Nanosecond)}
	case "ZonedTimestamp":
		return plain(value.Timestamp)
	case "Time":
		return &encoding{types.Time32ms, timeSpeller(arrow.Millisecond)}
	case "MicroTime":
		return &encoding{types.Time64us, timeSpeller(arrow.Microsecond)}
	case "NanoTime":
		return &encoding{types.Time64ns, timeSpeller(arrow.Nanosecond)}
	case "MicroDuration":
		return plain(types.Duration_us)
	case "IsoDate":
		return &encoding{types.Date32, spellWithoutZone}
	case "IsoTimestamp":
		return &encoding{value.TimestampNTZ, spellWithoutZone}
	case "IsoTime":
		return &encoding{arrow.BinaryTypes.String, spellWithoutZone}
	}
	return f.physicalEncoding()
}

func (f *connectField) physicalEncoding() *encoding {
	switch f.Type {
	case "int8":
		return plain(arrow.PrimitiveTypes.Int8)
	case "int16":
		return plain(arrow.PrimitiveTypes.Int16)
	case "int32":
		return plain(arrow.PrimitiveTypes.Int32)
	case "int64":
		return plain(arrow.PrimitiveTypes.Int64)
	case "float", "float32":
		return plain(arrow.PrimitiveTypes.Float32)
	case "double", "float64":
		return plain(arrow.PrimitiveTypes.Float64)
	case "boolean":
		return plain(arrow.FixedWidthTypes.Boolean)
	case "bytes":
		return &encoding{arrow.BinaryTypes.Binary, spellBase64}
	}
	switch {
	case f.Type == "array" && f.Items != nil:
		element := f.Items.encoding()
		return &encoding{arrow.ListOf(element.dataType), listSpeller(element.spell)}
	case f.Type == "map" && f.Keys != nil && f.Values != nil && f.Keys.Type == "string" && f.Values.Type == "string":
		return plain(arrow.MapOf(arrow.BinaryTypes.String, arrow.BinaryTypes.String))
	}
	return plain(arrow.BinaryTypes.String) // a struct, such as a geometry, stays JSON
}
