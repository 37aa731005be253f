package source

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/render"
	"mergeinsert/internal/format/text"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

var (
	hostileNames = []string{
		"id", "key", "value", "a b", "2024", "1.5", "#", "# note", "{", "[]", "<html", "NA", "x,y", "p;q", "r|s",
		"t\tu", `"q"`, "two\nlines", "é", "Total", "PAR1", "%PDF-", "sep=x",
	}
	hostileValues = []string{
		"", " ", " x ", "NA", "NULL", `\N`, "None", "007", "1,5", "1.234", "01/02/2024", "true", "Total", "# note",
		"Sales report", "sep=;", `"`, `""`, `"x"`, `5" disk`, `\"`, `a\`, "\n", "\r", "\r\n", "a\nb\tc", "x\ty\nz",
		",", ";", "|", "\t", "a;b\nc;d\ne;f", "\ufeffid", "\x1a", "{}", `[{"a":1}]`, `\.`, text.FailureMarker[1:],
	}
)

// hostileTable returns rows of any types whose text resembles what a reader of CSV takes for layout or for null.
func hostileTable(r *rand.Rand) arrow.RecordBatch {
	width, rows := 1+r.IntN(4), 1+r.IntN([]int{3, 12, 150}[r.IntN(3)])
	// A row is random, all null, or like the header.
	kinds := make([]int, rows)
	for i := range kinds {
		kinds[i] = r.IntN(8)
	}
	fields, columns := make([]arrow.Field, width), make([]arrow.Array, width)
	for i, n := range r.Perm(len(hostileNames))[:width] {
		texts, typed := array.NewStringBuilder(memory.DefaultAllocator), make([]int32, rows)
		for row, kind := range kinds {
			typed[row] = int32(row)
			switch {
			case kind == 0 || kind > 1 && r.IntN(6) == 0:
				texts.AppendNull()
				typed[row] = int32(rows)
			case kind == 1:
				texts.Append(hostileNames[n])
			default:
				texts.Append(hostileValues[r.IntN(len(hostileValues))])
			}
		}
		columns[i] = texts.NewArray()
		if r.IntN(3) == 0 {
			dataType := arrowtest.RandomType(r, 2)
			values := []arrow.Array{arrowtest.RandomArray(r, dataType, rows, 0.1), batch.Nulls(dataType, 1)}
			columns[i] = batch.Take(must.Get(array.Concatenate(values, memory.DefaultAllocator)), typed)
		}
		fields[i] = arrow.Field{Name: hostileNames[n], Type: columns[i].DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(rows))
}

func exported(rows array.RecordReader, format render.Format) (string, error) {
	var out strings.Builder
	_, err := render.Write(&out, rows, render.Options{Format: format})
	return out.String(), err
}

var exportFormats = []render.Format{render.CSV, render.TSV, render.JSONL, render.Parquet, render.Arrow}

func TestAnExportReadsBackTheSame(t *testing.T) {
	for seed := range uint64(600) {
		table := hostileTable(rand.New(rand.NewPCG(seed, 0)))
		binding := Binding{Table: table.Schema()}
		allText := !slices.ContainsFunc(table.Schema().Fields(),
			func(f arrow.Field) bool { return !text.IsText(f.Type) })
		format := exportFormats[seed%uint64(len(exportFormats))]
		content := must.Get(exported(must.Get(array.NewRecordReader(table.Schema(), []arrow.RecordBatch{table})),
			format))
		got, err := read(t, piped(content), binding)
		if allText && err != nil && strings.Contains(err.Error(), "as every column is text") {
			// CSV has no way to set such a row apart, so the flags that the error names have to.
			flags := piped(content)
			flags.BlankRows, flags.RepeatedHeader = "keep", "keep"
			got, err = read(t, flags, binding)
		}
		if want := arrowtest.Rows(table); err != nil || !slices.Equal(got.rows, want) {
			t.Errorf("seed %d, %s: %v\n%.300q\ngot  %.300s\nwant %.300s", seed, format, err, content,
				fmt.Sprint(got.rows), fmt.Sprint(want))
		}
	}
}

// failingReader fails after its batches.
type failingReader struct{ array.RecordReader }

func (failingReader) Err() error { return errors.New("a data file is damaged") }

// writes keeps all that was written up to the end of each write.
type writes []string

func (w *writes) Write(data []byte) (int, error) {
	if len(*w) == 0 {
		*w = writes{string(data)}
	} else {
		*w = append(*w, (*w)[len(*w)-1]+string(data))
	}
	return len(data), nil
}

func TestAFailedExportIsRefused(t *testing.T) {
	for _, columns := range []string{"id int64", "id int64, v string"} {
		rows := make([]string, 3000)
		for i := range rows {
			rows[i] = fmt.Sprintf(`[%d,"text"]`, i)
			if !strings.Contains(columns, ",") {
				rows[i] = fmt.Sprintf("[%d]", i)
			}
		}
		table := arrowtest.Batch(t, columns, rows...)
		for _, format := range []render.Format{render.CSV, render.TSV, render.JSONL, render.Parquet} {
			var out writes
			reader := failingReader{must.Get(array.NewRecordReader(table.Schema(), []arrow.RecordBatch{table}))}
			if _, err := render.Write(&out, reader, render.Options{Format: format}); err == nil {
				t.Fatal("the export did not fail")
			}
			// A process may be killed after any write. A single column of CSV only shows that by its last line end.
			if len(out) > 0 && table.NumCols() == 1 && format != render.JSONL {
				out = out[len(out)-1:]
			}
			for _, content := range out {
				expectError(t, piped(content), Binding{}, errs.Data, "standard input")
			}
		}
	}
}
