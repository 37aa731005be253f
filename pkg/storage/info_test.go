package storage_test

import (
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/storage"
)

func TestInfoAndHistory(t *testing.T) {
	d := datasettest.On(t, blobtest.NewMemory())
	d.Upsert(storage.Settings{WriteMode: storage.DeletionVectors}, `[1,"a"]`, `[2,"a"]`, `[3,"a"]`, `[4,"a"]`)
	d.Upsert(storage.Settings{}, `[1,"b"]`, `[5,"b"]`)
	if info := must.Get(d.Info(t.Context(), storage.At{})); info.Version != 1 || info.Rows != 5 ||
		info.DeletedRows != 1 ||
		info.Files != 2 || info.Bytes == 0 || len(info.Schema) != 2 || info.Key[0] != "id" {
		t.Errorf("%+v", info)
	}
	if info := must.Get(d.Info(t.Context(), storage.At{Version: new(int64(0))})); info.Rows != 4 {
		t.Errorf("%+v", info)
	}
	history := must.Get(d.History(t.Context(), 0))
	if len(history) != 2 || history[0].Version != 1 || history[0].Operation != "MERGE" ||
		history[0].Metrics["numTargetRowsUpdated"] != 1 ||
		history[0].FilesAdded != 2 || history[0].FilesRemoved != 1 {
		t.Errorf("%+v", history)
	}
	if latest := must.Get(d.History(t.Context(), 1)); len(latest) != 1 ||
		!latest[0].Timestamp.Equal(history[0].Timestamp) {
		t.Errorf("%+v", latest)
	}
}
