package iceberg_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// shared is a table that we write through the public API, and another engine by editing its metadata.
type shared struct {
	*datasettest.Dataset
	t     *testing.T
	store *blobtest.Memory
}

type object = map[string]any

// newShared commits a version for each row.
func newShared(t *testing.T, rows ...string) *shared {
	s := &shared{t: t, store: blobtest.NewMemory()}
	s.Dataset = datasettest.On(t, s.store)
	for _, row := range rows {
		s.upsert(row)
	}
	return s
}

func (s *shared) upsert(rows ...string) *exec.Result {
	return s.Upsert(storage.Settings{TableFormat: storage.Iceberg, Compression: "none"}, rows...)
}

func (s *shared) metadata() (object, *catalog.Metadata) { return metadataIn(s.t, s.store) }

func metadataIn(t *testing.T, store blob.Store) (m object, recorded *catalog.Metadata) {
	recorded = must.Get(catalog.NewDirectory(store).Load(t.Context()))
	decoder := json.NewDecoder(bytes.NewReader(recorded.JSON))
	decoder.UseNumber()
	must.Succeed(decoder.Decode(&m))
	return m, recorded
}

func (s *shared) edit(change func(m object)) { editMetadata(s.t, s.store, change) }

func editMetadata(t *testing.T, store blob.Store, change func(m object)) {
	m, recorded := metadataIn(t, store)
	change(m)
	must.Get(catalog.NewDirectory(store).Commit(t.Context(), recorded, must.Get(json.Marshal(m))))
}

func snapshotOf(m object, version int) object {
	for _, entry := range m["snapshots"].([]any) {
		if fmt.Sprint(entry.(object)["sequence-number"]) == fmt.Sprint(version) {
			return entry.(object)
		}
	}
	return nil
}

func (s *shared) setRef(name, kind string, version int) {
	s.edit(func(m object) {
		id := snapshotOf(m, version)["snapshot-id"]
		m["refs"].(object)[name] = object{"snapshot-id": id, "type": kind}
		if name == "main" {
			m["current-snapshot-id"] = id
			event := object{"snapshot-id": id, "timestamp-ms": time.Now().UnixMilli()}
			m["snapshot-log"] = append(m["snapshot-log"].([]any), event)
		}
	})
}

func (s *shared) rollBack(version int) { s.setRef("main", "branch", version) }

// upsertOnBranch commits a row on top of the main branch, but to another.
func (s *shared) upsertOnBranch(name, row string) {
	before, _ := s.metadata()
	s.setRef(name, "branch", int(s.upsert(row).Version))
	s.edit(func(m object) {
		m["refs"].(object)["main"] = before["refs"].(object)["main"]
		m["current-snapshot-id"], m["snapshot-log"] = before["current-snapshot-id"], before["snapshot-log"]
	})
}

func (s *shared) setProperty(name, text string) {
	s.edit(func(m object) { m["properties"].(object)[name] = text })
}

func (s *shared) open() *table.Table {
	t := must.Get(formats.Open(s.t.Context(), s.store, must.Get(memlimit.NewPool(memlimit.Limits{})), table.At{}))
	s.t.Cleanup(t.Close)
	return t
}

func (s *shared) vacuumAll(dryRun bool) *storage.VacuumResult {
	time.Sleep(2 * time.Millisecond) // snapshots have their times in milliseconds
	options := storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true, DryRun: dryRun}
	return must.Get(s.Vacuum(s.t.Context(), options))
}

func (s *shared) checkVersions(want ...int64) {
	s.t.Helper()
	var got []int64
	for _, entry := range must.Get(s.History(s.t.Context(), 0)) {
		got = append(got, entry.Version)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the history has the versions %v, not %v", got, want)
	}
}

func (s *shared) checkRowsAt(version int64, want ...string) {
	s.t.Helper()
	arrowtest.EqualUnordered(s.t, s.Rows(storage.At{Version: &version}), want)
}

