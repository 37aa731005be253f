package source

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"mergeinsert/internal/format/text"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

const (
	cleanCSV     = "id,name,price,day\n1,Zoë,1234.5,2024-01-02\n2,\"a, b\",,2024-03-15\n"
	cleanColumns = "id int64, name string, price float64, day date"
)

var cleanRows = []string{`[1,"Zoë",1234.5,"2024-01-02"]`, `[2,"a, b",null,"2024-03-15"]`}

func gzipped(t testing.TB, content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(content))
	must.Succeed(errors.Join(err, w.Close()))
	return out.String()
}

func zstdOf(content string) string {
	return string(must.Get(zstd.NewWriter(nil)).EncodeAll([]byte(content), nil))
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		return must.Get(unicode.UTF16(order, mark).NewEncoder().String(cleanCSV))
	}
	semicolons := replace(", ", ", ", ",", ";")
	for name, content := range map[string]string{
		"clean":                   cleanCSV,
		"byte-order mark":         "\ufeff" + cleanCSV,
		"UTF-16LE":                utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":                utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 without a mark":   utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"CRLF":                    replace("\n", "\r\n"),
		"CR":                      replace("\n", "\r"),
		"mixed line ends":         replace("day\n", "day\r\n"),
		"no last line end":        strings.TrimSpace(cleanCSV),
		"DOS end of file":         cleanCSV + "\x1a",
		"blank lines":             "\n" + replace("\n", "\n \n\n"),
		"rows of delimiters":      cleanCSV + ",,,\n,,,\n",
		"trailing delimiters":     replace("\n", ",\n"),
		"trailing on rows only":   replace("02\n", "02,\n", "15\n", "15,\n"),
		"trailing on header only": replace("day\n", "day,\n"),
		"semicolons":              semicolons,
		"tabs":                    replace(", ", ", ", ",", "\t", `"`, ""),
		"pipes":                   replace(", ", ", ", ",", "|"),
		"sep line":                "sep=;\n" + semicolons,
		"title":                   "Sales report\n" + cleanCSV,
		"title with a comma":      "Sales, March 2024\n\n" + cleanCSV,
		"padded title":            "Sales report,,,\n,,,\n" + cleanCSV,
		"export details":          "Exported:;2024-05-01\nBy:;someone, somewhere\n\n" + semicolons,
		"comments":                "# made by a tool, version 2\n# more\n" + cleanCSV,
		"padded header":           replace("id,name,price,day", " id ,name ,price ,day "),
		"spaces after commas":     replace(", ", ", ", ",", ", "),
		"aligned": "id | name | price  | day\n1  | Zoë  | 1234.5 | 2024-01-02\n" +
			"2  | a, b |        | 2024-03-15\n",
		"all quoted": `"id","name","price","day"` + "\n" + `"1","Zoë","1234.5","2024-01-02"` + "\n" +
			`"2","a, b","","2024-03-15"` + "\n\"\",\"\",\"\",\"\"\n",
		"joined with cat":   replace("\n2,", "\n\ufeffid,name,price,day\n2,"),
		"day first":         replace("2024-01-02", "02/01/2024", "2024-03-15", "15/03/2024"),
		"month first":       replace("2024-01-02", "1/2/2024", "2024-03-15", "3/15/2024"),
		"month names":       replace("2024-01-02", "2 Jan 2024", "2024-03-15", "15 Mar 2024"),
		"decimal comma":     strings.Replace(semicolons, "1234.5", "1234,5", 1),
		"thousands points":  strings.Replace(semicolons, "1234.5", "1.234,5", 1),
		"thousands commas":  replace("1234.5", `"1,234.5"`),
		"full-width digits": replace("1234.5", "１２３４．５"),
		"null spelled NULL": replace(",,", ",NULL,"),
		"null spelled n/a":  replace(",,", ",n/a,"),
		"gzip":              gzipped(t, cleanCSV[:30]) + gzipped(t, cleanCSV[30:]),
		"zstd":              zstdOf(cleanCSV),
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, piped(content), Binding{}, cleanColumns, cleanRows...)
			expect(t, saved(t, "s.csv", content, plan.Source{}), bindingTo(t, cleanColumns), cleanColumns, cleanRows...)
		})
	}
	expect(t, piped(replace("id,name", "ID,Name")), bindingTo(t, cleanColumns), cleanColumns, cleanRows...)
	expect(t, saved(t, "s.parquet", cleanCSV, plan.Source{}), Binding{}, cleanColumns, cleanRows...)
}

