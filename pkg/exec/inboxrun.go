package exec

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// inboxRun is what the commits of one call share. Without --once it adds nothing to the request.
type inboxRun struct {
	request plan.Request
	// takesFilesInTurn says that no flag decides between the rows of a key, so the order of the files does.
	takesFilesInTurn bool
	isWatched        bool
	// owed counts the files that the run still has to take, once it has found that it must take them in turn.
	owed int
	// lastTaken counts the files of the latest commit.
	lastTaken int
	// hasRejected says that an earlier commit has set rows aside.
	hasRejected bool
	// reported has the unreadable files that were warned of, by URL.
	reported map[string]string
	// hasNewUnreadable says that one of them has turned up since the last commit, or round of a watch.
	hasNewUnreadable bool
}

func newInboxRun(request plan.Request) *inboxRun {
	return &inboxRun{
		request: request, reported: map[string]string{},
		takesFilesInTurn: request.Dedupe == "" && len(request.DedupeBy) == 0 && request.Log == nil &&
			request.Edit == nil && len(request.ReplaceBy) == 0,
	}
}

// frontEnd returns the front end for the next commit.
func (r *inboxRun) frontEnd(j *job) frontEnd {
	if r.request.Inbox == nil || planner.Follows(j.request) { // which keeps its own place
		return frontEndFor(j)
	}
	most := cmp.Or(r.request.Inbox.MaxFiles, math.MaxInt)
	if r.owed > 0 { // more repeats are likely, so it would be a waste to read all the files for each commit
		most = min(r.owed, 2*r.lastTaken)
	}
	j.inbox = &inboxFront{job: j, run: r, most: most}
	return j.inbox
}

// next makes the next commit, if there is anything to commit.
func (r *inboxRun) next(ctx context.Context, dataset *storage.Dataset) (*Result, error) {
	result, err := runJob(ctx, dataset, r.request, r.frontEnd, (*job).merge)
	if err == nil {
		r.hasNewUnreadable = false
	}
	if err != nil || !result.Committed || result.Inbox == nil {
		r.owed = 0
		return result, err
	}
	r.lastTaken, r.hasRejected = result.Inbox.New, r.hasRejected || result.Rejected > 0
	r.owed = min(max(r.owed-r.lastTaken, 0), result.Inbox.Waiting)
	return result, nil
}

// all makes the commits that the run owes, which is mostly one, and returns their sum.
func (r *inboxRun) all(ctx context.Context, dataset *storage.Dataset) (*Result, error) {
	total, err := r.next(ctx, dataset)
	for err == nil && r.owed > 0 {
		result, err := r.next(ctx, dataset)
		if err != nil {
			return nil, fmt.Errorf("%w (the older files are committed, up to version %d)", err, total.Version)
		}
		total.add(result)
	}
	return total, err
}
