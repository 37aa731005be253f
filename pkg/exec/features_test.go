package exec_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"golang.org/x/sync/errgroup"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// foreignTable is the first commit of a table as another engine makes it.
type foreignTable struct {
	features    []string
	fields      []string
	partitionBy []string
	properties  map[string]string
	// clusterBy is a JSON list of paths.
	clusterBy string
}

func longField(name, metadata string) string {
	return fmt.Sprintf(`{"name":%q,"type":"long","nullable":true,"metadata":{%s}}`, name, metadata)
}

func (f foreignTable) create(t *testing.T, dataset *storage.Dataset) *storage.Dataset {
	type object = map[string]any
	actions := []object{
		{"protocol": object{"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": []string{"deletionVectors"},
			"writerFeatures": append(f.features, "deletionVectors", "domainMetadata")}},
		{"metaData": object{"id": "foreign", "partitionColumns": f.partitionBy, "configuration": f.properties,
			"schemaString": `{"type":"struct","fields":[` + strings.Join(f.fields, ",") + `]}`}},
	}
	if f.clusterBy != "" {
		actions = append(actions, object{"domainMetadata": object{
			"domain": "delta.clustering", "configuration": `{"clusteringColumns":` + f.clusterBy + `}`}})
	}
	var lines strings.Builder
	for _, action := range actions {
		must.Succeed(json.NewEncoder(&lines).Encode(action))
	}
	must.Succeed(storeOf(dataset).Put(t.Context(), logName(0, "json"), strings.NewReader(lines.String())))
	return dataset
}

func logName(version int, kind string) string {
	return fmt.Sprintf("_delta_log/%020d.%s", version, kind)
}

func latestOf(t *testing.T, dataset *storage.Dataset) *table.Table {
	return must.Get(formats.Open(t.Context(), storeOf(dataset), tabletest.Pool(t, 0), table.At{}))
}

func onDisk(t *testing.T, folder string) *storage.Dataset {
	return must.Get(storage.Open(t.Context(), folder, storage.Options{}))
}

// numbered makes a table (id, name, v) whose id is an identity.
func numbered(t *testing.T, dataset *storage.Dataset, start, step int64, takesGiven bool) *storage.Dataset {
	identity := fmt.Sprintf(`"delta.identity.start":%d,"delta.identity.step":%d,`+
		`"delta.identity.allowExplicitInsert":%t`, start, step, takesGiven)
	return foreignTable{
		features:   []string{"identityColumns", "changeDataFeed"},
		fields:     []string{longField("id", identity), longField("name", ""), longField("v", "")},
		properties: map[string]string{"delta.enableDeletionVectors": "true", "delta.enableChangeDataFeed": "true"},
	}.create(t, dataset)
}

const nameValue, idNameValue = "name int64, v int64", "id int64, name int64, v int64"

func byName(source plan.Source) plan.Request {
	return plan.Request{Source: source, On: []string{"name"}}
}

func TestIdentitiesThatAreAlwaysGenerated(t *testing.T) {
	for _, mode := range writeModes {
		dataset := numbered(t, inMemory(t), 5, -10, false)
		for _, source := range []plan.Source{
			rowsOf(t, nameValue, "[1,0] [2,0]"), rowsOf(t, nameValue, "[2,1] [3,1]"),
			rowsOf(t, idNameValue, "[5,1,2] [null,3,2] [null,4,2]"),
		} {
			merge(t, dataset, with(byName(source), func(r *plan.Request) { r.Settings.WriteMode = mode }))
		}
		_, err := exec.Merge(t.Context(), dataset, byName(rowsOf(t, idNameValue, "[7,9,0]")))
		must.Fail(t, err, errs.Data, "GENERATED ALWAYS", "--exclude")
		_, err = exec.Merge(t.Context(), dataset, byName(rowsOf(t, idNameValue, "[7,1,0]")))
		must.Fail(t, err, errs.Data, "never changes")
		expectRows(t, dataset, "[5,1,2] [-5,2,1] [-15,3,2] [-25,4,2]")

		must.Get(dataset.Restore(t.Context(), storage.At{Version: new(int64(1))}))
		merge(t, dataset, appending(rowsOf(t, nameValue, "[5,0]")))
		expectRows(t, dataset, "[5,1,0] [-5,2,0] [-35,5,0]")
		changes, err := dataset.Changes(t.Context(), storage.ChangesOptions{})
		if rows := drain(t, changes, err); !strings.HasPrefix(rows[len(rows)-1], `[-35,5,0,"insert"`) {
			t.Errorf("the changes are %v", rows)
		}
	}
}

