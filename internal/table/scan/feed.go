package scan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const chooseLater = "choose a later --from"

// Feed is the changes of a range of versions.
type Feed struct {
	// Table is the definition at the last version, in whose columns every change is given. It has no files.
	Table    *table.Table
	from, to int64
	schema   *arrow.Schema
	// restart, if set, makes the feed a replay, and is the advice for changes that cannot be read.
	restart string
}

// OpenFeed checks that the log can tell the changes of the versions from one to another, which is the latest if it
// is nil. The version after the latest has no changes yet.
func OpenFeed(ctx context.Context, store blob.Store, pool *memlimit.Pool, from int64, to *int64) (*Feed, error) {
	return openFeed(ctx, store, pool, from, to, "")
}

// OpenReplay is OpenFeed for a reader that only wants to end up with the same rows. It needs no change feed, because
// a row that was merely rewritten may come as a delete and an insert. restart says what to do if changes are gone.
func OpenReplay(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, from, to int64, restart string,
) (*Feed, error) {
	return openFeed(ctx, store, pool, from, &to, restart)
}

func openFeed(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, from int64, to *int64, restart string,
) (*Feed, error) {
	switch {
	case from < 0:
		return nil, errs.Usage.Errorf("--from must not be negative")
	case to != nil && *to < from:
		return nil, errs.Usage.Errorf("--to %d is before --from %d", *to, from)
	}
	last, err := definitionAt(ctx, store, pool, to)
	if err != nil {
		return nil, err
	}
	version := last.Snapshot.Version
	if from > version+1 {
		return nil, errs.Usage.Errorf("--from %d is past the latest version, which is %d", from, version)
	}
	if err := cmp.Or(last.Refuses.Changes, table.CheckFeedNames(last.Schema)); err != nil {
		return nil, err
	}
	f := &Feed{Table: last, from: from, to: version, restart: restart}
	f.schema = arrow.NewSchema(append(last.Schema.Arrow().Fields(),
		arrow.Field{Name: table.ChangeTypeColumn, Type: arrow.BinaryTypes.String, Nullable: true},
		arrow.Field{Name: table.CommitVersionColumn, Type: arrow.PrimitiveTypes.Int64, Nullable: true},
		arrow.Field{Name: table.CommitTimestampColumn, Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true},
	), nil)
	if err := f.check(ctx); err != nil {
		return nil, err
	}
	return f, nil
}

// definitionAt returns a version of the table without its files, so that it holds nothing of the pool.
func definitionAt(ctx context.Context, store blob.Store, pool *memlimit.Pool, version *int64) (*table.Table, error) {
	t, err := formats.Open(ctx, store, pool, table.At{Version: version})
	if err != nil {
		return nil, err
	}
	t.Close()
	t.Snapshot = &table.Snapshot{Version: t.Snapshot.Version, Definition: t.Definition}
	return t, nil
}

func (f *Feed) readCommit(ctx context.Context, version int64) (*table.Commit, error) {
	commit, err := f.Table.Log.ReadCommit(ctx, version)
	if errors.Is(err, fs.ErrNotExist) || err == nil && commit.Expired {
		return nil, errs.Data.Errorf("the changes of version %d are gone: the log no longer has its commit; %s",
			version, cmp.Or(f.restart, chooseLater))
	}
	return commit, err
}

