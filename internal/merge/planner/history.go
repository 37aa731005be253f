package planner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/history"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// planHistory settles the columns of history rows, from the request and from what the table remembers.
func (b *binder) planHistory(ctx context.Context) error {
	r, f := &b.Request, b.Fold
	known, err := history.Load(ctx, b.Current)
	if err != nil {
		return err
	}
	f.Kind, f.HistoryIsNew = Snapshot, known == nil
	f.History = cmp.Or(known, &history.Settings{From: "valid_from", To: "valid_to"})
	h := f.History
	switch given := r.SCD2Columns; {
	case len(given) == 0:
	case len(given) != 2 && len(given) != 3:
		return errs.Usage.Errorf("--scd2-columns takes two or three columns: FROM,TO or FROM,TO,CURRENT")
	case known == nil:
		h.From, h.To, h.Current = given[0], given[1], strings.Join(given[2:], "")
	case !slices.EqualFunc(given, h.Columns(), strings.EqualFold):
		return errs.Usage.Errorf("--scd2-columns differs from the dataset's, which are %s; drop the flag",
			names.List(h.Columns()))
	}
	if len(r.Track) > 0 && !slices.Equal(r.Track, h.Track) {
		h.Track, f.HistoryIsNew = r.Track, true
	}
	if known != nil {
		if err := checkHistoryKey(r.On, b.Current.Settings.Key); err != nil {
			return err
		}
	}
	return checkHistoryClauses(*r)
}

// checkHistoryKey refuses an --on that could miss the current row of a key, and so give the key a second one.
func checkHistoryKey(on, key []string) error {
	isOther := func(name string) bool { return names.Find(key, name) < 0 }
	if len(key) == 0 || !slices.ContainsFunc(on, isOther) {
		return nil
	}
	return errs.Usage.Errorf("the dataset keeps history rows for the key %s, whose intervals could overlap after a "+
		"merge on other columns; drop --on, or change the key with \"mergeinsert set --on\"", names.List(key))
}

// limitToCurrentRows returns the by-source clauses of history rows, which can only end a current row. They take over
// --target-where, since a key whose current row was hidden from the join would get a second one.
func (b *binder) limitToCurrentRows(ctx context.Context) []plan.Clause {
	clauses, where := slices.Clone(b.Request.WhenNotMatchedBySource), b.Request.TargetWhere
	if where != "" && len(clauses) == 0 {
		progress.Warnf(ctx, "--target-where has no effect here: with history rows, it only limits the rows that "+
			"--when-not-matched-by-source closes")
	}
	for i := range clauses {
		clauses[i].If = b.Fold.History.IsCurrent(clauses[i].If, where)
	}
	b.TargetWhere = nil
	return clauses
}

// checkAppendedHistory refuses to append rows without a start to history rows, since they would overlap all others.
func (b *binder) checkAppendedHistory(ctx context.Context) error {
	h, err := history.Load(ctx, b.Current)
	if err != nil || h == nil || names.Find(b.lackingColumns(), h.From) < 0 {
		return err
	}
	return errs.Usage.Errorf("the dataset keeps history rows, and the source lacks %q, so its rows would overlap the "+
		"others of their keys; use merge, which gives them their intervals", h.From)
}

// checkHistoryClauses accepts the clauses that say what history rows do anyway, and deletes by source.
func checkHistoryClauses(r plan.Request) error {
	isOther := func(c plan.Clause) bool {
		return !slices.Contains([]string{"update", "update if changed", "insert"}, strings.ToLower(c.String()))
	}
	switch {
	case slices.ContainsFunc(slices.Concat(r.WhenMatched, r.WhenNotMatched), isOther):
		return errs.Usage.Errorf("history rows (--scd2) take no --when-matched or --when-not-matched: a changed row " +
			"gets a new interval, and --track says which changes count")
	case slices.ContainsFunc(r.WhenNotMatchedBySource, func(c plan.Clause) bool { return c.Action == plan.Update }):
		return errs.Usage.Errorf("with history rows (--scd2), --when-not-matched-by-source can only delete, " +
			"which ends the row's interval, or ignore")
	}
	return nil
}

