package planner

import (
	"context"
	"slices"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/merge/keyrange"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Bounds gives what is known of each column and struct field over some rows of the table.
type Bounds = func(path []string) value.Bounds

// Access is the files that a merge may touch, and how it finds the keys in them.
type Access struct {
	merge *Merge
	// Keys summarises the source's keys.
	Keys *keyrange.Summary
	// Files are those left by pruning; they are the items of Space.
	Files []*table.File
	Space *position.Space
	// Scanned are the items whose keys are read. Index finds the keys of the others, where no by-source clause applies.
	Scanned []int
	// Whole are the items, in order, whose every row meets the one clause of an edit. They are not scanned.
	Whole []int
	Index *keyindex.Index
	// Items maps a position in the table's files to an item that Index answers for.
	Items map[int]int

	partitionSources []int
	pruned           plan.Files
	// why is the reason for the choice between the index and a scan.
	why string
	// wantsIndex is set if looking the keys up is cheaper than a scan, or would be if the index covered the files.
	wantsIndex bool
	// saved is the time that the index saves, and missed what it would save more if it covered every file.
	saved, missed float64
}

// Access prunes the table by the keys of the source, and chooses between the index and a scan.
func (m *Merge) Access(ctx context.Context, keys *keyrange.Summary) (*Access, error) {
	a := &Access{merge: m, Keys: keys, partitionSources: m.Table.PartitionSources()}
	var positions []int
	var rows []int64
	for i, file := range m.Table.Files() {
		a.pruned.Total++
		if !a.keep(m.Table.Bounds(file), &a.pruned) {
			continue
		}
		n, err := m.FileRows(ctx, file)
		if err != nil {
			return nil, err
		}
		a.Files, positions, rows = append(a.Files, file), append(positions, i), append(rows, n)
	}
	a.Space = position.NewSpace(rows)
	if m.HasKey() {
		a.chooseIndex(ctx, positions)
	} else {
		a.findWholeFiles()
	}
	return a, ctx.Err()
}

func (a *Access) findWholeFiles() {
	for item, file := range a.Files {
		if a.merge.BySource[0].If.MustMatch(a.merge.Table.Bounds(file)) {
			a.Whole = append(a.Whole, item)
		} else {
			a.Scanned = append(a.Scanned, item)
		}
	}
}

// FileRows returns the physical rows of a file: from the log, or else from its footer.
func (m *Merge) FileRows(ctx context.Context, file *table.File) (int64, error) {
	if n := file.Rows(); n >= 0 {
		return n, nil
	}
	data, err := m.Table.OpenFile(ctx, file)
	if err != nil {
		return 0, err
	}
	defer data.Close()
	return data.Rows(), nil
}

// EstimatedRows guesses the rows of the table without opening a file.
func (m *Merge) EstimatedRows() (rows int64) {
	for _, file := range m.Table.Files() {
		rows += file.LikelyRows()
	}
	return rows
}

// Locate names a row of one of the files, for a message.
func (a *Access) Locate(item int, row int64) errs.Location {
	return errs.Location{File: "the dataset's " + a.Files[item].Path, Row: row + 1}
}

// MayMatter reports whether rows within these bounds could match a source row or meet a by-source clause.
func (a *Access) MayMatter(bounds Bounds) bool { return a.keep(bounds, &plan.Files{}) }

// keep is MayMatter, and counts the reason if the answer is no.
func (a *Access) keep(bounds Bounds, pruned *plan.Files) bool {
	m := a.merge
	if m.TargetWhere != nil && !m.TargetWhere.MayMatch(bounds) {
		pruned.PrunedByTargetWhere++
		return false
	}
	if a.MayMeetBySource(bounds) {
		return true
	}
	if !m.HasKey() {
		pruned.PrunedByTargetWhere++
		return false
	}
	byRange := false
	for i, column := range m.TargetKey {
		known := bounds([]string{m.Columns.Field(column).Name})
		if a.Keys.MayHold(i, known) {
			continue
		}
		byRange = true
		inBucket := known.Bucket != nil && a.Keys.MayHold(i, value.Bounds{NoNulls: true, Bucket: known.Bucket})
		if !inBucket && slices.Contains(a.partitionSources, column) {
			pruned.PrunedByPartition++
			return false
		}
	}
	if byRange {
		pruned.PrunedByKeyRange++
	}
	return !byRange
}

// MayMeetBySource reports whether a by-source clause could change a row within these bounds.
func (a *Access) MayMeetBySource(bounds Bounds) bool {
	return slices.ContainsFunc(a.merge.BySource, func(c Clause) bool {
		return c.Action != plan.Ignore && (c.If == nil || c.If.MayMatch(bounds))
	})
}

// ClashesWith reports whether a commit that won the race could have changed what this merge decided: whether it
// added or removed rows that may matter. Rows that were only rearranged cannot.
func (a *Access) ClashesWith(winner *table.Commit) bool {
	matters := func(change table.Change) bool {
		return change.DataChange && a.MayMatter(a.merge.Table.Bounds(change.File))
	}
	if slices.ContainsFunc(winner.Adds, matters) {
		return true
	}
	if len(winner.Removes) == 0 {
		return false
	}
	// A remove rarely carries statistics, but the add of the same file, which we have read, does.
	known := make(map[string]*table.File, len(a.merge.Table.Files()))
	for _, file := range a.merge.Table.Files() {
		known[file.Path] = file
	}
	return slices.ContainsFunc(winner.Removes, func(change table.Change) bool {
		if file := known[change.Path]; file != nil {
			change.File = file
		} else if change.PartitionValues() == nil && len(a.merge.Table.PartitionColumns()) > 0 {
			return change.DataChange // its partition is not known, which is not the same as null
		}
		return matters(change)
	})
}
