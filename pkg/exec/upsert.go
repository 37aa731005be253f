package exec

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/history"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// upsert is the front end of a plain merge. All its attempts use one source, since a stream can be read only once.
type upsert struct {
	job    *job
	source *source.Source
}

func newUpsert(j *job) frontEnd { return &upsert{job: j} }

// open reads the source before the log, since a stream may take long to arrive. A merge that --txn or --no-create
// may call off does not need its source yet.
func (u *upsert) open(ctx context.Context) error {
	if u.job.request.Txn != nil || u.job.request.NoCreate {
		return nil
	}
	return u.openSource(ctx)
}

func (u *upsert) prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error) {
	if skipped := u.job.checkTxn(ctx, current); skipped != nil {
		return plan.Request{}, nil, cmp.Or(u.drainStdin(), skipped)
	}
	err := u.openSource(ctx)
	request := u.requestFor(current)
	if request.SCD2 && len(request.ReplaceBy) > 0 {
		err = errs.Usage.Errorf("the dataset keeps history rows, which --replace-by would delete; drop the flag")
	}
	return request, u.source, err
}

// requestFor returns the job's request, with --scd2 if the table remembers that it has history rows.
func (u *upsert) requestFor(current *table.Table) plan.Request {
	request := u.job.request
	request.SCD2 = request.SCD2 || current != nil && current.HasState(history.StateName)
	return request
}

func (u *upsert) openSource(ctx context.Context) (err error) {
	if u.source == nil {
		u.source, err = u.job.openSource(ctx, u.job.request.Source, source.Reading{})
	}
	return err
}

// drainStdin lets the program that feeds a skipped merge finish, rather than die of a closed pipe.
func (u *upsert) drainStdin() (err error) {
	if from := u.job.request.Source; u.source == nil && from.Stdin != nil && slices.Contains(from.Paths, "-") {
		_, err = io.Copy(io.Discard, from.Stdin)
	}
	return err
}

func (u *upsert) describe(m *planner.Merge) table.Commit {
	on := strings.Join(planner.Names(m.Columns, m.TargetKey), ",")
	about := table.Commit{Operation: "MERGE", Parameters: map[string]string{"on": on}}
	m.Provenance().AddTo(&about)
	if txn := m.Request.Txn; txn != nil {
		about.Txns = map[string]int64{txn.App: txn.Version}
	}
	return about
}

func (u *upsert) close() {
	if u.source != nil {
		u.source.Close()
	}
}