func (b *binder) bindHistory() (err error) {
	f := b.Fold
	own := []*int{&f.From, &f.To, &f.Current}
	for i, name := range f.History.Columns() {
		*own[i], err = b.ownColumn("--scd2", name)
		if err != nil {
			return err
		}
	}
	from, to := b.Columns.Field(f.From), b.Columns.Field(f.To)
	if f.From == f.To || f.Current == f.From || f.Current == f.To || !arrow.TypeEqual(from.Type, to.Type) {
		return errs.Usage.Errorf("--scd2-columns must name different columns, the first two of one type")
	}
	f.Track, err = table.FindColumns(b.Table.Schema, f.History.Track, "--track")
	if err != nil {
		return err
	}
	for _, column := range f.Track {
		if f.Owns(column) || b.Computes(column) {
			return errs.Usage.Errorf("--track names %q, which does not come from the source",
				b.Columns.Field(column).Name)
		}
	}
	if f.Kind == Snapshot {
		return b.bindAsOf(from)
	}
	if bound := b.Source.Schema.Field(f.Bound); cast.Check(bound.Type, from.Type) != nil {
		return errs.Usage.Errorf("the events' %q is %s, and cannot bound history rows whose %q is %s",
			bound.Name, cast.TypeName(bound.Type), from.Name, cast.TypeName(from.Type))
	}
	return nil
}

// bindAsOf settles the time of a snapshot. Each attempt takes its own "now", which is then later than a rival's.
func (b *binder) bindAsOf(from arrow.Field) (err error) {
	const microsPerDay = int64(24 * time.Hour / time.Microsecond)
	h := b.Fold.History
	asOf := cmp.Or(b.Request.AsOf, new(time.Now())).UnixMicro()
	switch from.Type.ID() {
	case arrow.TIMESTAMP:
		ticks := value.Exactly(asOf).InUnitOf(from.Type).Min
		if ticks == nil {
			return errs.Usage.Errorf("--as-of is beyond the range of column %q, which counts nanoseconds", from.Name)
		}
		asOf = ticks.(int64)
	case arrow.DATE32:
		asOf = value.FloorDiv(asOf, microsPerDay)
	default:
		return errs.Usage.Errorf("the history rows of this dataset are bounded by %s values and not by times, "+
			"so only apply can write them", cast.TypeName(from.Type))
	}
	newest := h.Newest
	if newest == nil || b.Current.HasState(tombstones.StateName) {
		newest, err = b.newestBound(newest) // and the fold checks the closed rows of the source's keys
	} else {
		scope := b.scope
		scope.Target = b.Columns
		b.Fold.onlyCurrent, err = expr.CompileCondition(h.IsCurrent(), scope)
	}
	if err != nil {
		return err
	}
	if newest != nil && asOf < *newest {
		show := func(at int64) string { return batch.Format(batch.Repeat(from.Type, at, 1), 0) }
		return OlderSnapshot(show(asOf), show(*newest))
	}
	h.Newest = &asOf
	return nil
}

// newestBound raises a bound, which may be nil, to what the statistics show of rows that no snapshot of ours wrote.
func (b *binder) newestBound(newest *int64) (*int64, error) {
	const statisticsSlack = 1000 // they are rounded up to a millisecond
	err := b.Table.FileList().Each(func(file *table.File) error {
		for _, column := range []int{b.Fold.From, b.Fold.To} {
			field := b.Columns.Field(column)
			greatest, ok := b.Table.Bounds(file)([]string{field.Name}).Max.(int64)
			if field.Type.ID() == arrow.TIMESTAMP {
				greatest -= statisticsSlack
			}
			if ok && file.DeletedRows() == 0 && (newest == nil || *newest < greatest) {
				newest = &greatest
			}
		}
		return nil
	})
	return newest, err
}

// OlderSnapshot returns the error for a snapshot that is older than the newest one of its table.
func OlderSnapshot(asOf, newest string) error {
	return errs.Data.Errorf("the snapshot is as of %s, but the dataset has history up to %s; "+
		"merge snapshots in the order of their times, or check --as-of", asOf, newest)
}
