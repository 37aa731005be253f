package cast_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/testkit/arrowtest"
)

type spellings map[string]string

var textCases = []struct {
	to      string
	options cast.Options
	cases   spellings
}{
	{"boolean", cast.Options{}, spellings{"TRUE": "true", " yes ": "true", "t": "true", "0": "false", "No": "false",
		" ": "null", "2": "!true or false"}},
	{"int64", cast.Options{}, spellings{
		"007": "7", "+1": "1", " -5 ": "-5", "\u22125": "-5", "1e3": "1000", "3.0": "3", "1,234,567": "1234567",
		"1.234.567": "1234567",
		"1 234":     "1234", "1'234": "1234", "12,34,567": "1234567", "-9223372036854775808": "-9223372036854775808",
		"":                    "null",
		"9223372036854775808": "!does not fit", "3.5": "!does not fit", "1e400": "!does not fit",
		"1,234": "!--decimal-mark",
		"1.000": "!--decimal-mark", "1,23,4": "!not a number", "0x10": "!not a number", "1_000": "!not a number",
		"-":     "!not a number",
		"1.2.3": "!not a number", "e3": "!not a number", "1e": "!not a number",
	}},
	{"int32", cast.Options{DecimalMark: '.'}, spellings{"1,234": "1234", "1.000": "1", "1,5": "!--decimal-mark"}},
	{"float64", cast.Options{}, spellings{
		"1.234": "1.234", "1,5": "1.5", "0,234": "0.234", "1234,567": "1234.567", "1.234,5": "1234.5",
		"1,234.5": "1234.5", ".5": "0.5",
		"5.": "5.0", "-0": "-0.0", "1E-3": "0.001", "3.14159265358979323846": "3.141592653589793", "nan": `"NaN"`,
		"-Inf":             `"-Infinity"`,
		"9007199254740992": "9007199254740992.0", "100000000000000000000000": "1e+23",
		"9007199254740993": "!does not fit",
		"1,234":            "!--decimal-mark", "1e400": "!does not fit", "1e-400": "!does not fit",
		".": "!not a number",
	}},
	{"float64", cast.Options{DecimalMark: ','},
		spellings{"1,234": "1.234", "1.234": "1234.0", "1.5": "!--decimal-mark"}},
	{"float32", cast.Options{}, spellings{
		"0.1": "0.1", "0.10000000149011612": "0.1", "0.100000001": "0.1", "0.123456789012": "!does not fit",
		"16777217": "!does not fit",
	}},
	{"decimal(6,1)", cast.Options{}, spellings{
		"2.50": "2.5", "-2,5": "-2.5", "1e2": "100.0", "0e99": "0.0", "99999.9": "99999.9", "2.55": "!does not fit",
		"100000": "!does not fit",
	}},
	{"date", cast.Options{}, spellings{
		"2024/01/31": `"2024-01-31"`, "2024-1-5": `"2024-01-05"`, "20240131": `"2024-01-31"`,
		"31.01.2024": `"2024-01-31"`,
		"01.02.2024": `"2024-02-01"`, "31/01/2024": `"2024-01-31"`, "1/31/2024": `"2024-01-31"`,
		"02/02/2024":  `"2024-02-02"`,
		"31 Jan 2024": `"2024-01-31"`, "31-JAN-2024": `"2024-01-31"`, "31Jan2024": `"2024-01-31"`,
		"January 31st, 2024": `"2024-01-31"`,
		"Wed, 31 Jan 2024":   `"2024-01-31"`, "2024-01-31 00:00:00": `"2024-01-31"`, "2000-02-29": `"2000-02-29"`,
		"01/02/2024": "!--date-order", "1/31/24": "!--date-order", "1900-02-29": "!calendar", "2024-13-01": "!calendar",
		"2024-01-31 12:00": "!time of day", "2024-01": "!not a date", "45322": "!not a date",
		"2024-01/31": "!not a date",
	}},
	{"date", cast.Options{DateOrder: "mdy"}, spellings{"01/02/2024": `"2024-01-02"`, "1/31/24": `"2024-01-31"`,
		"1/2/69": `"1969-01-02"`, "31/01/2024": "!--date-order"}},
	{"date", cast.Options{DateOrder: "dmy"}, spellings{"01/02/2024": `"2024-02-01"`, "31-Jan-24": `"2024-01-31"`}},
	{"timestamp", cast.Options{}, spellings{
		"2024-01-31": `"2024-01-31T00:00:00Z"`, "2024-01-31 9:05": `"2024-01-31T09:05:00Z"`,
		"20240131T120000Z":            `"2024-01-31T12:00:00Z"`,
		"2024-01-31T12:00:00,5+02:00": `"2024-01-31T10:00:00.500Z"`,
		"2024-01-31 12:00:00 -0530":   `"2024-01-31T17:30:00Z"`,
		"2024-01-31 12:00:00+02":      `"2024-01-31T10:00:00Z"`, "1/31/2024 12:30 AM": `"2024-01-31T00:30:00Z"`,
		"Jan 31, 2024, 1\u202fpm UTC":      `"2024-01-31T13:00:00Z"`,
		"2024-01-31 12:00:00.000900000000": `"2024-01-31T12:00:00.000900Z"`,
		"2024-01-31 12:00:00.000000001":    "!--truncate-timestamps", "2024-01-31 24:00": "!not a date",
		"2024-01-31 13:00 PM":  "!not a date",
		"2024-01-31 12:00 EST": "!not a date", "+999999999-01-01": "!does not fit", "2024-01-31 12:60": "!not a date",
	}},
	{"timestamp", cast.Options{TimeZone: berlin()}, spellings{
		"2024-07-01 12:00": `"2024-07-01T10:00:00Z"`, "2024-07-01 12:00Z": `"2024-07-01T12:00:00Z"`,
		"2024-03-31 03:00": `"2024-03-31T01:00:00Z"`,
		"2024-03-31 02:30": "!does not occur", "2024-10-27 02:30": "!occurs twice",
	}},
	{"timestamp_ntz", cast.Options{},
		spellings{"2024-01-31 12:00Z": `"2024-01-31T12:00:00"`, "2024-01-31 12:00+02": "!--time-zone"}},
	{"timestamp_ntz", cast.Options{TimeZone: berlin()},
		spellings{"2024-01-31 12:00": `"2024-01-31T12:00:00"`, "2024-01-31 12:00+02": `"2024-01-31T11:00:00"`}},
	{"binary", cast.Options{}, spellings{`\x00FF`: `"\\x00ff"`, "ab": `"\\x6162"`, `\xg`: `"\\x5c7867"`, "": `"\\x"`}},
	{"binary", cast.Options{}, spellings{
		`\xAA\xBB`: `"\\xaabb"`, `a\x00b`: `"\\x610062"`, `\xAAbb`: `"\\xaa6262"`, `\\x00ff`: `"\\x00ff"`,
		`a\000\\`: `"\\x61005c"`, `\777`: `"\\x5c373737"`, `a\\`: `"\\x615c5c"`, `\`: `"\\x5c"`,
	}},
	{"binary", cast.Options{To: &arrow.FixedSizeBinaryType{ByteWidth: 16}}, spellings{
		"{00000000-0000-0000-0000-0000000000fF}": `"\\x000000000000000000000000000000ff"`, "": "null", "00": "!UUID",
	}},
	{"int64", cast.Options{To: arrow.FixedWidthTypes.Duration_us}, spellings{
		"5": "5", "PT90S": "90000000", "-PT0.5S": "-500000", "P-1DT23H59M59S": "-1000000", "P0Y0M1W": "604800000000",
		"INTERVAL '-1 00:00:01.5' DAY TO SECOND": "-86401500000", "INTERVAL '01:30' MINUTE TO SECOND": "90000000",
		"0 days 00:01:30": "90000000", "-1 days +23:59:59": "-1000000", "-1 day, 23:59:59.5": "-500000",
		"-00:00:01": "-1000000", "-1 days -00:00:01": "-86401000000", "100:00": "360000000000",
		"1 0:00:01":          "86401000000",
		"@ 1 min 2 secs ago": "-62000000", "1m 2ms 3µs": "60002003", "-1m30s": "-90000000", "-1m -30s": "-90000000",
		"1 mon": "!months", "P1M": "!months", "1ns": "!--truncate-timestamps", "999999999999 days": "!does not fit",
		"P": "!duration", "1.5": "!duration", "0:61": "!duration", "1 fortnight": "!duration",
		"-1 0:00:01": "!duration",
	}},
	{"string", cast.Options{To: arrow.FixedWidthTypes.Time64ns}, spellings{"1:05 pm": `"13:05:00"`, "": "null"}},
	{"array<array<string>>", cast.Options{}, spellings{
		`{{a b,NULL},{"NULL","\"{,\\"}}`: `[["a b",null],["NULL","\"{,\\"]]`, "{}": "[]",
		"[0:0][1:1]={{01}}": `[["01"]]`,
		"{{a,}}":            "!not JSON", `{{"a}}`: "!not JSON", "{{a}}}": "!not JSON",
	}},
	{"array<int8>", cast.Options{To: arrow.FixedSizeListOf(2, int8Type)},
		spellings{"{1,2}": "[1,2]", "[1]": "!length 1"}},
	{"map<string,int8>", cast.Options{}, spellings{
		`[{"value":1,"key":"a"},{"key":"b"},["c",3]]`: `{"a":1,"b":null,"c":3}`, `[{"value":1}]`: "!JSON object",
		`[["a",1,2]]`: "!JSON object", `[[null,1]]`: "!key of a map", `[1]`: "!JSON object",
	}},
	{"array<float32>", cast.Options{RoundFloats: true},
		spellings{"[0.123456789]": "[0.12345679]", "[1e39]": "!does not fit"}},
	{"decimal(3,1)", cast.Options{RoundDecimals: true}, spellings{
		"-2.55": "-2.6", "0.05": "0.1", "0.009": "0.0", "9.96": "10.0", "99.95": "!does not fit",
	}},
	{"array<float64>", cast.Options{DecimalMark: ','}, spellings{
		` [1.234, "1,5" ,null] `: `[1.234,1.5,null]`, "[]": "[]", "null": "null", "[1,]": "!not JSON",
		`{"a":1}`: "!JSON array",
	}},
	{"struct<a:string,b:map<int8,date>>", cast.Options{}, spellings{
		`{"B":{"1":"2024-01-31"},"a":{"x":[1, "]"]}}`: `{"a":"{\"x\":[1, \"]\"]}","b":{"1":"2024-01-31"}}`,
		`{}`:      `{"a":null,"b":null}`,
		`{"c":1}`: `!field "c"`, `{"a":1,"a":2}`: "!twice", `{"b":{"x":null}}`: "!not a number",
	}},
}

func berlin() *time.Location {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		panic(err)
	}
	return zone
}

