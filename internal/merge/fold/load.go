package fold

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/sequence"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// AddRows takes current rows of the table, before Run. It is safe for concurrent use.
func (s *Stage) AddRows(ctx context.Context, rows []arrow.Array, positions []uint64) (err error) {
	fields := make([]arrow.Array, len(s.fields))
	for i, f := range s.fields {
		if f.target < 0 {
			fields[i] = batch.Nulls(f.Type, len(positions))
		} else if fields[i], err = f.convert(rows[f.target], cast.Options{}); err != nil {
			return err
		}
	}
	headers, details := s.newOwnColumns(len(positions))
	orders := s.ordersOf(fields)
	for row, at := range positions {
		h := header{phase: s.phase(rowsPhase), kind: tableRow, position: at}
		if orders != nil {
			h.order = orders.At(row)
		}
		if s.to >= 0 && fields[s.to].IsValid(row) {
			h.kind = closedRow
		}
		headers.addHeader(h)
		details.end()
	}
	return s.entries.add(ctx, append([]arrow.Array{headers.take(), details.take()}, fields...))
}

// newOwnColumns returns the headers and the details of a batch, with room for the usual ones.
func (s *Stage) newOwnColumns(rows int) (headers, details byteColumn) {
	const fixedBytes, bytesPerNumber = 12, 9
	headers.reserve(rows, fixedBytes+bytesPerNumber*max(len(s.sequence), len(s.merge.Rank)))
	details.reserve(rows, 0)
	return headers, details
}

// ordersOf returns the sequences of a batch, or nil if the merge has no sequence.
func (s *Stage) ordersOf(fields []arrow.Array) *sequence.Orders {
	if len(s.sequence) == 0 {
		return nil
	}
	return sequence.Of(batch.Pick(fields, s.sequence)...)
}

// phase returns the phase of an entry that is not an event. A history is replayed in the order of its sequences alone.
func (s *Stage) phase(usual byte) byte {
	if s.merge.Fold.Kind == planner.ReplayHistory {
		return eventsPhase
	}
	return usual
}

// loadEntries sorts in the events, and the tombstones of their keys.
func (s *Stage) loadEntries(ctx context.Context, access *planner.Access) error {
	m := s.merge
	hasTombstones := m.Fold.Tombstones != nil && m.Fold.Tombstones.HasKeys()
	var filter keyFilter
	var only *tombstones.Filter
	if hasTombstones && !s.truncates.anyNew {
		filter = s.newKeyFilter()
		only = &tombstones.Filter{MayHold: access.Keys.MayHold, Pick: filter.pick}
	}
	err := s.eachEvent(ctx, s.sourceColumns(), func(_ int, r *eventReader) error {
		columns, err := s.entriesOf(r)
		if err != nil {
			return err
		}
		if filter != nil {
			filter.add(batch.Pick(columns[firstField:], s.key))
		}
		if slices.Contains(r.ops, changelog.Truncate) {
			isTruncate := func(row int32) bool { return r.ops[row] == changelog.Truncate }
			columns = batch.TakeColumns(columns, slices.DeleteFunc(batch.AllRows(r.Rows), isTruncate))
		}
		return s.entries.add(ctx, columns)
	})
	if err != nil || !hasTombstones {
		return err
	}
	return m.Fold.Tombstones.Read(ctx, m.Table, s.records, only, func(records tombstones.Records) error {
		return s.entries.add(ctx, s.entriesOfRecords(records))
	})
}

func (s *Stage) sourceColumns() []int {
	columns := append(slices.Clone(s.merge.Rank), s.merge.Fold.Bound)
	for _, f := range s.fields {
		columns = append(columns, f.source)
	}
	return columns
}

// entriesOf returns a batch of the source as entries.
func (s *Stage) entriesOf(r *eventReader) ([]arrow.Array, error) {
	fields := make([]arrow.Array, len(s.fields))
	for i := range fields {
		var err error
		fields[i], err = s.valuesOf(r, i)
		if err != nil {
			return nil, planner.AtRow(err, r.locate)
		}
	}
	if err := s.checkNulls(r, fields); err != nil {
		return nil, err
	}
	orders := s.ordersOf(fields)
	if rank := s.merge.Rank; len(rank) > 0 {
		orders = sequence.OfValues(batch.Pick(r.Source, rank)...)
	}
	headers, details := s.newOwnColumns(r.Rows)
	alwaysLacks := slices.ContainsFunc(s.fields, field.isNeverGiven)
	for row, op := range r.ops {
		h := header{phase: eventsPhase, kind: event, position: s.tieBreak(r.first + uint64(row)), op: op}
		if orders != nil {
			h.order = orders.At(row)
		}
		headers.addHeader(h)
		if lacking := r.lacking[row]; (lacking != nil || alwaysLacks) && op != changelog.Delete {
			details.data = s.appendLacking(details.data, lacking, fields, row)
		}
		details.end()
	}
	return append([]arrow.Array{headers.take(), details.take()}, fields...), nil
}

