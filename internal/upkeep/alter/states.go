package alter

import (
	"context"
	"slices"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/following"
	"mergeinsert/internal/table/history"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/pkg/errs"
)

// states is what apply remembers of the table, in the new names. Each is nil if it needs no change.
type states struct {
	history    *history.Settings
	following  *following.Position
	tombstones *tombstones.Set
}

func (p *Plan) loadStates(ctx context.Context) (s states, err error) {
	isRetyped := func(o origin) bool { return o.retyped }
	if len(p.difference.Renamed)+len(p.difference.Dropped) == 0 && !slices.ContainsFunc(p.origins, isRetyped) {
		return s, nil
	}
	s.history, err = p.followHistory(ctx)
	if err != nil {
		return s, err
	}
	s.following, err = p.followPosition(ctx)
	if err != nil {
		return s, err
	}
	s.tombstones, err = p.followTombstones(ctx)
	return s, err
}

func (p *Plan) followHistory(ctx context.Context) (*history.Settings, error) {
	s, err := history.Load(ctx, p.Before)
	if s == nil || err != nil {
		return nil, err
	}
	for _, name := range []*string{&s.From, &s.To, &s.Current} {
		if err := p.followOwn(name, "bounds the history rows"); err != nil {
			return nil, err
		}
	}
	var tracked []string
	for _, name := range s.Track {
		tracked = append(tracked, schema.Follow(p.Before.Schema.Root(), p.columns, []string{name})...)
	}
	if len(tracked) == 0 && len(s.Track) > 0 {
		return nil, errs.Usage.Errorf("--drop would leave none of the columns that the history tracks, which are %s",
			names.List(s.Track))
	}
	s.Track = tracked
	return s, nil
}

func (p *Plan) followPosition(ctx context.Context) (*following.Position, error) {
	position, err := following.Load(ctx, p.Before)
	if position == nil || err != nil || position.SoftDelete == "" {
		return nil, err
	}
	return position, p.followOwn(&position.SoftDelete, "marks the deleted rows")
}

func (p *Plan) followTombstones(ctx context.Context) (*tombstones.Set, error) {
	set, err := tombstones.Load(ctx, p.Before)
	if err != nil || set.Settings == nil {
		return nil, err
	}
	s := set.Settings
	s.Key, err = followColumns(p.Before, p.columns, s.Key, "is in the key of the change log")
	if err != nil {
		return nil, err
	}
	for i := range s.Sequence {
		if err := p.followOwn(&s.Sequence[i], "orders the change log"); err != nil {
			return nil, err
		}
	}
	return set, p.followOwn(&s.SoftDelete, "marks the deleted rows")
}

// followOwn renames a column, if any, that plays a role for apply. What is remembered of its values depends on
// their type, so that can at most become a wider integer.
func (p *Plan) followOwn(name *string, role string) error {
	if *name == "" {
		return nil
	}
	followed, err := followColumns(p.Before, p.columns, []string{*name}, role)
	if err != nil {
		return err
	}
	*name = followed[0]
	if column := names.Find(p.columns.Names(), *name); column >= 0 && p.origins[column].retyped &&
		!p.widensInteger(column) {
		return errs.Usage.Errorf("--type: column %q %s, so it can only become a wider integer", *name, role)
	}
	return nil
}

func (p *Plan) saveStates(ctx context.Context, x *table.Txn) error {
	if s := p.states.history; s != nil {
		if err := s.Save(x); err != nil {
			return err
		}
	}
	if position := p.states.following; position != nil {
		if err := position.Save(x); err != nil {
			return err
		}
	}
	if p.states.tombstones == nil {
		return nil
	}
	return p.states.tombstones.SaveAltered(ctx, x, p.Before, p.After, p.tableOrigins())
}
