package exec

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// edit is the front end of append, update and delete. The planner gives each its clauses.
type edit struct{ *upsert }

func newEdit(j *job) frontEnd { return edit{&upsert{job: j}} }

func (e edit) open(ctx context.Context) (err error) {
	j := e.job
	if planner.HasSource(j.request) {
		return e.upsert.open(ctx)
	}
	if e.source != nil {
		return nil
	}
	// A source of no rows still brings the options by which an expression reads text and times.
	empty := j.request.Source
	empty.Reader, err = array.NewRecordReader(arrow.NewSchema(nil, nil), nil)
	if err != nil {
		return err
	}
	e.source, err = source.Open(ctx, j.pool, j.opener, empty)
	return err
}

func (e edit) prepare(ctx context.Context, current *table.Table) (plan.Request, *source.Source, error) {
	if current == nil && e.job.request.Edit.Action != plan.Insert {
		return plan.Request{}, nil, errs.Usage.Errorf("there is %w at %s", table.ErrNoTable, e.job.store.Location())
	}
	// An edit takes the rows of a table of history rows as they are, so the request stays as it was given.
	_, from, err := e.upsert.prepare(ctx, current)
	return e.job.request, from, err
}

// describe uses the names that other engines give these commits.
func (e edit) describe(m *planner.Merge) table.Commit {
	if m.Purges() { // the condition and the names of files may hold the very values
		return table.Commit{Operation: "DELETE"}
	}
	about, asked := e.upsert.describe(m), m.Request.Edit
	if !m.HasKey() {
		delete(about.Parameters, "on")
	}
	if condition := cmp.Or(asked.Where, asked.ReplaceWhere); condition != "" {
		quoted, _ := json.Marshal(condition) // a string always marshals
		about.Parameters["predicate"] = fmt.Sprintf("[%s]", quoted)
	}
	switch {
	case asked.Action == plan.Update:
		about.Operation = "UPDATE"
	case asked.Action == plan.Delete:
		about.Operation = "DELETE"
	case asked.ReplaceWhere != "":
		about.Operation, about.Parameters["mode"] = "WRITE", "Overwrite"
	default:
		about.Operation, about.Parameters["mode"], about.BlindAppend = "WRITE", "Append", true
	}
	return about
}
