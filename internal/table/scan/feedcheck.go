package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// era is the versions between two changes of the definition. The zero era is before the first version.
type era struct {
	definition table.Definition
	// misfit says why its files cannot be read in the columns of the feed, or is empty.
	misfit string
}

// check reads the commits once before any row, so that a feed which the log cannot tell gives no partial output.
func (f *Feed) check(ctx context.Context) error {
	var now era
	for version := f.from; version <= f.to; version++ {
		commit, err := f.readCommit(ctx, version)
		if err != nil {
			return err
		}
		if version == f.from && version > 0 {
			now, err = f.firstEra(ctx)
			if err != nil {
				return err
			}
			if err := f.checkOldRows(now); err != nil {
				return err
			}
		}
		before := now
		if commit.Redefine != nil {
			now, err = f.nextEra(before, commit)
			if err != nil {
				return err
			}
		}
		if err := f.checkCommit(commit, before, now); err != nil {
			return err
		}
	}
	return nil
}

// firstEra is that of the version before the feed or, if the log starts with the feed, of its first version.
func (f *Feed) firstEra(ctx context.Context) (era, error) {
	t, err := definitionAt(ctx, f.Table.Store, f.Table.Pool, new(f.from-1))
	if err != nil && errs.KindOf(err) != errs.IO {
		t, err = definitionAt(ctx, f.Table.Store, f.Table.Pool, &f.from)
	}
	if err != nil {
		return era{}, err
	}
	return f.eraOf(t), nil
}

// checkOldRows refuses a replay across a new column that changed the rows before it, since no commit tells that.
func (f *Feed) checkOldRows(first era) error {
	older := first.definition.Schema
	if f.restart == "" || older.Mapping() != schema.MappingFieldID {
		return nil
	}
	for _, field := range f.Table.Schema.Fields() {
		_, isOld := older.FieldByID(field.ID)
		_, replaces := older.Field(field.Path)
		if !isOld && (replaces || field.InitialDefault != nil) {
			return errs.Data.Errorf("column %q was replaced, or added with a default, which changed the rows before "+
				"version %d; %s", strings.Join(field.Path, "."), f.from, f.restart)
		}
	}
	return nil
}

func (f *Feed) nextEra(before era, commit *table.Commit) (era, error) {
	definition, err := commit.Redefine(before.definition)
	if err != nil {
		return era{}, err
	}
	t, err := f.Table.Redefined(definition)
	if err != nil {
		return era{}, err
	}
	return f.eraOf(t), nil
}

func (f *Feed) eraOf(t *table.Table) era {
	return era{t.Definition, misfit(t, f.Table)}
}

func (f *Feed) checkCommit(commit *table.Commit, before, after era) error {
	changes := changesOf(commit)
	recorded := len(commit.ChangeFiles) > 0
	reason := ""
	if recorded || len(changes.added)+len(changes.marked) > 0 {
		reason = after.misfit
	}
	if !recorded && len(changes.removed) > 0 && reason == "" {
		reason = before.misfit
	}
	if reason != "" {
		return errs.Data.Errorf("the changes of version %d do not fit the columns of version %d, as %s; %s",
			commit.Version, f.to, reason, cmp.Or(f.restart, "choose --from and --to on one side of that change"))
	}
	rewrites := len(changes.added) > 0 && len(changes.removed) > 0
	if rewrites && !recorded && !after.definition.Settings.ChangeFeed && f.restart == "" {
		if err := f.Table.Refuses.ChangeFeed; err != nil {
			return fmt.Errorf("version %d rewrote files: %w", commit.Version, err)
		}
		return errs.Data.Errorf("version %d rewrote files without a change feed, so the rows that it changed cannot "+
			"be told; choose a later --from, and record later changes with: mergeinsert set %s --change-feed",
			commit.Version, f.Table.Store.Location())
	}
	return nil
}

// misfit says why the files of an older definition cannot be read under a newer one, or returns "".
func misfit(older, newer *table.Table) string {
	if !slices.Equal(physicalPartition(older), physicalPartition(newer)) {
		return "the partition columns changed"
	}
	fields := newer.Schema.Physical().Fields()
	known := make([]string, len(fields))
	for i := range known {
		known[i] = newer.Schema.LastingName(i)
	}
	mapping := newer.Schema.Mapping()
	for i, old := range older.Schema.Physical().Fields() {
		name := older.Schema.Arrow().Field(i).Name
		switch at := names.Find(known, older.Schema.LastingName(i)); {
		case at < 0 && mapping == schema.MappingNone:
			return fmt.Sprintf("column %q was removed", name)
		case at < 0 && mapping == schema.MappingFieldID && newer.Schema.Arrow().HasField(name):
			return fmt.Sprintf("column %q was replaced", name) // a conversion of its type does that too
		case at >= 0 && !widens(old.Type, fields[at].Type):
			return fmt.Sprintf("the type of column %q changed", name)
		}
	}
	return ""
}

func physicalPartition(t *table.Table) (physical []string) {
	for _, column := range t.PartitionColumns() {
		physical = append(physical, t.Schema.Physical().Field(column).Name)
	}
	return physical
}

// widens reports whether one type holds every value of another. Struct fields may come and go.
func widens(from, to arrow.DataType) bool {
	nested, ok := from.(arrow.NestedType)
	if !ok {
		common, ok := cast.Common(from, to)
		return ok && arrow.TypeEqual(common, to)
	}
	if from.ID() != to.ID() {
		return false
	}
	fields := to.(arrow.NestedType).Fields()
	return !slices.ContainsFunc(nested.Fields(), func(field arrow.Field) bool {
		at := names.Find(names.Of(fields), field.Name)
		return at >= 0 && !widens(field.Type, fields[at].Type)
	})
}
