package iceberg_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/storage"
)

// manifestCounter counts the manifests that are opened.
type manifestCounter struct {
	blob.Store
	opened atomic.Int64
}

func (c *manifestCounter) Open(ctx context.Context, name string, size int64) (blob.Reader, error) {
	if strings.HasSuffix(name, ".avro") && !strings.Contains(name, "snap-") {
		c.opened.Add(1)
	}
	return c.Store.Open(ctx, name, size)
}

func TestManifestsArePrunedByTheirPartitions(t *testing.T) {
	const commits = 40
	for _, term := range []string{"id", "truncate(10,id)", "bucket(1000,id)"} {
		store := &manifestCounter{Store: blobtest.NewMemory()}
		d := datasettest.On(t, store)
		rows := []string{`[0,"old"]`}
		d.Upsert(storage.Settings{
			TableFormat: storage.Iceberg, PartitionBy: []string{term}, WriteMode: storage.DeletionVectors,
		}, rows[0])
		unmerged := map[string]string{"commit.manifest-merge.enabled": "false"}
		must.Get(d.Set(t.Context(), storage.SetOptions{Property: unmerged}))
		for i := 1; i < commits; i++ {
			rows = append(rows, fmt.Sprintf(`[%d,"old"]`, 10*i))
			d.Upsert(storage.Settings{}, rows[i])
		}
		rows[7] = `[70,"new"]`
		store.opened.Store(0)
		result := d.Upsert(storage.Settings{}, rows[7])
		// One is read and then rewritten.
		if opened := store.opened.Swap(0); result.Updated != 1 || opened != 2 {
			t.Errorf("by %s, a merge updated %d rows and opened %d manifests", term, result.Updated, opened)
		}
		found := d.Drain(must.Get(d.Scan(t.Context(), storage.ScanOptions{Where: "id = 70"})))
		arrowtest.Equal(t, found, rows[7:8])
		if opened := store.opened.Load(); opened != 1 {
			t.Errorf("by %s, a scan opened %d manifests", term, opened)
		}
		d.Check(rows...)
	}
}