func TestFlagsSettleWhatIsAmbiguous(t *testing.T) {
	for _, c := range []struct {
		flag, content, table string
		flags                plan.Source
		rows                 []string
	}{
		{"--encoding", must.Get(charmap.Windows1252.NewEncoder().String(cleanCSV)), "", plan.Source{Encoding: "cp1252"},
			cleanRows},
		{"--delimiter", "a;b,c\n1;2,3\n", "", plan.Source{Delimiter: ";"}, []string{`[1,2.3]`}},
		{"--skip-rows", "a,b\nid,x,y\n1,2,3\n", "", plan.Source{SkipRows: new(1)}, []string{`[1,2,3]`}},
		{"--date-order", "id,d\n1,01/02/2024\n", "", plan.Source{DateOrder: "mdy"}, []string{`[1,"2024-01-02"]`}},
		{"--date-order", "id,d\n1,24-01-31\n", "id int64, d date", plan.Source{DateOrder: "dmy"},
			[]string{`[1,"2031-01-24"]`}},
		{"--decimal-mark", "id;x\n1;1.234\n", "", plan.Source{DecimalMark: ","}, []string{`[1,1234]`}},
		{"--decimal-mark", "id;x\n1;1,234\n", "id int64, x float64", plan.Source{DecimalMark: ","},
			[]string{`[1,1.234]`}},
		{"--null-text", "id,x\n1,-\n", "id int64, x int64", plan.Source{NullText: []string{"-"}}, []string{`[1,null]`}},
		{"--null-text", "x,s\nNA,NA\n1,\"NA\"\n", "", plan.Source{NullText: []string{"NA"}},
			[]string{`[null,null]`, `[1,"NA"]`}},
		{"--escape", `id,v,p` + "\n" + `1,"a \"b\", c\\",C:\new`, "", plan.Source{Escape: `\`},
			[]string{`[1,"a \"b\", c\\","C:\\new"]`}},
		{"--escape", "id\tv\n1\t\"a \\\"b\\\" c\"\n", "", plan.Source{Escape: `\`}, []string{`[1,"a \"b\" c"]`}},
		{"--quote", "id\tv\n1\t\"a\n2\t5\"\n", "", plan.Source{Quote: "none"}, []string{`[1,"\"a"]`, `[2,"5\""]`}},
		{"--quote", "id|v\n1|\"a\n2|5\"\n", "", plan.Source{Quote: `"`}, []string{`[1,"a\n2|5"]`}},
		{"--quote", "id,v\n1,'it''s, a'\n", "", plan.Source{Quote: "'"}, []string{`[1,"it's, a"]`}},
		{"--repeated-header", "k,v\na,b\nk,v\n", "", plan.Source{RepeatedHeader: "keep"},
			[]string{`["a","b"]`, `["k","v"]`}},
		{"--repeated-header", "k\na\nk\n", "k string", plan.Source{RepeatedHeader: "skip"}, []string{`["a"]`}},
		{"--blank-rows", "k,v\na,b\n\n,\n", "", plan.Source{BlankRows: "keep"}, []string{`["a","b"]`, `[null,null]`}},
		{"--blank-rows", "k\na\n\n", "", plan.Source{BlankRows: "skip"}, []string{`["a"]`}},
		{"--decimal-mark", "a\tb\n1.234\t0,5\n", "", plan.Source{DecimalMark: ","}, []string{`[1234,0.5]`}},
		{"--column-type", "id,x\n1,2\n2,3\nTotal,5\n", "", plan.Source{ColumnTypes: map[string]string{"id": "string"}},
			[]string{`["1",2]`, `["2",3]`, `["Total",5]`}},
	} {
		t.Run(c.flag, func(t *testing.T) {
			expectError(t, piped(c.content), bindingTo(t, c.table), errs.Data, c.flag)
			expect(t, saved(t, "s.csv", c.content, c.flags), bindingTo(t, c.table), "", c.rows...)
		})
	}
}

func TestInference(t *testing.T) {
	for values, want := range map[string]string{
		"9|10|-3":                           "int64",
		"9223372036854775807":               "int64",
		"9223372036854775808|1":             "decimal(38,0)",
		strings.Repeat("9", 39):             "string",
		"1|2.5|1e3|NaN":                     "float64",
		"0.10000000000000001|0.3":           "float64",
		"12345678901234567.89|1":            "decimal(38,2)",
		"9007199254740993|0.5":              "decimal(38,1)",
		"1|007":                             "string",
		"+4915112345678":                    "string",
		"192.168.100.200":                   "string",
		"1.2.10|1.3.11":                     "string",
		"12E999":                            "string",
		`"1,2"|3`:                           "string",
		"(7.25)|7.25-|1":                    "float64",
		"(1)|2-":                            "string",
		"true|FALSE":                        "boolean",
		"yes|no":                            "string",
		"true|1":                            "string",
		"NA":                                "string",
		"Nan":                               "string",
		"|":                                 "null",
		`""`:                                "string",
		"2024-01-02|2024-01-02 10:00:00":    "timestamp_ntz",
		"2024-01-02T10:00:00+02:00":         "timestamp",
		"2024-01-02|2024-02-30":             "string",
		strings.Repeat("1|", 300_000) + "x": "string",
	} {
		got, err := read(t, piped("id,v\n1,"+strings.ReplaceAll(values, "|", "\n1,")), Binding{})
		if err != nil || got.columns != "id int64, v "+want {
			t.Errorf("%.40s: got %s, %v; want %s", values, got.columns, err, want)
		}
	}
}

func TestCSVValues(t *testing.T) {
	expect(t, piped("id,s\n1,\n2,\"\"\n3,007\n4, x \n5,\"a\"\"b\r\nc\"\n6,5\" disk\n7,NA\n"),
		bindingTo(t, "id int8, s string"), "",
		`[1,null]`, `[2,""]`, `[3,"007"]`, `[4," x "]`, `[5,"a\"b\r\nc"]`, `[6,"5\" disk"]`, `[7,"NA"]`)
	expect(t, piped("id\n1\n\n2\n"), Binding{}, "id int64", `[1]`, `[2]`)
	expect(t, piped("id\ts\n1\t\"Hi\" she said\n"), Binding{}, "", `[1,"\"Hi\" she said"]`)
	expect(t, piped(",a\n0,x\n1,y\n"), Binding{}, "column1 int64, a string", `[0,"x"]`, `[1,"y"]`)
	expect(t, piped("id,2023,2024\n1,2,3\n"), Binding{}, "id int64, 2023 int64, 2024 int64", `[1,2,3]`)
	expect(t, piped("\"a\tb\",c\n\"x\ty\",z\n"), Binding{}, "", `["x\ty","z"]`)
	expect(t, piped("PAR1,b\n1,2\n"), Binding{}, "", `[1,2]`)
	expect(t, piped("id,v\n"), bindingTo(t, "id int8"), "id int8, v null")
	expect(t, piped("a;b;c\n(1.234,50);7,25-;(3)\n"), bindingTo(t, "a float64, b decimal(6,2), c int8"), "",
		`[-1234.5,-7.25,-3]`)
	expect(t, piped("k\n2.50\n"), bindingTo(t, "k decimal(6,1)"), "", `[2.5]`)
	expect(t, piped("id,p\n1,\"{\"\"b\"\":2,\"\"c\"\":3}\"\n"), bindingTo(t, "id int8, p struct<a:int8,b:int8>"),
		"id int8, p struct<b:int8,c:int64>", `[1,{"b":2,"c":3}]`)
	// One column shows how its neighbour is written.
	expect(t, piped("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n"), Binding{}, "",
		`[1234,0.5,"2024-02-01","2024-02-13"]`)
	expect(t, piped("a,b\n1.234,1\n"), Binding{}, "", `[1.234,1]`)
	expect(t, piped("a,b\n1,\"NA\"\n2,3\n"), Binding{}, "a int64, b string", `[1,"NA"]`, `[2,"3"]`)

	got := expect(t, piped("lsn\n9\n10\nabout 11\n"), Binding{}, "lsn string", `["9"]`, `["10"]`, `["about 11"]`)
	if len(got.Warnings()) != 1 || !strings.Contains(got.Warnings()[0], `line 4: column "lsn": value "about 11"`) {
		t.Errorf("got warnings %q", got.Warnings())
	}
}

func TestAGuessHoldsForOneFile(t *testing.T) {
	const us, de = "x,day\n\"1,234.5\",12/25/2024\n\"1,234\",03/04/2024\n", "x;day\n1,5;25/04/2024\n1,234;03/04/2024\n"
	for _, table := range []string{"", "x float64, day date"} {
		expect(t, paths(writeFiles(t, "de.csv", de, "us.csv", us)), bindingTo(t, table), "x float64, day date",
			`[1.5,"2024-04-25"]`, `[1.234,"2024-04-03"]`, `[1234.5,"2024-12-25"]`, `[1234.0,"2024-03-04"]`)
		for flag, open := range map[string]string{
			"--decimal-mark": "x,day\n\"1,234\",2024-01-01\n",
			"--date-order":   "x,day\n1,03/04/2024\n",
		} {
			expectError(t, paths(writeFiles(t, "de.csv", de, "us.csv", open)), bindingTo(t, table), errs.Data,
				"us.csv line 2", flag)
		}
	}
}

func TestQuotedNullTextDependsOnTheWholeFile(t *testing.T) {
	filler := strings.Repeat(`"1","x"`+"\n", 100_000)
	for last, want := range map[string]string{`"2",NA`: `[0,"NA"]`, `"2","NA"`: `[0,null]`} {
		flags := piped(`"id","code"` + "\n" + `"0","NA"` + "\n" + filler + last + "\n")
		flags.NullText = []string{"NA"}
		got := must.Get(read(t, flags, Binding{})).rows
		arrowtest.Equal(t, []string{got[0], got[len(got)-1]}, []string{want, `[2,null]`})
	}
}

func TestSkippedLinesThatCouldBeRowsAreTold(t *testing.T) {
	got := expect(t, piped("id,v\n1,a\n\n,\nid,v\n,\n"), Binding{}, "", `[1,"a"]`).Warnings()
	if len(got) != 2 || !strings.Contains(got[0], "line 4: skipped a line that is blank (2 in all); --blank-rows") ||
		!strings.Contains(got[1], "line 5: skipped a line that is the same as the header") {
		t.Errorf("got warnings %q", got)
	}
}

func TestDumps(t *testing.T) {
	const table = "id int64, v string, b binary"
	for name, c := range map[string]struct{ quote, row string }{
		"PostgreSQL":    {"", `%d` + "\t" + `"a\tb\r\nc\\N` + "\t" + `\\x00ff` + "\n%[1]d\t\t" + `\N` + "\n"},
		"MySQL":         {"none", "%d\t\"a\\\tb\r\\\nc\\\\N\t\\\\x00ff\n%[1]d\t\t\\N\n"},
		"MySQL, quoted": {`"`, "%d\t\"\\\"a\tb\r\\\nc\\\\N\"\t\"\\\\x00ff\"\n%[1]d\t\"\"\t\\N\n"},
	} {
		t.Run(name, func(t *testing.T) {
			content, want := []byte("id\tv\tb\n"), []string(nil)
			for id := range 40_000 { // several chunks
				content = fmt.Appendf(content, c.row, id)
				want = append(want, fmt.Sprintf(`[%d,"\"a\tb\r\nc\\N","\\x00ff"]`, id), fmt.Sprintf(`[%d,"",null]`, id))
			}
			flags := piped(string(content))
			flags.Quote, flags.Escape = c.quote, `\`
			expect(t, flags, bindingTo(t, table), table, want...)
		})
	}
	dump := func(content string) plan.Source { return saved(t, "s.tsv", content, plan.Source{Escape: `\`}) }
	expect(t, dump("a\tb\n1\tx\n\\.\n\n"), Binding{}, "", `[1,"x"]`)
	expectError(t, dump("a\tb\n1\tx\\"), Binding{}, errs.Data, "line 2", "cut short")
	expectError(t, dump("a\tb\n1\t\"\"\n"), Binding{}, errs.Data, "line 2", "--quote")
}

func TestAHeaderOfGroupsSuggestsSkippingIt(t *testing.T) {
	got := must.Get(read(t, piped("Who,,What,\nid,name,price,day\n1,a,2,b\n"), Binding{}))
	if len(got.Warnings()) == 0 || !strings.Contains(got.Warnings()[0], "--skip-rows") {
		t.Errorf("got warnings %q", got.Warnings())
	}
}

func TestTextTakesTheTypesOfAFileBesideIt(t *testing.T) {
	typed := arrowtest.Batch(t, "n int8, price decimal(10,2), at timestamp", `[1,2.5,"2024-01-02T03:00:00Z"]`)
	folder := writeFiles(t, "a.parquet", parquetOf(t, 10, typed), "b.csv", "n,price,at\n300,0.1,2024-01-02 04:00\n")
	got := must.Get(read(t, paths(folder), Binding{}))
	if want := "n int64, price decimal(10,2), at timestamp"; got.columns != want {
		t.Errorf("got %s, want %s", got.columns, want)
	}
}

func TestCSVRefusals(t *testing.T) {
	for content, want := range map[string]string{
		"id,a\n1,x\n2\n":                     "line 3: the row has 1 field, but the header has 2",
		"id,a\n1,x,y\n2,x,y\n":               "line 2: the row has 3 fields",
		"id,a\r1,x\r2\r":                     "line 3:",
		"id,a\n1,\"x\n2,y\n":                 "line 2: a quote is never closed",
		"id,a\n1,\"x\"y\n":                   "line 2: text follows a closing quote",
		"id,id\n1,2\n":                       `two columns named "id"`,
		"title\n\nid,a\n1,\"x\ny\"\n\nq,z\n": `line 7: column "id": value "q"`,
		"id\n1\n300\n":                       `line 3: column "id": value "300" does not fit int8`,
		"\n \n":                              "no header",
		"\xff\xfei\x00d\x00\n\x001":          "cut short",
		gzipped(t, cleanCSV)[:40]:            "cut short",
		zstdOf(cleanCSV)[:40]:                "cut short",
		strings.Repeat("a,", text.MaxColumns+1) + "\n1\n":             "limit of 10000 columns",
		"id,a\n1,\"" + strings.Repeat("x", text.MaxRecordBytes+1<<20): "line 2: the record is longer than the limit",
	} {
		expectError(t, piped(content), bindingTo(t, "id int8"), errs.Data, "standard input", want)
	}
	expectError(t, piped("id,ID\n1,2\n"), bindingTo(t, "id int8"), errs.Data, "both match", "--rename")
}

// Records with quotes and line ends in them must survive being cut into chunks anywhere.
func TestLargeCSVIsCutBetweenRecords(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "longer text", `"`, ",", "\n", "\r\n", " ", "é", "\t"}
	var content strings.Builder
	content.WriteString("id,s\r\n")
	var want []string
	lastLine := 0
	for id, line := 0, 2; content.Len() < 3<<20; id++ {
		value := "x"
		for range r.IntN(12) {
			value += pieces[r.IntN(len(pieces))]
		}
		if id == 1000 {
			value = strings.Repeat("wide\n", 200_000)
		}
		want = append(want, fmt.Sprintf("[%d,%s]", id, strconv.Quote(value)))
		if strings.ContainsAny(value, ",\n") {
			value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
		}
		fmt.Fprintf(&content, "%d,%s\r\n", id, value)
		lastLine, line = line, line+1+strings.Count(value, "\n")
	}
	expect(t, piped(content.String()), Binding{}, "id int64, s string", want...)

	rows := bound(t, newPool(t, memlimit.DefaultMemPoolSize), piped(content.String()), Binding{})
	last := len(rows.Parts()) - 1
	if got, want := rows.Locate(last, rows.Parts()[last]-1).String(),
		fmt.Sprint("standard input line ", lastLine); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
