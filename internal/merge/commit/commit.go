package exec

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/upkeep/compact"
)

// commit publishes the files of an attempt that has run, unless there is nothing to record.
func (a *attempt) commit(ctx context.Context) error {
	r := &a.result
	if r.TxnSkipped || !r.Changed() && !a.merge.CommitsWithoutRows() {
		return nil
	}
	progress.From(ctx).Phase("committing", 0)
	if err := a.flushFiles(); err != nil {
		return err
	}
	after, err := a.txn.Commit(a.commitInfo(), func(winner *table.Commit) (bool, error) {
		return a.access.ClashesWith(winner), nil
	})
	if err != nil {
		return err
	}
	r.Version, r.Committed, r.Created = after.Snapshot.Version, true, a.merge.Creates()
	r.Hints = a.hints()
	// The merge has landed, so what follows can only warn.
	if err := a.tidy(ctx, after); err != nil && ctx.Err() == nil {
		progress.Warnf(ctx, "the merge is committed, but %v", err)
	}
	return nil
}

// flushFiles writes the rows that waited for their partition to be complete, and counts the files.
func (a *attempt) flushFiles() (err error) {
	if a.result.TxnSkipped {
		return nil
	}
	a.freeStages()
	defer a.stats.write.timeSince(time.Now())
	a.result.FilesAdded, a.result.FilesRemoved, err = a.txn.Flush()
	return err
}

func (a *attempt) commitInfo() table.Commit {
	m, r := a.merge, &a.result
	about := table.Commit{
		Operation:  "MERGE",
		Parameters: map[string]string{"on": strings.Join(planner.Names(m.Columns, m.TargetKey), ",")},
		Metrics: map[string]int64{
			"numSourceRows": r.SourceRows, "numTargetRowsInserted": r.Inserted, "numTargetRowsUpdated": r.Updated,
			"numTargetRowsDeleted": r.Deleted, "numTargetFilesAdded": int64(r.FilesAdded), "numTargetFilesRemoved": int64(r.FilesRemoved),
		},
	}
	if txn := a.request.Txn; txn != nil {
		about.Txns = map[string]int64{txn.App: txn.Version}
	}
	return about
}

// tidy folds small files together and brings the indexes up to date.
func (a *attempt) tidy(ctx context.Context, after *table.Table) (err error) {
	defer parallel.Recover(&err)
	if a.merge.Creates() {
		return nil
	}
	added := a.txn.Added()
	folded, foldErr := compact.FoldSmallFiles(ctx, after, added)
	if foldErr == nil && folded != after {
		added, after = addedBy(folded, after, added), folded
	}
	a.ticket.Return(ctx)
	if err := a.merge.Indexes.Extend(ctx, after, added, a.successors); err != nil {
		return fmt.Errorf("an index was not updated: %w; run \"mergeinsert index update\"", err)
	}
	if foldErr != nil {
		return fmt.Errorf("small files were not folded together: %w", foldErr)
	}
	return nil
}

// addedBy returns the files of a table that an earlier version lacked, or that are among those given.
func addedBy(now, before *table.Table, given []*table.File) []*table.File {
	old := make(map[string]bool, len(before.Files()))
	for _, file := range before.Files() {
		old[file.Path] = true
	}
	for _, file := range given {
		delete(old, file.Path)
	}
	return slices.DeleteFunc(slices.Clone(now.Files()), func(file *table.File) bool { return old[file.Path] })
}

func (a *attempt) hints() (hints []string) {
	const costlyBytes, rowsPerChange = 256 << 20, 20
	m, r := a.merge, &a.result
	if warning := m.Table.ReaderWarning; m.Creates() && warning != "" {
		hints = append(hints, warning)
	}
	if written := a.meter.BytesWritten.Load(); !m.DeletionVectors && written > costlyBytes && a.rewrittenRows > rowsPerChange*(r.Updated+r.Deleted) {
		hints = append(hints, fmt.Sprintf("%s were written to change %s rows; \"mergeinsert set DATASET --write-mode deletion-vectors\" makes such merges far cheaper",
			humanize.IBytes(uint64(written)), humanize.Comma(r.Updated+r.Deleted)))
	}
	return hints
}
