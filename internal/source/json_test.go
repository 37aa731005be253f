package source

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func TestJSONAsPeopleSaveIt(t *testing.T) {
	const first = `{"id":1,"name":"Zoë","price":1234.5,"day":"2024-01-02"}`
	const second = `{"day":"2024-03-15","id":2,"name":"a, b"}`
	spread := strings.NewReplacer(`{`, "{\n  ", `,"`, ",\n  \"", `":`, `": `, `}`, "\n}")
	for name, content := range map[string]string{
		"lines":           first + "\n" + second + "\n",
		"CRLF and blanks": "\ufeff" + first + "\r\n \r\n" + second,
		"escapes":         strings.Replace(first, "ë", `\u00eb`, 1) + "\n" + second,
		"array":           "[" + first + "," + second + "]",
		"arrays on lines": "[" + first + "]\n[]\n[" + second + "]\n",
		"case varies":     first + "\n" + strings.NewReplacer("name", "Name", "day", "DAY").Replace(second),
		"spread array":    spread.Replace("[\n" + first + ",\n" + second + "\n]\n"),
		"spread objects":  spread.Replace(first + "\n" + second),
		"gzip":            gzipped(t, first+"\n"+second),
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, piped(content), Binding{}, cleanColumns, cleanRows...)
			expect(t, piped(content), bindingTo(t, cleanColumns), cleanColumns, cleanRows...)
		})
	}
}

func TestJSONValues(t *testing.T) {
	expect(t, piped(`{"s":"007","n":"12","big":18446744073709551616,"d":0.1234567890123456789,`+
		`"e":"\ud83d\ude00\n","z":null,"t":""}`), Binding{},
		"s string, n string, big decimal(38,0), d decimal(38,19), e string, z null, t string",
		`["007","12",18446744073709551616,0.1234567890123456789,"😀\n",null,""]`)
	expect(t, piped(`{"l":[8,null],"m":1,"o":{}}`+"\n"+`{"l":[],"m":{"a":1}}`+"\n"+`{"l":null}`), Binding{},
		"l array<int64>, m string, o string", `[[8,null],"1","{}"]`, `[[],"{\"a\":1}",null]`, `[null,null,null]`)
	expect(t, piped(`{"m":{"x":{"b":1}},"s":{"any":[1]},"n":"5"}`),
		bindingTo(t, "m map<string,struct<a:int8,b:int8>>, s string, n int8"),
		"m map<string,struct<b:int8>>, s string, n int8", `[{"x":{"b":1}},"{\"any\":[1]}",5]`)

	flags := piped(`{"x":1.234,"y":"1,5"}`)
	flags.DecimalMark = ","
	expect(t, flags, bindingTo(t, "x float64, y float64"), "", `[1.234,1.5]`)
	expect(t, piped("[]"), Binding{}, "")
	expect(t, piped(`{"A":1} {"a":2,"A":3}`), Binding{}, "A int64, a int64", `[1,null]`, `[3,2]`)
	expect(t, saved(t, "s.jsonl", "\n", plan.Source{}), Binding{}, "")
}

func TestJSONChangeLog(t *testing.T) {
	log := `{"op":"c","before":null,"after":{"id":1,"v":null,"gone":null}}
{"op":"d","before":{"id":1},"after":null}
{"op":"u","before":{"ID":2},"after":{"v":"x","id":2}}`
	expect(t, piped(log), Binding{}, "op string, before struct<id:int64>, after struct<id:int64,v:string,gone:null>",
		`["c",null,{"id":1,"v":null,"gone":null}]`, `["d",{"id":1},null]`,
		`["u",{"id":2},{"id":2,"v":"x","gone":null}]`)
}

func TestJSONFilesMayHaveDifferentKeys(t *testing.T) {
	dir := writeFiles(t, "a.jsonl", `{"id":1}`, "b.jsonl", `{"v":2.5,"id":2}`, "c.jsonl", `{"v":1}`)
	expect(t, paths(dir), Binding{}, "id int64, v float64", `[1,null]`, `[2,2.5]`, `[null,1.0]`)
}

func TestLargeJSON(t *testing.T) {
	var objects, want []string
	for id := range 60_000 {
		objects = append(objects, fmt.Sprintf(`{"id":%d,"s":"} \" {\\"}`, id))
		want = append(want, fmt.Sprintf(`[%d,"} \" {\\",null]`, id))
	}
	objects, want = append(objects, `{"late":true}`), append(want, `[null,null,true]`)
	for _, content := range []string{strings.Join(objects, "\n"), "[" + strings.Join(objects, ",") + "]",
		strings.Join(objects, "")} {
		expect(t, piped(content), Binding{}, "id int64, s string, late boolean", want...)
	}
}

func TestJSONRefusals(t *testing.T) {
	var keys []string
	for i := range text.MaxColumns + 1 {
		keys = append(keys, fmt.Sprintf(`"k%d":1`, i))
	}
	for content, want := range map[string]string{
		"{\"id\":1}\n{\"id\":2":                             "line 2: the JSON ends too soon",
		"{\"id\":1}\n{\"id\":\"2\n":                         "line 2: a string in the JSON is not closed",
		"{\"id\":1}\n[1]\n":                                 "line 2: the JSON has '[' where an object",
		"{\"id\":1}\n\n{\"id\":1.5}":                        `line 3: column "id": value "1.5"`,
		"{\"id\":1} {\"id\":2.5}\n\n{\"id\":3}\n{\"id\":4}": `line 1: column "id"`,
		`{"id":1,"id":2}`:                                   `the key "id" twice`,
		`{"id":01}`:                                         "where a value",
		`{"s":"\ud83d"}`:                                    "stands for no character",
		`[{"id":1}] [{"id":2},`:                             "cut short",
		`[{"id":1},{"id":2}`:                                "cut short",
		`{"a":` + strings.Repeat("[", 1e6):                  "nested deeper than the limit of 64",
		"{" + strings.Join(keys, ",") + "}":                 "limit of 10000 different keys",
		`{"m":{` + strings.Join(keys, ",") + "}}":           "--column-type",
	} {
		expectError(t, piped(content), bindingTo(t, "id int8"), errs.Data, "standard input", want)
	}
}
