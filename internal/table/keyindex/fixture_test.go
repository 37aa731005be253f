package keyindex

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/memlimit"
)

const idAndUID = "id int64, uid string"

var byID, byUID = []int{0}, []int{1}

// fixture is a table, with the warnings that work on it gave.
type fixture struct {
	testing.TB
	ctx   context.Context
	table *table.Table
	heard *progresstest.Recorder
}

func newFixture(t testing.TB, store blob.Store, poolSize int64, columns string, partitionBy ...string) *fixture {
	f := &fixture{TB: t, heard: &progresstest.Recorder{}}
	f.ctx = progress.With(t.Context(), f.heard)
	pool := must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: poolSize, TempDir: t.TempDir(), Threads: 2}))
	stored := arrowtest.Schema(t, columns)
	columnSchema := must.Get(schema.FromArrow(stored, make([]arrow.DataType, stored.NumFields())))
	f.table = must.Get(formats.Delta.Draft(f.ctx, store, pool, columnSchema, table.Settings{PartitionBy: partitionBy}))
	f.commit(nil)
	return f
}

// on returns the latest version of the table in another store, as another process would see it.
func (f *fixture) on(store blob.Store) *fixture {
	other := &fixture{TB: f.TB, heard: &progresstest.Recorder{}}
	other.ctx = progress.With(f.Context(), other.heard)
	other.table = must.Get(formats.Open(other.ctx, store, must.Get(memlimit.NewPool(f.table.Pool.Limits())),
		table.At{}))
	return other
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) load() *Catalog { return Load(f.ctx, f.table) }

func (f *fixture) create(indexes ...[]int) {
	f.Helper()
	for _, columns := range indexes {
		_, err := f.load().Create(f.ctx, columns)
		f.ok(err)
	}
}

// commit adds and removes files without telling the indexes, as another engine would.
func (f *fixture) commit(rows []arrow.Array, remove ...*table.File) []*table.File {
	txn := f.table.Begin(f.ctx, true)
	defer txn.Abort()
	if rows != nil {
		appender := txn.NewAppender()
		f.ok(errors.Join(appender.Append(rows), appender.Close()))
	}
	for _, file := range remove {
		txn.Remove(file)
	}
	f.table = must.Get(txn.Commit(table.Commit{Operation: "WRITE"}, nil))
	return txn.Added()
}

// merge is commit as we do it.
func (f *fixture) merge(rows []arrow.Array, remove ...*table.File) []*table.File {
	f.Helper()
	catalog := f.load()
	added := f.commit(rows, remove...)
	f.ok(catalog.Extend(f.ctx, f.table, added, nil))
	return added
}

// rewrite replaces a file by its successor.
func (f *fixture) rewrite(old *table.File, rows []arrow.Array, changed ...int) *table.File {
	f.Helper()
	catalog := f.load()
	added := f.commit(rows, old)
	f.ok(catalog.Extend(f.ctx, f.table, added, []Successor{{Old: old, New: added[0], Changed: changed}}))
	return added[0]
}

func uidOf(id int64) string {
	hash := xxh3.HashString128(fmt.Sprint(id))
	return fmt.Sprintf("%016x%016x", hash.Hi, hash.Lo)
}

func rowsOf(ids []int64) []arrow.Array {
	numbers, texts := array.NewInt64Builder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
	numbers.AppendValues(ids, nil)
	for _, id := range ids {
		texts.Append(uidOf(id))
	}
	return []arrow.Array{numbers.NewArray(), texts.NewArray()}
}

func serial(first, count int) []int64 {
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = int64(first + i)
	}
	return ids
}

func serialRows(first, count int) []arrow.Array { return rowsOf(serial(first, count)) }

type hit struct {
	file int
	row  int64
}

// scan returns where each key is in the covered files, and every key of the others with no place.
func (f *fixture) scan(x *Index) map[string][]hit {
	places := map[string][]hit{"": nil, string(keys.AppendInt(nil, -12345)): nil}
	for i, entry := range f.table.Files() {
		file := must.Get(f.table.OpenFile(f.ctx, entry))
		cursor := must.Get(file.Cursor(x.Columns, false))
		for row := int64(0); row < file.Rows(); {
			var encoded keys.Encoded
			encoded.Encode(must.Get(cursor.Next(1 << 20)).Columns())
			for k := range encoded.Len() {
				key := string(encoded.Key(k))
				places[key] = places[key][:len(places[key])]
				if x.Covers(i) {
					places[key] = append(places[key], hit{i, row})
				}
				row++
			}
		}
		cursor.Close()
		file.Close()
	}
	return places
}

// lookUp compares a lookup of every key with a scan, and returns the lookup's error.
func (f *fixture) lookUp(x *Index) error {
	f.Helper()
	want := f.scan(x)
	probes := slices.Collect(maps.Keys(want))
	got := make([][]hit, len(probes))
	err := x.Lookup(f.ctx, len(probes), func(i int) []byte {
		return []byte(probes[i])
	}, func(i, file int, row int64) error {
		got[i] = append(got[i], hit{file, row})
		return nil
	})
	for i, key := range probes {
		slices.SortFunc(got[i], func(a, b hit) int { return (a.file-b.file)<<32 + int(a.row-b.row) })
		if err == nil && !slices.Equal(got[i], want[key]) {
			f.Fatalf("key %.40q: found at %v, want %v", key, got[i], want[key])
		}
	}
	return err
}

// wantRight checks that an index is right for the files that it covers, and returns how many it leaves out.
func (f *fixture) wantRight(columns []int) (uncovered int) {
	f.Helper()
	x := f.load().Open(f.ctx, columns)
	if x == nil {
		return len(f.table.Files())
	}
	defer x.Close()
	for err := f.lookUp(x); err != nil; err = f.lookUp(x) {
		if _, damaged := errors.AsType[*DamagedError](err); !damaged {
			f.Fatal(err)
		}
	}
	return len(x.uncovered())
}

// wantWhole checks that indexes are right, complete and sound.
func (f *fixture) wantWhole(indexes ...[]int) {
	f.Helper()
	f.heard.Clear()
	for _, columns := range indexes {
		if uncovered := f.wantRight(columns); uncovered > 0 || f.load().find(columns) == nil {
			f.Fatalf("the index on %v is missing or leaves %d files out", columns, uncovered)
		}
	}
	if problems, err := f.load().Verify(f.ctx); err != nil || len(problems)+len(f.heard.Warnings()) > 0 {
		f.Fatalf("problems %q, warnings %q, error %v", problems, f.heard.Warnings(), err)
	}
}

func (f *fixture) segments() []string {
	var names []string
	for _, file := range must.Get(list(f.ctx, f.table.Store)) {
		if strings.HasSuffix(file.Name, segmentSuffix) {
			names = append(names, file.Name)
		}
	}
	return names
}

func (f *fixture) status() Status { return f.load().Describe(f.ctx)[0] }

func (f *fixture) read(name string) []byte {
	return must.Get(blob.ReadFile(f.ctx, f.table.Store, name, 1<<30))
}

func (f *fixture) put(name string, data []byte) {
	f.ok(f.table.Store.Put(f.ctx, name, bytes.NewReader(data)))
}