func TestVersionsKeepTheirRowsThroughBranchesAndRollbacks(t *testing.T) {
	s := newShared(t, `[1,"a"]`, `[2,"b"]`)
	s.upsertOnBranch("audit", `[3,"on a branch"]`)
	s.upsert(`[4,"rolled back"]`)
	s.rollBack(1)
	s.checkVersions(1)
	s.upsert(`[5,"e"]`)

	s.Check(`[1,"a"]`, `[5,"e"]`)
	s.checkVersions(5, 4, 2, 1)
	s.checkRowsAt(0)
	s.checkRowsAt(3, `[1,"a"]`, `[2,"b"]`)
	s.checkRowsAt(4, `[1,"a"]`, `[2,"b"]`, `[4,"rolled back"]`)
	// From any version, the commits after it lead to the latest.
	latest := s.open()
	for version := range int64(5) {
		from, live := must.Get(latest.Reopen(t.Context(), table.At{Version: &version})), map[string]bool{}
		for _, file := range from.Files() {
			live[file.ID()] = true
		}
		from.Close()
		for commit, err := range latest.CommitsAfter(t.Context(), version) {
			must.Succeed(err)
			for _, change := range commit.Removes {
				delete(live, change.ID())
			}
			for _, change := range commit.Adds {
				live[change.ID()] = true
			}
		}
		if len(live) != 2 || !live[latest.Files()[0].ID()] || !live[latest.Files()[1].ID()] {
			t.Errorf("from version %d, the commits lead to %v", version, live)
		}
	}
}

func TestChangesAfterAnExpiredRollbackAreRefused(t *testing.T) {
	s := newShared(t, `[1,"a"]`, `[2,"rolled back"]`)
	s.rollBack(1)
	s.setRef("kept", "tag", 1)
	s.upsert(`[3,"c"]`)
	s.vacuumAll(false)
	_, err := s.Changes(t.Context(), storage.ChangesOptions{From: 3})
	must.Fail(t, err, errs.Data, "version 3 are gone")
}

func TestALoserChecksItsRivals(t *testing.T) {
	for name, c := range map[string]struct {
		rival    func(*shared)
		conflict string
	}{
		"an insert":    {func(s *shared) { s.upsert(`[3,"c"]`) }, ""},
		"a branch":     {func(s *shared) { s.upsertOnBranch("audit", `[1,"x"]`) }, ""},
		"a tag":        {func(s *shared) { s.setRef("old", "tag", 1) }, ""},
		"an expiry":    {func(s *shared) { s.vacuumAll(false) }, ""},
		"an update":    {func(s *shared) { s.upsert(`[3,"c"]`); s.upsert(`[1,"x"]`) }, "the same file"},
		"a rollback":   {func(s *shared) { s.rollBack(1); s.upsert(`[3,"c"]`) }, "rolled back"},
		"a property":   {func(s *shared) { s.setProperty("write.merge.mode", "merge-on-read") }, "the settings"},
		"the same txn": {func(s *shared) { s.setProperty("mergeinsert.txn.app", "1") }, `"app"`},
		"a new table":  {func(s *shared) { s.edit(func(m object) { m["table-uuid"] = "other" }) }, "replaced"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShared(t, `[1,"a"]`, `[2,"b"]`)
			read := s.open()
			txn := read.Begin(t.Context(), true)
			defer txn.Abort()
			txn.Remove(read.Files()[0])
			c.rival(s)
			rows, names := s.Rows(storage.At{}), s.store.Names()
			_, err := txn.Commit(table.Commit{Txns: map[string]int64{"app": 1}}, nil)
			if c.conflict == "" {
				must.Succeed(err)
				s.Check(slices.DeleteFunc(rows, func(row string) bool { return row == `[1,"a"]` })...)
				return
			}
			must.Fail(t, err, errs.Conflict, c.conflict)
			if !errors.Is(err, table.ErrConflict) || !slices.Equal(s.store.Names(), names) {
				t.Errorf("%v, and the files are %q", err, s.store.Names())
			}
		})
	}
}

