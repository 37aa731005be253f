package planner

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/plan"
)

// Costs are estimates, in nanoseconds of one core.
const (
	costPerFile, costPerRequest = 200e3, 10e6
	costPerRow, costPerByte     = 2, 0.5
)

const bySourceNeedsScan = "a by-source clause needs the rows that the source lacks"

// chooseIndex divides the files between the index and the scan.
func (a *Access) chooseIndex(ctx context.Context) {
	m := a.merge
	if m.index == nil {
		a.why = m.noIndex
	} else {
		a.weighIndex(ctx)
	}
	if m.Request.UseIndex == plan.UseIndexAlways && a.why != "" && !a.wantsIndex {
		progress.Warnf(ctx, "--use-index always, but no index is used: %s", a.why)
	}
	lookedUp := make([]bool, len(a.Files))
	for _, item := range a.Items {
		lookedUp[item] = true
	}
	for item := range a.Files {
		if !lookedUp[item] {
			a.Scanned = append(a.Scanned, item)
		}
	}
}

func (a *Access) weighIndex(ctx context.Context) {
	m := a.merge
	items := map[int]int{}
	var covered, uncovered []int
	all, i := m.Table.Files(), 0 // the index holds them
	for item, file := range a.Files {
		for all[i] != file { // pruning keeps the order, and gives the same copies
			i++
		}
		switch {
		case a.mustScan(item):
		case m.index.Covers(i):
			items[i], covered = item, append(covered, item)
		default:
			uncovered = append(uncovered, item)
		}
	}
	if len(a.Files) > 0 && len(covered)+len(uncovered) == 0 {
		a.why = bySourceNeedsScan
		return
	}
	lookupCost := m.index.LookupCost(m.Source.Count) + a.filterCost(covered)
	choice := indexChoice{
		mode: m.Request.UseIndex, files: len(covered) + len(uncovered), covered: len(covered),
		scanCost: a.scanCostAgainst(ctx, covered, lookupCost), lookupCost: lookupCost,
	}
	var use bool
	use, a.why = choice.decide()
	if use {
		a.Index, a.Items, a.saved = m.index, items, max(choice.scanCost-lookupCost, 0)
	}
	possible := choice.scanCost + a.scanCostAgainst(ctx, uncovered, lookupCost) - lookupCost
	a.wantsIndex, a.missed = possible > 0 || choice.mode == plan.UseIndexAlways, possible-a.saved
}

// indexChoice is what the choice between an index and a scan depends on.
type indexChoice struct {
	mode plan.UseIndex
	// files are those that an index could answer for, and it has the keys of those covered.
	files, covered       int
	scanCost, lookupCost float64
}

func (c indexChoice) decide() (useIndex bool, why string) {
	switch lookup, scan := rough(c.lookupCost), rough(c.scanCost); {
	case c.covered == 0 && c.files > 0:
		return false, `it covers none of these files; run "mergeinsert index update"`
	case c.mode == plan.UseIndexAlways || c.files == 0:
		return true, ""
	case c.lookupCost < c.scanCost:
		return true, fmt.Sprintf("cheaper than a scan (about %s against %s)", lookup, scan)
	default:
		return false, fmt.Sprintf("a scan is cheaper (about %s against %s)", scan, lookup)
	}
}

// mustScan reports whether a by-source clause may change rows of a file, which no lookup of the source's keys finds.
func (a *Access) mustScan(item int) bool {
	return len(a.merge.BySource) > 0 && a.MayMeetBySource(a.merge.Table.Bounds(a.Files[item]))
}

// MustFilter reports whether the rows that the index finds in a file have yet to be checked against --target-where.
func (a *Access) MustFilter(item int) bool {
	where := a.merge.TargetWhere
	return where != nil && !where.MustMatch(a.merge.Table.Bounds(a.Files[item]))
}

