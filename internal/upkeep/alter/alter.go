// Package alter changes the columns, the rules and the partitioning of a table in one commit. [Prepare] drafts the
// new table and decides whether the files can stay, [Plan.Check] holds the rows against it, and [Plan.Commit] writes.
package alter

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// Pair is the NAME=VALUE of a flag.
type Pair struct{ Name, Value string }

// Changes are the flags of alter. Drop and Rename name columns as they are, and the others as they will be.
type Changes struct {
	Add, Rename, Type, Default, Comment, Check []Pair
	Drop, NotNull, Nullable, DropCheck         []string
	// PartitionBy is nil to keep the partitioning.
	PartitionBy []string
	Rewrite     bool
}

// Plan is changes that were bound to one version of a table.
type Plan struct {
	Before, After *table.Table
	// Steps describe the changes, one each.
	Steps []string
	// Rewrites is set if every data file is written again.
	Rewrites bool

	// columns is the draft that After was made from.
	columns    *schema.Type
	difference schema.Difference
	origins    []origin
	// tightened are the columns of After that have a new NOT NULL in them, and newChecks the new constraints.
	tightened []int
	newChecks []string
	// repartitions is set if --partition-by was given, and files have another spec or are about to.
	repartitions bool
	states       states
}

// Prepare checks all that can be checked without reading a row.
func Prepare(ctx context.Context, t *table.Table, changes Changes) (*Plan, error) {
	if err := t.CheckWritable(); err != nil {
		return nil, err
	}
	p, alteration, err := bind(t, changes)
	if err != nil {
		return nil, err
	}
	p.states, err = p.loadStates(ctx)
	if err != nil {
		return nil, err
	}
	p.Rewrites, err = p.chooseRewrite(alteration.PartitionBy, changes.Rewrite)
	if err != nil {
		return nil, err
	}
	alteration.Rewritten = p.Rewrites
	p.After, err = t.Altered(alteration)
	if err != nil {
		return nil, err
	}
	if err := p.After.CheckWritable(); err != nil {
		return nil, errs.Usage.Errorf("the dataset could not be written after this change: %v", err)
	}
	if p.changesValues() {
		return p, t.CheckRemovable()
	}
	return p, nil
}

// bind drafts the columns and rules, and finds where each column gets its values.
func bind(t *table.Table, changes Changes) (p *Plan, a table.Alteration, err error) {
	d := newDraft(t)
	if err := d.apply(changes); err != nil {
		return nil, a, err
	}
	a, err = d.alteration(changes)
	if err != nil {
		return nil, a, err
	}
	p = &Plan{
		Before: t, Steps: d.steps, columns: d.columns, difference: schema.Compare(t.Schema.Root(), d.columns),
		tightened: d.tightenedColumns(), newChecks: d.newChecks,
	}
	p.repartitions = changes.PartitionBy != nil && d.outdatesFiles(a.PartitionBy)
	return p, a, p.findOrigins(d)
}

// IsEmpty reports whether the table is already as asked.
func (p *Plan) IsEmpty() bool { return !p.Rewrites && p.After.Editor.Equal(p.Before.Definition) }

// alteration settles all that names a column, once the columns are settled.
func (d *draft) alteration(changes Changes) (a table.Alteration, err error) {
	a.Columns = d.columns
	settings := d.table.Settings
	a.Key, err = d.follow(settings.Key, "is in the key; first choose another with: mergeinsert set "+
		d.table.Store.Location()+" --on COLS")
	if err != nil {
		return a, err
	}
	switch {
	case changes.PartitionBy != nil:
		a.PartitionBy, err = d.partitionBy(changes.PartitionBy)
	case d.table.Partitioning != nil:
		a.PartitionBy, err = d.followSpec()
	default:
		a.PartitionBy, err = d.follow(settings.PartitionBy, isPartitionColumn)
	}
	if err != nil {
		return a, err
	}
	a.Constraints = maps.Clone(d.table.Constraints)
	return a, d.applyRules(a.Constraints, changes)
}

func (d *draft) partitionBy(written []string) ([]string, error) {
	list, err := table.ResolvePartitionBy(d.definition(), written)
	if err != nil {
		return nil, err
	}
	if len(list) == 0 {
		d.note("remove the partitioning")
	} else {
		d.note("partition by %s", strings.Join(list, ", "))
	}
	return list, nil
}

// follow returns the new names of columns that cannot be dropped, for the reason given.
func (d *draft) follow(columns []string, reason string) ([]string, error) {
	return followColumns(d.table, d.columns, columns, reason)
}

func followColumns(t *table.Table, draft *schema.Type, columns []string, reason string) (followed []string, _ error) {
	for _, name := range columns {
		path := schema.Follow(t.Schema.Root(), draft, []string{name})
		if path == nil {
			return nil, errs.Usage.Errorf("--drop: column %q %s", name, reason)
		}
		followed = append(followed, path[0])
	}
	return followed, nil
}

