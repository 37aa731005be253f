package render

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func readerOf(batches ...arrow.RecordBatch) array.RecordReader {
	return must.Get(array.NewRecordReader(batches[0].Schema(), batches))
}

func written(options Options, batches ...arrow.RecordBatch) string {
	var out strings.Builder
	must.Get(Write(&out, readerOf(batches...), options))
	return out.String()
}

func TestTextFormats(t *testing.T) {
	rows := arrowtest.Batch(t, "id int64, v string, l list<int64>",
		`[1, "a,\"b\"", [1, null]]`, `[20, "", []]`, `[null, null, null]`, `[3, " 日本\n\u001b", [7]]`)
	for options, want := range map[Options]string{
		{Format: CSV}: "id,v,l\n1,\"a,\"\"b\"\"\",\"[1,null]\"\n" +
			"20,\"\",[]\n\"\",,\n3,\" 日本\n\x1b\",[7]\n",
		{Format: TSV, Terminal: true}: "id\tv\tl\n1\t\"a,\"\"b\"\"\"\t\"[1,null]\"\n" +
			"20\t\"\"\t[]\n\"\"\t\t\n3\t\" 日本\\n\\x1b\"\t[7]\n",
		{Format: JSONL}: `{"id":1,"v":"a,\"b\"","l":[1,null]}
{"id":20,"v":"","l":[]}
{"id":null,"v":null,"l":null}
{"id":3,"v":" 日本\n\u001b","l":[7]}
`,
		{Format: Table}: `  id  v            l
----  -----------  --------
   1  a,"b"        [1,null]
  20               []
NULL  NULL         NULL
   3   日本\n\x1b  [7]
`,
	} {
		if got := written(options, rows); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", options.Format, got, want)
		}
	}
}

func TestLargeValuesAreSpelledAsOthersAre(t *testing.T) {
	const words = "a\"é€\x01\xff"
	times := large.Bytes/len(words) + 1
	text := strings.Repeat(words, times)
	rows := array.NewRecordBatch(arrowtest.Schema(t, "t string, n int64, b binary"), []arrow.Array{
		batch.Repeat(arrow.BinaryTypes.String, text, 1), batch.Nulls(arrow.PrimitiveTypes.Int64, 1),
		batch.Repeat(arrow.BinaryTypes.Binary, text, 1),
	}, 1)
	digits := strings.Repeat("6122c3a9e282ac01ff", times)
	for format, want := range map[Format]string{
		CSV:   "t,n,b\n\"" + strings.ReplaceAll(text, `"`, `""`) + `",,"\x` + digits + "\"\n",
		JSONL: `{"t":"` + strings.Repeat(`a\"é€\u0001\ufffd`, times) + `","n":null,"b":"\\x` + digits + "\"}\n",
	} {
		if got := written(Options{Format: format}, rows); got != want {
			t.Errorf("%s has %d bytes, not %d: %.80q", format, len(got), len(want), got)
		}
	}
}

func TestTableStreamsPastTheRowsThatSetItsWidths(t *testing.T) {
	narrow := arrowtest.Batch(t, "v string", `["a"]`)
	batches := make([]arrow.RecordBatch, measuredCells+1)
	for i := range batches {
		batches[i] = narrow
	}
	batches[measuredCells] = arrowtest.Batch(t, "v string", `["wider"]`)
	if got := written(Options{Format: Table}, batches...); got != "v\n-\n"+strings.Repeat("a\n",
		measuredCells)+"wider\n" {
		t.Errorf("got %d bytes: %.20q...", len(got), got)
	}
}

