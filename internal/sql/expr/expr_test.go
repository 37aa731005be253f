package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// testColumn is a name, a type and values as text, in which "" is null.
type testColumn struct {
	name, typ string
	values    []string
}

func columnsOf(t testing.TB, columns ...testColumn) (*arrow.Schema, []arrow.Array) {
	t.Helper()
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, column := range columns {
		typ, err := parse.Type(column.typ)
		if err != nil {
			t.Fatal(err)
		}
		nulls := make([]bool, len(column.values)+1)
		for i, v := range column.values {
			nulls[i+1] = v == ""
		}
		nulls[0] = true // sliced off below, so that every array has an offset
		text, _ := vectorOf(append([]string{""}, column.values...), nulls).array(textType)
		typed, err := cast.To(text, typ, cast.Options{})
		if err != nil {
			t.Fatal(column.name, err)
		}
		fields = append(fields, arrow.Field{Name: column.name, Type: typ, Nullable: true})
		arrays = append(arrays, array.NewSlice(typed, 1, int64(typed.Len())))
	}
	return arrow.NewSchema(fields, nil), arrays
}

func sample(t testing.TB) (Scope, Input) {
	scope, in := Scope{Origin: "--flag", Now: time.Date(2026, 3, 15, 22, 30, 0, 0, time.UTC)}, Input{Rows: 3}
	three := func(name, typ, a, b, c string) testColumn { return testColumn{name, typ, []string{a, b, c}} }
	scope.Target, in.Target = columnsOf(t,
		three("id", "bigint", "1", "2", "3"),
		three("n", "int", "10", "0", ""),
		three("tiny", "tinyint", "127", "-128", "0"),
		three("big", "bigint", "9007199254740993", "9223372036854775807", "-9223372036854775808"),
		three("f", "double", "0.1", "NaN", "-0"),
		three("single", "float", "0.1", "2.5", ""),
		three("price", "decimal(6,2)", "0.10", "-2.55", "9999.99"),
		three("name", "string", "Straße", " a_b ", ""),
		three("day", "date", "2026-01-31", "1969-12-31", ""),
		three("ts", "timestamp", "2026-01-31 00:00:00", "1969-12-31 23:59:59.5", ""),
		three("ok", "boolean", "true", "false", ""),
		three("s", "struct<a:int,b:struct<c:string>>", `{"a":1,"b":{"c":"x"}}`, `{"a":2}`, ""),
		three("tags", "array<int>", "[8,null]", "[]", ""),
		three("p--q", "int", "1", "2", "3"), three("a b", "int", "1", "2", "3"), three("3d", "int", "1", "2", "3"),
		three("a.b", "int", "1", "2", "3"), three("orderNo", "int", "1", "2", "3"),
		three("changed", "int", "1", "2", "3"),
		three("target", "int", "1", "2", "3"))
	scope.Source, in.Source = columnsOf(t,
		three("id", "bigint", "3", "2", "1"),
		three("op", "string", "D", "U", "12"),
		three("source", "struct<lsn:int,op:string>", `{"lsn":7,"op":"in"}`, `{}`, ""))
	scope.Source = arrow.NewSchema(append(scope.Source.Fields(), arrow.Field{Name: "void", Type: arrow.Null}), nil)
	in.Source = append(in.Source, array.NewNull(3))
	return scope, in
}

func show(column arrow.Array) string {
	shown := make([]string, column.Len())
	for i := range shown {
		shown[i] = batch.Format(column, i)
	}
	return strings.Join(shown, "|")
}

// checkValues takes lines of "expression => values", with one value if all rows have the same.
func checkValues(t *testing.T, scope Scope, in Input, lines string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		if !strings.Contains(want, "|") {
			want = strings.Join(slices.Repeat([]string{want}, in.Rows), "|")
		}
		e, err := Compile(text, scope)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got, err := e.Eval(in); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if show(got) != want || !arrow.TypeEqual(got.DataType(), e.Type()) {
			t.Errorf("%s = %s (%s), want %s (%s)", text, show(got), got.DataType(), want, e.Type())
		}
	}
}

