package delta

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

func onBothKinds(t *testing.T, test func(t *testing.T, store blob.Store)) {
	t.Run("local", func(t *testing.T) { test(t, blobtest.NewMemory()) })
	t.Run("remote", func(t *testing.T) { test(t, blobtest.AsRemote(blobtest.NewMemory())) })
}

type fixture struct {
	testing.TB
	store blob.Store
	pool  *memlimit.Pool
	// head is the last version that the fixture committed.
	head *Snapshot
}

// newFixture creates a table with these properties, as names and values in turn, and the smallest pool.
func newFixture(t testing.TB, store blob.Store, properties ...string) *fixture {
	f := &fixture{
		TB: t, store: store, pool: must.Get(memlimit.NewPool(memlimit.Limits{
			MemPoolSize: memlimit.MinMemPoolSize, TempDir: t.TempDir(),
		})),
	}
	metadata := NewMetadata(must.Get(schema.FromArrow(arrowtest.Schema(t, "id int64, name string, p date"), nil)),
		[]string{"p"}, nil)
	for ; len(properties) > 0; properties = properties[2:] {
		metadata = metadata.WithProperty(properties[0], properties[1])
	}
	f.commit(&Commit{Metadata: &metadata, Protocol: new(Protocol{}.With(must.Get(NeededFeatures(metadata))...))})
	return f
}

func (f *fixture) publish(base *Snapshot, c *Commit) (*Snapshot, error) {
	return Publish(f.Context(), f.store, f.pool, base, c, nil)
}

func (f *fixture) commit(c *Commit) { f.head = must.Get(f.publish(f.head, c)) }

// file returns a file with the ids from 10n to 10n+9.
func (f *fixture) file(n int) *table.File {
	summary := parquet.Summary{Rows: 10, Bytes: 100, Columns: []parquet.ColumnSummary{
		{Path: []string{"id"}, Bounds: value.Bounds{Min: int64(10 * n), Max: int64(10*n + 9)}},
		{
			Path: []string{"name"}, Bounds: value.Bounds{
				Min: fmt.Sprintf("a%x", n*n*7919), Max: fmt.Sprintf("z%x", n*n*104729),
			}, Nulls: 1,
		},
	}}
	name := fmt.Sprintf("p=2024-01-%02d/part-%05d-8d3c1f0a-52be-4c11-9d6e-%012d-mi.parquet", n%28+1, n, n)
	return f.head.NewFile(name, map[string]*string{"p": new(name[2:12])}, summary)
}

func commitOf(c table.Commit) *Commit { return &Commit{Commit: c} }

func changes(files ...*table.File) (list []table.Change) {
	for _, file := range files {
		list = append(list, table.Change{File: file, DataChange: true})
	}
	return list
}

// churn commits up to a version. Each commit adds a file, and from the fourth on removes the oldest.
func (f *fixture) churn(upTo int64) {
	for f.head.Version < upTo {
		c := commitOf(table.Commit{
			Adds: changes(f.file(int(f.head.Version))), Txns: map[string]int64{"job": f.head.Version},
		})
		if len(f.head.Files) == 3 {
			c.Removes = changes(f.head.Files[0])
		}
		f.commit(c)
	}
}

func (f *fixture) load(at table.At) (*Snapshot, error) {
	s, err := Load(f.Context(), f.store, f.pool, at)
	if err == nil {
		f.Cleanup(s.Close)
	}
	return s, err
}

func (f *fixture) put(name, content string) {
	if err := f.store.Put(f.Context(), name, strings.NewReader(content)); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) read(name string) string {
	return string(must.Get(blob.ReadFile(f.Context(), f.store, name, 1<<30)))
}

func (f *fixture) remove(name string) {
	if err := f.store.Delete(f.Context(), name); err != nil {
		f.Fatal(err)
	}
}

// foreign commits lines as another writer would.
func (f *fixture) foreign(lines ...string) {
	f.put(commitName(f.head.Version+1), strings.Join(lines, "\n"))
	f.head = must.Get(f.load(table.At{}))
}

// state spells all that a snapshot knows, a line for each part.
func state(s *Snapshot) []string {
	lines := []string{
		fmt.Sprint(s.Version, s.Protocol, s.Txns, s.Metadata.ID, s.Metadata.Configuration, s.Metadata.PartitionColumns,
			s.Schema.Arrow()),
	}
	must.Succeed(s.live().Each(func(file *table.File) error {
		lines = append(lines, fmt.Sprint(file.Rows(), string(must.Get(appendAdd(nil, file, false)))))
		return nil
	}))
	return lines
}

func (f *fixture) checkLoadsHead() {
	f.Helper()
	arrowtest.Equal(f, state(must.Get(f.load(table.At{}))), state(f.head))
}

// unlisted is a store that must not be listed.
type unlisted struct{ blob.Store }

func (unlisted) List(context.Context, string, blob.ListOptions, func(blob.Info) error) error {
	return errors.New("the log was listed")
}
