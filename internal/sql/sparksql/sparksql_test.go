package sparksql

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/testkit/arrowtest"
)

func TestSpelling(t *testing.T) {
	of := func(name string) arrow.DataType { return arrowtest.Type(t, name) }
	odd := arrow.StructOf(arrow.Field{Name: "a`>", Type: arrow.MapOf(of("string"), arrow.ListOf(of("int8")))})
	for _, c := range [][2]string{
		{Name("a`.`b"), "`a``.``b`"},
		{Text(`it's \' ${x}`), `'it\'s \\\' \u0024{x}'`},
		{Text("é\n\x1b\U000e0001"), `'é\u000a\u001b\udb40\udc01'`},
		{Value(of("binary"), "'\xff"), "X'27ff'"},
		{Value(of("int8"), int64(-128)), "-128Y"},
		{Value(of("float32"), float64(float32(0.1))), "CAST('0.1' AS FLOAT)"},
		{Value(of("float64"), math.Inf(-1)), "CAST('-Inf' AS DOUBLE)"},
		{Value(of("decimal(5,2)"), decimal128.FromI64(-5)), "CAST(-0.05BD AS DECIMAL(5,2))"},
		{Value(arrow.FixedWidthTypes.Date32, int64(-1)), "DATE '1969-12-31'"},
		{Value(arrow.FixedWidthTypes.Timestamp_us, int64(-1)), "TIMESTAMP '1969-12-31 23:59:59.999999Z'"},
		{Value(odd, nil), "CAST(NULL AS STRUCT<`a``>`: MAP<STRING, ARRAY<TINYINT>>>)"},
		{Regexp(`^(a.){2,}$`), `'\\A(?:([\\x{61}][^\\n])){2,}\\z'`},
		{Regexp(`(?i)k|[[:digit:]]+`), `'(?:[\\x{4b}\\x{6b}\\x{212a}]|(?:[\\x{30}-\\x{39}])+)'`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