func TestValues(t *testing.T) {
	scope, in := sample(t)
	checkValues(t, scope, in, `
		source.id > target.id => true|false|false
		SOURCE.ID + Target.Id => 4
		"p--q" + "a b" + 3d + target.3d + "a.b" + orderno + changed + target + `+"`a b`"+` => 9|18|27
		source.lsn => 7|null|null
		source.op => D|U|12
		"source".op || source.source.op => inin|null|null
		s.b.c => x|null|null
		s.b is null => false|true|true
		coalesce(s.b, s.b) is not distinct from s.b => true
		void + 1 => null
		void.a.b is null and void is null => true
		coalesce(void, n, 5) => 10|0|5
		ok and null => null|false|null
		ok or null => true|null|null
		not ok is true => false|true|true
		1 + 2 * 3 - -4 % 3 => 8
		7 / 2 => 3.5
		tiny + tiny => 254|-256|0
		abs(tiny) => 127|128|0
		-9223372036854775808 = big => false|false|true
		n != 0 and 100 / n > 5 => true|false|null
		n = 0 or 100 % n = 0 => true|true|null
		case when n = 0 then -1 else 100 % n end => 0|-1|null
		case n when 10 then 'ten' when 0 then 'none' end => ten|none|null
		coalesce(target.id, 1 / 0) = target.id => true
		100 % nullif(n, 0) => 0|null|null
		0.1 + 0.2 = 0.3 => true
		price * price => 0.0100|6.5025|99999800.0001
		price / 3 => 0.033333|-0.850000|3333.330000
		price % 0.4 => 0.10|-0.15|0.39
		round(price, 1) => 0.1|-2.6|10000.0
		round(1250, -2) || ' ' || round(2.675e0, 2) || ' ' || round(-2.5e0) => 1300 2.68 -3.0
		floor(price) || ',' || ceil(price) => 0,1|-3,-2|9999,10000
		big = 9007199254740992e0 => false
		big < 9223372036854775807e0 => true
		big > 9007199254740992.5 => true|true|false
		f = 0.1 and single = 0.1 and f = price and single = price => true|false|false
		f > 1e308 => false|true|false
		f = f and f in (0.1, 'NaN', 0) => true
		isnan(f) => false|true|false
		tiny < 1000 and tiny != 0.5 => true
		price > '-2.555' => true
		n in (0, 0.5, 99999999999) => false|true|null
		n not in (0, null) => null|false|null
		n in (target.id * 10, 7) => true|false|null
		n not between 1 and 10 => false|true|null
		greatest(n, target.id, 2.5) => 10.0|2.5|3.0
		least(name, 'a', null) => Straße| a_b |a
		day = ts => true|false|null
		day < ts => false|true|null
		day >= '2026-01-30 12:00:00' => true|false|null
		ts between '1969-12-31' and date '1970-01-01' => false|true|null
		cast(ts as date) = day => true|true|null
		day + 1 => 2026-02-01|1970-01-01|null
		day - '1970-01-01' => 20484|-1|null
		day + interval 1 month => 2026-02-28|1970-01-31|null
		(now() - interval '36 hours') || '' => 2026-03-14 10:30:00
		current_date - interval '1' week => 2026-03-08
		upper(name) => STRASSE| A_B |null
		lower(trim(name)) || length(name) => straße6|a_b5|null
		name like 'S%a_e' => true|false|null
		name like '%\_%' and name like '_a!_b_' escape '!' => false|true|null
		name not ilike 'STR%' => false|true|null
		'it''s' || '\' => it's\
		substring(name, -2) || substr(name, 0, 2) || substring(name from -7 for 2) => ßeStS|b  a|null
		left(name, 1) || right(name, 2) || replace(name, 'a', '') => SßeStrße| b  _b |null
		concat_ws('-', name, n, ok) => Straße-10-true| a_b -0-false|
		cast(price as int) => 0|-2|9999
		price::decimal(6,1) => 0.1|-2.6|10000.0
		cast(1e7 as string) || ' ' || cast(f as string) => 1.0E7 0.1|1.0E7 NaN|1.0E7 -0.0
		cast(n as boolean) => true|false|null
		size(tags) => 2|0|null
		case when ok then tags end = tags => true|null|null`)
}