func TestVacuumKeepsWhatBranchesTagsAndStatisticsNeed(t *testing.T) {
	s := newShared(t, `[1,"expires"]`, `[1,"tagged"]`, `[1,"forked"]`)
	s.upsertOnBranch("audit", `[1,"on a branch"]`)
	request := s.Request("id int64, v string", `[1,"expires too"]`)
	request.Txn = &plan.Txn{App: "app", Version: 7}
	must.Get(exec.Merge(t.Context(), s.Dataset.Dataset, request))
	s.upsert(`[1,"latest"]`)
	s.setRef("old", "tag", 2)
	s.edit(func(m object) {
		branch := m["refs"].(object)["audit"].(object)
		branch["max-snapshot-age-ms"], branch["min-snapshots-to-keep"] = 1, 2
		var entries []any
		for _, version := range []int{1, 2} {
			name := fmt.Sprintf("metadata/%d.stats", version)
			must.Succeed(s.store.Put(t.Context(), name, strings.NewReader("")))
			entries = append(entries, object{
				"snapshot-id": snapshotOf(m, version)["snapshot-id"], "statistics-path": "memory://store/" + name,
			})
		}
		m["statistics"] = entries
	})

	names, planned := s.store.Names(), s.vacuumAll(true).Deleted
	if !slices.Equal(s.store.Names(), names) {
		t.Error("a dry run changed the table")
	}
	deleted := s.vacuumAll(false).Deleted
	isData := func(name string) bool { return strings.HasPrefix(name, "data/") }
	if !slices.Equal(deleted, planned) || !isData(deleted[1]) || isData(deleted[2]) ||
		!slices.Contains(deleted, "metadata/1.stats") || slices.Contains(deleted, "metadata/2.stats") {
		t.Errorf("it deleted %q, and planned %q", deleted, planned)
	}
	s.Check(`[1,"latest"]`)
	if m, _ := s.metadata(); len(m["snapshots"].([]any)) != 4 || len(m["statistics"].([]any)) != 1 {
		t.Errorf("the metadata is %v", m)
	}
	if txns := must.Get(s.Info(t.Context(), storage.At{})).Txns; txns["app"] != 7 {
		t.Errorf("the txns are %v", txns)
	}
	for version, row := range map[int]string{2: `[1,"tagged"]`, 3: `[1,"forked"]`, 4: `[1,"on a branch"]`} {
		s.rollBack(version)
		s.Check(row)
	}
}

func TestVacuumKeepsTheLeastNumberOfSnapshots(t *testing.T) {
	s := newShared(t, `[1,"a"]`, `[1,"b"]`, `[1,"c"]`)
	s.setProperty("history.expire.min-snapshots-to-keep", "2")
	s.vacuumAll(false)
	s.checkVersions(3, 2)
	s.checkRowsAt(2, `[1,"b"]`)
}

func TestCommitsExpireOnlyWhatIsPastTheRetention(t *testing.T) {
	s := newShared(t, `[1,"tagged"]`, `[1,"b"]`)
	s.setRef("old", "tag", 1)
	latest := s.open()
	commit := func(times int) (snapshots int) {
		for range times {
			latest = must.Get(latest.Begin(t.Context(), true).Commit(table.Commit{}, nil))
		}
		m, _ := s.metadata()
		return len(m["snapshots"].([]any))
	}
	if snapshots := commit(120); snapshots != 122 {
		t.Errorf("%d snapshots are left within the retention", snapshots)
	}
	s.setProperty("history.expire.max-snapshot-age-ms", "1")
	time.Sleep(3 * time.Millisecond)
	latest = s.open()
	if snapshots := commit(1); snapshots != 101 {
		t.Errorf("%d snapshots are left past the retention", snapshots)
	}
	s.vacuumAll(false)
	s.Check(`[1,"b"]`)
	s.rollBack(1)
	s.Check(`[1,"tagged"]`)
}

func TestExpiryYieldsToANewTag(t *testing.T) {
	s := newShared(t, `[1,"a"]`, `[1,"b"]`)
	read := s.open()
	s.setRef("late", "tag", 1)
	_, err := read.Snapshot.ExpireLog(t.Context(), read.Store, read.Pool, time.Now(), false)
	must.Fail(t, err, errs.Conflict, "was to expire")
}

func (s *shared) purge(where string) error {
	request := plan.Request{Edit: &plan.Edit{Action: plan.Delete, Where: where, Purge: true, Force: true}}
	_, err := exec.Merge(s.t.Context(), s.Dataset.Dataset, request)
	return err
}

func TestPurgeLeavesNoTraceInTheMetadata(t *testing.T) {
	s := newShared(t, `[1,"a"]`)
	request := s.Request("id int64, v string", `[2,"secret"]`)
	request.Message = "adds the secret"
	must.Get(exec.Merge(t.Context(), s.Dataset.Dataset, request))
	must.Succeed(s.purge("id = 2"))
	s.Check(`[1,"a"]`)
	s.checkVersions(4)
	var avro int
	for _, name := range s.store.Names() {
		if bytes.Contains(must.Get(blob.ReadFile(t.Context(), s.store, name, 1<<20)), []byte("secret")) {
			t.Errorf("%s has the value", name)
		}
		if strings.HasSuffix(name, ".avro") {
			avro++
		}
	}
	if avro != 2 {
		t.Errorf("there is more than one list and one manifest in %q", s.store.Names())
	}
}