// filterCost is that of reading the columns of --target-where for the rows that the index finds in some files.
func (a *Access) filterCost(items []int) float64 {
	const rowsPerPage, keysPerLookup = 16 << 10, 32 << 10
	m := a.merge
	var rows, files int64
	for _, item := range items {
		if a.MustFilter(item) {
			rows, files = rows+a.Space.Rows(item), files+1
		}
	}
	// Each key costs a page, but one lookup reads no page twice.
	keys := m.Source.Count
	lookups := keys/keysPerLookup + 1
	read := min(keys*rowsPerPage, lookups*rows)
	return m.readCost(m.TargetWhere.Columns(expr.Target), min(keys, lookups*files), read)
}

// scanCostAgainst returns the cost of scanning some files. If a rival cost is lower, yet far above that of opening
// them, it leaves out the row groups that a scan would skip.
func (a *Access) scanCostAgainst(ctx context.Context, items []int, rival float64) float64 {
	const worthOpening = 8
	m, files := a.merge, int64(len(items))
	var rows int64
	for _, item := range items {
		rows += a.Space.Rows(item)
	}
	cost := m.readCost(m.ScanColumns(), files, rows)
	if cost <= rival || rival < worthOpening*m.readCost(nil, files, 0) {
		return cost
	}
	for _, item := range items {
		rows -= a.skippedRows(ctx, item)
	}
	return m.readCost(m.ScanColumns(), files, rows)
}

// skippedRows counts the rows of a file in row groups that do not matter.
func (a *Access) skippedRows(ctx context.Context, item int) (rows int64) {
	file, err := a.merge.Table.OpenFile(ctx, a.Files[item])
	if err != nil {
		return 0 // whoever needs the file reports that
	}
	defer file.Close()
	for i, group := range file.Groups() {
		if !a.MayMatter(file.GroupBounds(i)) {
			rows += group.Rows
		}
	}
	return rows
}

// readCost is that of reading some columns of so many rows, in so many files.
func (m *Merge) readCost(columns []int, files, rows int64) float64 {
	const typicalTextBytes = 32
	rowBytes := 0
	for _, dataType := range Types(m.Columns, columns) {
		if fixed, ok := dataType.(arrow.FixedWidthDataType); ok {
			rowBytes += fixed.Bytes()
		} else {
			rowBytes += typicalTextBytes
		}
	}
	cost := float64(files)*costPerFile + float64(rows)*(costPerRow+costPerByte*float64(rowBytes))
	if m.Table.Store.Traits().Slow() {
		cost += costPerRequest * float64(2*files+rows/position.BlockRows)
	}
	return cost
}

func rough(nanoseconds float64) time.Duration {
	unit := time.Microsecond
	for time.Duration(nanoseconds) > 100*unit {
		unit *= 10
	}
	return time.Duration(nanoseconds).Round(unit)
}

// IndexEffort returns how much indexing the merge can afford, having written so many bytes and then folded so many
// rows: half of what the index saved it, and a few percent of its own work.
func (a *Access) IndexEffort(writtenBytes, foldedRows int64) keyindex.Effort {
	const sparePerByte = 0.03
	m := a.merge
	if !m.HasKey() || m.Request.UseIndex == plan.UseIndexAlways {
		return keyindex.Effort{Rows: math.MaxInt64}
	}
	effort := keyindex.Effort{Spare: a.saved/2 + sparePerByte*float64(writtenBytes)}
	if a.wantsIndex {
		effort.Wanted, effort.Rows = slices.Clone(m.TargetKey), 2*foldedRows // room for the merge's own files too
	}
	return effort
}

// IndexHint suggests an update of the index if the merge spent long on files that it does not cover, and cannot
// expect to make that up from what the index saves.
func (a *Access) IndexHint() []string {
	const noticeable = 20e6
	if a.missed < max(noticeable, 4*a.saved) {
		return nil
	}
	return []string{`the index does not cover most of the files that were searched; ` +
		`"mergeinsert index update DATASET" makes such merges faster`}
}