func TestTimeZone(t *testing.T) {
	scope, in := sample(t)
	scope.Cast.TimeZone = time.FixedZone("", 2*3600)
	checkValues(t, scope, in, `
		current_date => 2026-03-16
		hour(ts) => 2|1|null
		ts = '2026-01-31 02:00:00' and ts > day => true|false|null
		date_trunc('day', now()) = timestamp '2026-03-15 22:00:00Z' => true`)
}

func TestSparkDialect(t *testing.T) {
	scope, in := sample(t)
	scope.Spark, scope.Source = true, nil
	checkValues(t, scope, in, `
		name == "Straße" => true|false|null
		n <=> NULL /* a comment */ -- and another => false|false|true
		'\u0041\101\'\\\q' => AA'\q
		name LIKE '%\_%' => false|true|null
		name RLIKE '^\\w+ß' => true|false|null
		1L + 2S + 1.5BD + 3d => 7.5
		s . b . c IS NOT NULL => true|false|false
		single = 0.1 => false|false|null
		concat(id, '') > 1 => false|true|true
		X'4142' = CAST('AB' AS BINARY) => true
		CAST(1 AS DECIMAL(38,18)) * CAST(1.0000005 AS DECIMAL(38,18)) => 1.000001
		concat_ws(' ', year(ts), quarter(ts), month(ts), day(ts)) => 2026 1 1 31|1969 4 12 31|
		concat_ws(' ', hour(ts), minute(ts), second(ts)) => 0 0 0|23 59 59|
		concat_ws(' ', dayofweek(day), dayofyear(day), weekofyear(day)) => 7 31 5|4 365 1|
		extract(year from day) => 2026|1969|null
		to_date('2026-01-02 03:04:05') => 2026-01-02
		CAST(date_trunc('WEEK', ts) AS STRING) => 2026-01-26 00:00:00|1969-12-29 00:00:00|null
		CAST(timestamp_seconds(-1) AS STRING) => 1969-12-31 23:59:59
		timestamp_millis(1717236000000) = TIMESTAMP '2024-06-01 10:00:00' => true
		timestamp_micros(2000) = timestamp_millis(2) => true
		trunc(day, 'quarter') => 2026-01-01|1969-10-01|null
		date_format(ts, "yyyyMMdd'T'HH:mm:ss.SSS 1") => 20260131T00:00:00.000 1|19691231T23:59:59.500 1|null
		datediff(current_date(), date_add(DATE '2026-03-01', 4)) => 10
		current_timestamp > TIMESTAMP '2026-03-15 22:29:59' => true`)
}

