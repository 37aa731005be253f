package restore_test

import (
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func version(n int64) storage.At { return storage.At{Version: &n} }

// replay applies the change feed of one version to rows of "id, v".
func replay(t *testing.T, d *datasettest.Dataset, rows []string, version int64) (after []string) {
	counts := map[string]int{}
	for _, row := range rows {
		counts[row]++
	}
	for _, change := range d.Drain(must.Get(d.Changes(t.Context(),
		storage.ChangesOptions{From: version, To: &version}))) {
		cells := strings.Split(change, ",")
		counts[cells[0]+","+cells[1]+"]"] += map[string]int{`"insert"`: 1, `"delete"`: -1}[cells[2]]
	}
	for row, count := range counts {
		if count == 1 {
			after = append(after, row)
		} else if count != 0 {
			t.Errorf("the feed leaves %s %d times", row, count)
		}
	}
	return after
}

func TestRowsFeedAndIndex(t *testing.T) {
	for _, mode := range []storage.WriteMode{storage.Rewrite, storage.DeletionVectors} {
		d := datasettest.On(t, blobtest.NewMemory())
		d.Upsert(storage.Settings{WriteMode: mode, ChangeFeed: new(true)}, `[1,"a"]`, `[2,"a"]`, `[3,"a"]`, `[4,"a"]`,
			`[5,"a"]`, `[6,"a"]`)
		d.Upsert(storage.Settings{}, `[1,"b"]`, `[7,"b"]`)
		d.Upsert(storage.Settings{}, `[2,"c"]`)
		must.Get(d.CreateIndex(t.Context(), nil))
		for _, n := range []int64{1, 0, 2} {
			before, want := d.Rows(storage.At{}), d.Rows(version(n))
			result := must.Get(d.Restore(t.Context(), version(n)))
			d.Check(want...)
			arrowtest.EqualUnordered(t, replay(t, d, before, result.Version), want)
			if index := must.Get(d.Indexes(t.Context()))[0]; index.CoveredFiles != index.Files {
				t.Errorf("%s: %+v", mode, index)
			}
		}
		if again := must.Get(d.Restore(t.Context(), version(2))); again.Committed || again.Version != 5 {
			t.Errorf("%s: restoring the same files gave %+v", mode, again)
		}
	}
}

func TestSchemaGoesBackAndSettingsStay(t *testing.T) {
	d := datasettest.On(t, blobtest.NewMemory())
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	request := d.Request("id int64, v string, extra int64", `[2,"b",9]`)
	request.NewColumns = plan.NewColumnsAdd
	must.Get(exec.Merge(t.Context(), d.Dataset, request))
	must.Get(d.Set(t.Context(), storage.SetOptions{
		Key: []string{"extra"}, Settings: storage.Settings{WriteMode: storage.DeletionVectors},
	}))
	must.Get(d.Restore(t.Context(), version(0)))
	d.Check(`[1,"a"]`)
	if info := must.Get(d.Info(t.Context(), storage.At{})); info.WriteMode != storage.DeletionVectors ||
		info.Key[0] != "id" {
		t.Errorf("%+v", info)
	}
}

func TestRefusals(t *testing.T) {
	d := datasettest.On(t, blobtest.NewMemory())
	d.Upsert(storage.Settings{}, `[1,"a"]`)
	d.Upsert(storage.Settings{}, `[1,"b"]`)
	must.Get(d.Vacuum(t.Context(), storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true}))
	_, err := d.Restore(t.Context(), version(0))
	must.Fail(t, err, errs.Data, "-mi.parquet is missing")
	_, err = d.Restore(t.Context(), version(7))
	must.Fail(t, err, errs.Usage, "no version 7")
	must.Get(d.Set(t.Context(), storage.SetOptions{Enable: []string{"appendOnly"}}))
	d.Upsert(storage.Settings{}, `[2,"b"]`)
	_, err = d.Restore(t.Context(), version(1))
	must.Fail(t, err, errs.Data, "append-only")
	d.Check(`[1,"b"]`, `[2,"b"]`)
}
