package joinkeys

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/merge/join"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// scanKeys probes the join with the keys of the files that the index does not answer for.
func (s *Stage) scanKeys(ctx context.Context, keys *join.Join, newSink func() *sink) (stage.Report, error) {
	start := time.Now()
	var blocks []int
	var rows int64
	for _, item := range s.access.Scanned {
		for block, end := s.access.Space.BlocksOf(item); block < end; block++ {
			blocks = append(blocks, block)
		}
		rows += s.access.Space.Rows(item)
	}
	progress.From(ctx).Phase("scanning keys", rows)
	var scanners []*keyScanner
	report, err := stage.RunWorkers(ctx, s.scanWorkers(), blocks, func() stage.Worker[int] {
		scanner := &keyScanner{Stage: s, columns: s.merge.ScanColumns(), sink: newSink()}
		scanners = append(scanners, scanner)
		if keys != nil {
			scanner.prober = keys.NewProber(scanner.sink)
		}
		return scanner
	})
	for _, scanner := range scanners {
		scanner.closeFile()
	}
	report.Spent(stage.Cost{Operator: "KeyScan", Time: time.Since(start)})
	return report, err
}

// scanWorkers returns how many workers scan the keys. In an object store they mostly wait.
func (s *Stage) scanWorkers() int {
	const remoteWorkers, bytesEach = 16, 8 << 20
	m := s.merge
	if !m.Table.Store.Traits().Slow() {
		return budget.Workers(m.Pool, 0, planner.Types(m.Columns, m.ScanColumns()))
	}
	return max(m.Pool.Workers(), int(min(m.Pool.Size()/bytesEach, remoteWorkers)))
}

type keyScanner struct {
	*Stage
	columns []int
	prober  *join.Prober // nil without a key
	sink    *sink
	scanned int64
	live    []int32
	labels  []uint16

	// The file of the last block stays open, because the next is likely in it too. A worker's blocks rise.
	item   int
	file   *table.DataFile
	cursor batch.Cursor // nil until a row is read
}

func (s *keyScanner) openFile(item int) error {
	if s.file != nil && s.item == item {
		return nil
	}
	s.closeFile()
	file, err := s.files.Acquire(item)
	if err == nil {
		s.item, s.file = item, file
	}
	return err
}

func (s *keyScanner) closeFile() {
	if s.cursor != nil {
		s.cursor.Close()
	}
	if s.file != nil {
		s.files.Release(s.item)
	}
	s.file, s.cursor = nil, nil
}

// span is the rows from start up to end.
type span struct{ start, end int64 }

func (s *keyScanner) Do(ctx context.Context, block int) error {
	item, start, end := s.access.Space.Span(block)
	defer progress.From(ctx).Advance(end - start)
	if err := s.openFile(item); err != nil {
		return err
	}
	spans, err := s.spansThatMatter(s.file, span{start, end})
	if err != nil || len(spans) == 0 {
		return err
	}
	deleted, err := s.files.Deleted(item)
	if err != nil {
		return err
	}
	if s.cursor == nil {
		cursor, err := s.file.Cursor(s.columns, true)
		if err != nil {
			return err
		}
		s.cursor = cursor
	}
	for _, rows := range spans {
		if err := s.scan(ctx, s.cursor, item, rows, deleted); err != nil {
			return err
		}
	}
	return nil
}

// spansThatMatter prunes some rows of a file by the bounds of their row groups, and of the pages of a key column.
func (s *keyScanner) spansThatMatter(file *table.DataFile, within span) (spans []span, err error) {
	keep := func(start, rows int64) {
		start, end := max(start, within.start), min(start+rows, within.end)
		if last := len(spans) - 1; last >= 0 && spans[last].end == start {
			spans[last].end = max(start, end)
		} else if start < end {
			spans = append(spans, span{start, end})
		}
	}
	m := s.merge
	inFile := func(column int) bool { return !slices.Contains(m.Table.PartitionColumns(), column) }
	key := max(slices.IndexFunc(m.TargetKey, inFile), 0)
	for i, group := range file.Groups() {
		outside := group.Start >= within.end || group.Start+group.Rows <= within.start
		if outside || !s.access.MayMatter(file.GroupBounds(i)) {
			continue
		}
		if !m.HasKey() {
			if err := s.keepSelectedPages(file, i, keep); err != nil {
				return nil, err
			}
			continue
		}
		pages, err := file.Pages(i, m.TargetKey[key])
		if err != nil {
			return nil, err
		}
		if len(pages) == 0 || s.access.MayMeetBySource(file.GroupBounds(i)) {
			keep(group.Start, group.Rows)
			continue
		}
		for _, page := range pages {
			if s.access.Keys.MayHold(key, page.Bounds) {
				keep(page.Start, page.Rows)
			}
		}
	}
	return spans, nil
}

