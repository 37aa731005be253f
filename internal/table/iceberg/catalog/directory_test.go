package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

// grow commits the snapshots 1 to n, and returns the last version.
func grow(t *testing.T, d *Directory, first []byte, n int) (m *Metadata) {
	m = &Metadata{JSON: first}
	var base *Metadata
	for id := 1; id <= n; id++ {
		m = must.Get(d.Commit(t.Context(), base, withSnapshot(m.JSON, id)))
		base = m
	}
	return m
}

func put(t *testing.T, store blob.Store, name, text string) {
	must.Succeed(store.Put(t.Context(), name, strings.NewReader(text)))
}

func expectLost(t *testing.T, c Catalog, base *Metadata, next []byte) {
	t.Helper()
	if _, err := c.Commit(t.Context(), base, next); !errors.Is(err, ErrLost) {
		t.Fatalf("got %v, want a lost race", err)
	}
}

func TestDirectoryFindsTheLatestWhateverTheHintSays(t *testing.T) {
	store := blobtest.NewMemory()
	d := NewDirectory(store)
	if _, err := d.Load(t.Context()); !errors.Is(err, table.ErrNoTable) {
		t.Fatalf("an empty store gave %v", err)
	}
	grow(t, d, []byte(firstMetadata), 30)
	if hint := must.Get(blob.ReadFile(t.Context(), store, HintName, 10)); string(hint) != "30" {
		t.Fatalf("the hint is %q", hint)
	}
	put(t, store, "metadata/12345678-0000-4000-8000-000000000000.metadata.json", "staged by Hadoop")
	for _, hint := range []string{"30\n", "27", "1", "31", "", "-1", "v3"} {
		put(t, store, HintName, hint)
		expectMain(t, d, 30)
	}
	must.Succeed(store.Delete(t.Context(), HintName))
	expectMain(t, d, 30)
}

func TestDirectoryLosesToEveryKindOfRival(t *testing.T) {
	for name, rival := range map[string]func(store blob.Store, base *Metadata){
		"the same name":    func(store blob.Store, _ *Metadata) { put(t, store, "metadata/v3.metadata.json", "{}") },
		"another spelling": func(store blob.Store, _ *Metadata) { put(t, store, "metadata/v3.gz.metadata.json", "{}") },
		"a deletion":       func(store blob.Store, base *Metadata) { _ = store.Delete(t.Context(), base.file.Name) },
		"a replacement":    func(store blob.Store, base *Metadata) { put(t, store, base.file.Name, "{}") },
	} {
		t.Run(name, func(t *testing.T) {
			store := blobtest.NewMemory()
			d := NewDirectory(store)
			base := grow(t, d, []byte(firstMetadata), 2)
			rival(store, base)
			expectLost(t, d, base, withSnapshot(base.JSON, 9))
			must.Succeed(store.Delete(t.Context(), "metadata/v1.metadata.json"))
			if name != "a deletion" {
				expectLost(t, d, nil, []byte(firstMetadata))
			}
		})
	}
}

func TestDirectoryCompressesIfTheTableAsks(t *testing.T) {
	store := blobtest.NewMemory()
	d := NewDirectory(store)
	grow(t, d, withProperty([]byte(firstMetadata), codecProperty, "GZIP"), 2)
	packed := must.Get(blob.ReadFile(t.Context(), store, "metadata/v2.gz.metadata.json", 1<<20))
	expectMain(t, d, 2)
	put(t, store, "metadata/v3.metadata.json.gz", string(packed[:len(packed)/2]))
	_, err := d.Load(t.Context())
	must.Fail(t, err, errs.Data, "v3.metadata.json.gz", "damaged")
}

func TestDirectoryTellsTheTruthAfterAnyFault(t *testing.T) {
	for _, fault := range []blobtest.Fault{blobtest.FailOnce, blobtest.LoseReply, blobtest.CrashAfter} {
		asItIs := func(store blob.Store) blob.Store { return store }
		for _, wrap := range []func(blob.Store) blob.Store{asItIs, blobtest.AsRemote} {
			for call := 0; ; call++ {
				store := blobtest.NewMemory()
				base := grow(t, NewDirectory(store), []byte(firstMetadata), 1)
				faulty := blobtest.FailCall(wrap(store), call, fault)
				_, err := NewDirectory(faulty).Commit(t.Context(), base, withSnapshot(base.JSON, 2))
				if err == nil {
					expectMain(t, NewDirectory(store), 2)
				} else if errs.KindOf(err) != errs.UnknownOutcome {
					expectMain(t, NewDirectory(store), 1)
				}
				if !faulty.Fired() {
					break
				}
			}
		}
	}
}

