package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/must"
)

// TestGoldenDatasets opens what scripts/golden.sh wrote with earlier versions. The copies have new file times, as
// those of any checkout or backup do.
func TestGoldenDatasets(t *testing.T) {
	enterWorkFolder(t)
	datasets := must.Get(filepath.Glob("testdata/golden/*/*"))
	if len(datasets) == 0 {
		t.Fatal("there are no golden datasets")
	}
	if err := os.WriteFile("new.csv", []byte("id,region,total\n2,south,2.25\n3,north,3.25\n21,,21.25\n"),
		0o666); err != nil {
		t.Fatal(err)
	}
	for _, dataset := range datasets {
		t.Run(strings.TrimPrefix(dataset, "testdata/golden/"), func(t *testing.T) {
			expect := func(line, want string) {
				t.Helper()
				args := strings.Fields(strings.Replace(line, "DATASET", dataset, 1))
				if stdout, stderr, code := capture(args...); code != exitDone || stderr != "" ||
					!strings.Contains(stdout, want) {
					t.Fatalf("%s: exit %d with %s%s; want %q", line, code, stdout, stderr, want)
				}
			}
			expectRows := func(changed ...string) {
				t.Helper()
				want := append([]string{"id,region,total", "1,north,1.50"}, changed...)
				for id := 4; id <= 20; id++ {
					want = append(want, fmt.Sprintf("%d,%s,%[1]d.50", id, []string{"north", "south"}[(id-1)/10]))
				}
				got := sortedRows(output(t, "scan", dataset))
				if !slices.Equal(got, sortedRows(strings.Join(want, "\n"))) {
					t.Fatalf("the rows are %q", got)
				}
				expect("verify DATASET", "is sound")
				plan := output(t, "explain", dataset, "new.csv", "--use-index", "always")
				if !strings.Contains(plan, "IndexLookup") || strings.Contains(plan, "KeyScan") {
					t.Fatalf("the index does not cover the dataset:\n%s", plan)
				}
			}
			expectRows("2,north,200.00", "21,,21.50")
			if filepath.Base(dataset) == "checkpoint" {
				expect("merge DATASET new.csv --txn golden:8", "skipped")
			} else {
				expect("scan DATASET --version 0 --where id=2", "2,north,2.50\n")
				expect("changes DATASET --from 1 --to 1", "2,north,200.00,update_postimage,1,")
				expect("changes DATASET --from 2", "3,north,3.50,delete,2,")
			}
			expect("merge DATASET new.csv --use-index always", "1 inserted, 2 updated, 0 deleted")
			expectRows("2,south,2.25", "3,north,3.25", "21,,21.25")
		})
	}
}