func TestIdentitiesThatMayBeGiven(t *testing.T) {
	dataset := numbered(t, inMemory(t), 5, 10, true)
	merge(t, dataset, appending(rowsOf(t, idNameValue, "[null,1,0] [31,2,0] [-7,3,0]")))
	merge(t, dataset, plan.Request{Source: rowsOf(t, idNameValue, "[31,2,1] [52,4,0]"), On: []string{"id"}})
	merge(t, dataset, appending(rowsOf(t, nameValue, "[5,0]")))
	expectRows(t, dataset, "[35,1,0] [31,2,1] [-7,3,0] [52,4,0] [65,5,0]")

	oneByOne := limited(t, dataset, memlimit.Limits{BatchSize: 1})
	_, err := exec.Merge(t.Context(), oneByOne, appending(rowsOf(t, idNameValue, "[null,6,0] [75,7,0]")))
	must.Fail(t, err, errs.Data, "has just been generated")
}

func TestAnIdentityDoesNotOverflow(t *testing.T) {
	dataset := numbered(t, inMemory(t), math.MaxInt64-1, 1, false)
	merge(t, dataset, appending(rowsOf(t, nameValue, "[1,0] [2,0]")))
	_, err := exec.Merge(t.Context(), dataset, appending(rowsOf(t, nameValue, "[3,0]")))
	must.Fail(t, err, errs.Data, "overflow")
}

func TestEachHistoryRowGetsItsOwnIdentity(t *testing.T) {
	dataset := numbered(t, inMemory(t), 1, 1, false)
	for _, rows := range []string{"[1,0]", "[1,1]", "[1,2]"} {
		merge(t, dataset, with(byName(rowsOf(t, nameValue, rows)), func(r *plan.Request) { r.SCD2 = true }))
	}
	rows, err := dataset.Scan(t.Context(), storage.ScanOptions{Columns: []string{"id", "v"}})
	arrowtest.EqualUnordered(t, drain(t, rows, err), strings.Fields("[1,0] [2,1] [3,2]"))
}

func TestRacingWritersNeverShareAnIdentity(t *testing.T) {
	const writers, appends = 4, 4
	dataset := numbered(t, onDisk(t, t.TempDir()), 0, 1, false)
	var group errgroup.Group
	for range writers {
		group.Go(func() (err error) {
			for i := 0; i < appends && err == nil; i++ {
				_, err = exec.Merge(t.Context(), dataset, appending(rowsOf(t, nameValue, "[0,0]")))
			}
			return err
		})
	}
	must.Succeed(group.Wait())
	var want []string
	for id := range writers * appends {
		want = append(want, fmt.Sprintf("[%d,0,0]", id))
	}
	arrowtest.EqualUnordered(t, scan(t, dataset), want)
}

