package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/inbox"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// inboxFront is the front end of --once. It chooses the files, and leaves the rest to the command's own front end.
// The methods that a job calls for every request do nothing if it is nil.
type inboxFront struct {
	job *job
	run *inboxRun
	box *inbox.Inbox
	// files are those of the commit, and command has opened them. Both are nil until they are chosen.
	files   []*source.Listed
	command frontEnd
	// most bounds the files of the commit.
	most int
	// laterFileWins says that the merge keeps the last row of each key only because it is from a newer file.
	laterFileWins bool
}

// open does nothing, since the table says which files to read.
func (f *inboxFront) open(context.Context) error { return nil }

func (f *inboxFront) prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error) {
	if err := f.job.checkTxn(ctx, current); err != nil {
		return plan.Request{}, nil, err
	}
	if err := f.list(ctx, current); err != nil {
		return plan.Request{}, nil, err
	}
	for {
		if err := f.chooseFiles(ctx, current); err != nil {
			return plan.Request{}, nil, err
		}
		request, from, err := f.command.prepare(ctx, current)
		_, isSkipped := errors.AsType[*skip](err)
		switch {
		case f.finishedFiles() < len(f.files) && len(f.files) < f.box.Waiting():
			f.most = 2 * len(f.files) // or the run would never reach the end of the transaction
			f.dropFiles()
		case isSkipped, err == nil && !from.HasRows() && wholeSourceFlag(request) == "":
			f.box.PassOver(len(f.files))
			f.dropFiles()
		case err != nil:
			return plan.Request{}, nil, err
		default:
			alike := f.filesAlike(from, current)
			if alike == len(f.files) {
				return f.forFiles(request), from, nil
			}
			f.splitAt(alike)
		}
	}
}

// finishedFiles counts the files before the one that begins a transaction which the log does not end. The others must
// be read again with the file that ends it, which does a change log no harm.
func (f *inboxFront) finishedFiles() int {
	if log := f.job.log; log != nil && log.Unfinished.File != "" {
		return max(source.IndexOfFile(f.files, log.Unfinished), 0)
	}
	return len(f.files)
}

// list finds the new files, unless an earlier attempt has, and no rival has recorded any since.
func (f *inboxFront) list(ctx context.Context, current *table.Table) (err error) {
	var state table.State
	if current != nil {
		defer func() { err = current.AsConflict(ctx, err) }()
		state, err = current.State(ctx, inbox.StateName)
		if err != nil {
			return err
		}
	}
	if f.box != nil && f.box.IsFor(state) {
		return nil
	}
	f.close()
	j := f.job
	place := inbox.Place{
		Source: j.request.Source, Options: *j.request.Inbox, Opener: j.opener, Store: j.store, Pool: j.pool,
		ByName: j.request.Log != nil && j.request.Log.Format == plan.LogWal2JSON,
	}
	f.box, err = inbox.Open(ctx, place, state)
	return err
}

// chooseFiles has the command's front end open the next files. If there are none, its error is a *skip.
func (f *inboxFront) chooseFiles(ctx context.Context, current *table.Table) error {
	if f.command != nil {
		return nil
	}
	files, err := f.box.Next(ctx, f.most)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return f.nothingNew(ctx, current)
	}
	f.reportUnreadable(ctx)
	if err := f.checkFiles(files); err != nil {
		return err
	}
	if len(f.job.request.ReplaceBy) > 0 { // a group in a later file replaces that in an earlier one
		f.run.owed, files = max(f.run.owed, len(files)), files[:1]
	}
	f.files = files
	f.command = frontEndFor(f.job)
	return f.command.open(ctx)
}

// nothingNew returns a *skip, unless all that is new is unreadable and only a failure would make that known.
func (f *inboxFront) nothingNew(ctx context.Context, current *table.Table) error {
	if failures := f.box.Unreadable; len(failures) > 0 && !f.run.isWatched && f.job.rejects.file == nil {
		if len(failures) > 1 {
			f.reportUnreadable(ctx)
		}
		return failures[0].Err
	}
	f.reportUnreadable(ctx)
	skipped := &skip{version: -1, reason: "there are no new files"}
	if current != nil {
		skipped.version = current.Snapshot.Version
	}
	return skipped
}

func (f *inboxFront) reportUnreadable(ctx context.Context) {
	for _, failure := range f.box.Unreadable {
		if f.run.reported[failure.URL] != failure.Stamp+failure.Err.Error() {
			f.run.reported[failure.URL], f.run.hasNewUnreadable = failure.Stamp+failure.Err.Error(), true
			progress.Warnf(ctx, "%s was not merged, and later runs will try it again: %v", failure.Name, failure.Err)
		}
	}
}