// commitTrimmed keeps one earlier version in the metadata log.
func commitTrimmed(t *testing.T, d *Directory, base *Metadata, id int) (*Metadata, error) {
	return d.Commit(t.Context(), base, edited(withSnapshot(base.JSON, id), func(m fields) {
		m["metadata-log"] = []any{fields{"metadata-file": base.Location}}
	}))
}

func TestDirectoryNeverCommitsUnderAFreedName(t *testing.T) {
	for call := 0; ; call++ {
		store := blobtest.NewMemory()
		d := NewDirectory(store)
		base := grow(t, d, withProperty([]byte(firstMetadata), deleteProperty, "true"), 1)
		racing := blobtest.BeforeCall(store, call, func() {
			for id := 10; id < 14; id++ {
				must.Get(commitTrimmed(t, d, must.Get(d.Load(t.Context())), id))
			}
		})
		_, err := commitTrimmed(t, NewDirectory(racing), base, 2)
		if !racing.Fired() {
			break
		}
		latest := must.Get(parseDocument(must.Get(d.Load(t.Context())).JSON))
		if hasOurs := latest.Snapshots[2] != nil; latest.main() != 13 || hasOurs != (err == nil) {
			t.Fatalf("before call %d: got %v, and the snapshots %v", call, err, latest.Snapshots.without(nil))
		}
		if kept := slices.DeleteFunc(store.Names(), func(n string) bool { return !IsMetadataFile(n) }); len(kept) != 2 {
			t.Fatalf("before call %d: %v are left", call, kept)
		}
	}
}

func TestDirectoryDeletesNoVersionBeforeAnOlderOne(t *testing.T) {
	store := blobtest.NewMemory()
	d := NewDirectory(store)
	stale := grow(t, d, withProperty([]byte(firstMetadata), deleteProperty, "true"), 1)
	latest := must.Get(commitTrimmed(t, d, stale, 10))
	// This is what a writer leaves that is killed before it deletes the first version.
	killed := edited(withSnapshot(latest.JSON, 11), func(m fields) {
		m["metadata-log"] = []any{fields{"metadata-file": latest.Location}}
	})
	put(t, store, "metadata/v3.metadata.json", string(killed))
	must.Get(commitTrimmed(t, d, must.Get(d.Load(t.Context())), 12))
	expectLost(t, d, stale, withSnapshot(stale.JSON, 2))
	expectMain(t, d, 12)
}

func TestFilesOfOthersGoByTheTablesID(t *testing.T) {
	store := blobtest.NewMemory()
	current := grow(t, NewDirectory(store), []byte(firstMetadata), 3)
	theirs := edited([]byte(firstMetadata), func(m fields) { m["table-uuid"] = "theirs" })
	packed, _, err := encodeFile(withProperty(theirs, codecProperty, "gzip"))
	must.Succeed(err)
	others := []string{"metadata/v7.metadata.json", "metadata/v8.gz.metadata.json"}
	put(t, store, others[0], string(theirs))
	put(t, store, others[1], string(packed))
	for i, unusable := range []string{"", "{}", "no JSON", string(theirs[:40])} {
		put(t, store, versionName(int64(10+i), plainSuffix), unusable)
	}
	if got := must.Get(FilesOfOthers(t.Context(), store, current)); !slices.Equal(got, others) {
		t.Fatalf("got %q", got)
	}
}

func TestDirectoryOfACatalogIsReadOnly(t *testing.T) {
	store := blobtest.NewMemory()
	d := NewDirectory(store)
	base := grow(t, d, []byte(firstMetadata), 2)
	name := func(number, id int) string {
		return fmt.Sprintf("metadata/%05d-00000000-0000-4000-8000-%012d.metadata.json", number, id)
	}
	put(t, store, name(0, 1), string(withSnapshot(base.JSON, 3))) // a catalog has registered the table
	put(t, store, name(1, 2), string(withSnapshot(base.JSON, 4)))
	expectMain(t, d, 4)
	latest := must.Get(d.Load(t.Context()))
	_, err := d.Commit(t.Context(), latest, withSnapshot(latest.JSON, 5))
	must.Fail(t, err, errs.Unsupported, "belongs to a catalog", "read only", "iceberg://")

	put(t, store, name(1, 3), "{}")
	_, err = d.Load(t.Context())
	must.Fail(t, err, errs.Unsupported, name(1, 2), name(1, 3))
}
