package fold

import (
	"cmp"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/source"
	"mergeinsert/internal/source/changelog"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/tombstones"
)

// results takes the changes of one shard. One that was not made by newResults drops them.
type results struct {
	*Stage
	report stage.Report
	// inexact counts the keys whose events could not be placed exactly, and inexactKey is one of them.
	inexact    int
	inexactKey string

	// rows go to the spool as entries: the header has the source position, and the detail the label and the target.
	rows   *batcher
	blocks []spool.Block
	link   []byte
	// usesLabel says which of the clauses of planner.Merge.Folded are needed.
	usesLabel [planner.FoldLabels]bool
	toActions position.LinkWriter
	toMarks   position.MarkWriter

	// records is nil if the table is to keep no tombstones.
	records *batcher
	file    *tombstones.Writer
}

func (s *Stage) newOutput(access *planner.Access) *Output {
	pool := s.merge.Pool
	return &Output{
		rows:    spool.New(pool),
		Actions: s.newActions(s.merge.Source.Space),
		Marks:   position.NewMarks(pool, "the changed target rows", budget.Marks.Of(pool), access.Space),
	}
}

func (s *Stage) newActions(from *position.Space) *position.Links {
	return position.NewLinks(s.merge.Pool, "the changed rows", budget.Actions.Of(s.merge.Pool), from)
}

func (s *Stage) newResults(out *Output, txn *table.Txn) *results {
	m, writer := s.merge, out.rows.NewWriter()
	r := &results{Stage: s, toActions: out.Actions.NewWriter(), toMarks: out.Marks.NewWriter()}
	r.rows = s.newBatcher(m.Pool, func(columns []arrow.Array) error {
		block, err := writer.Put(columns, columns[headerColumn].Len())
		r.blocks = append(r.blocks, block)
		return err
	})
	if m.Fold.KeepsTombstones {
		r.file = m.Fold.Tombstones.NewWriter(m.Table, txn, s.records)
		r.records = s.newRecordBatcher(r.file)
	}
	return r
}

func (s *Stage) newRecordBatcher(to *tombstones.Writer) *batcher {
	return s.newBatcher(s.merge.Pool, func(columns []arrow.Array) error {
		b := newBlock(columns)
		ops := make([]byte, b.headers.Len())
		for row := range ops {
			ops[row] = byte(b.entry(row).op)
		}
		return to.Write(tombstones.Records{
			Ops:     batch.Parts{Values: ops}.Array(arrow.PrimitiveTypes.Int8, len(ops)),
			Details: b.details, Values: batch.Pick(b.fields, s.remembered),
		})
	})
}

// write updates a target row or, if that is position.None, inserts one. origin is the source row to blame for it.
func (r *results) write(label int, cells []cell, origin, target uint64) {
	if r.rows == nil {
		return
	}
	r.usesLabel[label] = r.usesLabel[label] || target != position.None
	if r.isNarrow {
		r.toActions.Add(origin, label, target)
		return
	}
	r.link = binary.LittleEndian.AppendUint64(append(r.link[:0], byte(label)), target)
	r.rows.add(header{position: origin}, r.link, cells)
}

// writeInterval is write for a history row of which only the interval changes. It may clear the other cells.
func (r *results) writeInterval(cells []cell, origin, target uint64) {
	if r.merge.DeletionVectors { // the whole row is written again, and need not be read a second time for that
		r.write(planner.WriteRow, cells, origin, target)
		return
	}
	for field := range cells {
		if !r.fields[field].isOwn {
			cells[field] = cell{}
		}
	}
	r.write(planner.WriteInterval, cells, origin, target)
}

func (r *results) delete(target uint64) {
	if r.rows != nil {
		r.toMarks.Add(target, planner.DeleteRow)
	}
}

// remember adds to the table's tombstones. columns is a column list.
func (r *results) remember(op changelog.Op, columns []byte, cells []cell) {
	if r.records != nil {
		r.records.add(header{op: op}, columns, cells)
	}
}

