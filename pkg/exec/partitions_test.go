package exec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func TestOddPartitionValuesMergedTwiceLeaveOneRowInsideTheDataset(t *testing.T) {
	rows := func(v int) (list []string) {
		for _, p := range []string{"x y", "x%20y", "50%", "a/b", "a=b", "..", "../../../up", "/root", "é日本", "a+b",
			"A+B", "__HIVE_DEFAULT_PARTITION__"} {
			list = append(list, fmt.Sprintf("[%q,%d]", p, v))
		}
		return list
	}
	for _, mode := range writeModes {
		outer := t.TempDir()
		folder := filepath.Join(outer, "a", "b", "table")
		dataset := must.Get(storage.Open(t.Context(), folder, storage.Options{}))
		for v := range 2 {
			merge(t, dataset, plan.Request{
				Source: from(arrowtest.Batch(t, "p string, v int64", rows(v)...)), On: []string{"p"},
				Settings: storage.Settings{WriteMode: mode, PartitionBy: []string{"p"}},
			})
		}
		arrowtest.EqualUnordered(t, scan(t, dataset), rows(1))
		err := filepath.WalkDir(outer, func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !strings.HasPrefix(path, folder) {
				t.Errorf("%s lies outside the dataset", path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
