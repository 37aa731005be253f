package fold

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/tombstones"
)

// truncates is the truncates that the table remembers and those of the source, by rising sequence. A truncate is a
// delete of every key, so all workers need them.
type truncates struct {
	list   []entry
	anyNew bool
}

// after returns the first truncate that follows an order, or nil.
func (t *truncates) after(order sequence.Order) *entry {
	i := sort.Search(len(t.list), func(i int) bool { return order.Before(t.list[i].order) })
	if i == len(t.list) {
		return nil
	}
	return &t.list[i]
}

func (s *Stage) reserveTruncates(count int) error {
	const bytesPerColumn = 400
	return s.memory.Grow(int64(count * (s.merge.Columns.NumFields() + firstField) * bytesPerColumn))
}

func (s *Stage) loadTruncates(ctx context.Context) error {
	m, t := s.merge, &s.truncates
	if m.Fold.Tombstones == nil {
		return nil
	}
	err := m.Fold.Tombstones.ReadTruncates(ctx, m.Table, s.records, func(records tombstones.Records) error {
		t.add(s.entriesOfRecords(records))
		return nil
	})
	if err != nil {
		return err
	}
	for _, at := range s.found.truncates {
		part, row := m.Source.Space.Locate(at)
		err := readEvents(ctx, m, part, row, row+1, s.sourceColumns(), func(r *eventReader) error {
			columns, err := s.entriesOf(r)
			if err == nil {
				t.add(batch.TakeColumns(columns, []int32{0}))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// The sort is stable, so that a truncate which comes again stays the remembered one.
	slices.SortStableFunc(t.list, func(a, b entry) int { return bytes.Compare(a.order, b.order) })
	t.list = slices.CompactFunc(t.list, func(a, b entry) bool { return a.order.Equal(b.order) })
	if m.Fold.Kind != planner.ReplayHistory {
		t.list = t.list[max(len(t.list)-1, 0):]
	}
	t.anyNew = slices.ContainsFunc(t.list, func(e entry) bool { return e.kind == event })
	return nil
}

func (t *truncates) add(columns []arrow.Array) {
	b := newBlock(columns)
	for row := range b.headers.Len() {
		e := b.entry(row)
		e.order = e.order.JustBefore() // it spares the events of its own sequence
		t.list = append(t.list, e)
	}
}

func (s *Stage) saveTruncates(txn *table.Txn) error {
	if !s.truncates.anyNew {
		return nil
	}
	writer := s.merge.Fold.Tombstones.ReplaceTruncates(s.merge.Table, txn, s.records)
	defer writer.Close()
	records := s.newRecordBatcher(writer)
	for _, e := range s.truncates.list {
		records.add(e.header, nil, s.withoutValues(e.cells(nil)))
	}
	if err := records.flush(); err != nil {
		return err
	}
	return writer.Finish()
}

// withoutValues clears the cells that a delete does not need, so that a deleted row's values are not kept.
func (l *layout) withoutValues(cells []cell) []cell {
	for field := range cells {
		if field != l.from && !slices.Contains(l.key, field) && !slices.Contains(l.sequence, field) {
			cells[field] = cell{}
		}
	}
	return cells
}
