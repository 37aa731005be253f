package source

import (
	"bytes"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/ulikunitz/xz"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

// avroOf returns a file of records with one field, v.
func avroOf(fieldType string, codec ocf.Codec, values ...any) string {
	var out bytes.Buffer
	schema := avro.MustParse(`{"type":"record","name":"row","namespace":"n","fields":[{"name":"v","type":` +
		fieldType + `}]}`)
	w := must.Get(ocf.NewWriter(&out, schema, ocf.WithCodec(codec)))
	for _, value := range values {
		must.Succeed(w.Encode(map[string]any{"v": value}))
	}
	must.Succeed(w.Close())
	return out.String()
}

func TestAvroTypes(t *testing.T) {
	type object = map[string]any
	logical := func(base, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name) }
	at := time.Date(1969, 1, 31, 10, 30, 0, 5e6, time.UTC)
	for _, c := range []struct {
		avro         string
		value        any
		stored, want string
	}{
		{`["null","int"]`, 7, "int32", `7`},
		{`["float","null"]`, nil, "float32", `null`},
		{`["int","long"]`, int32(7), "int64", `7`},
		{`["null","long","string"]`, int64(7), "string", `"7"`},
		{`"bytes"`, []byte{1}, "binary", `"\\x01"`},
		{`{"type":"fixed","name":"f","size":2}`, []byte{1, 2}, "binary", `"\\x0102"`},
		{`{"type":"enum","name":"e","symbols":["a","b"]}`, "b", "string", `"b"`},
		{logical("int", "date"), at.Truncate(24 * time.Hour), "date", `"1969-01-31"`},
		{logical("long", "timestamp-millis"), at, "timestamp", `"1969-01-31T10:30:00.005Z"`},
		{logical("long", "local-timestamp-nanos"), at, "timestamp_ntz", `"1969-01-31T10:30:00.005"`},
		{logical("int", "time-millis"), time.Hour, "string", `"01:00:00"`},
		{logical("long", "unheard-of"), 7, "int64", `7`},
		{`{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}`, big.NewRat(-5, 4), "decimal(6,2)",
			`-1.25`},
		{`{"type":"map","values":{"type":"array","items":"double"}}`, object{"b": []any{1.5}, "a": []any{}},
			"map<string,array<float64>>", `{"a":[],"b":[1.5]}`},
		{`{"type":"record","name":"pair","fields":[{"name":"a","type":["null",
			{"type":"record","name":"p","fields":[{"name":"x","type":"int"}]}]},{"name":"b","type":"p"}]}`,
			object{"a": nil, "b": object{"x": 1}},
			"struct<a:struct<x:int32>,b:struct<x:int32>>", `{"a":null,"b":{"x":1}}`},
		{`["null","row"]`, object{"v": nil}, "string", `"{\"v\":null}"`},
	} {
		t.Run(c.stored, func(t *testing.T) {
			expect(t, piped(avroOf(c.avro, nil, c.value)), Binding{}, "v "+c.stored, "["+c.want+"]")
		})
	}
}

// The specification says to ignore a logical type on a type that it does not fit.
func TestAvroLogicalTypesOnAnyType(t *testing.T) {
	for base, value := range map[string]any{
		`"int"`: 1, `"long"`: 1000, `"double"`: 1.0, `"string"`: "a", `"bytes"`: []byte{1},
		`"fixed","name":"f","size":12`: make([]byte, 12), `"fixed","name":"f","size":16`: make([]byte, 16),
	} {
		for logical := range strings.FieldsSeq(`date time-millis time-micros timestamp-millis timestamp-nanos
			local-timestamp-micros uuid duration decimal big-decimal`) {
			// The writer takes a name that it does not know, so that the value stays plain.
			unknown := strings.ToUpper(logical)
			content := avroOf(fmt.Sprintf(`{"type":%s,"logicalType":%q,"precision":5}`, base, unknown), nil, value)
			_, err := read(t, piped(strings.Replace(content, unknown, logical, 1)), Binding{})
			if err != nil && (errs.KindOf(err) != errs.Data || logical != "big-decimal") {
				t.Errorf("%s on %s: %v", logical, base, err)
			}
		}
	}
}

type xzCodec struct{ ocf.Codec }

func (xzCodec) Name() string { return "xz" }
func (xzCodec) Close() error { return nil }
func (xzCodec) Compress(block []byte) ([]byte, error) {
	return []byte(xzOf(string(block), xz.WriterConfig{DictCap: 4096})), nil
}

func TestAvroCodecs(t *testing.T) {
	var values []any
	var want []string
	for i := range 20_000 {
		values, want = append(values, i), append(want, fmt.Sprintf("[%d]", i))
	}
	for _, codec := range []ocf.Codec{nil, ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil),
		xzCodec{}} {
		content := avroOf(`"long"`, codec, values...)
		expect(t, piped(content), Binding{}, "v int64", want...)
		expectError(t, piped(content[:len(content)-20]), Binding{}, errs.Data, "cut short")
	}
}
