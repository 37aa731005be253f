package cast_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

// variantOf casts one value, which is given as text, to a type and from there to a variant.
func variantOf(t *testing.T, typeName, text string) (arrow.Array, error) {
	t.Helper()
	column := must.Get(cast.To(batch.Repeat(arrow.BinaryTypes.String, text, 1), arrowtest.Type(t, typeName),
		cast.Options{}))
	return cast.To(column, value.Variant(), cast.Options{})
}

const (
	unshredded = "struct<metadata:binary,value:binary>"
	shredded   = "struct<metadata:binary,value:binary,typed_value:struct<" +
		"n:struct<value:binary,typed_value:int64>," +
		"tags:struct<typed_value:array<struct<value:binary,typed_value:string>>>>>"
	// withKeyZ starts a row whose dictionary has the one key "z".
	withKeyZ = `{"metadata":"\\x010100017a",`
)

func TestVariantsShowAsJSON(t *testing.T) {
	for _, c := range []struct{ from, text, want string }{
		{"string", ` {"b": [1, null, "x\n"], "a": {"a": true}} `, `{"a":{"a":true},"b":[1,null,"x\n"]}`},
		{"string", `[1.50,-0.001,12345678901234567890123,-9223372036854775808,1e2,{},[]]`,
			`[1.50,-0.001,12345678901234567890123,-9223372036854775808,100.0,{},[]]`},
		{"string", `"1"`, `"1"`},
		{"struct<s:string,d:date,m:map<int32,float64>>", `{"s":"1","d":"2024-01-02","m":{"7":"NaN"}}`,
			`{"d":"2024-01-02","m":{"7":"NaN"},"s":"1"}`},
		{"struct<v:variant>", `{"v":"1"}`, `{"v":"1"}`},
		{"timestamp", "2024-01-02T03:04:05Z", `"2024-01-02T03:04:05Z"`},
		{"binary", `\x00ff`, `"AP8="`},
		{unshredded, withKeyZ + `"value":"\\x0c07"}`, `7`},
		// DuckDB does not sort the fields of an object.
		{unshredded, `{"metadata":"\\x11020001027a61","value":"\\x020200010002070c010301000104"}`,
			`{"a":[true],"z":1}`},
		{shredded, withKeyZ + `"value":"\\x096869"}`, `"hi"`},
		{shredded, withKeyZ + `"value":null}`, `null`},
		{shredded, withKeyZ + `"typed_value":{"n":{},"tags":{}}}`, `{}`},
		{shredded, withKeyZ + `"typed_value":{"n":{"value":"\\x00"},"tags":{}}}`, `{"n":null}`},
		{shredded, withKeyZ + `"value":"\\x02010000020c07","typed_value":{"n":{"typed_value":300},` +
			`"tags":{"typed_value":[{"typed_value":"a"},{"value":"\\x04"}]}}}`, `{"n":300,"tags":["a",true],"z":7}`},
	} {
		column, err := variantOf(t, c.from, c.text)
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if got := batch.Format(column, 0); got != c.want || column.IsNull(0) {
			t.Errorf("%s became %s, want %s", c.text, got, c.want)
		}
	}
}

func TestVariantBytesFollowTheSpecification(t *testing.T) {
	column := must.Get(variantOf(t, "string", `{"z":1.5}`)).(*array.Struct)
	arrowtest.Equal(t, []string{batch.Format(column.Field(0), 0), batch.Format(column.Field(1), 0)},
		[]string{`\x020100000620010f000000`, `\x110100017a`})
}

func TestBadVariantsAreRefused(t *testing.T) {
	for _, c := range []struct{ from, text, says string }{
		{"string", `hello`, "is not JSON"},
		{"string", `1 2`, "is not JSON"},
		{"string", `{"a":1,"a":2}`, "same key twice"},
		{"string", `1e999`, "too large"},
		{"string", strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "nested deeper"},
		{unshredded, withKeyZ + `"value":"\\x0c"}`, "damaged variant"},
		{unshredded, `{"value":"\\x00"}`, "damaged variant"},
		{shredded, withKeyZ + `"value":"\\x0c07","typed_value":{"n":{},"tags":{}}}`, "is no object"},
		{shredded, withKeyZ + `"typed_value":{"n":{"value":"\\x00","typed_value":1},"tags":{}}}`, "is no object"},
	} {
		_, err := variantOf(t, c.from, c.text)
		must.Fail(t, err, errs.Data, c.says)
	}
}

func TestDamagedVariantsNeverPanic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	whole := must.Get(variantOf(t, "string", `{"a":[1,2.5,"x",{"b":1e3}],"c":12345678901234567890.5}`)).(*array.Struct)
	refused := 0
	for range 5000 {
		var children []arrow.ArrayData
		for i := range 2 {
			encoded := []byte(whole.Field(i).(*array.Binary).ValueString(0))
			if r.IntN(2) == 0 {
				encoded[r.IntN(len(encoded))] = byte(r.Uint32())
			}
			children = append(children, batch.Repeat(arrow.BinaryTypes.Binary, string(encoded), 1).Data())
		}
		damaged := batch.Parts{Children: children}.Array(value.Variant(), 1)
		if _, err := cast.To(damaged, arrow.BinaryTypes.String, cast.Options{}); err != nil {
			must.Fail(t, err, errs.Data, "variant")
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was found")
	}
}
