// Package planner turns a request into the value that runs. [Bind] checks it against the table and the source, before
// any row is joined; [Merge.Access] prunes the files and chooses how to find the keys; [Merge.Describe] shows both.
package planner

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/source/rejects"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Inputs is what a merge is bound to.
type Inputs struct {
	// Request has been through Normalize.
	Request plan.Request
	Store   blob.Store
	Pool    *memlimit.Pool
	// Current is the table as it was read; nil if there is none yet.
	Current *table.Table
	Source  *source.Source
	// Log is nil unless the source is a change log.
	Log *changelog.Log
	Now time.Time
}

// Merge is a request bound to one version of a table and to a source. It is immutable, and must be closed.
type Merge struct {
	Request plan.Request
	Pool    *memlimit.Pool
	// Current is the table as it was read; nil if there is none yet.
	Current *table.Table
	// Table is the table that the merge writes: as it was read, or a draft that is new or has new columns.
	Table   *table.Table
	Columns *arrow.Schema
	// AddedColumns are the paths of the columns and fields that the merge adds to an existing table.
	AddedColumns []string
	// WidenedColumns describes each type that --widen changes.
	WidenedColumns []string
	Rules          *table.Rules
	// Numbering has the identity values that the merge has handed out. It is the one part that changes.
	Numbering *table.Numbering
	Source    *Source

	// SourceKey and TargetKey are the columns of the key on each side, in the same order.
	SourceKey, TargetKey []int
	// Rank is the source columns of --dedupe-by.
	Rank        []int
	TargetWhere *expr.Expr
	// Feeds gives, for each column of the table, the source column that a bare clause writes to it, or -1.
	Feeds []int

	Matched, NotMatched, BySource []Clause
	DeletionVectors               bool
	// Fold is nil unless the source rows of a key must be seen together.
	Fold *Fold

	Checks []Check
	// Blamed is nil unless the stages go on after a bad row; see Blame. The Line of each is its position.
	Blamed *rejects.List
	// Spared, which may be nil, has the keys of rejected rows. No by-source clause applies to them.
	Spared *rejects.Keys

	// Indexes is nil for a new table. index is the one on the key, if the merge can use it; else noIndex says why.
	Indexes *keyindex.Catalog
	index   *keyindex.Index
	noIndex string

	// replaced is the condition of --replace-where, or nil.
	replaced *expr.Expr
	opened   *source.Source
	scope    expr.Scope
}

type binder struct {
	*Merge
	store blob.Store
	log   *changelog.Log
	// onlyRemoves says that the log lacks columns which the flags name, and has only deletes and truncates.
	onlyRemoves bool
	// sequence is the source columns that order the log.
	sequence []int
	// kept are the source columns that --exclude leaves.
	kept []int
}

// Bind checks every name, type, clause and setting of a request.
func Bind(ctx context.Context, in Inputs) (*Merge, error) {
	m := &Merge{Request: in.Request, Pool: in.Pool, Current: in.Current, opened: in.Source}
	b := &binder{Merge: m, store: in.Store, log: in.Log}
	b.scope = expr.Scope{Now: in.Now, Cast: in.Source.CastOptions()}
	steps := []func(context.Context) error{
		b.spareRemovals, b.filterSource, b.checkComplete,
		b.planFold, b.bindTable, b.bindKey, b.bindRank, b.bindFold, b.bindClauses, b.bindChecks, b.bindIndex,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			b.Close()
			return nil, err
		}
	}
	return b.Merge, nil
}

func (b *binder) checkComplete(ctx context.Context) error {
	return b.opened.CheckComplete(ctx, b.Request)
}

// Close frees what Bind took.
func (m *Merge) Close() {
	if m.index != nil {
		m.index.Close()
	}
}

// Creates reports whether the merge makes the dataset.
func (m *Merge) Creates() bool { return m.Table.Snapshot == nil }

// Version returns the version that the merge reads, or -1 if it makes the dataset.
func (m *Merge) Version() int64 {
	if m.Creates() {
		return -1
	}
	return m.Table.Snapshot.Version
}

// CheckSourceUnchanged returns an error if a file of the source has changed since it was opened.
func (m *Merge) CheckSourceUnchanged(ctx context.Context) error { return m.opened.CheckUnchanged(ctx) }

// CommitsWithoutRows reports whether the merge has something to commit even if it changes no row.
func (m *Merge) CommitsWithoutRows() bool {
	return m.Creates() || len(m.AddedColumns) > 0 || m.Request.Txn != nil
}

