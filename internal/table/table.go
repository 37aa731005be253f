// Package table reads and writes the rows of a table in any table format. It hides partition values, column mapping,
// widened types, deleted rows and constraints behind columns of the stored types. format.go has what a format provides.
package table

import (
	"cmp"
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/memlimit"
)

// Table is one version of a table, or the draft of the next. It is immutable and safe for concurrent use. Columns
// are positions in Schema.Arrow().
type Table struct {
	Store blob.Store
	Pool  *memlimit.Pool
	Log   Log
	// Snapshot is the version that was read; nil for a table that does not exist yet.
	Snapshot *Snapshot
	// Definition is that of the snapshot, or of the draft.
	Definition

	// layout has the columns of the schema, and stored the hidden ones too.
	layout, stored *layout
	rules          func() (*Rules, error)
	files          func() ([]*File, error)
}

// Open reads a version from the log of a store, and holds all its files in memory.
func Open(ctx context.Context, store blob.Store, log Log, pool *memlimit.Pool, at At) (*Table, error) {
	t, err := OpenLazily(ctx, store, log, pool, at)
	if err != nil {
		return nil, err
	}
	if err := t.HoldFiles(); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// OpenLazily is Open for a caller that goes through FileList, or calls HoldFiles before Files.
func OpenLazily(ctx context.Context, store blob.Store, log Log, pool *memlimit.Pool, at At) (*Table, error) {
	snapshot, err := log.Load(ctx, pool, at)
	if err != nil {
		return nil, err
	}
	t, err := (&Table{Store: store, Pool: pool, Log: log, Snapshot: snapshot}).Redefined(snapshot.Definition)
	if err != nil {
		snapshot.Close()
	}
	return t, err
}

// Reopen reads another version of the table, which must be closed too.
func (t *Table) Reopen(ctx context.Context, at At) (*Table, error) {
	return Open(ctx, t.Store, t.Log, t.Pool, at)
}

// Redefined returns the same files under another definition.
func (t *Table) Redefined(definition Definition) (*Table, error) {
	layout, err := newLayout(definition)
	if err != nil {
		return nil, err
	}
	next := &Table{
		Store: t.Store, Pool: t.Pool, Log: t.Log, Snapshot: t.Snapshot, Definition: definition, layout: layout,
		stored: layout.withHidden(definition.RowTracking),
	}
	next.rules = sync.OnceValues(func() (*Rules, error) { return next.compileRules(nil, false) })
	next.files = sync.OnceValues(func() ([]*File, error) { return next.FileList().All(context.Background()) })
	return next, nil
}

// Close frees what the snapshot holds of the pool.
func (t *Table) Close() {
	if t.Snapshot != nil {
		t.Snapshot.Close()
	}
}

// FileList returns the live files, however many they are.
func (t *Table) FileList() *FileList {
	if t.Snapshot == nil {
		return &FileList{}
	}
	return t.Snapshot.Spilled.Then(t.Snapshot.Files)
}

// HoldFiles brings all the live files into memory. If the pool has no room for them, the error is errs.Limit.
func (t *Table) HoldFiles() error {
	_, err := t.files()
	return err
}

// Files returns the live files. It panics where HoldFiles fails, which that or Open rules out.
func (t *Table) Files() []*File {
	switch {
	case t.Snapshot == nil:
		return nil
	case t.Snapshot.Spilled == nil:
		return t.Snapshot.Files
	}
	files, err := t.files()
	if err != nil {
		panic(err)
	}
	return files
}

// CheckWritable refuses, with errs.Unsupported and its name, a feature or a rule that we cannot honour.
func (t *Table) CheckWritable() error {
	if err := t.CheckRearrangeable(); err != nil {
		return err
	}
	_, err := t.Rules()
	return err
}

// CheckRearrangeable is CheckWritable for a commit that only moves rows between files, and so can break no rule.
func (t *Table) CheckRearrangeable() error {
	return cmp.Or(t.Refuses.Writes, t.layout.checkStorable())
}

// PartitionColumns returns the columns whose values are in the log and not in the files, so none if the table has a
// Partitioning. The caller must not change them.
func (t *Table) PartitionColumns() []int { return t.layout.partition }

// AllColumns returns the position of every column.
func (t *Table) AllColumns() []int { return upTo(t.layout.logical.NumFields()) }

func upTo(n int) []int {
	columns := make([]int, n)
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// Deleted returns the deleted rows of a file: a fresh bitmap, empty if there are none.
func (t *Table) Deleted(ctx context.Context, file *File) (*roaring64.Bitmap, error) {
	if file.Deletes == nil {
		return roaring64.New(), nil
	}
	return file.Deletes.Read(ctx, t.Store)
}

// CountDeleted returns how many rows of a file are deleted. It reads the deletes only if the log does not count them.
func (t *Table) CountDeleted(ctx context.Context, file *File) (int64, error) {
	if logged := file.DeletedRows(); logged >= 0 {
		return logged, nil
	}
	deleted, err := t.Deleted(ctx, file)
	if err != nil {
		return 0, err
	}
	return int64(deleted.GetCardinality()), nil
}

// CheckRemovable refuses a change to the existing rows of an append-only table.
func (t *Table) CheckRemovable() error { return t.Refuses.Removals }
