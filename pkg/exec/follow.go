package exec

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/following"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/history"
	"mergeinsert/internal/table/scan"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

const (
	// howToRestart ends each error after which the changes cannot be followed.
	howToRestart = "to start again from a snapshot of the source, run the command once with --restart"
	// changeOrder ranks the changes of a key: by version, and within one the old row before the new.
	changeOrder = "_change_order"
	isOldRow    = "source." + table.ChangeTypeColumn + " in ('delete', 'update_preimage')"
)

// follow is the front end that keeps a table equal to another dataset: first by its snapshot, and then by its changes.
// Each attempt opens its own source, since a rival may have come further.
type follow struct {
	*upsert
	// reached is what the commit of this attempt remembers.
	reached following.Position
	// isReplay says that this attempt reads changes, and needsSnapshot that those have turned out not to do.
	isReplay, needsSnapshot bool
}

func newFollow(j *job) frontEnd { return &follow{upsert: &upsert{job: j}} }

func (f *follow) open(context.Context) error { return nil }

func (f *follow) prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error) {
	f.close()
	f.source, f.isReplay = nil, false
	request := f.requestFor(current)
	if request.NullKeys != plan.NullKeysMatch { // such a row could never be updated or deleted
		request.NullKeys = plan.NullKeysFail
	}
	if err := f.job.checkTxn(ctx, current); err != nil {
		return request, nil, err
	}
	leader, err := f.openLeader(ctx)
	if err != nil {
		return request, nil, err
	}
	key, err := uniqueKey(ctx, leader)
	leader.Close() // only its definition is needed
	if err != nil {
		return request, nil, err
	}
	last, err := f.lastFollowed(ctx, current, leader)
	if err != nil {
		return request, nil, err
	}
	if len(request.On) == 0 && (current == nil || len(current.Settings.Key) == 0) {
		request.On = renamed(key, request.Rename)
	}
	switch {
	case last != nil && last.Version == f.reached.Version:
		return request, nil, noEvents(current)
	case last == nil || f.needsSnapshot || request.SCD2: // history rows need to know which keys are gone, and when
		err = f.openSnapshot(ctx, &request)
	default:
		f.isReplay = true
		err = f.openChanges(ctx, &request, leader.Store, last.Version+1)
		if err == nil && !f.source.HasRows() {
			err = noEvents(current)
		}
	}
	request.Log = nil
	return request, f.source, err
}

// openLeader returns the latest version of the dataset that is followed.
func (f *follow) openLeader(ctx context.Context) (*table.Table, error) {
	j := f.job
	store, err := source.FindDataset(ctx, j.opener, j.request.Source)
	switch {
	case err != nil:
		return nil, err
	case store == nil:
		return nil, errs.Usage.Errorf("the source is not one dataset to follow, so say how to read it as a change " +
			"log: with --op-column and --sequence-by, or with --log-format")
	case store.Location() == j.store.Location():
		return nil, errs.Usage.Errorf("a dataset cannot follow itself")
	}
	return formats.Open(ctx, store, j.pool, table.At{})
}

// uniqueKey returns the columns that tell the rows of a table apart. The history rows of a key differ in their starts.
func uniqueKey(ctx context.Context, t *table.Table) ([]string, error) {
	key := t.Settings.Key
	h, err := history.Load(ctx, t)
	if h == nil || len(key) == 0 || slices.Contains(key, h.From) {
		return key, err
	}
	return append(slices.Clip(key), h.From), err
}

// lastFollowed sets what this attempt reaches, and returns what the table has reached, or nil if it is to start.
func (f *follow) lastFollowed(ctx context.Context, current, leader *table.Table) (*following.Position, error) {
	request, location := f.job.request, leader.Store.Location()
	f.reached = following.Position{
		ID: leader.ID, Version: leader.Snapshot.Version, Where: request.SourceWhere, SoftDelete: request.Log.SoftDelete,
	}
	if err := leader.Refuses.Changes; err != nil {
		return nil, err
	}
	if current == nil || !current.HasState(following.StateName) {
		return nil, nil
	}
	state, err := current.State(ctx, following.StateName)
	var last following.Position
	if err == nil {
		err = state.Decode(following.StateName, &last)
	}
	f.reached.SoftDelete = cmp.Or(f.reached.SoftDelete, last.SoftDelete)
	switch {
	case request.Log.Restart:
		return nil, nil
	case err != nil:
		return nil, errs.KindOf(err).Errorf("%w; %s", err, howToRestart)
	case last.ID != leader.ID:
		return nil, errs.Data.Errorf("%s is not the dataset that was followed so far, or it was replaced; %s",
			location, howToRestart)
	case last.Version > f.reached.Version:
		return nil, errs.Data.Errorf("%s was followed up to version %d but now ends at %d, so it was replaced or "+
			"rolled back; %s", location, last.Version, f.reached.Version, howToRestart)
	case last.Where != f.reached.Where:
		return nil, errs.Usage.Errorf("--source-where differs from the earlier runs, which had %s; %s",
			cmp.Or(last.Where, "none"), howToRestart)
	case last.SoftDelete != f.reached.SoftDelete:
		return nil, errs.Usage.Errorf("--soft-delete differs from the earlier runs, which had %s; %s",
			cmp.Or(last.SoftDelete, "none"), howToRestart)
	}
	return &last, nil
}