// checkFiles refuses a request that would do harm with only these files.
func (f *inboxFront) checkFiles(files []*source.Listed) error {
	r, b := f.job.request, f.box
	if i := slices.IndexFunc(files, (*source.Listed).IsDataset); i >= 0 && r.Edit != nil {
		return errs.Usage.Errorf("%s is a dataset, whose rows --once would take again with each new version; "+
			"follow it with the apply command", files[i].Name)
	}
	flag := wholeSourceFlag(r)
	leftOut := b.Seen + b.Unready + len(b.Unreadable) + b.Waiting() - len(files)
	switch {
	case flag == "" || leftOut == 0:
		return nil
	case len(b.Unreadable) > 0:
		return b.Unreadable[0].Err
	}
	return errs.Usage.Errorf("%s needs the whole source, but --once leaves out %s of it, whose rows would count as "+
		"gone; drop --once, or name only the latest snapshot", flag, english.Plural(leftOut, "file", ""))
}

// wholeSourceFlag returns the flag, if any, by which a request changes rows because the source lacks them.
func wholeSourceFlag(r plan.Request) string {
	switch {
	case slices.ContainsFunc(r.WhenNotMatchedBySource, func(c plan.Clause) bool { return c.Action != plan.Ignore }):
		return "--when-not-matched-by-source"
	case r.Edit != nil && r.Edit.ReplaceWhere != "":
		return "--replace-where"
	}
	return ""
}

// forFiles returns the request for the chosen files, which the history then names.
func (f *inboxFront) forFiles(request plan.Request) plan.Request {
	request.Source.Paths = nil
	for _, file := range f.files {
		request.Source.Paths = append(request.Source.Paths, file.Name)
	}
	f.laterFileWins = f.run.takesFilesInTurn && len(f.files) > 1 && onlyOverwrites(request)
	if f.laterFileWins {
		request.Dedupe = plan.DedupeLast
	}
	return request
}

// narrow is told why an attempt failed, and reports whether there are now other files to try.
func (f *inboxFront) narrow(ctx context.Context, err error) bool {
	if f == nil || len(f.files) == 0 || ctx.Err() != nil || errors.Is(err, table.ErrConflict) {
		return false
	}
	if repeat, ok := errors.AsType[*stage.RepeatedKeyError](err); ok {
		// The clauses must see what the earlier file did, so the later one waits for the next commit.
		first, second := source.IndexOfFile(f.files, repeat.First), source.IndexOfFile(f.files, repeat.Second)
		if first == second || min(first, second) < 0 || !f.maySplit() {
			return false
		}
		f.splitAt(max(first, second))
		return true
	}
	kind := errs.KindOf(err)
	mayBeOfFile := kind == errs.Data || kind == errs.Unsupported || kind == errs.IO && isMissingOrForbidden(err)
	// Read as plain rows, a sound log in the format of some program may fail too.
	isPlain := f.job.request.Log == nil || f.job.request.Log.Format == plan.LogRows
	isSuspect := func(name string) bool { return isPlain || strings.Contains(err.Error(), name) }
	if !mayBeOfFile || !f.box.Screen(ctx, len(f.files), err, isSuspect) {
		return false
	}
	f.dropFiles()
	return true
}

func (f *inboxFront) setStates(ctx context.Context, m *planner.Merge, txn *table.Txn) error {
	if command, ok := f.command.(stateSetter); ok {
		if err := command.setStates(ctx, m, txn); err != nil {
			return err
		}
	}
	if finished := f.finishedFiles(); finished > 0 {
		return f.box.Record(txn, finished)
	}
	return nil
}

func (f *inboxFront) describe(m *planner.Merge) table.Commit { return f.command.describe(m) }

// counts returns what became of the files, or nil if they were not listed.
func (f *inboxFront) counts() *InboxResult {
	if f == nil || f.box == nil {
		return nil
	}
	taken := len(f.files)
	counts := &InboxResult{
		New: taken, Seen: f.box.Seen, Waiting: f.box.Waiting() - taken, Unready: f.box.Unready,
		Unreadable: []UnreadableFile{},
	}
	for _, failure := range f.box.Unreadable {
		counts.Unreadable = append(counts.Unreadable, UnreadableFile{failure.Name, failure.Err.Error()})
	}
	return counts
}

// annotate adds the files to a plan, which it returns.
func (f *inboxFront) annotate(p *plan.Plan) *plan.Plan {
	const mostNamed = 10
	counts, operator := f.counts(), cmp.Or(p.Find("Source"), p.Root)
	if counts == nil {
		return p
	}
	operator.Details = append(operator.Details, fmt.Sprintf(
		"files: %d new, %d had before, %d left for later, %d unreadable",
		counts.New, counts.Seen, counts.Waiting+counts.Unready, len(counts.Unreadable)))
	for _, file := range f.files[:min(counts.New, mostNamed)] {
		operator.Details = append(operator.Details, "new: "+file.Name)
	}
	if counts.New > mostNamed {
		operator.Details = append(operator.Details, fmt.Sprintf("and %d more", counts.New-mostNamed))
	}
	return p
}

func (f *inboxFront) dropFiles() {
	if f.command != nil {
		f.command.close()
	}
	f.command, f.files, f.job.log = nil, nil, nil
}

func (f *inboxFront) close() {
	f.dropFiles()
	if f.box != nil {
		f.box.Close()
		f.box = nil
	}
}
