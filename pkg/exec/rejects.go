package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/screen"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source/rejects"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// mostListed bounds the rejects that an analysis holds in memory. The file has them all.
const mostListed = 10_000

// errBlamed ends a pass that has met bad rows, and so has not written all that it should.
var errBlamed = errors.New("rows were blamed")

// refusal is the failure of a merge for the rows that it would reject. No other choice of rows or files avoids it.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// rejection is what a job does about bad rows.
type rejection struct {
	// file is nil without --rejects.
	file *rejects.File
	// isAnalysis says that the bad rows are listed, with or without a file.
	isAnalysis bool

	// These are about the latest attempt. aside is nil while that takes every row to be good.
	aside  *screen.Aside
	count  int64
	listed []rejects.Row
	// written is the path of the file, if that has rows.
	written string
}

func (j *job) locateRejects(ctx context.Context) (err error) {
	if path := j.request.Source.Rejects; path != "" {
		j.rejects.file, err = rejects.Locate(ctx, j.opener, path, j.store)
	}
	if file := j.rejects.file; file != nil && file.IsNamed && j.inbox != nil && j.inbox.run.isWatched {
		return errs.Usage.Errorf("each commit of --watch would replace the file of --rejects; name a folder")
	}
	return err
}

// usePastBadRows calls use, and again without the bad rows if it meets any. So clean data pays for no search.
func (j *job) usePastBadRows(ctx context.Context, m *planner.Merge, use func(*planner.Merge) error) error {
	r := &j.rejects
	var failure error
	if m.Malformed().Len() == 0 && (r.file == nil || !r.isAnalysis) {
		failure = screen.Checks(ctx, m)
		if failure == nil {
			failure = use(m)
		}
		if failure == nil || errs.KindOf(failure) != errs.Data || isRefusal(failure) || r.file == nil && !r.isAnalysis {
			return failure
		}
	}
	aside, err := screen.SetAside(ctx, m)
	if err != nil && r.file == nil {
		return cmp.Or(failure, err)
	} else if err != nil {
		return err
	}
	r.aside = aside
	defer func() {
		r.aside = nil
		aside.Close()
	}()
	for err == nil {
		err = use(aside.Merge)
		if aside.Merge.Blamed.Len() == 0 || ctx.Err() != nil {
			break
		}
		err = aside.TakeBlamed(ctx)
	}
	if r.file == nil {
		return j.failWithList(ctx, m, cmp.Or(failure, errBlamed))
	}
	return err
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// failWithList ends an analysis without --rejects as the merge would end, but warns of all the bad rows.
func (j *job) failWithList(ctx context.Context, m *planner.Merge, failure error) error {
	rows, err := rejects.First(ctx, []*rejects.List{m.Malformed(), j.rejects.aside.Rows}, mostListed)
	if err != nil {
		return err
	}
	if len(rows) > 1 {
		warnOfRows(ctx, rows)
	}
	if errors.Is(failure, errBlamed) {
		return rows[0].Err()
	}
	return failure
}

func warnOfRows(ctx context.Context, rows []rejects.Row) {
	for _, row := range rows {
		progress.Warnf(ctx, "%v", row.Err())
	}
}

// settleRejects comes between the stages and the commit. It makes the rejects durable, and checks their number.
func (j *job) settleRejects(ctx context.Context, m *planner.Merge, report stage.Report) error {
	r := &j.rejects
	switch {
	case m.Blamed.Len() > 0:
		return errBlamed
	case r.file == nil:
		return nil
	case r.aside == nil && report.Duplicates+report.TooOld > 0: // the stages did not read the rows that lost
		if err := screen.All(ctx, m); err != nil {
			return err
		}
	}
	lists := []*rejects.List{m.Malformed()}
	if r.aside != nil {
		lists = append(lists, r.aside.Rows)
		r.count = m.Malformed().Len() + r.aside.Rows.Len()
	}
	if err := j.writeRejects(ctx, lists...); err != nil || r.count == 0 {
		return err
	}
	if err := j.checkRejects(m); err != nil {
		warnOfRows(ctx, r.listed)
		return refusal{fmt.Errorf("%w; nothing was committed, and the rows are in %s", err, r.file.Path)}
	}
	if r.aside.KeysUnknown {
		progress.Warnf(ctx, "--when-not-matched-by-source was not applied to any row, because the keys of some "+
			"rejected rows are not known; correct them, and merge the whole source again")
	}
	return nil
}

// checkRejects returns why a merge cannot do without its rejected rows, or nil.
func (j *job) checkRejects(m *planner.Merge) error {
	r, limit := &j.rejects, cmp.Or(j.request.MaxRejects, &plan.MaxRejects{Limit: 1, Percent: true})
	count, total := float64(r.count), r.count+m.Source.Count
	subject := fmt.Sprintf("%d of %s would be rejected", r.count, english.Plural(int(total), "source row", ""))
	switch {
	case limit.Percent && count*100 > limit.Limit*float64(total):
		return errs.Data.Errorf("%s (%.4g%%), more than --max-rejects %g%%",
			subject, count*100/float64(total), limit.Limit)
	case !limit.Percent && count > limit.Limit:
		return errs.Data.Errorf("%s, more than --max-rejects %.0f", subject, limit.Limit)
	case m.Creates():
	case j.request.Edit != nil && j.request.Edit.ReplaceWhere != "":
		return errs.Data.Errorf("%s, so --replace-where would delete rows that nothing replaces", subject)
	case len(j.request.ReplaceBy) > 0 && r.aside.KeysUnknown:
		return errs.Data.Errorf("%s, and their groups are not all known, so --replace-by could put part of a group "+
			"in the place of the whole", subject)
	}
	return nil
}

// writeRejects writes some lists, and the files that --once could not read.
func (j *job) writeRejects(ctx context.Context, lists ...*rejects.List) (err error) {
	r, unreadable := &j.rejects, rejects.NewList(j.pool)
	defer unreadable.Close()
	if j.inbox != nil && (r.file.IsNamed || j.inbox.run.hasNewUnreadable) { // a folder needs them once in a run
		for _, file := range j.inbox.box.Unreadable {
			if err := unreadable.Add(rejects.Row{File: file.Name, Reason: file.Err.Error()}); err != nil {
				return err
			}
		}
	}
	if r.count+unreadable.Len() == 0 {
		if r.file.IsNamed && j.inbox != nil { // a rival took the bad rows, and this is their only record
			return nil
		}
		return r.file.Withdraw(ctx)
	}
	if r.file.IsNamed && j.inbox != nil && j.inbox.run.hasRejected {
		if r.count == 0 {
			return nil
		}
		return refusal{errs.Usage.Errorf("the files take several commits, and each would replace %s; "+
			"give --rejects a folder", r.file.Path)}
	}
	if r.isAnalysis {
		r.listed, err = rejects.First(ctx, lists, mostListed)
		if err != nil {
			return err
		}
	}
	r.written = r.file.Path
	return r.file.Write(ctx, append(lists, unreadable), j.pool.Limits())
}

// settleSkipped is settleRejects for a merge that has nothing to do.
func (j *job) settleSkipped(ctx context.Context) error {
	if j.rejects.file == nil || j.inbox == nil || j.inbox.box == nil || !j.inbox.run.hasNewUnreadable {
		return nil
	}
	if j.rejects.file.IsNamed && j.rejects.file.Exists(ctx) { // which has the rows of the last commit
		return nil
	}
	return j.writeRejects(ctx)
}