// chooseRewrite decides whether the files are written again. If they must be and may not, it says what would do.
func (p *Plan) chooseRewrite(partitionBy []string, allowed bool) (bool, error) {
	t, difference := p.Before, p.difference
	cause, lacking := p.causeOfRewrite(partitionBy), t.Editor.Lacks(difference)
	switch {
	case cause == "" && len(lacking) == 0:
		reshapes := len(difference.Renamed)+len(difference.Dropped)+len(difference.Retyped) > 0
		return allowed && (reshapes || p.repartitions), nil
	case allowed || len(t.Files()) == 0:
		return true, nil
	case cause != "":
		return false, errs.Unsupported.Errorf("%s, so the data files must be written again; "+
			"pass --rewrite, which keeps every reader", cause)
	}
	return false, bothWays(t, describeDifference(difference), lacking, "pass --rewrite")
}

// bothWays is the error for a change that needs either features that the table lacks, or a rewrite.
func bothWays(t *table.Table, change string, features []string, howToRewrite string) error {
	enabled, err := t.Editor.WithFeatures(features)
	if err != nil {
		return err
	}
	cost := ""
	if shutOut := enabled.Editor.ShutsOut(t.Definition); shutOut != "" {
		cost = ", but then " + strings.Replace(shutOut, " now ", " ", 1)
	}
	return errs.Unsupported.Errorf("there are two ways to %s. Either %s, which writes the data files again and "+
		"keeps every reader. Or first run \"mergeinsert set %s --enable %s\", after which only the metadata "+
		"changes%s", change, howToRewrite, t.Store.Location(), strings.Join(features, ","), cost)
}

// causeOfRewrite says why no feature would let the files stay, or is empty.
func (p *Plan) causeOfRewrite(partitionBy []string) string {
	if p.Before.Partitioning == nil && !p.keepsPartitions(partitionBy) {
		return "the partitioning changes"
	}
	for i, origin := range p.origins {
		name := p.columns.Members[i].Name
		switch {
		case origin.fill != nil:
			return fmt.Sprintf("the rows need the default of the new column %q", name)
		case origin.converts:
			return fmt.Sprintf("the values of %q must be converted to the new type", name)
		}
	}
	return ""
}

// keepsPartitions reports whether the log's partition values stay as they are written.
func (p *Plan) keepsPartitions(partitionBy []string) bool {
	return slices.EqualFunc(partitionBy, p.Before.PartitionColumns(), func(name string, before int) bool {
		column := names.Find(p.columns.Names(), name)
		origin := p.origins[column]
		return origin.Column == before && (!origin.retyped || p.widensInteger(column))
	})
}

func describeDifference(d schema.Difference) string {
	var parts []string
	if len(d.Renamed) > 0 {
		parts = append(parts, "rename "+names.List(d.Renamed))
	}
	if len(d.Dropped) > 0 {
		parts = append(parts, "drop "+names.List(d.Dropped))
	}
	for _, change := range d.Retyped {
		parts = append(parts, fmt.Sprintf("widen %q", change.Path))
	}
	return strings.Join(slices.Compact(parts), " and ")
}

// changesValues reports whether a name stands for other values afterwards, which readers of changes must hear of.
func (p *Plan) changesValues() bool {
	unmapped := p.Before.Schema.Mapping() == schema.MappingNone
	return p.Rewrites && len(p.Before.Files()) > 0 && (unmapped && p.difference.ReusesNames ||
		slices.ContainsFunc(p.origins, func(o origin) bool { return o.converts || o.fill != nil }))
}

// Outcome is what a commit did.
type Outcome struct {
	// Table is at the new version.
	Table *table.Table
	Added []*table.File
}

// Commit writes the files, if any, and the new version, with the message and the txns of about. The rows must have
// been checked. A lost race wraps table.ErrConflict.
func (p *Plan) Commit(ctx context.Context, about table.Commit) (*Outcome, error) {
	x := p.After.Begin(ctx, p.changesValues())
	defer x.Abort()
	if p.Rewrites {
		if err := p.rewrite(ctx, x); err != nil {
			return nil, err
		}
	}
	if err := p.saveStates(ctx, x); err != nil {
		return nil, err
	}
	steps, _ := json.Marshal(p.Steps) // strings always marshal
	about.Operation, about.Parameters = "ALTER TABLE", map[string]string{"clauses": string(steps)}
	// A rival's new rows are unchecked, and in the old columns. Its states may name old columns too.
	dependsOnRows := p.Rewrites || len(p.tightened)+len(p.newChecks)+len(p.difference.Retyped) > 0
	after, err := x.Commit(about, func(winner *table.Commit) (bool, error) {
		return dependsOnRows && len(winner.Adds) > 0 || len(winner.States) > 0, nil
	})
	if err != nil {
		return nil, err
	}
	p.updateIndexes(ctx, after)
	return &Outcome{after, x.Added()}, nil
}