func TestText(t *testing.T) {
	for _, group := range textCases {
		for text, want := range group.cases {
			if got := outcome(t, batch.Repeat(stringType, text, 1), group.to, group.options); !matches(got, want) {
				t.Errorf("%q to %s with %+v: got %s, want %s", text, group.to, group.options, got, want)
			}
		}
	}
}

func TestParsersDoNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() {
		_, _ = parse.Int("1,234,567", 0)
		_, _ = parse.Float("0.10000000149011612", 32, 0)
		_, _ = parse.Float("word", 64, 0)
		_, _ = parse.Decimal("1e3", 10, 2, 0)
		_, _ = cast.ParseTimestamp("31 Jan 2024 1:00 PM", true, cast.Options{})
		_, _ = parse.Bool("TRUE")
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzText checks that whatever parses is formatted as text that parses to the same.
func FuzzText(f *testing.F) {
	for i, group := range textCases {
		for text := range group.cases {
			f.Add(text, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		group := textCases[int(which)%len(textCases)]
		parsed, err := cast.To(batch.Repeat(stringType, text, 1), arrowtest.Type(t, group.to), group.options)
		if err != nil || parsed.IsNull(0) {
			return
		}
		again := outcome(t, batch.Repeat(stringType, batch.Format(parsed, 0), 1), group.to, cast.Options{})
		if want := arrowtest.Values(parsed)[0]; again != want {
			t.Errorf("%q is %s, which reads back as %s", text, want, again)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	const rows = 8192
	r := rand.New(rand.NewPCG(1, 0))
	for name, draw := range map[string]func() string{
		"int64":         func() string { return strconv.Itoa(r.IntN(1e8)) },
		"float64":       func() string { return strconv.FormatFloat(r.Float64()*1000, 'f', -1, 64) },
		"decimal(12,2)": func() string { return strconv.FormatFloat(r.Float64()*1000, 'f', 2, 64) },
		"date":          func() string { return time.Unix(r.Int64N(2e9), 0).UTC().Format(time.DateOnly) },
		"timestamp":     func() string { return time.Unix(r.Int64N(2e9), 0).UTC().Format(time.RFC3339) },
	} {
		b.Run(name, func(b *testing.B) {
			texts := make([]arrow.Array, rows)
			for i := range texts {
				texts[i] = batch.Repeat(stringType, draw(), 1)
			}
			column, to := batch.Concat(texts), arrowtest.Type(b, name)
			for b.Loop() {
				if _, err := cast.To(column, to, cast.Options{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/value")
		})
	}
}
