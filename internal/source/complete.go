package source

import (
	"context"
	"fmt"
	"slices"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// CheckComplete refuses an Arrow stream that has no end marker, unless running the request again with the whole
// stream would put everything right. Arrow lets a writer leave the marker out, so such a request only gets a warning.
func (s *Source) CheckComplete(ctx context.Context, request plan.Request) error {
	for _, in := range s.inputs {
		if !in.unterminated {
			continue
		}
		doubt := fmt.Sprintf("%s has no end-of-stream marker", in.name)
		if harm := lastingHarm(request); harm != "" {
			return errs.Data.Errorf("%s, so its writer may have stopped early, and %s; "+
				"check that the writer succeeds and closes its Arrow stream", doubt, harm)
		}
		s.warnOnce(ctx, doubt+"; if its writer was stopped early, rows are missing")
	}
	return nil
}

// lastingHarm says what a request would do with half of its source that a second run could not undo, or "".
func lastingHarm(r plan.Request) string {
	assigns := func(c plan.Clause) bool { return len(c.Set) > 0 }
	hasClauses := len(r.WhenMatched)+len(r.WhenNotMatched) > 0
	switch {
	case r.Txn != nil:
		return "--txn would skip the run that brings the missing rows"
	case len(r.WhenNotMatchedBySource) > 0:
		return "--when-not-matched-by-source would take the missing rows for absent ones"
	case slices.ContainsFunc(r.WhenMatched, assigns):
		return "a second run would apply the \"set\" of --when-matched to some rows twice"
	case hasClauses && (r.Dedupe == plan.DedupeLast || len(r.DedupeBy) > 0):
		return "the clauses would act on a row that a missing one should have replaced"
	}
	return ""
}
