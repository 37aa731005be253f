package exec_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/format/render"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// requireCopies fails if some work allocates more than so many copies of a size.
func requireCopies(t *testing.T, most float64, size int, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if copies := float64(after.TotalAlloc-before.TotalAlloc) / float64(size); copies > most {
		t.Errorf("it made %.1f copies of the large values, not at most %.1f", copies, most)
	}
}

// Row 2 stays small, 3 becomes large, 4 stays large, 5 becomes small and 6 is new. Row 1 is deleted.
func TestLargeValuesAreMergedWithFewCopies(t *testing.T) {
	value := func(word string) string { return strings.Repeat(word, large.Bytes/len(word)+1) }
	quoted := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	old := map[int64]string{1: "a", 2: "b", 3: "c", 4: value("old"), 5: value("gone")}
	want := map[int64]string{2: "B", 3: value("é, \"so\"\n€"), 4: value("new"), 5: "E", 6: value("added")}
	sourceOf := func(rows map[int64]string) plan.Source {
		data, path := []byte("id,part,v\n"), filepath.Join(t.TempDir(), "rows.csv")
		for id := range int64(7) {
			if v, ok := rows[id]; ok {
				data = fmt.Appendf(data, "%d,%d,%s\n", id, id%2, quoted(v))
			}
		}
		must.Succeed(os.WriteFile(path, data, 0o600))
		return plan.Source{Paths: []string{path}}
	}
	open := func() *storage.Dataset { return must.Get(storage.Open(t.Context(), t.TempDir(), storage.Options{})) }
	changes, first := open(), sourceOf(old)
	must.Get(exec.Merge(t.Context(), changes, plan.Request{On: []string{"id"}, Source: sourceOf(want)}))
	for name, settings := range map[string]storage.Settings{
		"rewrite": {}, "vectors": {WriteMode: storage.DeletionVectors, PartitionBy: []string{"part"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := open()
			must.Get(exec.Merge(t.Context(), d, plan.Request{On: []string{"id"}, Source: first, Settings: settings}))
			rows := must.Get(changes.Scan(t.Context(), storage.ScanOptions{}))
			defer rows.Release()
			request := plan.Request{Source: plan.Source{Reader: rows}}
			request.WhenNotMatchedBySource = []plan.Clause{{Action: plan.Delete}}
			requireCopies(t, 4, 3*large.Bytes, func() { must.Get(exec.Merge(t.Context(), d, request)) })
			requireValues(t, d, want)
		})
	}
	for _, format := range []render.Format{render.CSV, render.JSONL} {
		t.Run(string(format), func(t *testing.T) {
			rows, path := must.Get(changes.Scan(t.Context(), storage.ScanOptions{})), filepath.Join(t.TempDir(), "f")
			defer rows.Release()
			var out bytes.Buffer
			must.Get(render.Write(&out, rows, render.Options{Format: format}))
			must.Succeed(os.WriteFile(path, out.Bytes(), 0o600))
			d, source := open(), plan.Source{Paths: []string{path}}
			must.Get(exec.Merge(t.Context(), d, plan.Request{On: []string{"id"}, Source: source}))
			requireValues(t, d, want)
		})
	}
}

func requireValues(t *testing.T, d *storage.Dataset, want map[int64]string) {
	t.Helper()
	rows, count := must.Get(d.Scan(t.Context(), storage.ScanOptions{})), 0
	defer rows.Release()
	for rows.Next() {
		values := rows.RecordBatch().Column(2).(*array.String)
		for i, id := range rows.RecordBatch().Column(0).(*array.Int64).Int64Values() {
			count++
			if values.Value(i) != want[id] {
				t.Errorf("row %d has %d bytes, %.20q", id, values.ValueLen(i), values.Value(i))
			}
		}
	}
	if rows.Err() != nil || count != len(want) {
		t.Fatalf("%d rows, and %v", count, rows.Err())
	}
}
