package table

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Table is one version of a table, or the draft of the next. It is immutable and safe for concurrent use. Columns
// are positions in Schema.Arrow().
type Table struct {
	Store blob.Store
	Pool  *memlimit.Pool
	// Snapshot is the version that was read; nil for a table that does not exist yet.
	Snapshot *delta.Snapshot
	// Protocol, Metadata and Schema are those of the snapshot, or of the draft.
	Protocol delta.Protocol
	Metadata delta.Metadata
	Schema   *schema.Schema
	Settings Settings

	layout *layout
	rules  func() (*Rules, error)
}

// Open reads a version. A place without a log wraps ErrNoTable.
func Open(ctx context.Context, store blob.Store, pool *memlimit.Pool, at At) (*Table, error) {
	snapshot, err := delta.Load(ctx, store, pool, at)
	if err != nil {
		return nil, err
	}
	t, err := FromSnapshot(store, pool, snapshot)
	if err != nil {
		snapshot.Close()
	}
	return t, err
}

// FromSnapshot returns the table of a version that was read already.
func FromSnapshot(store blob.Store, pool *memlimit.Pool, snapshot *delta.Snapshot) (*Table, error) {
	base := &Table{Store: store, Pool: pool, Snapshot: snapshot}
	return base.Redefined(snapshot.Protocol, snapshot.Metadata, snapshot.Schema)
}

// Redefined returns the same files under another definition. columns is the schema that the metadata holds.
func (t *Table) Redefined(protocol delta.Protocol, metadata delta.Metadata, columns *schema.Schema) (*Table, error) {
	layout, err := newLayout(columns, metadata.PartitionColumns)
	if err != nil {
		return nil, err
	}
	next := &Table{
		Store: t.Store, Pool: t.Pool, Snapshot: t.Snapshot,
		Protocol: protocol, Metadata: metadata, Schema: columns,
		Settings: SettingsOf(protocol, metadata, columns),
		layout:   layout,
	}
	next.rules = sync.OnceValues(next.compileRules)
	return next, nil
}

// Close frees what the snapshot holds of the pool.
func (t *Table) Close() {
	if t.Snapshot != nil {
		t.Snapshot.Close()
	}
}

// Files returns the live files.
func (t *Table) Files() []*File {
	if t.Snapshot == nil {
		return nil
	}
	return t.Snapshot.Files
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
	if t.Snapshot != nil {
		if err := t.Snapshot.CheckWritable(); err != nil {
			return err
		}
	}
	return t.layout.checkStorable()
}

// CheckRemovable refuses a change to the existing rows of an append-only table.
func (t *Table) CheckRemovable() error {
	if !t.Settings.AppendOnly {
		return nil
	}
	return errs.Data.Errorf("%s is append-only (%s=true), so its rows cannot be updated or deleted; only inserts are allowed",
		t.Store.Location(), delta.PropertyAppendOnly)
}

// AllowsDeletionVectors reports whether the protocol and the properties let a writer add deletion vectors.
func (t *Table) AllowsDeletionVectors() bool { return allowsVectors(t.Protocol, t.Metadata) }

// PartitionColumns returns the partition columns. The caller must not change them.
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

// Deleted returns the rows that the deletion vector of a file removes: a fresh bitmap, empty if there is none.
func (t *Table) Deleted(ctx context.Context, file *File) (*roaring64.Bitmap, error) {
	if file.DeletionVector == nil {
		return roaring64.New(), nil
	}
	return file.DeletionVector.Read(ctx, t.Store)
}
