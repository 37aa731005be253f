package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/errs"
)

// unnestedContent is typed rows in the spool. The column after its fields has the row of the input that each is from.
type unnestedContent struct {
	*spooledContent
	rowSlot int
}

func (c unnestedContent) locate(part int, row int64) errs.Location {
	block, row := c.blockOf(part, row)
	return errs.Location{Row: c.origins(block)(int(row))}
}

// origins returns a function for the row of the input that each row of a block is from, or for 0 if that is lost.
func (c unnestedContent) origins(block int) func(row int) int64 { return c.numbers(block, c.rowSlot) }

// recordUnnester spools the unnested rows of a typed input.
type recordUnnester struct {
	source *Source
	in     *input
	fields []field
	at     int
	writer *spool.Writer
	blocks []spool.Block
}

func (s *Source) unnestRecords(ctx context.Context, in *input, fields []field, at int) error {
	nested := fields[at]
	if nested.refusal != nil {
		return nested.refusal
	}
	read, declared := cast.Carrier(nested.read), nested.logical
	if !arrow.IsNested(read.ID()) || read.ID() == arrow.MAP {
		return errs.Data.Errorf("--unnest: column %q of %s is %s, and not a list or a struct",
			nested.name, in.name, cast.TypeName(read))
	}
	if list, ok := read.(*arrow.ListType); ok {
		read, declared = list.Elem(), cast.ElementOf(declared)
	}
	inner := []field{{name: nested.name, read: read, declared: declared}}
	if record, ok := read.(*arrow.StructType); ok {
		inner = nil
		for i, f := range record.Fields() {
			name := s.innerName(ctx, fields, at, f.Name)
			inner = append(inner, field{name: name, read: f.Type, declared: declared.(*arrow.StructType).Field(i).Type})
		}
	}
	u := &recordUnnester{source: s, in: in, fields: fields, at: at, writer: s.spool.NewWriter()}
	for part := range in.content.parts() {
		if err := u.addPart(ctx, part); err != nil {
			return in.file.explain(ctx, err)
		}
	}
	in.content.close()
	result := append(slices.Delete(slices.Clone(fields), at, at+1), inner...)
	for i, f := range result {
		result[i] = field{name: f.name, read: cast.Carrier(f.read), declared: f.declared, slot: i, refusal: f.refusal}
	}
	content := unnestedContent{newSpooledContent(s.spool, in, u.blocks), len(result)}
	return s.describe(in, content, &layout{fields: result})
}

func (u *recordUnnester) addPart(ctx context.Context, part int) error {
	var stored []int
	for i, f := range u.fields {
		if f.isStored() {
			stored = append(stored, i)
		}
	}
	rows, base, err := u.in.content.cursor(ctx, part, stored, false)
	if err != nil {
		return err
	}
	defer rows.Close()
	if err := rows.SkipTo(base); err != nil {
		return err
	}
	for row, end := int64(0), u.in.content.parts()[part]; row < end; {
		next, err := rows.Next(int(min(end-row, int64(u.source.pool.BatchRows()))))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		origin := u.locator(part, row)
		columns, err := u.storedColumns(next, origin)
		if err != nil {
			return err
		}
		if err := u.add(columns, func(i int) int64 { return origin(i).Row }); err != nil {
			return err
		}
		row += next.NumRows()
	}
	return nil
}

// locator returns the places of the rows of a batch that starts at a row of a part. No batch spans blocks.
func (u *recordUnnester) locator(part int, first int64) func(row int) errs.Location {
	if content, ok := u.in.content.(unnestedContent); ok {
		block, offset := content.blockOf(part, first)
		origins := content.origins(block)
		return func(row int) errs.Location { return errs.Location{File: u.in.name, Row: origins(int(offset) + row)} }
	}
	start := u.in.content.locate(part, first).Row
	return func(row int) errs.Location { return errs.Location{File: u.in.name, Row: start + int64(row)} }
}

// storedColumns returns every field of a batch in a type that the spool takes.
func (u *recordUnnester) storedColumns(rows arrow.RecordBatch, origin func(int) errs.Location) ([]arrow.Array, error) {
	columns, read := make([]arrow.Array, len(u.fields)), rows.Columns()
	for i, f := range u.fields {
		if f.isIndex {
			columns[i] = u.in.index.values(int(rows.NumRows()), func(i int) int64 { return origin(i).Row - 1 })
		} else {
			columns[i], read = read[0], read[1:]
		}
		if f.needsRetyping {
			columns[i] = batch.Retype(columns[i], f.read)
		}
		stored, err := cast.To(columns[i], cast.Carrier(f.read), u.source.options.cast)
		if err != nil {
			return nil, valueError(f.name, err, origin)
		}
		columns[i] = stored
	}
	return columns, nil
}

// add spools a batch in blocks that stay small, although each element repeats the values beside its list.
func (u *recordUnnester) add(columns []arrow.Array, originOf func(row int) int64) error {
	nested, outer := columns[u.at], slices.Delete(slices.Clone(columns), u.at, u.at+1)
	list, isList := nested.(*array.List)
	if isList {
		nested = list.ListValues()
	}
	var parents, elements []int32
	var origins []int64
	var size int64
	flush := func() error {
		err := u.put(batch.TakeColumns(outer, parents), batch.Take(nested, elements), origins)
		parents, elements, origins, size = parents[:0], elements[:0], origins[:0], 0
		return err
	}
	for row := range columns[u.at].Len() {
		start, end := int64(row), int64(row+1)
		if isList && list.IsNull(row) {
			continue
		}
		if isList {
			start, end = list.ValueOffsets(row)
		}
		origin, rowBytes := originOf(row), int64(0)
		for _, column := range outer {
			rowBytes += expandedBytes(column, row, row+1)
		}
		for element := start; element < end; element++ {
			parents, elements = append(parents, int32(row)), append(elements, int32(element))
			origins, size = append(origins, origin), size+rowBytes
			if size >= int64(u.source.pool.BatchBytes()) || len(parents) == maxBlockRows {
				if err := flush(); err != nil {
					return err
				}
			}
		}
	}
	return flush()
}

func (u *recordUnnester) put(columns []arrow.Array, elements arrow.Array, origins []int64) error {
	if len(origins) == 0 {
		return nil
	}
	if records, ok := elements.(*array.Struct); ok {
		rows := make([]int32, records.Len())
		for row := range rows {
			rows[row] = int32(row)
			if records.IsNull(row) {
				rows[row] = -1 // its fields may have values, which do not count
			}
		}
		for i := range records.NumField() {
			columns = append(columns, batch.Take(records.Field(i), rows))
		}
	} else {
		columns = append(columns, elements)
	}
	block, err := u.writer.Put(append(columns, batch.Int64s(origins)), len(origins))
	u.blocks = append(u.blocks, block)
	return err
}
