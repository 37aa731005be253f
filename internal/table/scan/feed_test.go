package scan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
)

const feedColumns = "id int64, part string"

// putCommit writes the next version as another writer would.
func putCommit(t *testing.T, before *table.Table, actions string) *table.Table {
	name := fmt.Sprintf("_delta_log/%020d.json", before.Snapshot.Version+1)
	must.Succeed(before.Store.PutIfAbsent(t.Context(), name, strings.NewReader(actions+"\n")))
	return must.Get(formats.Open(t.Context(), before.Store, before.Pool, table.At{}))
}

// changes returns the feed without its times.
func changes(t *testing.T, of *table.Table, from int64, to *int64) ([]string, error) {
	feed, err := OpenFeed(t.Context(), of.Store, of.Pool, from, to)
	if err != nil {
		return nil, err
	}
	rows, err := drain(feed.Rows(t.Context()))
	for i, row := range rows {
		rows[i] = row[:strings.LastIndex(row, ",")] + "]"
	}
	return rows, err
}

func newFeedTable(t *testing.T, feed bool) *table.Table {
	settings := table.Settings{PartitionBy: []string{"part"}, DeletionVectors: true, ChangeFeed: feed}
	empty := tt.Create(t, blobtest.NewMemory(), tt.Pool(t, 0), feedColumns, settings)
	return tt.Append(t, empty, arrowtest.Batch(t, feedColumns, `[1,"a"]`, `[2,"a"]`, `[3,"a"]`))
}

func TestChangesOfAddsRemovesAndVectors(t *testing.T) {
	now := newFeedTable(t, false)
	now = tt.Delete(t, now, now.Files()[0], 0)
	oneDeleted := now.Files()[0]
	now = tt.Delete(t, now, oneDeleted, 2)
	now = tt.Commit(t, now, func(x *table.Txn) { x.Remove(now.Files()[0]); x.Add(oneDeleted) })
	moving := now.Begin(t.Context(), false)
	moving.Remove(now.Files()[0])
	tt.Write(moving, arrowtest.Batch(t, feedColumns, `[2,"a"]`, `[3,"a"]`))
	now = must.Get(moving.Commit(table.Commit{}, nil))
	now = putCommit(t, now, fmt.Sprintf(`{"remove":{"path":%q,"dataChange":true}}`, now.Files()[0].Path))
	want := []string{
		`[1,"a","insert",1]`, `[2,"a","insert",1]`, `[3,"a","insert",1]`,
		`[1,"a","delete",2]`, `[3,"a","delete",3]`, `[3,"a","insert",4]`, `[2,"a","delete",6]`, `[3,"a","delete",6]`,
	}
	arrowtest.Equal(t, must.Get(changes(t, now, 0, nil)), want)
	arrowtest.Equal(t, must.Get(changes(t, now, 3, new(int64(5)))), want[4:6])
	arrowtest.Equal(t, must.Get(changes(t, now, 7, nil)), nil)

	stream := must.Get(OpenFeed(t.Context(), now.Store, now.Pool, 2, nil)).Rows(t.Context())
	defer stream.Close()
	at := must.Get(stream.Next()).Column(4).(*array.Timestamp).Value(0).ToTime(arrow.Microsecond)
	if logged := must.Get(now.Log.ReadCommit(t.Context(), 2)).Timestamp; at.UnixMilli() != logged.UnixMilli() {
		t.Errorf("the time is %v, want %v", at, logged)
	}
}

func replaceFile(t *testing.T, before *table.Table, record func(x *table.Txn)) *table.Table {
	return tt.Commit(t, before, func(x *table.Txn) {
		x.Remove(before.Files()[0])
		tt.Write(x, arrowtest.Batch(t, feedColumns, `[1,"a"]`, `[2,"a"]`, `[3,"b"]`))
		record(x)
	})
}

func TestChangeFilesTakePrecedenceAndNewColumnsAreNull(t *testing.T) {
	now := replaceFile(t, newFeedTable(t, true), func(x *table.Txn) {
		must.Succeed(x.RecordChanges(table.ChangePreimage, arrowtest.Batch(t, feedColumns, `[3,"a"]`).Columns()))
		must.Succeed(x.RecordChanges(table.ChangePostimage, arrowtest.Batch(t, feedColumns, `[3,"b"]`).Columns()))
	})
	wider := arrowtest.Batch(t, feedColumns+", extra int32", `[4,"a",9]`)
	now = tt.Append(t, must.Get(now.Extended(wider.Schema(), nil)), wider)
	arrowtest.EqualUnordered(t, must.Get(changes(t, now, 2, nil)),
		[]string{`[3,"a",null,"update_preimage",2]`, `[3,"b",null,"update_postimage",2]`, `[4,"a",9,"insert",3]`})
	arrowtest.EqualUnordered(t, must.Get(changes(t, now, 2, new(int64(2)))),
		[]string{`[3,"a","update_preimage",2]`, `[3,"b","update_postimage",2]`})
}

func TestChangesThatCannotBeTold(t *testing.T) {
	refused := func(of *table.Table, from int64, to *int64, kind errs.Kind, parts ...string) {
		t.Helper()
		_, err := changes(t, of, from, to)
		must.Fail(t, err, kind, parts...)
	}
	rewritten := replaceFile(t, newFeedTable(t, false), func(*table.Txn) {})
	refused(rewritten, 0, nil, errs.Data, "version 2 rewrote files", "--change-feed")
	refused(rewritten, -1, nil, errs.Usage, "--from")
	refused(rewritten, 4, nil, errs.Usage, "--from 4", "is 2")
	refused(rewritten, 1, new(int64(0)), errs.Usage, "--to 0")

	overwritten := replaceFile(t, newFeedTable(t, true), func(*table.Txn) {})
	if rows := must.Get(changes(t, overwritten, 2, nil)); len(rows) != 6 {
		t.Errorf("an overwrite with a feed gives %q", rows)
	}

	vacuumed := newFeedTable(t, true)
	must.Succeed(vacuumed.Store.Delete(t.Context(), must.Get(vacuumed.Log.Resolve(vacuumed.Files()[0].Path))))
	refused(vacuumed, 0, nil, errs.Data, "version 1 are gone", "-mi.parquet")

	expired := newFeedTable(t, true)
	tt.Checkpoint(t, expired)
	must.Succeed(expired.Store.Delete(t.Context(), "_delta_log/00000000000000000000.json"))
	refused(expired, 0, nil, errs.Data, "version 0 are gone")
	if rows := must.Get(changes(t, expired, 1, nil)); len(rows) != 3 {
		t.Errorf("the first version of the log gives %q", rows)
	}

	for columns, reason := range map[string]string{
		"id string, part string": `type of column "id"`, "other int64, part string": `"id" was removed`,
	} {
		before := newFeedTable(t, true)
		other := before.Log.Define(must.Get(schema.FromArrow(arrowtest.Schema(t, columns), nil)),
			before.Settings.PartitionBy)
		reshaped := must.Get(before.Editor.Restored(other))
		replaced := tt.Commit(t, must.Get(before.Redefined(reshaped)), func(x *table.Txn) {
			x.Remove(before.Files()[0])
		})
		refused(replaced, 2, nil, errs.Data, "version 2", reason)
	}
}