func TestSafeText(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Safe("plain é 日本"), "plain é 日本"},
		{Safe("\x1b]0;\a\r\n\x7f\u009b\u202e\xff"), `\x1b]0;\a\r\n\x7f\u009b\u202e\xff`},
		{SafeLines("a\tb\nc"), "a\\tb\nc"},
		{SafeJSON("\"\u009b\u202e\"\n"), `"\u009b\u202e"` + "\n"},
		{Cell(strings.Repeat("a", widestCell)), strings.Repeat("a", widestCell)},
		{Cell(strings.Repeat("a", 1<<20)), strings.Repeat("a", widestCell-1) + "…"},
		{Columns([][]string{{"a\n", "b"}, {"日本語", "c"}}), "a\\n     b\n日本語  c\n"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func readArrowFile(path string) (batches []arrow.RecordBatch) {
	file := must.Get(ipc.NewFileReader(bytes.NewReader(must.Get(os.ReadFile(path)))))
	for i := range file.NumRecords() {
		batches = append(batches, must.Get(file.RecordBatchAt(i)))
	}
	return batches
}

func readParquetFile(t *testing.T, path string) (batches []arrow.RecordBatch) {
	table := must.Get(pqarrow.ReadTable(t.Context(), bytes.NewReader(must.Get(os.ReadFile(path))), nil,
		pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	for reader := array.NewTableReader(table, -1); reader.Next(); {
		reader.RecordBatch().Retain()
		batches = append(batches, reader.RecordBatch())
	}
	return batches
}

func TestArrowsReadersGetTheSameRows(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		schema := arrow.NewSchema([]arrow.Field{
			{Name: "a", Type: arrowtest.RandomType(random, 0), Nullable: true},
			{Name: "b", Type: arrowtest.RandomType(random, 2), Nullable: true},
		}, nil)
		batches := []arrow.RecordBatch{arrowtest.RandomBatch(random, schema, 50, 0.2),
			arrowtest.RandomBatch(random, schema, 7, 0.2)}
		path := filepath.Join(t.TempDir(), "out")
		must.Get(Export(path, readerOf(batches...), Options{Format: Arrow}))
		arrowtest.Equal(t, arrowtest.Rows(readArrowFile(path)...), arrowtest.Rows(batches...))
		must.Get(Export(path, readerOf(batches...), Options{Format: Parquet}))
		arrowtest.Equal(t, arrowtest.Rows(readParquetFile(t, path)...), arrowtest.Rows(batches...))
	}
}

// dictionaryBatch has one column, with a dictionary of its own.
func dictionaryBatch(values ...string) arrow.RecordBatch {
	dataType := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	builder := array.NewDictionaryBuilder(memory.DefaultAllocator, dataType).(*array.BinaryDictionaryBuilder)
	for _, value := range values {
		_ = builder.AppendString(value) // the values are few enough
	}
	builder.AppendNull()
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: dataType, Nullable: true}}, nil)
	return array.NewRecordBatch(schema, []arrow.Array{builder.NewArray()}, -1)
}

func TestArrowFileJoinsTheDictionariesOfItsBatches(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.arrow")
	batches := []arrow.RecordBatch{dictionaryBatch("a", "b", "a"), dictionaryBatch(), dictionaryBatch("c", "b")}
	must.Get(Export(path, readerOf(batches...), Options{Format: Arrow}))
	read := readArrowFile(path)
	var values []string
	for _, rows := range read {
		values = append(values, string(must.Get(rows.Column(0).MarshalJSON())))
	}
	arrowtest.Equal(t, values, []string{`["a","b","a",null]`, `[null]`, `["c","b",null]`})
	if !read[0].Schema().Equal(batches[0].Schema()) {
		t.Errorf("the schema is %s", read[0].Schema())
	}

	_, err := Export(path, readerOf(batches...), Options{Format: Arrow, Limits: memlimit.Limits{MaxTempDirSize: 10}})
	if errs.KindOf(err) != errs.Limit {
		t.Errorf("past the temp limit: %v", err)
	}
	for i := range 126 {
		batches = append(batches, dictionaryBatch(fmt.Sprint(i)))
	}
	if _, err := Export(path, readerOf(batches...), Options{Format: Arrow}); errs.KindOf(err) != errs.Data {
		t.Errorf("with 129 values for an int8: %v", err)
	}
}

func TestDirectoryExportIsCutIntoParts(t *testing.T) {
	defer func(size int64) { partBytes = size }(partBytes)
	partBytes = 8
	directory := filepath.Join(t.TempDir(), "new", "out") + "/"
	batch := func(id string) arrow.RecordBatch { return arrowtest.Batch(t, "id int64", "["+id+"]") }
	if count := must.Get(Export(directory, readerOf(batch("10"), batch("20"), batch("30")),
		Options{Format: CSV})); count != 3 {
		t.Errorf("it counts %d rows", count)
	}
	var files []string
	for _, entry := range must.Get(os.ReadDir(directory)) {
		files = append(files, entry.Name()+" "+string(must.Get(os.ReadFile(directory+entry.Name()))))
	}
	arrowtest.Equal(t, files, []string{"part-00000.csv id\n10\n20\n", "part-00001.csv id\n30\n"})
}

type failingReader struct{ array.RecordReader }

var errBroken = errors.New("broken")

func (failingReader) Err() error { return errBroken }

func TestFailedExportLeavesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("old.csv", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"old.csv", "new.csv", "folder/"} {
		if _, err := Export(path, failingReader{readerOf(arrowtest.Batch(t, "id int64", "[1]"))},
			Options{Format: CSV}); !errors.Is(err, errBroken) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if entries := must.Get(os.ReadDir(".")); len(entries) != 1 || string(must.Get(os.ReadFile("old.csv"))) != "old" {
		t.Errorf("it left %v", entries)
	}
}

func TestIsInsideFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.MkdirAll("t/deep", 0o777), os.Symlink("t/deep", "link")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"t": true, "t/a/b.csv": true, "link/x": true, "link/../x": true,
		"t/../x": false, "t2/x": false} {
		if IsInside(path, "t") != want {
			t.Errorf("%s: want %t", path, want)
		}
	}
}