// KeyTypes returns the types of the key, which are the same on both sides.
func (m *Merge) KeyTypes() []arrow.DataType { return Types(m.Columns, m.TargetKey) }

// TableKey returns the columns of the key that the table remembers, if it has one.
func (m *Merge) TableKey() (columns []int) {
	for _, name := range m.Table.Settings.Key {
		if column := findColumn(m.Columns, name); column >= 0 {
			columns = append(columns, column)
		}
	}
	return columns
}

// keyNames returns the key of the request, or else the table's.
func (b *binder) keyNames() []string {
	switch r := b.Request; {
	case len(r.ReplaceBy) > 0:
		return r.ReplaceBy
	case len(r.On) > 0:
		return r.On
	case deletesByKey(r) && len(b.Table.Settings.Key) == 0:
		return Names(b.Source.Schema, b.kept)
	}
	return b.Table.Settings.Key
}

func (b *binder) keyFlag() string {
	if len(b.Request.ReplaceBy) > 0 {
		return "--replace-by"
	}
	return "--on"
}

func (b *binder) bindKey(context.Context) error {
	if err := b.checkRememberedKey(); err != nil || !joins(b.Request) {
		return err
	}
	on := b.keyNames()
	if len(on) == 0 {
		return errs.Usage.Errorf("the dataset has no key; name the key columns with --on, " +
			"or have \"mergeinsert set --on\" remember them")
	}
	for _, name := range on {
		target, err := mustFind(b.Columns, "the dataset", "key column", name)
		if err != nil {
			return err
		}
		field := b.Columns.Field(target)
		if slices.Contains(b.TargetKey, target) {
			return errs.Usage.Errorf("%s names the column %q twice", b.keyFlag(), field.Name)
		}
		if err := keys.Check(field); err != nil {
			return err
		}
		from, err := mustFind(b.Source.Schema, "the source", "key column", field.Name)
		if err != nil {
			return err
		}
		if b.Feeds[target] != from {
			return errs.Usage.Errorf("--exclude names %q, which is a key column", field.Name)
		}
		b.SourceKey, b.TargetKey = append(b.SourceKey, from), append(b.TargetKey, target)
	}
	return b.Source.checkReadable(b.SourceKey)
}

func (b *binder) bindRank(context.Context) error {
	if b.Source.IsShapeless() {
		return nil
	}
	for _, name := range b.Request.DedupeBy {
		column, err := mustFind(b.Source.Schema, "the source", "--dedupe-by column", name)
		if err != nil {
			return err
		}
		if field := b.Source.Schema.Field(column); keys.Check(field) != nil {
			return errs.Usage.Errorf("--dedupe-by cannot order by the nested column %q; "+
				"pick a field of it with --derive", field.Name)
		}
		if logical := b.Source.Logical(column); cast.IsWideDecimal(logical) {
			return errs.Usage.Errorf("--dedupe-by cannot order by %q, which is %s; cast it with --derive",
				name, cast.TypeName(logical))
		}
		b.Rank = append(b.Rank, column)
	}
	return b.Source.checkReadable(b.Rank)
}

func mustFind(columns *arrow.Schema, owner, role, name string) (int, error) {
	if i := findColumn(columns, name); i >= 0 {
		return i, nil
	}
	return 0, errs.Usage.Errorf("%s has no %s %q; %s", owner, role, name, names.Hint(names.Of(columns.Fields()), name))
}

// bindIndex opens the index on the key, and puts the key in its order.
func (b *binder) bindIndex(ctx context.Context) error {
	if b.Creates() || b.Request.Engine != plan.EngineLocal {
		return nil
	}
	b.Indexes = keyindex.Load(ctx, b.Table)
	switch {
	case !b.HasKey():
	case b.Request.UseIndex == plan.UseIndexNever:
		b.noIndex = "--use-index never"
	case slices.ContainsFunc(b.BySource, func(c Clause) bool { return c.If == nil && c.Action != plan.Ignore }):
		b.noIndex = bySourceNeedsScan
	default:
		b.index = b.Indexes.Open(ctx, b.TargetKey)
		if b.index == nil {
			b.noIndex = "there is none on this key"
			return nil
		}
		b.TargetKey = b.index.Columns
		for i, column := range b.TargetKey {
			b.SourceKey[i] = b.Feeds[column]
		}
	}
	return nil
}
