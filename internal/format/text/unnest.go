package text

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/errs"
)

var errNotNested = errors.New("--unnest needs a JSON array or object here")

// Unnest returns a file that has a row for each element of the JSON arrays in a column, on the line of the row that
// held it. The keys of objects become columns, which follow the others; inner is how many there are. The column
// itself stays only for elements that are not objects.
func (f *File) Unnest(ctx context.Context, name string, column int, in *spool.Spool) (_ *File, inner int, err error) {
	u := &unnester{from: f, slot: f.Columns[column].Slot, out: &blockBuilder{writer: in.NewWriter()}}
	u.keys = newKeys(name, f.nullText, len(f.Traits))
	u.reader = &objectReader{syntax: u.keys, out: u.out, known: map[string]*member{}}
	u.out.grow(len(f.Traits))
	slots := make([]int, len(f.Columns))
	for i, column := range f.Columns {
		slots[i] = column.Slot
	}
	if f.HasShapes {
		slots = append(slots, ShapeSlot)
	}
	u.isList, err = f.startsWithArray(in, u.slot)
	if err != nil {
		return nil, 0, err
	}
	for block := range f.Blocks {
		rows, err := f.readBlock(in, block, slots)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, 0, err
		}
		lines := f.Lines(in, block)
		for row := range rows[column].Len() {
			if err := u.add(rows, column, row, lines(row)); err != nil {
				at := errs.Location{File: name, Line: lines(row), Column: f.Columns[column].Name}
				return nil, 0, cmp.Or(u.spoolErr, at.Wrap(errs.Data.Errorf("%w", err)))
			}
		}
	}
	return u.finish()
}

// readBlock returns some slots of a block.
func (f *File) readBlock(from *spool.Spool, block int, slots []int) ([]*array.String, error) {
	fields := slices.Repeat([]arrow.Field{{Type: arrow.BinaryTypes.String, Nullable: true}}, len(slots))
	cursor := f.Cursor(from, f.Blocks[block:block+1], slots, fields, false)
	defer cursor.Close()
	rows, err := cursor.Next(f.Blocks[block].Rows)
	if err != nil {
		return nil, err
	}
	columns := make([]*array.String, len(slots))
	for i := range columns {
		columns[i] = rows.Column(i).(*array.String)
	}
	return columns, nil
}

// startsWithArray reports whether the first value in a slot is a JSON array.
func (f *File) startsWithArray(from *spool.Spool, slot int) (bool, error) {
	for block := range f.Blocks {
		columns, err := f.readBlock(from, block, []int{slot})
		if err != nil {
			return false, err
		}
		if values := bytes.TrimSpace(columns[0].ValueBytes()); len(values) > 0 {
			return values[0] == '[', nil
		}
	}
	return false, nil
}

type unnester struct {
	from *File
	slot int
	// isList says that a null has no elements. Among objects, it is a row of nulls.
	isList bool
	keys   *jsonSyntax
	reader *objectReader
	out    *blockBuilder
	// spoolErr is a failure that is not the fault of the value.
	spoolErr error
}

// add unnests one row.
func (u *unnester) add(columns []*array.String, nested, row int, line int64) error {
	r := u.reader
	r.data, r.at, r.chunk = append(r.data[:0], columns[nested].Value(row)...), 0, r.chunk+1
	addRow := func() error {
		for i, column := range columns[:len(u.from.Columns)] {
			if i != nested && column.IsValid(row) {
				u.out.put(u.from.Columns[i].Slot, column.Value(row))
			}
		}
		r.shape = r.shape[:0]
		if u.from.HasShapes { // the keys of the element add to those of the row
			r.shape = append(r.shape, columns[len(columns)-1].Value(row)...)
		}
		if err := u.addElement(); err != nil {
			return err
		}
		if u.from.HasShapes {
			u.out.put(ShapeSlot, batch.View(r.shape))
		}
		u.spoolErr = u.out.endRow(line)
		return u.spoolErr
	}
	var err error
	switch first := r.peek(); {
	case first == '[':
		err = r.items(addRow)
	case first == '{', len(r.data) == 0 && !u.isList:
		err = addRow()
	case len(r.data) > 0:
		err = errNotNested
	}
	if err == nil && r.peek() != 0 {
		err = r.unexpected("the end of the value")
	}
	return err
}

// addElement reads the value that the scanner is at, if there is one.
func (u *unnester) addElement() error {
	r := u.reader
	switch {
	case len(r.data) == 0:
		return nil
	case r.peek() == '{':
		return r.object()
	}
	return r.addValue(u.slot)
}

func (u *unnester) finish() (*File, int, error) {
	if err := u.out.flushRows(); err != nil {
		return nil, 0, err
	}
	old := u.from
	file := &File{
		Traits: u.out.traits, JSON: old.JSON, BlankRows: old.BlankRows, RepeatedHeaders: old.RepeatedHeaders,
		nullText: old.nullText, HasShapes: old.HasShapes,
	}
	file.addBlocks(u.out.blocks)
	file.Traits[u.slot] &= firstSpelling - 1
	for _, column := range old.Columns {
		if column.Slot != u.slot {
			file.Traits[column.Slot] = old.Traits[column.Slot]
		}
		if column.Slot != u.slot || file.Traits[u.slot]&hasValue != 0 {
			file.Columns = append(file.Columns, column)
		}
	}
	outer := len(file.Columns)
	u.keys.addColumns(file)
	return file, len(file.Columns) - outer, nil
}
