package delta

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/errs"
)

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// warningsOf commits, and returns what the user is told.
func (f *fixture) warningsOf(c *Commit) string {
	heard := &progresstest.Recorder{}
	f.head = must.Get(Publish(progress.With(f.Context(), heard), f.store, f.pool, f.head, c, nil))
	return strings.Join(heard.Warnings(), "\n")
}

func (f *fixture) withColumns(columns *schema.Schema) *Metadata {
	metadata := f.head.Metadata
	metadata.SchemaString = SchemaString(columns)
	return &metadata
}

func (f *fixture) manifests() (lines []string) {
	err := f.store.List(f.Context(), manifestFolder, blob.ListOptions{Recursive: true}, func(file blob.Info) error {
		lines = append(lines, strings.TrimPrefix(file.Name, manifestFolder)+" "+f.read(file.Name))
		return nil
	})
	if err != nil {
		f.Fatal(err)
	}
	return lines
}

func TestManifestsFollowTheCommits(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), propertyManifests, "true")
	line := func(n int) string { return "memory://store/" + f.file(n).Path + "\n" }
	f.commit(commitOf(table.Commit{Adds: changes(f.file(0), f.file(1))}))
	f.commit(commitOf(table.Commit{Adds: changes(f.file(28))}))
	first := "/p=2024-01-01/manifest " + line(0) + line(28)
	arrowtest.Equal(t, f.manifests(), []string{first, "/p=2024-01-02/manifest " + line(1)})

	slow, itsCommit := f.head, commitOf(table.Commit{Adds: changes(f.file(1))})
	f.commit(commitOf(table.Commit{Removes: changes(f.file(1))}))
	arrowtest.Equal(t, f.manifests(), []string{first})
	if err := slow.updateManifests(t.Context(), f.store, f.pool, itsCommit); err != nil {
		t.Fatal(err)
	}
	arrowtest.Equal(t, f.manifests(), []string{first})

	f.put(manifestFolder+"/old=1/manifest", "of an earlier partitioning")
	f.commit(&Commit{Metadata: new(f.head.Metadata)})
	arrowtest.Equal(t, f.manifests(), []string{first})

	marked := withVector(f.file(0), must.Get(newVector("i", "x", -1, 1, 1)), 10)
	told := f.warningsOf(commitOf(table.Commit{Adds: changes(marked), Removes: changes(f.file(0))}))
	if !strings.Contains(told, "manifests are not updated") {
		t.Errorf("told %q", told)
	}
	same(t, escapeAsHive("a b/é:%"), "a b%2Fé%3A%25")
}

func TestNewNamesThatSparkRefusesAreToldOnce(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	columns := must.Get(schema.FromArrow(arrowtest.Schema(t, "id int64, p date, s struct<a_b: int64>"), nil))
	metadata := f.withColumns(columns)
	metadata.SchemaString = strings.Replace(metadata.SchemaString, "a_b", "a b", 1)
	if told := f.warningsOf(&Commit{Metadata: metadata}); !strings.Contains(told, `s.a b`) {
		t.Errorf("told %q", told)
	}
	same(t, f.warningsOf(&Commit{Metadata: metadata}), "")
}

