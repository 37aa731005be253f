package exec

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
)

// refusedRow is a source row that the merge will not take. Stages know only its position; explainFailure adds its key.
type refusedRow struct {
	at  uint64
	why string
}

const nullKeyRefusal = "has a null, which --null-keys fail refuses"

func (e *refusedRow) Error() string { return "a source row " + e.why }

// explainFailure turns the error of a stage into one for the user.
func (a *attempt) explainFailure(ctx context.Context, err error) error {
	// A source that changed under us explains whatever else went wrong.
	if changed := a.source.CheckUnchanged(ctx); changed != nil && ctx.Err() == nil {
		return changed
	}
	from := a.merge.Source
	if duplicate, ok := errors.AsType[*join.DuplicateError](err); ok {
		second := from.Locate(duplicate.Second)
		return second.Attach(errs.Data.Errorf("the source has the key %s twice, at %s and at %s; "+
			"keep one with --dedupe first, --dedupe last or --dedupe-by",
			a.sourceKeyAt(ctx, duplicate.First), from.Locate(duplicate.First), second))
	}
	if refused, ok := errors.AsType[*refusedRow](err); ok {
		return from.Locate(refused.at).Wrap(errs.Data.Errorf("the key %s %s", a.sourceKeyAt(ctx, refused.at), refused.why))
	}
	return err
}

// bySourceFailure evaluates the by-source conditions again for a row that the scan found undecidable.
func (a *attempt) bySourceFailure(at uint64) error {
	item, row := a.access.Space.Locate(at)
	reader := a.newTargetReader(item, planner.Conditions(a.merge.BySource, expr.Target))
	defer reader.close()
	in, err := reader.take([]int64{row})
	if err == nil {
		_, err = planner.Choose(a.merge.BySource, in, nil)
	}
	return fmt.Errorf("%s: %w", a.locateTarget(item, row), err)
}

func (a *attempt) sourceKeyAt(ctx context.Context, at uint64) string {
	const unreadable = "(unreadable)"
	m := a.merge
	part, row := m.Source.Space.Locate(at)
	cursor, err := m.Source.Cursor(ctx, part, m.SourceKey, false)
	if err != nil {
		return unreadable
	}
	defer cursor.Close()
	in, err := cursor.Take([]int64{row})
	if err != nil {
		return unreadable
	}
	return formatKey(m, batch.Pick(in.Source, m.SourceKey), 0)
}

// formatKey returns the key of a row as "a=1, b=x".
func formatKey(m *planner.Merge, key []arrow.Array, row int) string {
	parts := planner.Names(m.Columns, m.TargetKey)
	for i, column := range key {
		parts[i] += "=" + shorten(batch.Format(column, row))
	}
	return strings.Join(parts, ", ")
}

func shorten(text string) string {
	const longest = 120
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// locateTarget names a row of the table, for a message.
func (a *attempt) locateTarget(item int, row int64) errs.Location {
	return errs.Location{File: "the dataset's " + a.access.Files[item].Path, Row: row + 1}
}
