// Package commit is the last stage of a merge. It publishes the files as a new version, and then folds small files
// together and extends the indexes.
package commit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
	"mergeinsert/internal/upkeep/compact"
)

// Stage commits one merge.
type Stage struct {
	merge  *planner.Merge
	txn    *table.Txn
	ticket *turns.Ticket
	meter  *blob.Meter
}

// Input is what the earlier stages made, besides the files in the transaction.
type Input struct {
	stage.Report
	// Access tells whether a rival's commit matters to the merge.
	Access     *planner.Access
	Successors []keyindex.Successor
}

// Output is what became of a merge.
type Output struct {
	stage.Report
	// Version is the one that was committed, or else the one that was read.
	Version            int64
	Committed, Created bool
	Hints              []string
}

// New returns the stage. It gives up the ticket once other writers may go on; meter counts what the merge wrote.
func New(m *planner.Merge, txn *table.Txn, ticket *turns.Ticket, meter *blob.Meter) *Stage {
	return &Stage{m, txn, ticket, meter}
}

// Run commits, unless there is nothing to record. about is what the commit says of itself; the counts are added.
func (s *Stage) Run(ctx context.Context, in Input, about table.Commit) (Output, error) {
	m, report := s.merge, in.Report
	if report.Changes() == 0 && !m.CommitsWithoutRows() && !s.txn.SetsState() {
		return Output{Report: report, Version: m.Version()}, nil
	}
	progress.From(ctx).Phase("committing", 0)
	if err := Flush(s.txn, &report); err != nil {
		return Output{}, err
	}
	s.txn.RecordNumbering(m.Numbering)
	after, err := s.txn.Commit(WithMetrics(about, report), func(winner *table.Commit) (bool, error) {
		return in.Access.ClashesWith(winner) || m.Fold.ClashesWith(winner), nil
	})
	if err != nil {
		return Output{}, err
	}
	out := committed(m, after, report)
	out.Hints = slices.Concat(out.Hints, s.writeModeHint(report), in.Access.IndexHint())
	// The merge has landed, so what follows can only warn.
	if err := s.tidy(ctx, after, in); err != nil && ctx.Err() == nil {
		progress.Warnf(ctx, "the merge is committed, but %v", err)
	}
	return out, nil
}

// WithoutRows commits only what is new about the table itself. Any rival's commit is a conflict.
func WithoutRows(ctx context.Context, m *planner.Merge, report stage.Report, about table.Commit) (Output, error) {
	txn := m.Table.Begin(ctx, true)
	defer txn.Abort()
	after, err := txn.Commit(about, func(*table.Commit) (bool, error) { return true, nil })
	if err != nil {
		return Output{}, err
	}
	return committed(m, after, report), nil
}

// Flush writes the rows that waited for their partition to be complete, and adds the files to a report.
func Flush(txn *table.Txn, report *stage.Report) (err error) {
	start := time.Now()
	report.FilesAdded, report.FilesRemoved, err = txn.Flush()
	report.Spent(stage.Cost{Operator: "Write", Time: time.Since(start)})
	return err
}

// WithMetrics adds the counts of a merge to what its commit says.
func WithMetrics(about table.Commit, r stage.Report) table.Commit {
	about.Metrics = map[string]int64{
		"numSourceRows": r.SourceRows, "numTargetRowsInserted": r.Inserted,
		"numTargetRowsUpdated": r.Updated, "numTargetRowsDeleted": r.Deleted,
		"numTargetFilesAdded": int64(r.FilesAdded), "numTargetFilesRemoved": int64(r.FilesRemoved),
	}
	return about
}

func committed(m *planner.Merge, after *table.Table, report stage.Report) Output {
	out := Output{Report: report, Version: after.Snapshot.Version, Committed: true, Created: m.Creates()}
	if warning := m.Table.ReaderWarning; m.Creates() && warning != "" {
		out.Hints = []string{warning}
	}
	return out
}

// writeModeHint suggests deletion vectors after a merge that rewrote much to change little.
func (s *Stage) writeModeHint(r stage.Report) []string {
	const costlyBytes, rowsPerChange = 256 << 20, 20
	written, changed := s.meter.BytesWritten.Load(), r.Updated+r.Deleted
	if s.merge.DeletionVectors || written <= costlyBytes || r.RewrittenRows <= rowsPerChange*changed {
		return nil
	}
	return []string{fmt.Sprintf("%s were written to change %s rows; "+
		`"mergeinsert set DATASET --write-mode deletion-vectors" makes such merges far cheaper`,
		humanize.IBytes(uint64(written)), humanize.Comma(changed))}
}

// tidy folds small files together and brings the indexes up to date.
func (s *Stage) tidy(ctx context.Context, after *table.Table, in Input) (err error) {
	defer parallel.Recover(&err)
	if s.merge.Creates() || s.merge.Purges() { // a purge rewrites no other files, and sees to the indexes itself
		return nil
	}
	added := s.txn.Added()
	folded, foldErr := compact.Fold(ctx, after, added, s.txn.Marked())
	var foldedRows int64
	if folded != nil {
		for _, file := range folded.Added {
			foldedRows += file.Rows()
		}
		added, after = slices.Concat(added, folded.Added), folded.Table
	}
	s.ticket.Return(ctx)
	effort := in.Access.IndexEffort(s.meter.BytesWritten.Load(), foldedRows)
	if err := s.merge.Indexes.ExtendWithin(ctx, effort, after, added, in.Successors); err != nil {
		return fmt.Errorf("an index was not updated: %w; run \"mergeinsert index update\"", err)
	}
	if foldErr != nil {
		return fmt.Errorf("small files were not folded together: %w", foldErr)
	}
	return nil
}
