package delta

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
)

func (f *fixture) checkpoint() { f.head = must.Get(f.head.Checkpoint(f.Context(), f.store, f.pool)) }

func (f *fixture) checkpointed(kind string) (actions []string) {
	name := checkpointName(f.head.Version)
	must.Get(readParquet(f.Context(), blob.FromBytes([]byte(f.read(name))), name, []string{kind}, func(a action) error {
		if a.file != nil {
			actions = append(actions, strings.Clone(a.file.Path))
		} else {
			actions = append(actions, fmt.Sprint(a.domain))
		}
		return nil
	}))
	return actions
}

func TestCheckpointCarriesEverythingForward(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	add := func(path string) string {
		return `{"add":{"path":"` + path +
			`","size":1,"partitionValues":{"p":null},"tags":{"t":"é\n"},"clusteringProvider":"liquid",` +
			`"deletionVector":{"storageType":"u","pathOrInlineDv":"x","offset":1,"sizeInBytes":2,"cardinality":3}}}`
	}
	remove := func(path string, age time.Duration) string {
		return strings.Replace(add(path), `{"add":{`,
			fmt.Sprintf(`{"remove":{"deletionTimestamp":%d,`, time.Now().Add(-age).UnixMilli()), 1)
	}
	domain := func(name string, removed bool) string {
		return fmt.Sprintf(`{"domainMetadata":{"domain":%q,"configuration":"{}","removed":%t}}`, name, removed)
	}
	metadata := strings.Replace(string(appendMetadata(nil, &f.head.Metadata)), "{", `{"name":"orders","future":[1],`, 1)
	f.foreign(`{"metaData":`+metadata+`}`, add("live"), add("back"), add("twice"), domain("kept", false),
		domain("gone", false),
		`{"txn":{"appId":"a","version":4,"lastUpdated":5}}`)
	if rest := f.head.Metadata.rest; !strings.Contains(rest, `"future":[1]`) {
		t.Errorf("metadata keeps only %s", rest)
	}
	f.foreign(remove("back", 0), remove("twice", 0), remove("recent", 6*day), remove("expired", 8*day))
	f.checkpoint()
	f.foreign(add("back"), add("twice"), domain("gone", true))
	f.foreign(remove("twice", 0))
	f.checkpoint()
	for version := range f.head.Version + 1 {
		f.remove(commitName(version))
	}
	f.checkLoadsHead()
	arrowtest.EqualUnordered(t, f.checkpointed(actionRemove), []string{"recent", "twice"})
	arrowtest.Equal(t, f.checkpointed(actionDomain), []string{"&{kept {} false}"})
	if s := must.Get(f.load(table.At{})); s.txnTimes["a"] != 5 ||
		!strings.Contains(s.Metadata.rest, `"name":"orders"`) {
		t.Errorf("lost a time or a name: %v, %s", s.txnTimes, s.Metadata.rest)
	}
}

func TestStatisticsOnlyAsStruct(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), propertyStatsAsStruct, "true",
		"delta.checkpoint.writeStatsAsJson", "false")
	f.churn(10)
	file := must.Get(parquet.Open(blob.FromBytes([]byte(f.read(checkpointName(10)))), "checkpoint"))
	if columns := file.Schema().String(); strings.Contains(columns, "stats: ") ||
		!strings.Contains(columns, "partitionValues_parsed: struct<p: date32") {
		t.Errorf("columns: %s", columns)
	}
	for i, loaded := range must.Get(f.load(table.At{})).Files {
		for _, field := range f.head.Schema.Fields() {
			if got, want := statsOf(loaded).Bounds(field), statsOf(f.head.Files[i]).Bounds(field); got != want ||
				loaded.Rows() != 10 {
				t.Errorf("%s: got %v, want %v", field.Path, got, want)
			}
		}
	}
}

func TestStatisticsSurviveWithOnlyJSONSwitchedOff(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), "delta.checkpoint.writeStatsAsJson", "false")
	f.churn(10)
	if rows := must.Get(f.load(table.At{})).Files[0].Rows(); rows != 10 {
		t.Errorf("the checkpoint says %d rows", rows)
	}
}

