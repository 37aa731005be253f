package stage

import (
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/pkg/errs"
)

// refusedRow is a source row that the merge will not take. Stages know only its position; Explain adds its key.
type refusedRow struct {
	at  uint64
	why string
}

func (e *refusedRow) Error() string { return "a source row " + e.why }

// Refuse returns the error for the source row at a position. why goes on from "the key id=7".
func Refuse(at uint64, why string) error { return &refusedRow{at, why} }

// RefuseNullKey is Refuse for --null-keys fail.
func RefuseNullKey(at uint64) error { return Refuse(at, "has a null, which --null-keys fail refuses") }

// RepeatedKeyError is what Explain makes of a key that the source has twice.
type RepeatedKeyError struct {
	First, Second errs.Location
	// Key is spelled for a message.
	Key string
	error
}

func (e *RepeatedKeyError) Unwrap() error { return e.error }

// Explain turns the error of a stage into one for the user.
func Explain(ctx context.Context, m *planner.Merge, err error) error {
	// A source that changed under us explains whatever else went wrong.
	if changed := m.CheckSourceUnchanged(ctx); changed != nil && ctx.Err() == nil {
		return changed
	}
	if twice, ok := errors.AsType[*join.DuplicateError](err); ok {
		first, second := m.Source.Locate(twice.First), m.Source.Locate(twice.Second)
		key := sourceKeyAt(ctx, m, twice.First)
		refusal := errs.Data.Errorf("the source has the key %s twice, at %s and at %s; "+
			"keep one with --dedupe first, --dedupe last or --dedupe-by", key, first, second)
		return &RepeatedKeyError{first, second, key, second.Attach(refusal)}
	}
	if row, ok := errors.AsType[*refusedRow](err); ok {
		return m.Source.Locate(row.at).Wrap(errs.Data.Errorf("the key %s %s", sourceKeyAt(ctx, m, row.at), row.why))
	}
	return err
}

func sourceKeyAt(ctx context.Context, m *planner.Merge, at uint64) string {
	const unreadable = "(unreadable)"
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
	return FormatKey(m, batch.Pick(in.Source, m.SourceKey), 0)
}

// FormatKey returns the key of a row as "a=1, b=x".
func FormatKey(m *planner.Merge, key []arrow.Array, row int) string {
	return FormatNamed(planner.Names(m.Columns, m.TargetKey), key, row)
}

// FormatNamed is FormatKey for any columns.
func FormatNamed(names []string, key []arrow.Array, row int) string {
	parts := make([]string, len(key))
	for i, column := range key {
		parts[i] = names[i] + "=" + Shorten(batch.Format(column, row))
	}
	return strings.Join(parts, ", ")
}

// Shorten cuts a value to a length that suits a message.
func Shorten(text string) string {
	const longest = 120
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