// openSnapshot makes the request that of a merge which leaves the table with the rows of the dataset.
func (f *follow) openSnapshot(ctx context.Context, request *plan.Request) (err error) {
	j := f.job
	f.source, err = source.Open(ctx, j.pool, j.opener, request.Source)
	if err != nil {
		return err
	}
	read := f.source.Dataset() // it may have had another commit by now
	if read == nil {
		return errs.Data.Errorf("the source stopped being a dataset while it was being read")
	}
	f.reached.ID, f.reached.Version = read.ID, read.Snapshot.Version
	request.AllowEmptySource = true
	request.WhenNotMatchedBySource = []plan.Clause{f.removal(request, "")}
	if !request.SCD2 {
		request.WhenMatched = []plan.Clause{{Action: plan.Update, If: "changed()"}}
		request.WhenNotMatched = []plan.Clause{{Action: plan.Insert}}
	}
	return nil
}

// openChanges makes the request that of a merge of the changes from a version on, of which each key takes its last.
// An update is its old row and its new one, so a row that gets another key, or leaves --source-where, is deleted.
func (f *follow) openChanges(ctx context.Context, request *plan.Request, leader blob.Store, from int64) error {
	j := f.job
	ctx = stores.WithRole(ctx, stores.Source)
	feed, err := scan.OpenReplay(ctx, leader, j.pool, from, f.reached.Version, howToRestart)
	if err != nil {
		return err
	}
	if feed.Table.ID != f.reached.ID {
		return errs.Data.Errorf("%s was replaced while it was being read; %s", leader.Location(), howToRestart)
	}
	rows, spec := feed.Rows(ctx), request.Source
	defer rows.Close()
	spec.Paths, spec.Reader = nil, rows.Reader()
	f.source, err = source.Open(ctx, j.pool, j.opener, spec)
	if err != nil {
		return err
	}
	order := fmt.Sprintf("2 * %s + if(%s, 0, 1)", table.CommitVersionColumn, isOldRow)
	request.Derive = append(slices.Clip(request.Derive), plan.Assignment{Column: changeOrder, Value: order})
	request.Dedupe, request.DedupeBy = plan.DedupeLast, []string{changeOrder}
	request.Exclude = append(slices.Clip(request.Exclude),
		changeOrder, table.ChangeTypeColumn, table.CommitVersionColumn, table.CommitTimestampColumn)
	request.WhenMatched = []plan.Clause{f.removal(request, isOldRow), {Action: plan.Ignore, If: isOldRow}}
	if column := f.reached.SoftDelete; column != "" {
		isMarked := fmt.Sprintf("coalesce(target.%s, false)", syntax.QuoteName(column))
		request.WhenMatched = append(request.WhenMatched, plan.Clause{Action: plan.Update, If: isMarked})
	}
	request.WhenMatched = append(request.WhenMatched, plan.Clause{Action: plan.Update, If: "changed()"})
	request.WhenNotMatched = []plan.Clause{{Action: plan.Insert, If: "not (" + isOldRow + ")"}}
	return nil
}

// checkCounts makes sure that the table has gained as many rows as the dataset that it follows. It gains fewer if a key
// is there twice, which no change shows by itself. The snapshot then either names the key or sets the rows right.
func (f *follow) checkCounts(ctx context.Context, m *planner.Merge, report stage.Report) error {
	const removalClause, revivalClause = 0, 2
	if !f.isReplay {
		return nil
	}
	old, err := m.Source.CountText(ctx, table.ChangeTypeColumn, func(change string) bool {
		return change == "delete" || change == "update_preimage"
	})
	if err != nil {
		return err
	}
	report.CountClause(revivalClause, 0)
	gained := report.Inserted - report.ByCondition[removalClause]
	if f.reached.SoftDelete != "" {
		gained += report.ByCondition[revivalClause]
	}
	if gained != m.Source.Count-2*old {
		f.needsSnapshot = true
		return errPrepareAgain
	}
	return nil
}

// explainRepeat replaces the advice for a merge, whose --dedupe a follower does not have.
func explainRepeat(twice *stage.RepeatedKeyError) error {
	return twice.Second.Attach(errs.Data.Errorf("the dataset that is followed has the key %s twice, at %s and at %s; "+
		"remove one of the rows there, or name a key that tells them apart with --on",
		twice.Key, twice.First, twice.Second))
}

// removal returns the clause for the rows that are gone if a condition, which may be empty, holds. With --soft-delete,
// it also gives the request the column that marks them.
func (f *follow) removal(request *plan.Request, condition string) plan.Clause {
	if f.reached.SoftDelete == "" {
		return plan.Clause{Action: plan.Delete, If: condition}
	}
	column := syntax.QuoteName(f.reached.SoftDelete)
	request.Derive = append(slices.Clip(request.Derive), plan.Assignment{Column: column, Value: "false"})
	return plan.Clause{
		Action: plan.Update, Set: []plan.Assignment{{Column: column, Value: "true"}},
		If: fmt.Sprintf("%s and not coalesce(target.%s, false)", cmp.Or(condition, "true"), column),
	}
}

func renamed(columns []string, renames []plan.Rename) []string {
	columns = slices.Clone(columns)
	for i, column := range columns {
		for _, rename := range renames {
			if strings.EqualFold(rename.Old, column) {
				columns[i] = rename.New
			}
		}
	}
	return columns
}

func (f *follow) describe(m *planner.Merge) table.Commit {
	about := f.upsert.describe(m)
	about.Parameters["followedVersion"] = strconv.FormatInt(f.reached.Version, 10)
	return about
}

func (f *follow) setStates(_ context.Context, _ *planner.Merge, txn *table.Txn) error {
	return f.reached.Save(txn)
}
