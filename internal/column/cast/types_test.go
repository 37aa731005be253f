package cast_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/testkit/arrowtest"
)

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"BIGINT": "int64", " varchar(20) ": "string", "double precision": "float64", "numeric(6, 1)": "decimal(6,1)",
		"timestamp without time zone": "timestamp_ntz", "list<map<text, int>>": "array<map<string,int32>>",
		"struct<a int, `b ``c`: date>": "struct<a:int32,`b ``c`:date>",
		"strng":                        `!did you mean "string"?`, "decimal": "!decimal(P,S)",
		"decimal(39,0)": "!up to 38",
		"decimal(2,3)":  "!decimal(P,S)", "array<int": "!array<T>", "map<int>": "!map<K,V>", "int x": "!unexpected",
		strings.Repeat("array<", 1000): "!nested",
	} {
		var got string
		if dataType, err := parse.Type(text); err != nil {
			got = "error: " + err.Error()
		} else {
			got = cast.TypeName(dataType)
		}
		if !matches(got, want) {
			t.Errorf("%.40s: got %s, want %s", text, got, want)
		}
	}
}

func TestCommon(t *testing.T) {
	for _, c := range [][3]string{
		{"int8", "int32", "int32"},
		{"null", "date", "date"},
		{"int16", "float32", "float32"},
		{"int32", "float32", "float64"},
		{"int32", "decimal(6,2)", "decimal(12,2)"},
		{"date", "timestamp_ntz", "timestamp_ntz"},
		{"array<null>", "array<int8>", "array<int8>"},
		{"struct<a:int8,b:date>", "struct<c:string,A:int64>", "struct<a:int64,b:date,c:string>"},
		{"int8", "string", ""},
		{"array<int8>", "array<date>", ""},
	} {
		got := ""
		if common, ok := cast.Common(arrowtest.Type(t, c[0]), arrowtest.Type(t, c[1])); ok {
			got = cast.TypeName(common)
		}
		if got != c[2] {
			t.Errorf("%s and %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestTypesThatAreRefused(t *testing.T) {
	for _, dataType := range []arrow.DataType{
		arrow.FixedWidthTypes.MonthDayNanoInterval, arrow.ListOf(&arrow.Decimal256Type{Precision: 39}),
	} {
		if _, err := cast.StoredType(dataType); err == nil {
			t.Errorf("%s can be stored", dataType)
		}
	}
	for _, c := range [][2]string{{"array<int8>", "int8"}, {"date", "int32"}, {"struct<a:date>", "struct<A:boolean>"}} {
		if cast.Check(arrowtest.Type(t, c[0]), arrowtest.Type(t, c[1])) == nil {
			t.Errorf("%s can be cast to %s", c[0], c[1])
		}
	}
	for _, text := range []string{"", "!", "/////w==", cast.MarshalType(int8Type)[:40]} {
		if _, err := cast.UnmarshalType(text); err == nil {
			t.Errorf("%q is a type", text)
		}
	}
}

func FuzzParseType(f *testing.F) {
	for _, seed := range []string{"int", "decimal(6,1)", "struct<`a b`:array<map<string,date>>>",
		`struct<"a""b" text>`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if dataType, err := parse.Type(text); err == nil {
			if again, err := parse.Type(cast.TypeName(dataType)); err != nil || !arrow.TypeEqual(again, dataType) {
				t.Errorf("%s reads back as %v: %v", cast.TypeName(dataType), again, err)
			}
		}
	})
}