func TestCompileErrors(t *testing.T) {
	scope, _ := sample(t)
	for text, want := range map[string]string{
		"n > 1 and target.prise > 2": `--flag: no column "prise" in the target; ` +
			`did you mean "price"? (in: n > 1 and target.»prise« > 2)`,
		"id = 1":                     "write source.id or target.id",
		`op = "Delete"`:              "text goes in single quotes",
		"a.b = 1":                    `the column "a.b" needs its quotes`,
		"p--q = 1":                   "put a name that holds -- in double quotes",
		"s.aa = 1":                   `target.s has no field "aa"`,
		"n.a = 1":                    "has no fields",
		"n":                          "expected a condition",
		"n > 'ten'":                  "»'ten'«",
		"day > '2026-02-30'":         "»'2026-02-30'«",
		"day > 2026-01-01":           "cannot compare date with",
		"op = 1":                     "put the value in single quotes",
		"tags < tags":                "cannot compare",
		"name + 1 > 0":               "expected a number",
		"ts - 1 > ts":                "takes an interval",
		"coalesce(n, name) is null":  "»name«",
		"lengh(name) > 1":            `no function "lengh"; did you mean "length"?`,
		"round() > 1":                "must be 1 or 2, not 0",
		"round(f, n) > 1":            "constant number of places",
		`name like 'a\'`:             "escape character",
		"date_format(ts, 'ww') = ''": `pattern "ww"`,
		"cast(n as nothing) = 1":     "nothing",
		"changed()":                  "only in --when-matched",
		"n = 'a\x1b[0m\n' +":         `'a\x1b[0m ' +»«`,
		strings.Repeat("nullif(", 40) + "n" + strings.Repeat(", 1)", 40): "limit of 100000 operations",
	} {
		_, err := CompileCondition(text, scope)
		if err == nil || errs.KindOf(err) != errs.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestRowErrors(t *testing.T) {
	scope, in := sample(t)
	for _, c := range []struct {
		text string
		row  int
		want string
	}{
		{"big + 1 > 0", 1, "9223372036854775807 + 1"},
		{"target.id > 2 and -big > 0", 2, "overflows"},
		{"target.id > 1 and 1 / n > 0", 1, "divides by zero"},
		{"case when ok then true else price % 0 > 0 end", 1, "divides by zero"},
		{"cast(price * 100 as decimal(4,0)) > 0", 2, "overflows decimal(4,0)"},
		{"single * 3e38 > 0", 1, "overflows"},
		{"cast(f as int) > 0", 1, "overflows"},
		{"op != 'D' and cast(op as int) > 0", 1, "U"},
	} {
		e, err := CompileCondition(c.text, scope)
		if err != nil {
			t.Fatal(err)
		}
		_, _, err = e.Split(in, []int32{1, 2})
		failed, ok := errors.AsType[*cast.RowError](err)
		if !ok || failed.Row != c.row || errs.KindOf(err) != errs.Data || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v (%+v), want row %d and %s", c.text, err, failed, c.row, c.want)
		}
	}
}

func TestCompileAsLosesNothing(t *testing.T) {
	scope, in := sample(t)
	for text, want := range map[string]string{"n / 2": "5|0|null", "'7'": "7|7|7", "null": "null|null|null",
		"n / 4": "", "big": ""} {
		e, err := CompileAs(text, scope, intType)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := e.Eval(in); (err != nil) != (want == "") || err == nil && show(got) != want {
			t.Errorf("%s: got %v, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"1.5", "3000000000", "tags"} {
		if _, err := CompileAs(text, scope, intType); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestLongLists(t *testing.T) {
	scope, in := sample(t)
	items := make([]string, 20_000)
	for i := range items {
		items[i] = fmt.Sprint(2 * i)
	}
	checkValues(t, scope, in, "target.id in ("+strings.Join(items, ",")+") => false|true|false\n"+
		"target.id = "+strings.Join(items[:2000], " or target.id = ")+" => false|true|false")
}

func TestMayMatch(t *testing.T) {
	scope, _ := sample(t)
	micros := func(year int) int64 { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro() }
	known := map[string]value.Bounds{
		"n": {Min: int64(10), Max: int64(20), NoNulls: true}, "tiny": value.Exactly(int64(4)), "ok": value.Exactly(nil),
		"f": {Min: 1.0, Max: 2.0}, "single": {Min: 1.0, Max: 2.0, NoNaN: true}, "name": {Min: "b", Max: "cz"},
		"ts": {Min: micros(2020), Max: micros(2021)}, "s.b.c": {Min: "m"},
	}
	for want, texts := range map[bool][]string{
		true: {
			"n = 10", "n in (1, 20)", "f > 5", "f = 'NaN'", "not f <= 5", "name like 'c%'", "name like '%z'", "big = 1",
			"source.id = n", "ok is null", "n < 5 or name = 'c'", "n % 7 = 0", "s.b.c > 'z'", "1 / (tiny - 4) = 1",
			"month(ts) = 6", "name is null", "tags is null",
		},
		false: {
			"n = 9", "n > 20.5", "n in (1, 21)", "n is null", "not n >= 10", "n between 21 and 30", "single > 5",
			"f < 1",
			"name like 'a%'", "name like 'd_'", "ok", "not ok", "ok is not null", "tiny != 4", "tiny not in (4, 5)",
			"tiny % 2 = 1", "ts > now() - interval 30 days", "year(ts) = 2022", "cast(ts as date) = '2019-12-31'",
			"ts < cast('2020-01-01' as date)", "s.b.c < 'a'", "n < 5 or name = 'x'", "n = null", "coalesce(n, 0) = 0",
			"case when tiny = 4 then n else 0 end < 5", "n < tiny", "source.id = 1 and false", "n not in (1, null)",
		},
	} {
		for _, text := range texts {
			e, err := CompileCondition(text, scope)
			if err != nil {
				t.Fatal(err)
			}
			if e.MayMatch(func(path []string) value.Bounds { return known[strings.Join(path, ".")] }) != want {
				t.Errorf("MayMatch(%s) is not %v", text, want)
			}
		}
	}
}

func TestEqualitiesAndColumns(t *testing.T) {
	scope, _ := sample(t)
	for text, want := range map[string]map[int][]value.Value{
		"target.id = 7 and 'a' = name":                  {0: {int64(7)}, 7: {"a"}},
		"n in (3, 1.5, '1') or n = 3 and target.id = 1": {1: {int64(1), int64(3)}},
		"n = 1 or target.id = 1":                        {},
		"not n = 1 and source.id = 1 and s.a = 1":       {},
	} {
		e, err := CompileCondition(text, scope)
		if err != nil || !reflect.DeepEqual(e.Equalities(), want) {
			t.Errorf("%s: got %v, %v", text, e.Equalities(), err)
		}
	}
	e, _ := Compile("s.a + n + n + source.id", scope)
	if !slices.Equal(e.Columns(Target), []int{1, 11}) || !slices.Equal(e.Columns(Source), []int{0}) {
		t.Errorf("columns are %v and %v", e.Columns(Source), e.Columns(Target))
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{
		"case n when 1 then price / 3 else round(f, 2) end between 1 and 2.5",
		"name like 'a%_' or s.b.c in ('x', name)",
		"cast(ts + interval 1 month as date) - day > size(tags)", `date_format(ts, "y'x'.SSS") || 1.5BD || '\u00e9'`,
		"greatest(void, null, tiny)::decimal(38,37) % -big is distinct from coalesce(s, s).a", "if(ok, s, null) = s",
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	scope, in := sample(f)
	f.Fuzz(func(t *testing.T, text string, spark bool) {
		scope.Spark = spark
		e, err := Compile(text, scope)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("the error is not one plain line: %q", err)
			}
			return
		}
		if got, err := e.Eval(in); err == nil && (got.Len() != in.Rows || !arrow.TypeEqual(got.DataType(), e.Type())) {
			t.Errorf("got %v, want %d of %s", got, in.Rows, e.Type())
		}
		if e.Type().ID() == arrow.BOOL {
			e.MayMatch(func([]string) value.Bounds { return value.Bounds{} })
			e.Equalities()
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	const rows = 8192
	column := func(name, typ, format string, step int) testColumn {
		values := make([]string, rows)
		for i := range values {
			values[i] = fmt.Sprintf(format, i*step%1009)
		}
		return testColumn{name, typ, values}
	}
	scope, in := Scope{}, Input{Rows: rows}
	scope.Target, in.Target = columnsOf(b, column("a", "bigint", "%d", 7919), column("b", "bigint", "%d", 104729),
		column("d", "decimal(12,2)", "%d.25", 7919), column("s", "string", "customer-%d", 7919))
	for _, text := range []string{
		"a > b", "a > 100 and b < 900", "a + b * 2 > 1000", "d * 1.1 > 500", "s = 'customer-7'", "s like '%r-1%'",
		"a in (1,2,3,5,8,13,21,34,55,89)", "case when a > b then a else b end > 500",
	} {
		e, err := CompileCondition(text, scope)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(text, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := e.Split(in, nil); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