func TestRestoredSettingsNameNoMissingColumn(t *testing.T) {
	clusterBy := func(column string) string {
		action := Metadata{clustering: [][]string{{column}}}.clusteringAction()
		return `{"domainMetadata":` + string(appendStruct(nil, action)) + "}"
	}
	for _, c := range []struct{ then, now, want string }{
		{"id", "later", `[[id]] id ["id"]`},
		{"id", "name", `[[name]] name ["name"]`},
		{"", "later", "[]  "},
		{"gone", "later", "[]  "},
	} {
		f := newFixture(t, blobtest.NewMemory())
		define := func(columns, named string) {
			metadata := f.withColumns(must.Get(schema.FromArrow(arrowtest.Schema(t, columns), nil)))
			metadata.PartitionColumns = nil
			if named == "" {
				f.commit(&Commit{Metadata: metadata})
				return
			}
			*metadata = metadata.WithProperty(propertyStatsColumns, named).
				WithProperty(PropertyKey, `["`+named+`"]`)
			f.foreign(`{"metaData":`+string(appendMetadata(nil, metadata))+"}", clusterBy(named))
		}
		define("id int64, name string", c.then)
		old := f.head
		define("id int64, name string, later int64", c.now)
		restored := f.head.restoredMetadata(old.definition)
		f.commit(&Commit{Metadata: &restored})
		m := must.Get(f.load(table.At{})).Metadata
		got := fmt.Sprintf("%v %s %s", m.clustering, m.Configuration[propertyStatsColumns],
			m.Configuration[PropertyKey])
		same(t, got, c.want)
		if !f.head.restoredMetadata(old.definition).equal(f.head.Metadata) {
			t.Errorf("%v: a second restore changes the metadata again", c)
		}
	}
}

func TestIncompleteCheckpointsArePassedOver(t *testing.T) {
	const v2 = ".checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
	onBothKinds(t, func(t *testing.T, store blob.Store) {
		f := newFixture(t, store)
		f.churn(121)
		whole, prefix := f.read(checkpointName(120)), versionPrefix(120)
		definition := f.read(commitName(0))
		f.remove(checkpointName(120))
		f.put(checkpointName(110), "")
		for _, files := range []map[string]string{
			{".checkpoint.parquet": ""},
			{".checkpoint.parquet": whole[:len(whole)/2]},
			{
				".checkpoint.0000000001.0000000002.parquet": whole,
				".checkpoint.0000000002.0000000002.parquet": "",
			},
			{v2: ""},
			{v2: `{"checkpointMetadata":{"version":120}}`},
			{v2: definition + `{"sidecar":{"path":"absent.parquet","sizeInBytes":9}}`},
			{v2: definition + `{"sidecar":{"pa`, ".checkpoint.parquet": whole},
		} {
			for name, content := range files {
				f.put(prefix+name, content)
			}
			f.checkLoadsHead()
			same(t, must.Get(f.load(table.At{Version: new(int64(120))})).Version, 120)
			for name := range files {
				f.remove(prefix + name)
			}
		}
		f.put(checkpointName(120), whole[:9])
		must.Fail(t, must.Get(f.load(table.At{})).checkTombstones(t.Context(), store), errs.Data, checkpointName(120))
	})
}

func TestAJSONCheckpointCutAtALineEndIsPassedOver(t *testing.T) {
	onBothKinds(t, func(t *testing.T, store blob.Store) {
		f := newFixture(t, store)
		f.churn(21)
		name := versionPrefix(20) + ".checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
		f.remove(checkpointName(20))
		f.put(name, f.read(commitName(0)))
		for _, hint := range []string{
			`{"version":10}`,
			`{"version":20,"v2Checkpoint":{"path":"` + name + `","sizeInBytes":99999}}`,
		} {
			f.put(hintName, hint)
			f.checkLoadsHead()
		}
		f.remove(commitName(15))
		_, err := f.load(table.At{})
		must.Fail(t, err, errs.Data, "shorter than _last_checkpoint says")
	})
}

func TestTheLogBehindAnEmptyCheckpointDoesNotExpire(t *testing.T) {
	root := t.TempDir()
	f := newFixture(t, must.Get(local.Open(root)))
	f.churn(21)
	f.put(checkpointName(20), "")
	for version := range int64(22) {
		if err := os.Chtimes(root+"/"+commitName(version), time.Time{}, time.Now().Add(-99*day)); err != nil {
			t.Fatal(err)
		}
	}
	expired := must.Get(f.head.ExpireLog(t.Context(), f.store, f.pool, time.Now(), false))
	same(t, expired[len(expired)-1].Name, commitName(9))
}