// Rows starts reading the changes, version by version.
func (f *Feed) Rows(ctx context.Context) *Stream {
	return startStream(ctx, f.schema, f.Table.Pool.Workers(), func(s *Stream) error {
		for version := f.from; version <= f.to; version++ {
			commit, err := f.readCommit(s.ctx, version)
			if err != nil {
				return err
			}
			reads, err := f.readsOf(s.ctx, commit)
			if err != nil {
				return err
			}
			for _, read := range reads {
				if err := s.startFile(f.Table, read); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// fileChanges is what a commit without change files does to rows.
type fileChanges struct {
	added, removed []*table.File
	// marked holds the old and the new entry of each file that got another deletion vector.
	marked [][2]*table.File
}

func changesOf(commit *table.Commit) (c fileChanges) {
	removed := map[string]*table.File{}
	for _, remove := range commit.Removes {
		if remove.DataChange {
			removed[remove.Path] = remove.File
		}
	}
	for _, add := range commit.Adds {
		switch old := removed[add.Path]; {
		case !add.DataChange:
		case old == nil:
			c.added = append(c.added, add.File)
		default:
			c.marked = append(c.marked, [2]*table.File{old, add.File})
			delete(removed, add.Path)
		}
	}
	for _, remove := range commit.Removes {
		if removed[remove.Path] == remove.File {
			c.removed = append(c.removed, remove.File)
		}
	}
	return c
}

// readsOf returns the reads of one commit. Without change files, deletes come before inserts.
func (f *Feed) readsOf(ctx context.Context, commit *table.Commit) (reads []fileRead, err error) {
	t, columns := f.Table, f.Table.AllColumns()
	add := func(entry *table.File, change table.ChangeType, open func(ctx context.Context) (*Selection, error)) {
		reads = append(reads,
			fileRead{entry: entry, open: f.explainLoss(commit.Version, open), decorate: f.stamp(commit, change)})
	}
	for _, entry := range commit.ChangeFiles {
		add(entry, "", func(ctx context.Context) (*Selection, error) {
			file, err := t.OpenChangeFile(ctx, entry)
			return &Selection{File: file, Columns: append(slices.Clip(columns), len(columns))}, err
		})
	}
	if len(reads) > 0 {
		return reads, nil
	}
	changes := changesOf(commit)
	if err := f.describeRemoved(ctx, commit.Version, changes.removed); err != nil {
		return nil, err
	}
	whole := func(entries []*table.File, change table.ChangeType) {
		for _, entry := range entries {
			add(entry, change, func(ctx context.Context) (*Selection, error) { return Open(ctx, t, entry, columns) })
		}
	}
	whole(changes.removed, table.ChangeDelete)
	for _, pair := range changes.marked {
		if pair[1].Deletes != nil {
			add(pair[1], table.ChangeDelete, f.difference(pair[1], pair[1], pair[0]))
		}
	}
	for _, pair := range changes.marked {
		if pair[0].Deletes != nil {
			add(pair[1], table.ChangeInsert, f.difference(pair[1], pair[0], pair[1]))
		}
	}
	whole(changes.added, table.ChangeInsert)
	return reads, nil
}

// difference selects the rows of a file that one of its entries deletes and another does not.
func (f *Feed) difference(file, deletes, keeps *table.File) func(ctx context.Context) (*Selection, error) {
	return func(ctx context.Context) (*Selection, error) {
		only, err := f.Table.Deleted(ctx, deletes)
		if err != nil {
			return nil, err
		}
		both, err := f.Table.Deleted(ctx, keeps)
		if err != nil {
			return nil, err
		}
		only.AndNot(both)
		open, err := f.Table.OpenFile(ctx, file)
		return &Selection{File: open, Columns: f.Table.AllColumns(), only: only}, err
	}
}

// describeRemoved replaces each remove that has only a path, as old writers log them, with the add that it undoes.
func (f *Feed) describeRemoved(ctx context.Context, version int64, removed []*table.File) error {
	bare := map[string]int{}
	for i, file := range removed {
		if file.Size <= 0 || len(file.PartitionValues()) < len(f.Table.PartitionColumns()) {
			bare[file.Path] = i
		}
	}
	if len(bare) == 0 {
		return nil
	}
	before, err := f.Table.Reopen(ctx, table.At{Version: new(version - 1)})
	if err != nil {
		return err
	}
	defer before.Close()
	for _, file := range before.Files() {
		if i, ok := bare[file.Path]; ok {
			removed[i] = file
		}
	}
	return nil
}

func (f *Feed) explainLoss(
	version int64, open func(context.Context) (*Selection, error),
) func(context.Context) (*Selection, error) {
	return func(ctx context.Context) (*Selection, error) {
		selection, err := open(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errs.Data.Errorf("the changes of version %d are gone, as after a vacuum (%w); %s",
				version, err, cmp.Or(f.restart, chooseLater))
		}
		return selection, err
	}
}

// stamp adds the columns of the feed to each batch; an empty change means that the batches have their own.
func (f *Feed) stamp(commit *table.Commit, change table.ChangeType) func(Emit) Emit {
	values := []any{commit.Version, commit.Timestamp.UnixMicro()}
	if change != "" {
		values = slices.Insert(values, 0, any(string(change)))
	}
	return func(emit Emit) Emit {
		return func(rows arrow.RecordBatch) error {
			columns := slices.Clone(rows.Columns())
			for _, v := range values {
				columns = append(columns, batch.Repeat(f.schema.Field(len(columns)).Type, v, int(rows.NumRows())))
			}
			return emit(array.NewRecordBatch(f.schema, columns, rows.NumRows()))
		}
	}
}
