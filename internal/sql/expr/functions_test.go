package expr

import (
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/column/value"
)

func nestedSample(t *testing.T) (Scope, Input) {
	scope, in := Scope{Origin: "--flag"}, Input{Rows: 2}
	two := func(name, typ, a, b string) testColumn { return testColumn{name, typ, []string{a, b}} }
	scope.Target, in.Target = columnsOf(t,
		two("s", "string", "12", "x"),
		two("n", "int", "300", "-1"),
		two("l", "array<double>", "[0.1,2.55]", "[7,null]"),
		two("m", "map<string,int>", `{"a":1}`, ""),
		two("items", "array<struct<k:string,at:timestamp,b:binary>>",
			`[{"k":"é\"\u001f","at":"2026-01-31T01:02:03.004005Z","b":"hi"}]`, "[null,{}]"),
		two("doc", "string", `{"a": {"b": [1.50, "x", {"c": null}]}, "d e": "\u00e9"}`, "{"))
	return scope, in
}

func TestFunctionsOfSpark(t *testing.T) {
	scope, in := nestedSample(t)
	checkValues(t, scope, in, `
		try_cast(s as int) => 12|null
		try_cast(n as tinyint) => null|-1
		try_cast('2026-02-30' as date) => null
		try_cast('["1","x"]' as array<int>) => [1,null]
		try_cast(doc as array<int>) => null
		cast(l as array<decimal(3,1)>) => [0.1,2.6]|[7.0,null]
		cast('[0.123456789]' as array<float>) => [0.12345679]
		cast('2.555' as decimal(3,2)) => 2.56
		l[0] => 0.1|7.0
		element_at(l, -1) => 2.55|null
		try_element_at(items, 2).k => null
		length(items[0].k) => 3|null
		m['a'] => 1|null
		element_at(m, s) => null
		split_part('a,b,,c', ',', 2) || split_part('a,b', ',', -2) || split_part('a', ',', 2) => ba
		split_part('a,b', '', 1) => a,b
		regexp_extract('ab-12', '([a-z]+)-(\d+)', 2) || regexp_extract(s, '(x)') => 12|12x
		regexp_replace('a-1 b-2', '(\w)-(\d)', '$2\$$10') => 1$a0 2$b0
		regexp_replace('abc', 'b*', '-') => -a--c-
		regexp_replace('  a', '^\s*', '-') => -a
		md5('Spark') => 8cde774d6f7333752ed72cacddb05126
		left(sha2('Spark', 256), 16) || left(sha2('', 512), 4) => 529bc3b07127ecb7cf83
		hex(n) => 12C|FFFFFFFFFFFFFFFF
		hex('é') => C3A9
		unhex(s) => \x12|null
		unhex('abc') => \x0abc
		base64(s) => MTI=|eA==
		length(base64(lpad('', 58, 'x'))) => 82
		unbase64('MT I') => \x3132
		lpad(s, 5, 'éb') => ébé12|ébébx
		rpad(n, 2) => 30|-1
		lpad(s, -1) || rpad(s, 3, '') => 12|x
		to_json(items) => [{"k":"é\"\u001F","at":"2026-01-31T01:02:03.004Z","b":"aGk="}]|[null,{}]
		to_json(m) => {"a":1}|null
		get_json_object(doc, '$.a') => {"b":[1.5,"x",{"c":null}]}|null
		get_json_object(doc, '$.a.b[1]') || get_json_object(doc, '$[''d e'']') => xé|null
		get_json_object(doc, '$.a.b[2].c') => null
		get_json_object('[{"a":"x"},{},{"a":0.12345678901234567891}]', '$[*].a') => ["x",0.12345678901234567891]
		to_date('1/2/26', 'd/M/yy') => 2026-02-01
		to_date(2026060, 'yyyyDDD') => 2026-03-01
		to_timestamp('31 JAN 2026 12:05 am', 'dd MMM yyyy hh:mm a') => 2026-01-31T00:05:00Z
		to_timestamp('20260131T10.5-01:30', 'yyyyMMdd''T''HH.SSSXXX') => 2026-01-31T11:30:00.500Z`)
	scope.Cast.TimeZone = time.FixedZone("", 3600)
	checkValues(t, scope, in, `to_timestamp('2026 10', 'yyyy H') => 2026-01-01T09:00:00Z`)
}

func TestFunctionsOfSparkRefuse(t *testing.T) {
	scope, in := nestedSample(t)
	for text, want := range map[string]string{
		"l[2]":                                "outside the list",
		"element_at(l, 0)":                    "counts from 1",
		"n[0]":                                "expected a list or map",
		"items[0].kk":                         `no field "kk"`,
		"split_part(s, ',', 0)":               "counts from 1",
		"regexp_extract(s, 'a')":              "number of a group",
		"regexp_replace(s, 'a', '$1')":        "dollar sign",
		"sha2(s, 100)":                        "expected 224",
		"unbase64(s || '-')":                  "not Base64",
		"lpad(s, 1000000)":                    "limit",
		"get_json_object(doc, 'a')":           "expected a path",
		"to_date('30/02/2026', 'dd/MM/yyyy')": "not a time in this pattern",
		"to_date('1/2/2026', 'dd/MM/yyyy')":   "not a time in this pattern",
		"to_date(s, 'YYYY')":                  `the pattern "YYYY"`,
		"try_cast('01/02/2026' as date)":      "--date-order",
		"cast(l as array<decimal(2,2)>)":      "overflows",
	} {
		e, err := Compile(text, scope)
		if err == nil {
			_, err = e.Eval(in)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestFunctionsThatGiveNullKeepFilesWithoutNulls(t *testing.T) {
	scope, _ := nestedSample(t)
	for _, call := range []string{"try_cast(s as int)", "unhex(s)", "get_json_object(s, '$.a')", "m['b']"} {
		e, err := CompileCondition(call+" is null", scope)
		if err != nil || !e.MayMatch(func([]string) value.Bounds { return value.Bounds{NoNulls: true} }) {
			t.Errorf("%s: the file is skipped: %v", call, err)
		}
	}
}
