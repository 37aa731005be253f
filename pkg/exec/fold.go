package exec

import (
	"context"

	"mergeinsert/internal/merge/commit"
	"mergeinsert/internal/merge/currentrows"
	"mergeinsert/internal/merge/fold"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
)

// writeFolded is writeChanges for a merge whose source rows are folded key by key: into each other, and into the
// table's rows.
func writeFolded(ctx context.Context, m *planner.Merge, txn *table.Txn, sampler stage.Sampler) (commit.Input, error) {
	folding, err := fold.New(ctx, m)
	if err != nil {
		return commit.Input{}, err
	}
	defer folding.Close()
	if !folding.IsNeeded() {
		return writeByClauses(ctx, m, txn, sampler)
	}

	// Find and read the current rows of the source's keys.
	probe := folding.Probe()
	found, err := findRows(ctx, probe)
	if err != nil {
		return commit.Input{}, err
	}
	defer found.close()
	reader := currentrows.New(probe, found.access, found.files)
	if err := reader.Run(ctx, found.actions, found.marks, folding.TargetColumns(), folding.AddRows); err != nil {
		return commit.Input{}, err
	}

	// Fold each key into the rows to write. Of the join's counts, only those about the search hold.
	folded, err := folding.Run(ctx, found.access, txn)
	if err != nil {
		return commit.Input{}, err
	}
	defer folded.Close()
	report := folded.Report
	report.Add(stage.Report{FilesScanned: found.FilesScanned, Covered: found.Covered, Costs: found.Costs})

	var written commit.Input
	if m.Fold.Kind == planner.KeepMissing {
		written, err = writeByClauses(ctx, folded.Merge, txn, sampler)
		written.SourceRows, written.Duplicates = report.SourceRows, report.Duplicates
		written.Spent(report.Costs...)
	} else {
		chosen := &changes{Report: report, access: found.access, files: found.files}
		chosen.actions, chosen.marks = folded.Actions, folded.Marks
		written, err = chosen.write(ctx, folded.Merge, txn, sampler)
	}
	if err != nil { // the positions in it are those of the folded rows
		return commit.Input{}, stage.Explain(ctx, folded.Merge, err)
	}
	return written, nil
}

// searchOf returns the merge whose join looks for target rows.
func searchOf(ctx context.Context, m *planner.Merge) (*planner.Merge, error) {
	if m.Fold == nil || m.Fold.Kind == planner.KeepMissing {
		return m, nil
	}
	folding, err := fold.New(ctx, m)
	if err != nil {
		return nil, err
	}
	defer folding.Close()
	return folding.Probe(), nil
}