func TestClusteredRowsAreWrittenInOrder(t *testing.T) {
	const columns = "id int64, s struct<a int64>"
	dataset := foreignTable{
		features: []string{"clustering"}, clusterBy: `[["s","a"],["id"]]`, properties: map[string]string{},
		fields: []string{longField("id", ""),
			`{"name":"s","nullable":true,"type":{"type":"struct","fields":[` + longField("a", "") + `]}}`},
	}.create(t, inMemory(t))
	merge(t, dataset, appending(rowsOf(t, columns, `[3,{"a":7}] [2,{"a":1}] [1,{"a":7}]`)))
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, `[4,{"a":9}] [5,{"a":0}]`), On: []string{"id"}})
	expectOrder := func(want string) {
		t.Helper()
		rows, err := dataset.Scan(t.Context(), storage.ScanOptions{Columns: []string{"id"}})
		arrowtest.Equal(t, drain(t, rows, err), strings.Fields(want))
	}
	expectOrder("[2] [1] [3] [5] [4]")
	must.Get(dataset.Compact(t.Context(), storage.CompactOptions{}))
	expectOrder("[5] [2] [1] [3] [4]")
}

func TestProtectedCheckpointsGoAllAtOnceOrNotAtAll(t *testing.T) {
	folder := t.TempDir()
	dataset := foreignTable{
		features: []string{"checkpointProtection"}, fields: []string{longField("id", ""), longField("v", "")},
		properties: map[string]string{
			"delta.checkpointInterval": "2", "delta.requireCheckpointProtectionBeforeVersion": "5"},
	}.create(t, onDisk(t, folder))
	for id := range int64(6) {
		merge(t, dataset, appending(from(sequence(t, id, id+1, 1, 0))))
	}
	expiredUpTo := func(last int) (names []string) {
		for version := range last + 1 {
			must.Succeed(os.Chtimes(filepath.Join(folder, logName(version, "json")), time.Time{}, time.Unix(1000, 0)))
		}
		latest := latestOf(t, dataset)
		expired := must.Get(latest.Snapshot.ExpireLog(t.Context(), latest.Store, latest.Pool, time.Now(), false))
		for _, file := range expired {
			names = append(names, file.Name)
		}
		return names
	}
	arrowtest.Equal(t, expiredUpTo(5), nil)
	var want []string
	for version := range 6 {
		want = append(want, logName(version, "json"))
	}
	arrowtest.Equal(t, expiredUpTo(6), append(want, logName(2, "checkpoint.parquet"), logName(4, "checkpoint.parquet")))
}

func TestIcebergCompatibilityStopsWritesButNotVacuum(t *testing.T) {
	dataset := foreignTable{
		features: []string{"icebergCompatV2"}, fields: []string{longField("id", ""), longField("v", "")},
		properties: map[string]string{"delta.enableIcebergCompatV2": "true"},
	}.create(t, inMemory(t))
	_, err := exec.Merge(t.Context(), dataset, appending(rowsOf(t, idValue, "[1,1]")))
	must.Fail(t, err, errs.Unsupported, "icebergCompatV2")
	must.Get(dataset.Vacuum(t.Context(), storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true}))
}

func TestAShallowCloneReadsItsSourceAndDeletesNothingOfIt(t *testing.T) {
	folder := t.TempDir()
	source := onDisk(t, filepath.Join(folder, "the source"))
	merge(t, source, plan.Request{Source: from(sequence(t, 0, 8, 1, 0)), On: []string{"id"},
		Settings: storage.Settings{WriteMode: storage.DeletionVectors}})
	merge(t, source, plan.Request{Edit: &plan.Edit{Action: plan.Delete, Where: "id = 1"}})
	before := scan(t, source)

	clone := foreignTable{
		fields:     []string{longField("id", ""), longField("v", "")},
		properties: map[string]string{"delta.enableDeletionVectors": "true"},
	}.create(t, onDisk(t, filepath.Join(folder, "clones", "first")))
	root := strings.ReplaceAll(storeOf(source).URLs()[0], " ", "%20") + "/"
	file := *latestOf(t, source).Files()[0]
	vector := *file.Deletes.(*delta.DeletionVector)
	vector.StorageType, vector.PathOrInlineDv = "p", root+file.Deletes.Paths()[0]
	file.Path, file.Deletes = root+file.Path, &vector
	tabletest.Commit(t, latestOf(t, clone), func(x *table.Txn) { x.Add(&file) })
	arrowtest.Equal(t, scan(t, clone), before)

	merge(t, clone, plan.Request{Source: rowsOf(t, idValue, "[2,1]"), On: []string{"id"}})
	must.Get(clone.Restore(t.Context(), storage.At{Version: new(int64(1))}))
	must.Get(clone.Verify(t.Context()))
	merge(t, clone, plan.Request{Edit: &plan.Edit{Action: plan.Delete, Where: "id = 0", Purge: true, Force: true}})
	must.Get(clone.Vacuum(t.Context(), storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true}))
	arrowtest.EqualUnordered(t, scan(t, clone), before[1:])
	arrowtest.Equal(t, scan(t, source), before)
}

