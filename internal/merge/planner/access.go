package planner

import (
	"context"
	"slices"
	"sync/atomic"

	"mergeinsert/internal/base/budget"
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

	// reached lacks the groups of files that were pruned as a whole.
	reached          *table.FileList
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
	if err := a.prune(ctx); err != nil {
		return nil, err
	}
	rows := make([]int64, len(a.Files))
	for item, file := range a.Files {
		var err error
		rows[item], err = m.FileRows(ctx, file)
		if err != nil {
			return nil, err
		}
	}
	a.Space = position.NewSpace(rows)
	if m.HasKey() {
		a.chooseIndex(ctx)
	} else {
		a.findWholeFiles()
	}
	return a, ctx.Err()
}

// verdict says whether some rows matter to a merge, and if not then why.
type verdict int

const (
	matters verdict = iota
	outsideTargetWhere
	outsidePartitions
	outsideKeyRange
	verdicts
)

func (a *Access) prune(ctx context.Context) (err error) {
	t := a.merge.Table
	var counts [verdicts]atomic.Int64
	a.reached = t.FileList().Among(func(group *table.FileGroup) bool {
		judged := a.judge(t.BoundsOfGroup(group))
		if judged != matters {
			counts[judged].Add(int64(group.Files))
		}
		return judged == matters
	})
	a.Files, err = a.reached.Select(ctx, budget.Workers(t.Pool, 0), func(file *table.File) bool {
		judged := a.judge(t.Bounds(file))
		counts[judged].Add(1)
		return judged == matters
	})
	a.pruned.PrunedByTargetWhere = int(counts[outsideTargetWhere].Load())
	a.pruned.PrunedByPartition = int(counts[outsidePartitions].Load())
	a.pruned.PrunedByKeyRange = int(counts[outsideKeyRange].Load())
	for i := range counts {
		a.pruned.Total += int(counts[i].Load())
	}
	return err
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
	rows, _ = m.Table.FileList().LikelyRows() // pruning meets any error again
	return rows
}

// Locate names a row of one of the files, for a message.
func (a *Access) Locate(item int, row int64) errs.Location {
	return errs.Location{File: "the dataset's " + a.Files[item].Path, Row: row + 1}
}

// MayMatter reports whether rows within these bounds could match a source row or meet a by-source clause.
func (a *Access) MayMatter(bounds Bounds) bool { return a.judge(bounds) == matters }

func (a *Access) judge(bounds Bounds) verdict {
	m := a.merge
	if m.TargetWhere != nil && !m.TargetWhere.MayMatch(bounds) {
		return outsideTargetWhere
	}
	if a.MayMeetBySource(bounds) {
		return matters
	}
	if !m.HasKey() {
		return outsideTargetWhere
	}
	judged := matters
	for i, column := range m.TargetKey {
		known := bounds([]string{m.Columns.Field(column).Name})
		if a.Keys.MayHold(i, known) {
			continue
		}
		judged = outsideKeyRange
		inBucket := known.Bucket != nil && a.Keys.MayHold(i, value.Bounds{NoNulls: true, Bucket: known.Bucket})
		if !inBucket && slices.Contains(a.partitionSources, column) {
			return outsidePartitions
		}
	}
	return judged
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
	t := a.merge.Table
	mayMatter := func(file *table.File) bool { return a.MayMatter(t.Bounds(file)) }
	addsRows := func(add table.Change) bool { return add.DataChange && mayMatter(add.File) }
	if slices.ContainsFunc(winner.Adds, addsRows) {
		return true
	}
	removed := map[string]*table.File{}
	for _, change := range winner.Removes {
		if change.DataChange {
			removed[change.Path] = change.File
		}
	}
	if len(removed) == 0 {
		return false
	}
	// A remove rarely carries statistics, but the add of the same file, which we have read, does.
	clash := false
	err := a.reached.Each(func(file *table.File) error {
		if removed[file.Path] != nil {
			delete(removed, file.Path)
			clash = clash || mayMatter(file)
		}
		return nil
	})
	for _, file := range removed {
		// A partition that is not known is not the same as null.
		clash = clash || file.PartitionValues() == nil && len(t.PartitionColumns()) > 0 || mayMatter(file)
	}
	return clash || err != nil
}