func (s *keyScanner) scan(ctx context.Context, cursor batch.Cursor, item int, rows span,
	deleted *roaring64.Bitmap,
) error {
	if err := cursor.SkipTo(rows.start); err != nil {
		return err
	}
	dead := deleted.Iterator()
	dead.AdvanceIfNeeded(uint64(rows.start))
	for row := rows.start; row < rows.end && ctx.Err() == nil; {
		read, err := cursor.Next(int(rows.end - row))
		if err != nil {
			return err
		}
		columns := batch.Spread(read.Columns(), s.columns, s.merge.Columns.NumFields())
		in := expr.Input{Rows: int(read.NumRows()), Target: columns}
		if err := s.probe(in, s.access.Space.Of(item, row), s.liveRows(dead, row, in.Rows)); err != nil {
			return planner.AtRow(err, func(i int) errs.Location { return s.access.Locate(item, row+int64(i)) })
		}
		row += read.NumRows()
	}
	return ctx.Err()
}

// liveRows returns the rows of a batch that are not deleted, or nil if none is.
func (s *keyScanner) liveRows(dead roaring64.IntPeekable64, start int64, rows int) []int32 {
	inBatch := func() bool { return dead.HasNext() && int64(dead.PeekNext()) < start+int64(rows) }
	if !inBatch() {
		return nil
	}
	s.live = slices.Grow(s.live[:0], rows)
	for row := int32(0); int(row) < rows; row++ {
		next := int32(rows)
		if inBatch() {
			next = int32(int64(dead.Next()) - start)
		}
		for ; row < next; row++ {
			s.live = append(s.live, row)
		}
	}
	return s.live
}

func (s *keyScanner) probe(in expr.Input, first uint64, rows []int32) (err error) {
	m := s.merge
	if m.TargetWhere != nil && (rows == nil || len(rows) > 0) {
		rows, _, err = m.TargetWhere.Split(in, rows)
		if err != nil || len(rows) == 0 {
			return err
		}
	}
	if rows == nil {
		s.scanned += int64(in.Rows)
	} else if len(rows) == 0 {
		return nil
	}
	s.scanned += int64(len(rows))
	if s.prober == nil {
		return s.markSelected(in, first, rows)
	}
	target := join.TargetBatch{Key: batch.Pick(in.Target, m.TargetKey), First: first, Rows: rows}
	if len(m.BySource) > 0 {
		s.labels = append(s.labels[:0], make([]uint16, in.Rows)...)
		if err := s.labelBySource(in, rows); err != nil {
			return err
		}
		for _, row := range m.Spared.Find(target.Key) {
			s.labels[row] = 0
		}
		target.Labels = s.labels
	}
	return s.prober.Probe(target)
}

// undecidable labels a row for which a by-source condition has no result. That is an error only if the row is
// unmatched.
const undecidable = math.MaxUint16

// labelBySource gives each row one more than the index of the by-source clause that changes it if it is unmatched.
func (s *keyScanner) labelBySource(in expr.Input, rows []int32) error {
	chosen, err := planner.Choose(s.merge.BySource, in, rows)
	if failed, ok := errors.AsType[*cast.RowError](err); ok {
		s.labels[failed.Row] = undecidable
		return s.labelOthers(in, rows)
	}
	for i, rows := range chosen {
		if s.merge.BySource[i].Action == plan.Ignore {
			continue
		}
		s.sink.report.Covered += int64(len(rows))
		for _, row := range rows {
			s.labels[row] = uint16(i + 1)
		}
	}
	return err
}

// labelOthers labels the rows that are not undecidable. It takes them in halves, since many more may turn out to be.
func (s *keyScanner) labelOthers(in expr.Input, rows []int32) error {
	if rows == nil {
		rows = batch.AllRows(in.Rows)
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return s.labels[row] == undecidable })
	for half := range slices.Chunk(rows, len(rows)/2+1) {
		if err := s.labelBySource(in, half); err != nil {
			return err
		}
	}
	return nil
}

func (s *keyScanner) Flush() (_ stage.Report, err error) {
	if s.prober != nil {
		err = s.prober.Close()
	}
	report, flushErr := s.sink.flush()
	report.Spent(stage.Cost{Operator: "KeyScan", Rows: s.scanned})
	return report, cmp.Or(err, flushErr)
}