// inBucket is a store that other engines know by a URL in S3.
type inBucket struct{ blob.Store }

func (inBucket) URLs() []string { return []string{"s3://clones/first"} }

func TestAShallowCloneReadsAnotherBucket(t *testing.T) {
	folder := t.TempDir()
	source := onDisk(t, filepath.Join(folder, "tables", "source"))
	merge(t, source, appending(rowsOf(t, idValue, "[1,0] [2,0]")))
	blobtest.Isolate(t, "AWS_ENDPOINT_URL="+blobtest.Serve(t, http.FileServer(http.Dir(folder)).ServeHTTP),
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1")
	cloneAt := func(root string) *storage.Dataset {
		clone := foreignTable{fields: []string{longField("id", ""), longField("v", "")}}.
			create(t, openStore(t, inBucket{blobtest.NewMemory()}, storage.Options{}))
		file := *latestOf(t, source).Files()[0]
		file.Path = root + "/" + file.Path
		tabletest.Commit(t, latestOf(t, clone), func(x *table.Txn) { x.Add(&file) })
		return clone
	}
	upsert := func() plan.Request { return plan.Request{Source: rowsOf(t, idValue, "[2,1]"), On: []string{"id"}} }

	clone := cloneAt("s3://tables/source")
	merge(t, clone, upsert())
	expectRows(t, clone, "[1,0] [2,1]")

	_, err := exec.Merge(t.Context(), cloneAt(storeOf(source).URLs()[0]), upsert())
	must.Fail(t, err, errs.Unsupported, "outside the dataset")
}

func TestACloneThatIsASourceReadsOtherBucketsAsASource(t *testing.T) {
	backend := s3mem.New()
	must.Succeed(backend.CreateBucket("tables"))
	must.Succeed(backend.CreateBucket("clones"))
	theirs := blobtest.Serve(t, gofakes3.New(backend).Server().ServeHTTP)
	ours := blobtest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	blobtest.Isolate(t, "AWS_ENDPOINT_URL="+theirs, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	origin := must.Get(storage.Open(t.Context(), "s3://tables/t", storage.Options{}))
	merge(t, origin, appending(rowsOf(t, idValue, "[1,0]")))
	merge(t, origin, appending(rowsOf(t, idValue, "[2,0]")))
	clone := foreignTable{fields: []string{longField("id", ""), longField("v", "")}}.
		create(t, must.Get(storage.Open(t.Context(), "s3://clones/t", storage.Options{})))

	blobtest.Setenv(t, "AWS_ENDPOINT_URL="+ours, "MERGEINSERT_SOURCE_AWS_ENDPOINT_URL="+theirs)
	follower := inMemory(t)
	for _, file := range latestOf(t, origin).Files() { // the first is read as a snapshot, and the second as a change
		outside := *file
		outside.Path = "s3://tables/t/" + file.Path
		tabletest.Commit(t, latestOf(t, clone), func(x *table.Txn) { x.Add(&outside) })
		source := plan.Source{Paths: []string{"s3://clones/t"}}
		merge(t, follower, plan.Request{Source: source, On: []string{"id"}, Log: &plan.ChangeLog{}})
	}
	expectRows(t, follower, "[1,0] [2,0]")
}
