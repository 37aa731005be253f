package source

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

func FuzzAnyBytes(f *testing.F) {
	for _, seed := range []string{
		cleanCSV, "sep=;\r\nTitle\r\n\r\na;b\r\n1,5;\"x\"\"\"\r\n", "a\tb\n\"x\ty\n", "\xff\xfea\x00\n\x00",
		"a, b\n1, \"x\"\n",
		`{"a":{"b":[1,2.5e3,null]},"c":"\u00e9"}`, `[{"a":1},{"a":NaN}]`, gzipped(f, cleanCSV),
	} {
		f.Add(seed)
	}
	f.Add(avroOf(`["null",{"type":"array","items":"string"}]`, nil, []any{"a"}, nil))
	f.Add(workbook("", "<si><t>id</t></si>", `<row><c t="s"><v>0</v></c></row><row><c s="1"><v>1</v></c></row>`))
	f.Fuzz(func(t *testing.T, content string) {
		if _, err := read(t, piped(content), Binding{}); err != nil && errs.KindOf(err) != errs.Data {
			t.Fatal(err)
		}
	})
}

func FuzzCSVRoundTrip(f *testing.F) {
	f.Add("plain", "a \"quoted\", value\r\n")
	f.Add("12345678\t;|", " x")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) || a == "" || b == "" {
			t.Skip()
		}
		var content bytes.Buffer
		must.Succeed(csv.NewWriter(&content).WriteAll([][]string{{"id", "a", "b"}, {"1", a, b}, {"2", b, a}}))
		flags := piped(content.String())
		flags.Format, flags.Delimiter, flags.SkipRows, flags.Encoding = "csv", ",", new(0), "utf-8"
		got, err := read(t, flags, bindingTo(t, "a string, b string"))
		must.Succeed(err)
		var rows [][]any
		must.Succeed(json.Unmarshal([]byte("["+strings.Join(got.rows, ",")+"]"), &rows))
		if want := [][]any{{1.0, a, b}, {2.0, b, a}}; !reflect.DeepEqual(rows, want) {
			t.Fatalf("got %q, want %q", rows, want)
		}
	})
}

// Whatever valid JSON is read must be inferred as a type that its values then fit.
func FuzzJSONValue(f *testing.F) {
	for _, seed := range []string{`"a\n\u00e9"`, `-1.5e-3`, `{"a":[{"b":null},{"c":1}]}`, `[1,"x",[]]`,
		`[12345678901234567890,0.5]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !json.Valid([]byte(value)) || !utf8.ValidString(value) {
			t.Skip()
		}
		_, err := read(t, piped(`{"v":`+value+`}`), Binding{})
		for _, refusal := range []string{"twice", "stands for no character", "nested deeper", "--date-order",
			"--truncate-timestamps"} {
			if err != nil && strings.Contains(err.Error(), refusal) {
				return
			}
		}
		must.Succeed(err)
	})
}

func BenchmarkText(b *testing.B) {
	const columns = "id int64, name string, price float64, at timestamp_ntz, ok boolean, note string"
	for _, format := range []struct{ name, header, row string }{
		{"csv", "id,name,price,at,ok,note\n", "%d,user%d,%.2f,2024-03-%02d 10:20:30,%t,note %x\n"},
		{"quoted", "id,name,price,at,ok,note\n", `"%d","user%d","%.2f","2024-03-%02d 10:20:30","%t","note %x"` + "\n"},
		{"jsonl", "",
			`{"id":%d,"name":"user%d","price":%.2f,"at":"2024-03-%02d 10:20:30","ok":%t,"note":"note %x"}` + "\n"},
	} {
		r, content := rand.New(rand.NewPCG(1, 2)), []byte(format.header)
		for id := range 200_000 {
			content = fmt.Appendf(content, format.row, id, r.IntN(1e5), r.Float64()*1e3, 1+r.IntN(28), id%2 == 0,
				r.Uint64())
		}
		spec := saved(b, "s", string(content), plan.Source{})
		run := func(step string, work func(*Source)) {
			b.Run(format.name+"/"+step, func(b *testing.B) {
				b.SetBytes(int64(len(content)))
				b.ReportAllocs()
				for b.Loop() {
					s := must.Get(Open(b.Context(), must.Get(memlimit.NewPool(memlimit.Limits{Threads: 1})),
						stores.Opener{}, spec))
					work(s)
					s.Close()
				}
			})
		}
		run("cut", func(*Source) {})
		run("infer", func(s *Source) { must.Get(s.Bind(b.Context(), Binding{})) })
		run("parse", func(s *Source) {
			rows := must.Get(s.Bind(b.Context(), bindingTo(b, columns)))
			must.Succeed(eachBatch(b.Context(), rows, allColumns(rows), func(arrow.RecordBatch) {}))
		})
	}
}
