package sparksql

import (
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/pkg/errs"
)

func testScope(t *testing.T) expr.Scope {
	return expr.Scope{Origin: "--flag", Target: arrowtest.Schema(t, "i int64, n int32, f float64, d decimal(38,2), "+
		"e decimal(38,30), s string, b binary, day date, at timestamp, l array<float64>, m map<string,int8>, r "+
		"struct<a:int8>")}
}

// translate takes an expression, with " into TYPE" after it if it is assigned to a column.
func translate(t *testing.T, scope expr.Scope, text string) (string, error) {
	t.Helper()
	text, into, assigned := strings.Cut(text, " into ")
	e, err := expr.Compile(text, scope)
	if assigned {
		e, err = expr.CompileAs(text, scope, arrowtest.Type(t, into))
	}
	if err != nil {
		t.Fatal(err)
	}
	return Expr(e, func(_ expr.Side, column int) string { return scope.Target.Field(column).Name })
}

func TestPlainTranslations(t *testing.T) {
	for text, want := range map[string]string{
		"r.a is null or not i > 1":       "((r.`a` IS NULL) OR (NOT (i > 1L)))",
		"n + 1":                          "(CAST(n AS BIGINT) + 1L)",
		"if(i = 1, 'a', null)":           "CASE WHEN (i = 1L) THEN 'a' ELSE CAST(NULL AS STRING) END",
		"i in (2, 1)":                    "(i IN (1L, 2L))",
		"i in (1.5)":                     "(i IS NULL AND NULL)",
		"f in (0)":                       "(f IN (CAST('0' AS DOUBLE), CAST('-0' AS DOUBLE)))",
		"s like 'a!%' escape '!'":        "(s LIKE 'a!%' ESCAPE '!')",
		"s rlike '^a'":                   `rlike(s, '\\A[\\x{61}]')`,
		"day - 1":                        "date_from_unix_date(unix_date(day) - 1)",
		"at - interval 2 hours":          "(at + INTERVAL '-2 hour')",
		"datediff(day, '2026-01-01')":    "CAST(datediff(day, DATE '2026-01-01') AS BIGINT)",
		"m = m":                          "(map_entries(m) = map_entries(m))",
		"f < i":                          "IF(f = CAST(i AS DOUBLE), (CAST(f AS BIGINT) < i), (f < CAST(i AS DOUBLE)))",
		"n into int64":                   "CAST(n AS BIGINT)",
		"r into struct<a:int8,b:string>": "IF(r IS NULL, NULL, named_struct('a', r.`a`, 'b', CAST(NULL AS STRING)))",
	} {
		if got, err := translate(t, testScope(t), text); got != want {
			t.Errorf("%s:\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

// Spark would give null, an infinity or a rounded value for each of these, where the local engine fails.
func TestGuardedTranslations(t *testing.T) {
	for text, problem := range map[string]string{
		"f * f":                   "overflows float64",
		"floor(f)":                "overflows int64",
		"cast(f as float)":        "overflows float32",
		"cast(f as decimal(9,2))": "overflows decimal(9,2)",
		"cast(s as date)":         "is not a plainly written date",
		"i into int8":             "does not fit int8",
		"l into array<float32>":   "does not fit float32",
	} {
		got, err := translate(t, testScope(t), text)
		if !strings.Contains(got, "raise_error(") || !strings.Contains(got, problem) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestRefusedTranslations(t *testing.T) {
	scope := testScope(t)
	scope.Cast.TimeZone = time.FixedZone("", 3600)
	for text, problem := range map[string]string{
		"year(at)":      "apply --time-zone",
		"d = e":         "compare decimal(38,2) with decimal(38,30)",
		"f into string": "convert float64 to string",
		"s into binary": "convert string to binary",
	} {
		_, err := translate(t, scope, text)
		if errs.KindOf(err) != errs.Usage || !strings.Contains(err.Error(), "--flag: --engine spark cannot "+problem) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
