package exec_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func scanWhere(t *testing.T, dataset *storage.Dataset, where string) []string {
	t.Helper()
	rows, err := dataset.Scan(t.Context(), storage.ScanOptions{Where: where})
	return drain(t, rows, err)
}

func TestAFollowerEndsEqual(t *testing.T) {
	const where = "v % 3 != 0"
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, folder := rand.New(rand.NewPCG(seed, 13)), t.TempDir()
			bronze, silver := must.Get(storage.Open(t.Context(), folder, storage.Options{})), inMemory(t)
			settings := storage.Settings{ChangeFeed: new(seed&1 != 0), WriteMode: storage.Rewrite}
			if seed&2 != 0 {
				settings.WriteMode = storage.DeletionVectors
			}
			if seed&4 != 0 {
				settings.PartitionBy = []string{"p"}
			}
			for step := range 15 {
				var rows []string
				for _, id := range random.Perm(40)[:10] {
					rows = append(rows, fmt.Sprintf("[%d,%d,%d]", id, random.IntN(9), random.IntN(2)))
				}
				request := plan.Request{On: []string{"id"}, Settings: settings}
				request.Source = rowsOf(t, "id int64, v int64, p int64", strings.Join(rows, " "))
				request.WhenMatched = clauses("delete if source.v = 0",
					fmt.Sprintf("update set id = target.id + %d if source.v = 1", 100*(step+1)), "update")
				request.WhenNotMatched = clauses("insert")
				version := merge(t, bronze, request).Version
				switch random.IntN(8) {
				case 0:
					must.Get(bronze.Compact(t.Context(), storage.CompactOptions{SortBy: []string{"v"}}))
				case 1:
					must.Get(bronze.Restore(t.Context(), storage.At{Version: new(random.Int64N(version + 1))}))
				}
				if random.IntN(3) == 0 {
					following := plan.Request{Source: plan.Source{Paths: []string{folder}}, SourceWhere: where}
					must.Get(exec.Apply(t.Context(), silver, following))
					arrowtest.EqualUnordered(t, scan(t, silver), scanWhere(t, bronze, where))
				}
			}
		})
	}
}

func TestSourceWhereOverManyParts(t *testing.T) {
	// One part loses no row, one all of them, and the others some.
	const rows, where = 400_000, "id < 140000 or id > 280000 and v % 7 = 0"
	text := []byte("id,v\n")
	for id := range rows {
		text = fmt.Appendf(text, "%d,%d\n", id, id*31%1000)
	}
	csv, folder := filepath.Join(t.TempDir(), "rows.csv"), t.TempDir()
	if err := os.WriteFile(csv, text, 0o600); err != nil {
		t.Fatal(err)
	}
	whole := must.Get(storage.Open(t.Context(), folder, storage.Options{}))
	merge(t, whole, plan.Request{On: []string{"id"}, Source: plan.Source{Paths: []string{csv}}})
	want := scanWhere(t, whole, where)
	for _, path := range []string{csv, folder, filepath.Join(folder, "*.parquet")} {
		some := inMemory(t)
		merge(t, some, plan.Request{On: []string{"id"}, Source: plan.Source{Paths: []string{path}}, SourceWhere: where})
		arrowtest.EqualUnordered(t, scan(t, some), want)
	}
}