// tieBreak turns a source position into a number that is greatest for the row that wins a tie, and back again.
func (s *Stage) tieBreak(position uint64) uint64 {
	if s.merge.Request.Dedupe == plan.DedupeFirst {
		return ^position
	}
	return position
}

func (f field) isNeverGiven() bool { return f.source < 0 && !f.isOwn }

// appendLacking appends the mask of the fields that an event lacks, unless it is empty. A column that is derived from
// one which is absent counts as absent if it comes out null.
func (s *Stage) appendLacking(dst []byte, lacking []bool, fields []arrow.Array, row int) []byte {
	start, lacksAny := len(dst), false
	for i, f := range s.fields {
		dst = append(dst, 0)
		if f.isNeverGiven() || lacking != nil && f.source >= 0 && lacking[f.source] && batch.IsNull(fields[i], row) {
			dst[start+i], lacksAny = 1, true
		}
	}
	if !lacksAny {
		return dst[:start]
	}
	return dst
}

// valuesOf returns a field of a batch of the source.
func (s *Stage) valuesOf(r *eventReader, i int) (arrow.Array, error) {
	m, f := s.merge, &s.fields[i]
	switch {
	case f.source >= 0:
		return f.convert(r.Source[f.source], cast.Options{})
	case i == s.from && m.Fold.Bound >= 0:
		return f.convert(r.Source[m.Fold.Bound], m.CastOptions())
	case i == s.from:
		return batch.Repeat(f.Type, *m.Fold.History.Newest, r.Rows), nil
	case i == s.softDelete:
		return batch.Take(s.flags, make([]int32, r.Rows)), nil
	case f.target >= 0 && !f.isOwn && m.NotMatched[0].Values[f.target] != nil: // the column's default
		return m.NotMatched[0].Values[f.target].Eval(r.Input)
	}
	return batch.Nulls(f.Type, r.Rows), nil
}

// checkNulls refuses events that have no key, no sequence or no time.
func (s *Stage) checkNulls(r *eventReader, fields []arrow.Array) error {
	m := s.merge
	for _, i := range slices.Concat(s.sequence, []int{s.from}) {
		for row := 0; i >= 0 && fields[i].NullN() > 0; row++ {
			if fields[i].IsNull(row) {
				return r.locate(row).Wrap(errs.Data.Errorf("the event has a null for %q, so it has no place among "+
					"the others; --derive with coalesce can give it one", s.fields[i].Name))
			}
		}
	}
	if m.Fold.Kind == planner.KeepMissing || m.Request.NullKeys == plan.NullKeysMatch {
		return nil
	}
	for _, i := range s.key {
		for row := 0; row < r.Rows && fields[i].NullN() > 0; row++ {
			if fields[i].IsNull(row) && r.ops[row] != changelog.Truncate {
				return stage.Refuse(r.first+uint64(row), "has a null, so no later change could find its row; "+
					"pass --null-keys match if nulls are equal")
			}
		}
	}
	return nil
}

// entriesOfRecords returns tombstones as entries.
func (s *Stage) entriesOfRecords(records tombstones.Records) []arrow.Array {
	ops := records.Ops.(*array.Int8)
	fields := batch.Spread(records.Values, s.remembered, len(s.fields))
	for i, f := range s.fields {
		if fields[i] == nil {
			fields[i] = batch.Nulls(f.Type, ops.Len())
		}
	}
	var headers byteColumn
	orders := s.ordersOf(fields)
	for row, op := range ops.Int8Values() {
		h := header{phase: s.phase(tombstonesPhase), order: orders.At(row), kind: remembered, op: changelog.Op(op)}
		if h.op == changelog.Move {
			h.phase = eventsPhase
		}
		headers.addHeader(h)
	}
	return append([]arrow.Array{headers.take(), records.Details}, fields...)
}