// addIdleDeletes gives the only snapshot a file of equality deletes that apply to no data file, as compactions leave.
func (s *shared) addIdleDeletes(name string) {
	put := func(name string, content []byte) {
		must.Succeed(s.store.Put(s.t.Context(), name, bytes.NewReader(content)))
	}
	m, _ := s.metadata()
	root, list := m["location"].(string)+"/", "metadata/"+path.Base(snapshotOf(m, 1)["manifest-list"].(string))
	entry := manifest.NewEntry()
	entry.Content, entry.EqualityIDs = manifest.EqualityDeletes, []int64{1}
	entry.Path, entry.Format, entry.Rows, entry.Size = root+name, manifest.Parquet, 1, 1
	var deletes, longer bytes.Buffer
	header := manifest.Header{FormatVersion: 2, HoldsDeletes: true}
	w := must.Get(manifest.NewWriter(&deletes, header, root+"metadata/deletes.avro", 1, 1))
	must.Succeed(w.Add(&entry))
	listed := must.Get(blob.ReadFile(s.t.Context(), s.store, list, 1<<20))
	manifests := append(must.Get(manifest.ReadList(bytes.NewReader(listed), list)), must.Get(w.Finish()))
	must.Succeed(manifest.WriteList(&longer, manifest.ListHeader{FormatVersion: 2}, manifests))
	put(name, []byte("2"))
	put("metadata/deletes.avro", deletes.Bytes())
	put(list, longer.Bytes())
}

func TestPurgeDeletesEqualityDeletesThatApplyToNothing(t *testing.T) {
	const name = "data/deleted-keys.parquet"
	s := newShared(t, `[1,"a"]`)
	s.addIdleDeletes(name)
	must.Succeed(s.purge("id = 2"))
	s.Check(`[1,"a"]`)
	if slices.Contains(s.store.Names(), name) {
		t.Errorf("%s is still there", name)
	}
}

func TestAFollowerNoticesADefaultForItsOldRows(t *testing.T) {
	root := t.TempDir()
	store := must.Get(local.Open(root))
	leader, follower := datasettest.On(t, store), datasettest.On(t, blobtest.NewMemory())
	follow := func(restart bool) error {
		request := plan.Request{
			Source: plan.Source{Paths: []string{root}}, Log: &plan.ChangeLog{Restart: restart},
			NewColumns: plan.NewColumnsAdd,
		}
		_, err := exec.Merge(t.Context(), follower.Dataset, request)
		return err
	}
	leader.Upsert(storage.Settings{TableFormat: storage.IcebergV3}, `[1,"a"]`)
	must.Succeed(follow(false))
	editMetadata(t, store, func(m object) {
		columns := m["schemas"].([]any)[0].(object)["fields"].([]any)
		added := object{"id": 3, "name": "n", "type": "long", "initial-default": 7, "write-default": 7}
		wider := object{"schema-id": 1, "fields": append(slices.Clip(columns), added)}
		m["schemas"] = append(m["schemas"].([]any), wider)
		m["current-schema-id"], m["last-column-id"] = 1, 3
	})
	must.Get(exec.Merge(t.Context(), leader.Dataset, leader.Request("id int64, v string, n int64", `[2,"b",8]`)))
	must.Fail(t, follow(false), errs.Data, `"n"`, "--restart")
	must.Succeed(follow(true))
	follower.Check(`[1,"a",7]`, `[2,"b",8]`)
}

