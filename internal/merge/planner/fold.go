package planner

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/history"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// FoldKind says why the source rows of a key must be seen together, and with the table's.
type FoldKind int

// The kinds of fold.
const (
	// Replay applies a change log, and ReplayHistory does so to history rows.
	Replay FoldKind = iota
	ReplayHistory
	// Snapshot merges into history rows.
	Snapshot
	// KeepMissing completes the source rows that lack columns, for the clauses of the merge.
	KeepMissing
)

// Fold is what the stage of that name needs. A column that plays no part is -1.
type Fold struct {
	Kind FoldKind
	// KeepsMissing says that a column which a source row lacks is absent, rather than null.
	KeepsMissing bool
	// Op, Absent and Bound are columns of the source; see changelog.Log. Bound opens the history row of an event.
	Op, Absent, Bound int
	// These are columns of the table.
	Sequence, Track               []int
	SoftDelete, From, To, Current int

	// History is nil unless the table has history rows. For a snapshot, its Newest is the time of this one.
	History      *history.Settings
	HistoryIsNew bool
	// onlyCurrent, if set, is the condition for current rows, and says that the fold needs no others.
	onlyCurrent *expr.Expr
	// Tombstones is nil unless the source is a change log.
	Tombstones      *tombstones.Set
	KeepsTombstones bool
	LogSettings     tombstones.Settings
}

// Owns reports whether the fold, and not the source, gives a column of the table its values.
func (f *Fold) Owns(column int) bool {
	return slices.Contains([]int{f.SoftDelete, f.From, f.To, f.Current}, column)
}

// ClashesWith reports whether a commit that won the race changed a state that the fold has read.
func (f *Fold) ClashesWith(winner *table.Commit) bool {
	return f != nil && (winner.States[history.StateName] != 0 || winner.States[tombstones.StateName] != 0)
}

// planFold reads what the table remembers, and turns the request into the merge that reads the source for a fold.
func (b *binder) planFold(ctx context.Context) error {
	r := &b.Request
	f := &Fold{
		Kind: KeepMissing, KeepsMissing: b.log != nil || r.Missing == plan.MissingKeep,
		Op: -1, Absent: -1, Bound: -1, SoftDelete: -1, From: -1, To: -1, Current: -1,
	}
	switch {
	case !r.SCD2 && (len(r.SCD2Columns)+len(r.Track) > 0 || r.AsOf != nil):
		return errs.Usage.Errorf("--scd2-columns, --track and --as-of need --scd2")
	case !r.SCD2 && !f.KeepsMissing:
		return nil
	case r.Engine == plan.EngineSpark:
		return errs.Usage.Errorf("change logs, history rows and --missing keep need the local engine; " +
			"drop --engine spark")
	}
	b.Fold = f
	if r.SCD2 {
		if err := b.planHistory(ctx); err != nil {
			return err
		}
	}
	if b.log != nil {
		if err := b.planLog(ctx); err != nil {
			return err
		}
	}
	if f.Kind != KeepMissing {
		r.WhenMatched, r.WhenNotMatched = []plan.Clause{{Action: plan.Update}}, []plan.Clause{{Action: plan.Insert}}
	}
	return nil
}

func (b *binder) planLog(ctx context.Context) (err error) {
	r, f := &b.Request, b.Fold
	f.Tombstones, err = tombstones.Load(ctx, b.Current)
	if err != nil {
		return err
	}
	f.LogSettings = tombstones.Settings{SoftDelete: r.Log.SoftDelete, History: r.SCD2}
	if known := f.Tombstones.Settings; known != nil {
		f.LogSettings.SoftDelete = cmp.Or(r.Log.SoftDelete, known.SoftDelete)
	}
	f.Kind, f.KeepsTombstones = ReplayHistory, true
	if !r.SCD2 {
		keep := *cmp.Or(r.Log.KeepTombstones, new(plan.DefaultKeepTombstones))
		f.Kind, f.KeepsTombstones = Replay, keep > 0
		f.Tombstones.Expire(time.Now().Add(-keep))
	} else if f.LogSettings.SoftDelete != "" {
		return errs.Usage.Errorf("--soft-delete does not go with history rows, where a delete ends the row's interval")
	} else if r.Log.KeepTombstones != nil {
		progress.Warnf(ctx, "--keep-tombstones has no effect on history rows, whose deletes are remembered for good")
	}
	r.Dedupe, r.Exclude = plan.DedupeLast, slices.Clone(r.Exclude)
	for _, name := range []string{b.log.Op, b.log.Time, b.log.Absent} {
		if name != "" && names.Find(b.log.Sequence, name) < 0 {
			r.Exclude = append(r.Exclude, name)
		}
	}
	if r.NullKeys == plan.NullKeysFail { // the fold refuses them, except in truncates
		r.NullKeys = plan.NullKeysDistinct
	}
	if b.Current == nil || len(b.Current.Settings.Key) == 0 {
		r.On = firstGiven(r.On, b.log.Key)
	}
	b.deriveAbsentKeys()
	return nil
}

func firstGiven(a, b []string) []string {
	if len(a) > 0 {
		return a
	}
	return b
}

// deriveAbsentKeys gives a null key to a log that names none, as one with only truncates does.
func (b *binder) deriveAbsentKeys() {
	if b.Current == nil {
		return
	}
	for _, name := range firstGiven(b.Request.On, b.Current.Settings.Key) {
		if b.hasColumn(name) && !HasColumn(b.opened, b.Request, name) {
			absent := plan.Assignment{Column: syntax.QuoteName(name), Value: "null"}
			b.Request.Derive = append(slices.Clip(b.Request.Derive), absent)
		}
	}
}

