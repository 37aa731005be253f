package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// writeFiles makes files, given as names and contents, in a new directory.
func writeFiles(t testing.TB, namesAndContents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(namesAndContents); i += 2 {
		path := filepath.Join(dir, namesAndContents[i])
		must.Succeed(os.MkdirAll(filepath.Dir(path), 0o755))
		must.Succeed(os.WriteFile(path, []byte(namesAndContents[i+1]), 0o644))
	}
	return dir
}

func parquetOf(t testing.TB, groupRows int64, rows arrow.RecordBatch) string {
	var out bytes.Buffer
	table := array.NewTableFromRecords(rows.Schema(), []arrow.RecordBatch{rows})
	must.Succeed(pqarrow.WriteTable(table, &out, groupRows, nil,
		pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	return out.String()
}

func arrowStreamOf(t testing.TB, batches ...arrow.RecordBatch) string {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(batches[0].Schema()))
	for _, rows := range batches {
		must.Succeed(w.Write(rows))
	}
	must.Succeed(w.Close())
	return out.String()
}

func arrowFileOf(t testing.TB, rows arrow.RecordBatch) string {
	var out bytes.Buffer
	w := must.Get(ipc.NewFileWriter(&out, ipc.WithSchema(rows.Schema()), ipc.WithLZ4()))
	must.Succeed(errors.Join(w.Write(rows), w.Close()))
	return out.String()
}

// outcome is all that a source gave.
type outcome struct {
	columns string
	rows    []string
	progresstest.Recorder
}

func newPool(t testing.TB, size int64) *memlimit.Pool {
	pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: size, Threads: 2}))
	t.Cleanup(func() {
		if pool.Used() != 0 {
			t.Errorf("the pool still holds %d bytes", pool.Used())
		}
	})
	return pool
}

func bindingTo(t testing.TB, table string) Binding {
	if table == "" {
		return Binding{}
	}
	return Binding{Table: arrowtest.Schema(t, table)}
}

func bound(t testing.TB, pool *memlimit.Pool, spec plan.Source, binding Binding) *Rows {
	t.Helper()
	s, err := Open(t.Context(), pool, stores.Opener{}, spec)
	must.Succeed(err)
	t.Cleanup(s.Close)
	rows, err := s.Bind(t.Context(), binding)
	must.Succeed(err)
	return rows
}

func read(t testing.TB, spec plan.Source, binding Binding) (*outcome, error) {
	got := &outcome{}
	ctx := progress.With(t.Context(), got)
	s, err := Open(ctx, newPool(t, memlimit.MinMemPoolSize), stores.Opener{}, spec)
	if err != nil {
		return got, err
	}
	defer s.Close()
	rows, err := s.Bind(ctx, binding)
	if err != nil {
		return got, err
	}
	var columns []string
	for i, field := range rows.Schema().Fields() {
		if err := rows.Unstorable(i); err != nil {
			return got, err
		}
		columns = append(columns, field.Name+" "+cast.TypeName(field.Type))
	}
	got.columns = strings.Join(columns, ", ")
	return got, eachBatch(ctx, rows, allColumns(rows),
		func(b arrow.RecordBatch) { got.rows = append(got.rows, arrowtest.Rows(b)...) })
}

func allColumns(rows *Rows) []int {
	columns := make([]int, rows.Schema().NumFields())
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func eachBatch(ctx context.Context, rows *Rows, columns []int, visit func(arrow.RecordBatch)) error {
	for part := range rows.Parts() {
		cursor, err := rows.Cursor(ctx, part, columns, true)
		if err != nil {
			return err
		}
		for err == nil {
			var next arrow.RecordBatch
			next, err = cursor.Next(1 << 20)
			if err == nil {
				visit(next)
			}
		}
		cursor.Close()
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func expect(t testing.TB, spec plan.Source, binding Binding, columns string, rows ...string) *outcome {
	t.Helper()
	got, err := read(t, spec, binding)
	must.Succeed(err)
	if columns != "" && got.columns != columns {
		t.Errorf("got columns %s\nwant %s", got.columns, columns)
	}
	arrowtest.Equal(t, got.rows, rows)
	return got
}

func expectError(t testing.TB, spec plan.Source, binding Binding, kind errs.Kind, parts ...string) {
	t.Helper()
	got, err := read(t, spec, binding)
	if err == nil {
		t.Fatalf("no error; got %s: %v", got.columns, got.rows[:min(len(got.rows), 5)])
	}
	if errs.KindOf(err) != kind || strings.Contains(err.Error(), "\n") {
		t.Errorf("got a %s error, want one line of kind %s: %v", errs.KindOf(err), kind, err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func paths(list ...string) plan.Source { return plan.Source{Paths: list} }

func piped(content string) plan.Source {
	return plan.Source{Paths: []string{"-"}, Stdin: strings.NewReader(content)}
}

// saved returns flags with one file as the source.
func saved(t testing.TB, name, content string, flags plan.Source) plan.Source {
	flags.Paths = []string{filepath.Join(writeFiles(t, name, content), name)}
	return flags
}