func (r *results) noteInexact(e *entry) {
	r.inexact++
	if r.inexactKey == "" {
		r.inexactKey = r.formatKey(e)
	}
}

// flush lets go of the entries that the changes so far refer to.
func (r *results) flush() error {
	if r.records != nil {
		if err := r.records.flush(); err != nil {
			return err
		}
	}
	return cmp.Or(r.rows.flush(), r.toActions.Err(), r.toMarks.Err())
}

func (r *results) finish() error {
	if err := cmp.Or(r.flush(), r.toActions.Flush(), r.toMarks.Flush()); err != nil || r.file == nil {
		return err
	}
	return r.file.Finish()
}

func (r *results) close() {
	if r.file != nil {
		r.file.Close()
	}
}

// collect completes the output with the results of the shards.
func (s *Stage) collect(out *Output, shards []*results) (err error) {
	m := s.merge
	var blocks []spool.Block
	var usesLabel [planner.FoldLabels]bool
	for _, shard := range shards {
		out.Add(shard.report)
		blocks = append(blocks, shard.blocks...)
		for label, used := range shard.usesLabel {
			usesLabel[label] = usesLabel[label] || used
		}
	}
	out.SourceRows = m.Source.Count
	if s.isNarrow {
		out.Merge, err = m.Folded(nil, usesLabel)
		return err
	}
	rows := s.spooledRows(out.rows, blocks)
	if m.Fold.Kind == planner.KeepMissing {
		out.Merge = m.WithRows(rows)
		return nil
	}
	out.Merge, err = m.Folded(rows, usesLabel)
	if err != nil {
		return err
	}
	out.Actions.Close()
	out.Actions = s.newActions(out.Merge.Source.Space)
	return linkRows(out, blocks)
}

// spooledRows returns the folded rows as a source, which blames the rows that they came from.
func (s *Stage) spooledRows(from *spool.Spool, blocks []spool.Block) *source.Rows {
	m := s.merge
	columns := make([]source.Computed, len(s.fields))
	for i, f := range s.fields {
		columns[i] = source.Computed{Name: f.Name, Stored: f.Type, Slot: firstField + i}
		if m.Fold.Kind == planner.KeepMissing {
			columns[i].Logical = m.Source.Logical(i)
		} else {
			columns[i].Logical = m.Table.Schema.Logical(f.target)
		}
	}
	origin := func(block spool.Block, row int) (uint64, bool) {
		headers, err := readOwnColumn(from, block, headerColumn)
		if err != nil || m.Source.Count == 0 {
			return 0, false
		}
		return parseHeader(headers.Value(row)).position, true
	}
	return source.FromSpool(m.Pool, from, blocks, columns, source.Origins{Position: origin, Locate: m.Source.Locate})
}

func readOwnColumn(from *spool.Spool, block spool.Block, column int) (*array.Binary, error) {
	read, err := from.Read(block, []int{column}, []arrow.Field{{Type: arrow.BinaryTypes.Binary}})
	if err != nil {
		return nil, err
	}
	return read[0].(*array.Binary), nil
}

// linkRows gives each folded row its action, now that the rows have positions.
func linkRows(out *Output, blocks []spool.Block) error {
	space, to := out.Merge.Source.Space, out.Actions.NewWriter()
	part, row := 0, int64(0)
	for _, block := range blocks {
		if row == space.Rows(part) {
			part, row = part+1, 0
		}
		links, err := readOwnColumn(out.rows, block, detailColumn)
		if err != nil {
			return err
		}
		first := space.Of(part, row)
		for i := range block.Rows {
			link := links.Value(i)
			to.Add(first+uint64(i), int(link[0]), binary.LittleEndian.Uint64(link[1:]))
		}
		row += int64(block.Rows)
	}
	return to.Flush()
}
