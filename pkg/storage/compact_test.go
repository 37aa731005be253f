package storage_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

// fragmented returns an indexed dataset of three rows, in three files and a deletion vector.
func fragmented(t *testing.T) *blobtest.Memory {
	store := blobtest.NewMemory()
	d, settings := datasettest.On(t, store), storage.Settings{WriteMode: storage.DeletionVectors}
	d.Upsert(settings, `[1,"a"]`, `[2,"b"]`)
	must.Get(d.CreateIndex(t.Context(), nil))
	d.Upsert(settings, `[3,"c"]`)
	d.Upsert(settings, `[1,"new"]`)
	return store
}

// racedStore lets a rival act just before the first commit.
type racedStore struct {
	blob.Store
	rival func()
}

func (s racedStore) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if strings.HasPrefix(name, "_delta_log") {
		s.rival()
	}
	return s.Store.PutIfAbsent(ctx, name, data)
}

func TestCompactRetriesALostRaceAndKeepsTheIndex(t *testing.T) {
	store := fragmented(t)
	rival := sync.OnceFunc(func() { datasettest.On(t, store).Upsert(storage.Settings{}, `[3,"rival"]`) })
	d := datasettest.On(t, racedStore{store, rival})
	result := must.Get(d.Compact(t.Context(), storage.CompactOptions{}))
	if !result.Committed || result.Attempts != 2 || result.FilesAdded != 1 || result.Rows != 3 || result.Version != 4 {
		t.Fatalf("got %+v", result)
	}
	d.Check(`[1,"new"]`, `[2,"b"]`, `[3,"rival"]`)
	if index := must.Get(d.Indexes(t.Context()))[0]; index.CoveredFiles != 1 || index.Files != 1 {
		t.Fatalf("the index is %+v", index)
	}
	if again := must.Get(d.Compact(t.Context(), storage.CompactOptions{})); again.Committed || again.Version != 4 {
		t.Fatalf("a second compaction gives %+v", again)
	}
}

func TestVerifyReturnsItsReportWithTheError(t *testing.T) {
	store := fragmented(t)
	lost := store.Names()[slices.IndexFunc(store.Names(), func(name string) bool {
		return strings.HasPrefix(name, "part-")
	})]
	must.Succeed(store.Delete(t.Context(), lost))
	report, err := datasettest.On(t, store).Verify(t.Context())
	must.Fail(t, err, errs.Data, lost)
	if !slices.ContainsFunc(report.Problems, func(p storage.Problem) bool { return p.File == lost }) ||
		report.Files != 3 {
		t.Fatalf("got %+v", report)
	}
	_, err = datasettest.On(t, blobtest.NewMemory()).Verify(t.Context())
	must.Fail(t, err, errs.Usage, "no dataset")
}
