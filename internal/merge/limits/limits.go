package exec

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// attempt is one run of a merge against one version. Its stages hand each other row positions, through stores that
// spill; the columns of a row are read only by the stage that needs them.
//
//	readKeys    source keys -> join, key ranges -> pruning
//	joinKeys    target keys -> join -> pairs, actions, marks
//	decide      pairs + condition columns -> actions
//	readRows    actions + source columns -> new files, marks, updates
//	editFiles   marks + updates -> rewritten files or deletion vectors
type attempt struct {
	*job
	began time.Time
	// current is the table as it was read; nil if there is none. merge is nil if --txn calls the merge off.
	current *table.Table
	merge   *planner.Merge
	access  *planner.Access
	files   *openFiles
	join    *join.Join

	// pairs links matched source rows to target rows, when conditions must yet choose their clause.
	pairs *position.Links
	// actions links source rows to target rows, labelled with a matched clause, or to none if they are unmatched.
	actions *position.Links
	// marks labels target rows with a clause that needs no source column; see targetClause.
	marks *position.Marks
	// updates carries source columns to the target rows that they update.
	updates *position.Routed

	txn *table.Txn
	// feed says that changes are recorded in files. Readers tell those of a commit that only inserts from its adds.
	feed    bool
	sampler *sampler

	inserted, updated, deleted atomic.Int64
	// covered counts the target rows that a by-source clause would change if they were unmatched.
	covered atomic.Int64
	stats   stats
	// rewrittenRows counts the rows of the files that were rewritten.
	rewrittenRows int64
	result        Result

	mu         sync.Mutex
	successors []keyindex.Successor
}

func (a *attempt) run(ctx context.Context) error {
	if a.result.TxnSkipped {
		return nil
	}
	m := a.merge
	a.stats.source.usage.SpillBytes = a.pool.Spilled() // so far, only the spool
	a.join = a.newJoin(ctx)
	a.pairs = position.NewLinks(a.pool, "the matched rows", a.pool.Size()/8, m.Source.Space)
	a.actions = position.NewLinks(a.pool, "the changed rows", a.pool.Size()/8, m.Source.Space)
	a.sampler = newSampler(m, a.samples)
	a.txn = m.Table.Begin(ctx, true)
	for _, stage := range []func(context.Context) error{a.readKeys, a.joinKeys, a.decide, a.checkChanges, a.readRows, a.editFiles} {
		if err := stage(ctx); err != nil {
			return a.explainFailure(ctx, err)
		}
	}
	r := &a.result
	r.SourceRows, r.SkippedDuplicates = m.Source.Count, a.join.Duplicates()
	r.Inserted, r.Updated, r.Deleted = a.inserted.Load(), a.updated.Load(), a.deleted.Load()
	r.FilesScanned = len(a.access.Scanned)
	return a.source.CheckUnchanged(ctx)
}

// checkChanges refuses updates and deletes that are not allowed, before a byte is written.
func (a *attempt) checkChanges(ctx context.Context) error {
	deleted := a.deleted.Load()
	if a.updated.Load()+deleted == 0 {
		return nil
	}
	a.feed = a.merge.Table.Settings.ChangeFeed
	if err := a.merge.Table.CheckRemovable(); err != nil {
		return err
	}
	limit := a.request.MaxDelete
	switch {
	case limit == nil || deleted == 0:
		return nil
	case !limit.Percent && float64(deleted) > limit.Limit:
		return errs.Data.Errorf("the merge would delete %d rows, more than --max-delete %.0f; check the source, or raise the limit", deleted, limit.Limit)
	case !limit.Percent:
		return nil
	}
	total, err := a.deletableRows(ctx)
	if err == nil && float64(deleted)*100 > limit.Limit*float64(total) {
		return errs.Data.Errorf("the merge would delete %d of %d rows (%.4g%%), more than --max-delete %g%%; check the source, or raise the limit",
			deleted, total, float64(deleted)*100/float64(total), limit.Limit)
	}
	return err
}

// deletableRows returns what a percentage of --max-delete is of.
func (a *attempt) deletableRows(ctx context.Context) (total int64, err error) {
	if len(a.merge.BySource) > 0 {
		return a.covered.Load(), nil
	}
	for _, file := range a.merge.Table.Files() {
		rows, err := a.merge.FileRows(ctx, file)
		if err != nil {
			return 0, err
		}
		total += rows - file.DeletedRows()
	}
	return total, nil
}

// targetClause returns the clause of a mark or an update: the matched clauses come first, then the by-source ones.
func (a *attempt) targetClause(label int) *planner.Clause {
	if label < len(a.merge.Matched) {
		return &a.merge.Matched[label]
	}
	return &a.merge.BySource[label-len(a.merge.Matched)]
}

func (a *attempt) targetClauses() int { return len(a.merge.Matched) + len(a.merge.BySource) }

// count adds rows of the table to the counts, by what their clause does.
func (a *attempt) count(c *planner.Clause, rows int) {
	switch c.Action {
	case plan.Update:
		a.updated.Add(int64(rows))
	case plan.Delete:
		a.deleted.Add(int64(rows))
	}
}

func (a *attempt) describe() *plan.Plan {
	if !a.result.TxnSkipped {
		return a.merge.Describe(a.access)
	}
	txn := a.request.Txn
	skip := fmt.Sprintf("nothing: %s has already committed %d", txn.App, a.current.Snapshot.Txns[txn.App])
	return &plan.Plan{
		Dataset: a.store.Location(), Version: a.result.Version, Engine: a.request.Engine, Limits: a.pool.Limits(),
		Root: &plan.Operator{Name: "Commit", Details: []string{skip}},
	}
}

// close frees everything, and deletes the files of a commit that did not land. Later calls do nothing.
func (a *attempt) close() {
	a.freeStages()
	if a.txn != nil {
		a.txn.Abort()
	}
	if a.merge != nil {
		a.merge.Close()
	}
	if a.current != nil {
		a.current.Close()
	}
	a.txn, a.merge, a.current = nil, nil, nil
}

func (a *attempt) freeStages() {
	if a.join != nil {
		a.join.Close()
		a.pairs.Close()
		a.actions.Close()
	}
	if a.marks != nil {
		a.marks.Close()
		a.files.close()
	}
	if a.updates != nil {
		a.updates.Close()
	}
}
