package storage

import (
	"context"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/upkeep/alter"
	"mergeinsert/pkg/errs"
)

// AlterOptions are the changes that [Dataset.Alter] makes in one commit. A name may be the dotted path of a field.
// Drop and Rename name columns as they are, and the other fields as they will be.
type AlterOptions struct {
	// Add and Type have the names of types, such as "int64", and Rename has new names.
	Add, Type, Rename []NamedValue
	Drop              []string
	NotNull, Nullable []string
	// Default has constants in SQL, and Comment has text. An empty value removes either.
	Default, Comment []NamedValue
	// Check has the name and the SQL condition of each new constraint.
	Check     []NamedValue
	DropCheck []string
	// PartitionBy is nil to keep the partitioning, and empty to remove it.
	PartitionBy []string
	// Rewrite has the data files written again for a change of names, types or partitioning.
	Rewrite bool
	// DryRun checks the changes and the rows, and writes nothing.
	DryRun bool
	// Txn, if set, makes the call do nothing if its application has already committed that number or a higher one.
	Txn *TxnMark
	// Message is kept with the commit.
	Message string
}

// NamedValue is what a column, a field or a constraint is given.
type NamedValue struct{ Name, Value string }

// TxnMark is a number that an application commits, so that it can tell which of its work is done.
type TxnMark struct {
	App     string
	Version int64
}

// AlterResult is the outcome of [Dataset.Alter].
type AlterResult struct {
	// Version is the version that was committed, or else the one that was read.
	Version    int64 `json:"version"`
	Committed  bool  `json:"committed"`
	TxnSkipped bool  `json:"txn_skipped"`
	DryRun     bool  `json:"dry_run"`
	// Changes describes each change. It is empty if the dataset was already as asked.
	Changes []string `json:"changes"`
	// RowsChecked were held against the new types and rules.
	RowsChecked int64 `json:"rows_checked"`
	// FilesRemoved and BytesRemoved are what was rewritten or, in a dry run, would be.
	FilesRemoved int      `json:"files_removed"`
	BytesRemoved int64    `json:"bytes_removed"`
	FilesAdded   int      `json:"files_added"`
	BytesAdded   int64    `json:"bytes_added"`
	Protocol     Protocol `json:"protocol"`
	// ShutsOut says which writers can no longer use the dataset. No reader is ever shut out.
	ShutsOut string `json:"shuts_out"`

	SpillBytes    int64 `json:"spill_bytes"`
	PeakPoolBytes int64 `json:"peak_pool_bytes"`
	Attempts      int   `json:"attempts"`
}

// Alter changes the columns, the constraints or the partitioning of a dataset, after checking that its rows fit. It
// changes only metadata if the protocol allows. If not, it needs Rewrite, or fails with [errs.Unsupported] and names
// any feature that would do instead. If another writer gets in its way, it starts again.
func (d *Dataset) Alter(ctx context.Context, options AlterOptions) (_ *AlterResult, err error) {
	defer audience.WordError(ctx, &err)
	if err := options.check(); err != nil {
		return nil, err
	}
	attempts := 0
	return onLatest(ctx, d, func(ctx context.Context, t *table.Table) (*AlterResult, error) {
		attempts++
		result := &AlterResult{
			Version: t.Snapshot.Version, DryRun: options.DryRun, Changes: []string{},
			Protocol: protocolOf(t.Protocol), TxnSkipped: options.isDone(ctx, t), Attempts: attempts,
		}
		if !result.TxnSkipped {
			if err := options.run(ctx, t, result); err != nil {
				return nil, err
			}
		}
		result.SpillBytes, result.PeakPoolBytes = t.Pool.Spilled(), t.Pool.Peak()
		return result, nil
	})
}

func (o AlterOptions) check() error {
	named := len(o.Add) + len(o.Type) + len(o.Rename) + len(o.Default) + len(o.Comment) + len(o.Check)
	if named+len(o.Drop)+len(o.NotNull)+len(o.Nullable)+len(o.DropCheck) == 0 && o.PartitionBy == nil {
		return errs.Usage.Errorf("say what to change, such as with --add, --rename, --drop or --type")
	}
	if o.Txn != nil && (o.Txn.App == "" || o.Txn.Version < 0) {
		return errs.Usage.Errorf("--txn needs a name, and a number that is 0 or more")
	}
	return nil
}

func (o AlterOptions) isDone(ctx context.Context, t *table.Table) bool {
	if o.Txn == nil {
		return false
	}
	last, found := t.Snapshot.Txns[o.Txn.App]
	if found && last > o.Txn.Version {
		progress.Warnf(ctx, "nothing was changed, because %q has already committed %d, which is above this "+
			"--txn's %d", o.Txn.App, last, o.Txn.Version)
	}
	return found && last >= o.Txn.Version
}

func (o AlterOptions) run(ctx context.Context, t *table.Table, result *AlterResult) error {
	planned, err := alter.Prepare(ctx, t, o.changes())
	if err != nil {
		return err
	}
	if !planned.IsEmpty() {
		result.Changes = planned.Steps
	} else if o.Txn == nil {
		return nil
	}
	result.RowsChecked, err = planned.Check(ctx)
	if err != nil {
		return err
	}
	result.Protocol, result.ShutsOut = protocolOf(planned.After.Protocol), planned.After.Editor.ShutsOut(t.Definition)
	if planned.Rewrites {
		result.FilesRemoved, result.BytesRemoved = len(t.Files()), totalSize(t.Files())
	}
	if o.DryRun {
		return nil
	}
	about := table.Commit{Message: o.Message}
	if o.Txn != nil {
		about.Txns = map[string]int64{o.Txn.App: o.Txn.Version}
	}
	outcome, err := planned.Commit(ctx, about)
	if err != nil {
		return err
	}
	result.Version, result.Committed = outcome.Table.Snapshot.Version, true
	result.FilesAdded, result.BytesAdded = len(outcome.Added), totalSize(outcome.Added)
	return nil
}

func (o AlterOptions) changes() alter.Changes {
	pairs := func(values []NamedValue) (pairs []alter.Pair) {
		for _, value := range values {
			pairs = append(pairs, alter.Pair(value))
		}
		return pairs
	}
	return alter.Changes{
		Add: pairs(o.Add), Rename: pairs(o.Rename), Type: pairs(o.Type), Default: pairs(o.Default),
		Comment: pairs(o.Comment), Check: pairs(o.Check), Drop: o.Drop, NotNull: o.NotNull, Nullable: o.Nullable,
		DropCheck: o.DropCheck, PartitionBy: o.PartitionBy, Rewrite: o.Rewrite,
	}
}

func totalSize(files []*table.File) (size int64) {
	for _, file := range files {
		size += file.Size
	}
	return size
}