func TestALoadOutlastsAPurge(t *testing.T) {
	for call := 0; ; call++ {
		s := newShared(t, `[1,"a"]`, `[2,"b"]`)
		store := blobtest.BeforeCall(s.store, call, func() { must.Succeed(s.purge("id = 2")) })
		_, err := datasettest.On(t, store).Info(t.Context(), storage.At{})
		if err != nil {
			t.Errorf("with a purge before call %d: %v", call, err)
		}
		if !store.Fired() {
			return
		}
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	merge := func(s *shared) error {
		_, err := exec.Merge(s.t.Context(), s.Dataset.Dataset, s.Request("id int64, v string", `[1,"x"]`))
		return err
	}
	vacuum := func(s *shared) error {
		_, err := s.Vacuum(s.t.Context(), storage.VacuumOptions{})
		return err
	}
	index := func(s *shared) error {
		_, err := s.CreateIndex(s.t.Context(), nil)
		return err
	}
	zOrder := object{"name": "z", "transform": "zorder", "source-ids": []int{1, 2}, "field-id": 1000}
	specs := []object{{"spec-id": 0, "fields": []object{}}, {"spec-id": 1, "fields": []object{zOrder}}}
	property := func(name, text string) func(*shared) { return func(s *shared) { s.setProperty(name, text) } }
	field := func(name string, to any) func(*shared) {
		return func(s *shared) { s.edit(func(m object) { m[name] = to }) }
	}
	for message, c := range map[string]struct {
		change func(*shared)
		work   func(*shared) error
	}{
		"encryption.key-id":   {property("encryption.key-id", "k"), merge},
		"write.data.path":     {property("write.data.path", "s3://other/data"), merge},
		"write.metadata.path": {property("write.metadata.path", "s3://other/metadata"), merge},
		"gc.enabled":          {property("gc.enabled", "false"), vacuum},
		"format version 4":    {field("format-version", 4), merge},
		"--enable v2":         {field("format-version", 1), merge},
		"moved or copied":     {field("location", "s3://other/table"), vacuum},
		"read only":           {field("location", "s3://other/table"), index},
		"transform zorder":    {field("partition-specs", specs), merge},
		"files in metadata/":  {property("write.data.path", "metadata"), merge},
		`the tag "old"`: {
			func(s *shared) { s.setRef("old", "tag", 1) }, func(s *shared) error { return s.purge("id = 1") },
		},
	} {
		s := newShared(t, `[1,"a"]`)
		c.change(s)
		names := s.store.Names()
		must.Fail(t, c.work(s), errs.Unsupported, message)
		if !slices.Equal(s.store.Names(), names) {
			t.Errorf("%s: the files became %q", message, s.store.Names())
		}
	}
}

func TestEachPartitionFieldHasANameOfItsOwn(t *testing.T) {
	s := newShared(t, `[1,"a"]`)
	for _, term := range []string{"bucket(4,id)", "bucket(8,id)", "bucket(4,id)", "bucket(8,id)"} {
		must.Get(s.Alter(t.Context(), storage.AlterOptions{PartitionBy: []string{term}}))
		s.upsert(`[1,"b"]`, `[2,"c"]`)
	}
	m, _ := s.metadata()
	var fields []string
	for _, spec := range m["partition-specs"].([]any) {
		for _, field := range spec.(object)["fields"].([]any) {
			fields = append(fields, fmt.Sprintf("%v %v", field.(object)["field-id"], field.(object)["name"]))
		}
	}
	arrowtest.Equal(t, fields, []string{"1000 id_bucket", "1001 id_bucket_2"})
	s.Check(`[1,"b"]`, `[2,"c"]`)
}

func TestSnapshotsTellTheirOperationAndCountRowIDs(t *testing.T) {
	s := newShared(t)
	s.Upsert(storage.Settings{TableFormat: storage.IcebergV3, WriteMode: storage.DeletionVectors},
		`[1,"a"]`, `[2,"b"]`, `[3,"c"]`, `[4,"d"]`, `[5,"e"]`, `[6,"f"]`)
	s.Upsert(storage.Settings{}, `[1,"x"]`)
	deletion := plan.Request{Edit: &plan.Edit{Action: plan.Delete, Where: "id = 2"}}
	must.Get(exec.Merge(t.Context(), s.Dataset.Dataset, deletion))
	must.Get(s.Compact(t.Context(), storage.CompactOptions{}))
	m, _ := s.metadata()
	var got []string
	for _, entry := range m["snapshots"].([]any) {
		summary, firstID := entry.(object)["summary"].(object), entry.(object)["first-row-id"]
		got = append(got, fmt.Sprint(summary["operation"], " ", summary["total-records"], " ", firstID))
	}
	want := []string{"append 6 0", "overwrite 7 6", "delete 7 7", "replace 5 7"}
	if !slices.Equal(got, want) || fmt.Sprint(m["next-row-id"]) != "12" {
		t.Errorf("got %q up to row id %v", got, m["next-row-id"])
	}
}