// addFoldColumns appends the columns that the fold needs in the table. They are added whatever --new-columns says.
func (b *binder) addFoldColumns(fields []arrow.Field) (*arrow.Schema, error) {
	f := b.Fold
	if f == nil || f.Kind == KeepMissing {
		return arrow.NewSchema(fields, nil), nil
	}
	if err := b.findLogColumns(); err != nil {
		return nil, err
	}
	add := func(name string, dataType arrow.DataType) {
		if name != "" && names.Find(names.Of(fields), name) < 0 && (b.Current == nil || !b.hasColumn(name)) {
			fields = append(fields, arrow.Field{Name: name, Type: dataType, Nullable: true})
		}
	}
	for _, column := range b.sequence {
		add(b.Source.Schema.Field(column).Name, b.Source.Schema.Field(column).Type)
	}
	add(f.LogSettings.SoftDelete, arrow.FixedWidthTypes.Boolean)
	if h := f.History; h != nil {
		bound := value.Timestamp
		if f.Bound >= 0 {
			bound = b.Source.Schema.Field(f.Bound).Type
		}
		add(h.From, bound)
		add(h.To, bound)
		add(h.Current, arrow.FixedWidthTypes.Boolean)
	}
	return arrow.NewSchema(fields, nil), nil
}

func (b *binder) hasColumn(name string) bool { return findColumn(b.Current.Schema.Arrow(), name) >= 0 }

// extendForFold gives an existing table the columns that the fold needs.
func (b *binder) extendForFold() error {
	added, err := b.addFoldColumns(nil)
	if err != nil || added.NumFields() == 0 {
		return err
	}
	b.AddedColumns = names.Of(added.Fields())
	b.Table, err = b.Table.Extended(added, nil)
	return err
}

// findLogColumns finds the columns of the source that say what its events do.
func (b *binder) findLogColumns() (err error) {
	if b.log == nil {
		return nil
	}
	f, columns := b.Fold, b.Source.Schema
	b.sequence = nil
	for _, name := range b.log.Sequence {
		column, err := mustFind(columns, "the source", "--sequence-by column", name)
		switch {
		case err != nil:
			return err
		case column == findColumn(columns, b.log.Op):
			return errs.Usage.Errorf("--sequence-by names %q, which is the --op-column", name)
		case !slices.Contains(b.kept, column):
			return errs.Usage.Errorf("--exclude names %q, but the dataset needs it, to place late events", name)
		case keys.Check(columns.Field(column)) != nil || cast.IsWideDecimal(b.Source.Logical(column)):
			return errs.Usage.Errorf("--sequence-by cannot order by %q, which is %s; convert it with --derive",
				name, cast.TypeName(b.Source.Logical(column)))
		}
		b.sequence = append(b.sequence, column)
	}
	if b.log.Absent != "" {
		f.Absent = findColumn(columns, b.log.Absent)
	}
	if f.Kind == ReplayHistory {
		f.Bound = findColumn(columns, cmp.Or(b.log.Time, b.log.Sequence[0]))
	}
	f.Op, err = mustFind(columns, "the source", "--op-column", b.log.Op)
	return err
}

// bindFold finds the columns of the table that play a part in the fold.
func (b *binder) bindFold(context.Context) (err error) {
	f := b.Fold
	if f == nil || f.Kind == KeepMissing {
		return nil
	}
	if f.History != nil {
		if err := b.bindHistory(); err != nil {
			return err
		}
	}
	if b.log == nil {
		return nil
	}
	for _, column := range b.sequence {
		f.Sequence = append(f.Sequence, slices.Index(b.Feeds, column))
	}
	if name := f.LogSettings.SoftDelete; name != "" {
		f.SoftDelete, err = b.ownColumn("--soft-delete", name)
		if err != nil {
			return err
		}
	}
	f.LogSettings.Key, f.LogSettings.Sequence = Names(b.Columns, Union(b.TargetKey)), Names(b.Columns, f.Sequence)
	return checkLogSettings(f.LogSettings, f.Tombstones.Settings)
}

// ownColumn finds a column that the fold writes, and the source therefore must not.
func (b *binder) ownColumn(flag, name string) (int, error) {
	column, err := mustFind(b.Columns, "the dataset", flag+" column", name)
	switch {
	case err != nil:
		return 0, err
	case b.Rules.Generated(column) || keys.Check(b.Columns.Field(column)) != nil:
		return 0, errs.Usage.Errorf("%s cannot write the column %q, which is generated or nested", flag, name)
	case b.Source.IsShapeless():
		b.Feeds[column] = -1
	case b.Feeds[column] >= 0:
		return 0, errs.Usage.Errorf("%s writes the column %q, which the source has too; --exclude or --rename it",
			flag, name)
	}
	return column, nil
}

// checkLogSettings refuses to read a log in another way than before, since the table's tombstones would be misread.
func checkLogSettings(given tombstones.Settings, known *tombstones.Settings) error {
	differs := func(what, was string) error {
		return errs.Usage.Errorf("%s differs from the earlier runs on this dataset, which had %s; "+
			"to change it, apply the log to a new dataset", what, was)
	}
	switch {
	case known == nil:
		return nil
	case !slices.Equal(given.Key, known.Key):
		return differs("the key", names.List(known.Key))
	case !slices.Equal(given.Sequence, known.Sequence):
		return differs("the sequence", names.List(known.Sequence))
	case given.History != known.History:
		return differs("--scd2", "none")
	case !strings.EqualFold(given.SoftDelete, known.SoftDelete):
		return differs("--soft-delete", cmp.Or(known.SoftDelete, "none"))
	}
	return nil
}
