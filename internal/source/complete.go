package source

import (
	"context"
	"fmt"
	"slices"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// noLineEnd is the doubt about text whose last value may be cut short.
const noLineEnd = "has no line end after its last row"

// CheckComplete refuses a source that may lack rows, such as an Arrow stream without its end marker, unless running
// the request again with the whole source would put everything right. Such a request only gets a warning, since Arrow
// lets a writer leave the marker out.
func (s *Source) CheckComplete(ctx context.Context, request plan.Request) error {
	for _, in := range s.inputs {
		if harm := lastingHarm(request, in.doubt); in.doubt != "" && harm != "" {
			return errs.Location{File: in.name}.Attach(errs.Data.Errorf(
				"%s %s, so its writer may have stopped early, and %s; "+
					"check that the writer finishes and closes its output", in.name, in.doubt, harm))
		}
	}
	if i := slices.IndexFunc(s.inputs, func(in *input) bool { return in.doubt != "" }); i >= 0 {
		in := s.inputs[i]
		s.warnOnce(ctx, fmt.Sprintf("%s %s; if its writer was stopped early, rows are missing", in.name, in.doubt))
	}
	return nil
}

// lastingHarm says what a request would do with half of its source that a second run could not undo, or "".
func lastingHarm(r plan.Request, doubt string) string {
	assigns := func(c plan.Clause) bool { return len(c.Set) > 0 }
	hasClauses := len(r.WhenMatched)+len(r.WhenNotMatched) > 0
	switch {
	case r.Txn != nil:
		return "--txn would skip the run that brings the missing rows"
	case (r.Log != nil || r.SCD2) && doubt == noLineEnd:
		return "a value that is cut short would stay, as an event that was applied or as a history row"
	case r.Edit != nil && r.Edit.Action == plan.Insert:
		return "a second run would append the other rows twice"
	case r.Edit != nil && doubt == noLineEnd:
		return "a key that is cut short could be that of another row"
	case len(r.ReplaceBy) > 0:
		return "--replace-by would put part of a group in the place of the whole"
	case len(r.WhenNotMatchedBySource) > 0:
		return "--when-not-matched-by-source would take the missing rows for absent ones"
	case slices.ContainsFunc(r.WhenMatched, assigns):
		return "a second run would apply the \"set\" of --when-matched to some rows twice"
	case hasClauses && (r.Dedupe == plan.DedupeLast || len(r.DedupeBy) > 0):
		return "the clauses would act on a row that a missing one should have replaced"
	}
	return ""
}