func TestV2CheckpointInParquetWithSidecar(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), PropertyCheckpointPolicy, "v2")
	f.churn(10)
	if got := f.checkpointed(actionCheckpoint); len(got) != 1 {
		t.Fatalf("%d checkpointMetadata actions", len(got))
	}
	write := func(name string, fill func(w *checkpointWriter)) {
		staged := &stagedFile{pool: f.pool}
		w := must.Get(newCheckpointWriter(staged, f.head))
		fill(w)
		if w.finish() != nil {
			t.Fatal(w.err)
		}
		f.put(name, string(staged.buffer))
	}
	write(sidecarsFolder+"/a b.parquet", func(w *checkpointWriter) { must.Get(f.head.writeFiles(t.Context(), w)) })
	write(versionPrefix(10)+".checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.parquet", func(w *checkpointWriter) {
		f.head.writeState(w)
		w.write(actionSidecar, []byte(`{"path":"a%20b.parquet"}`))
	})
	f.remove(checkpointName(10))
	f.remove(commitName(0))
	f.put(versionPrefix(11)+".checkpoint.0000000001.0000000002.parquet", "half of a checkpoint that was never finished")
	f.checkLoadsHead()
}

func TestCheckpointInterval(t *testing.T) {
	for _, c := range []struct {
		interval               string
		version, last, actions int64
		due                    bool
	}{
		{"", 0, -1, 0, false}, {"", 9, -1, 0, false}, {"", 10, -1, 0, true}, {"", 11, -1, 0, true},
		{"", 20, 11, 9, true}, {"", 19, 10, 9, false},
		{"", 120, 100, 600, false}, {"", 130, 100, 600, true}, {"", 190, 100, 3000, false}, {"", 200, 100, 1e6, true},
		{"3", 6, 3, 1e6, true}, {"3", 7, 6, 0, false}, {"1", 1, -1, 0, true}, {"100", 50, -1, 0, false},
	} {
		s := Snapshot{
			Version: c.version, segment: segment{checkpoint: checkpoint{version: c.last}}, checkpointActions: c.actions,
		}
		s.Metadata = s.Metadata.WithProperty("delta.checkpointInterval", c.interval)
		if s.checkpointDue(false) != c.due {
			t.Errorf("%+v", c)
		}
		s.checkpointActions *= remoteActionsPerInterval / actionsPerInterval
		if s.checkpointDue(true) != c.due {
			t.Errorf("%+v", c)
		}
	}
}

func TestExpiredLogKeepsWhatRetainedVersionsNeed(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store)
	f.churn(25)
	f.put(sidecarsFolder+"/unused.parquet", "x")
	store.Age(31 * day)
	f.churn(32)
	longAgo := time.Now().Add(-40 * day)
	if expired := must.Get(f.head.ExpireLog(t.Context(), store, f.pool, longAgo, false)); expired != nil {
		t.Errorf("expired within the retention: %v", expired)
	}
	expired := must.Get(f.head.ExpireLog(t.Context(), store, f.pool, time.Now(), false))
	if len(expired) != 22 || expired[20].Name != commitName(19) {
		t.Fatalf("want 20 commits, a checkpoint and a sidecar; got %v", expired)
	}
	for _, file := range expired {
		f.remove(file.Name)
	}
	must.Get(f.load(table.At{Version: new(int64(25))}))
	f.checkLoadsHead()
}

func TestOldCheckpointsAreThinnedAndEveryVersionStillLoads(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store)
	f.churn(55)
	store.Age(3 * day)
	f.churn(75)
	spare := func(retain time.Duration) (names string) {
		for _, file := range must.Get(f.head.ExpireLog(t.Context(), store, f.pool, time.Now().Add(-retain), true)) {
			names += file.Name
		}
		return names
	}
	same(t, spare(4*day), "")
	// The first stays, and so does the one that was the latest until today.
	same(t, spare(0), checkpointName(20)+checkpointName(30)+checkpointName(40))
	f.remove(commitName(25))
	same(t, spare(0), checkpointName(20)+checkpointName(40))
	f.remove(checkpointName(20))
	f.remove(checkpointName(40))
	for version := range f.head.Version {
		if version < 25 || version >= 30 {
			must.Get(f.load(table.At{Version: &version})).Close()
		}
	}
}

func TestSlowTableKeepsTheCheckpointsThatLetItsLogExpire(t *testing.T) {
	store := blobtest.NewMemory()
	f := newFixture(t, store)
	for version := int64(10); version <= 60; version += 10 {
		f.churn(version)
		store.Age(3 * day)
	}
	if expired := must.Get(f.head.ExpireLog(t.Context(), store, f.pool, time.Now(), true)); len(expired) > 0 {
		t.Errorf("%v", expired)
	}
}
