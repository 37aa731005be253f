package exec

import (
	"context"
	"slices"
	"strings"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/repeats"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
)

// The new files of an inbox must leave what merging them one after another would. Mostly one merge of them all does
// that. Where it would not, the files are split between several commits.

// filesAlike counts the first files that can share a commit, by their columns. Merged alone, a file that lacks a column
// would keep its values; beside one that has it, JSON would make them null, and other formats would be refused.
func (f *inboxFront) filesAlike(from *source.Source, current *table.Table) int {
	r := f.job.request
	at, fillsGaps := from.FirstWithOtherColumns()
	mustSplit := fillsGaps && current != nil || !fillsGaps && r.NewColumns != plan.NewColumnsFail
	if i := source.IndexOfFile(f.files, at); i > 0 && mustSplit && f.maySplit() && !r.Source.UnionColumns {
		return i
	}
	return len(f.files)
}

// maySplit reports whether the files may go into several commits.
func (f *inboxFront) maySplit() bool {
	return f.run.takesFilesInTurn && f.job.request.Txn == nil && wholeSourceFlag(f.job.request) == ""
}

// splitAt leaves the files from this one on to the next commits of the run.
func (f *inboxFront) splitAt(file int) {
	f.run.owed, f.most = max(f.run.owed, len(f.files)), file
	f.dropFiles()
}

// onlyOverwrites reports whether merging the rows of a key one by one leaves what merging only the last does.
func onlyOverwrites(r plan.Request) bool {
	isPlain := func(clauses []plan.Clause, action plan.Action, conditions ...string) bool {
		return len(clauses) == 0 || clauses[0].Action == action && len(clauses[0].Set) == 0 && len(clauses) == 1 &&
			slices.Contains(conditions, strings.ToLower(clauses[0].If))
	}
	return isPlain(r.WhenMatched, plan.Update, "", "changed") && isPlain(r.WhenNotMatched, plan.Insert, "") &&
		r.TargetWhere == "" && !r.SCD2 && r.Missing != plan.MissingKeep
}

// checkRepeats refuses a key that one file repeats, if the join has let that pass.
func (f *inboxFront) checkRepeats(ctx context.Context, m *planner.Merge, report stage.Report) error {
	if f == nil || !f.laterFileWins || report.Duplicates == 0 {
		return nil
	}
	return repeats.New(m).Run(ctx)
}
