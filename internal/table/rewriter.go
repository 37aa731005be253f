package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/parquet"
)

// Rewriter replaces one file with another in the same partition. It belongs to one goroutine.
type Rewriter struct {
	txn     *Txn
	old     *DataFile
	columns []parquet.SpliceColumn
	output  *output // nil until there is a row to write
}

// Rewrite starts the replacement of a file.
func (x *Txn) Rewrite(file *DataFile) (*Rewriter, error) {
	if err := x.checkRemovable(); err != nil {
		return nil, err
	}
	columns, err := file.spliceColumns()
	if err != nil {
		return nil, err
	}
	return &Rewriter{txn: x, old: file, columns: columns}, nil
}

// spliceColumns says where each column of a new file is in this one.
func (f *DataFile) spliceColumns() (columns []parquet.SpliceColumn, err error) {
	columns = make([]parquet.SpliceColumn, len(f.layout.inFiles))
	for i, column := range f.layout.inFiles {
		columns[i], err = f.spliceColumn(column)
		if err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (f *DataFile) spliceColumn(column int) (parquet.SpliceColumn, error) {
	splice := parquet.SpliceColumn{From: f.from[column]}
	if splice.From >= 0 {
		read, err := f.converter(column)
		splice.Convert = inTurn(read, f.layout.encoder(column))
		// Without ids, a field may look like one that has taken its name since.
		splice.Decode = f.isNameMapped && read != nil && arrow.IsNested(f.fields[splice.From].Type.ID())
		return splice, err
	}
	absent, err := f.absentColumn(column)
	if !absent.isNull() {
		fill := func(nulls arrow.Array) (arrow.Array, error) { return absent.rows(nulls.Len()), nil }
		splice.Convert = inTurn(fill, f.layout.encoder(column))
	}
	return splice, err
}

// Patch gives a column new values at some rows.
type Patch = parquet.Patch

// Splice appends the rows from start up to end, which lie in one row group, less those in drop. It asks patchOf for
// the patch of each of the StoredColumns, except for partition columns, and may do so from two goroutines. The caller
// drops the rows of the old deletion vector too.
func (r *Rewriter) Splice(start, end int64, drop []int64, patchOf func(column int) (Patch, error)) (err error) {
	if end-start == int64(len(drop)) {
		return nil
	}
	x, layout := r.txn, r.txn.table.stored
	if err := r.old.fillHidden(r.columns, start); err != nil {
		return err
	}
	if r.output == nil {
		r.output, err = x.data.start(layout.partitionOfFile(r.old.Entry), r.old.parquet)
		if err != nil {
			return err
		}
	}
	columns := slices.Clone(r.columns) // so that the patches are not kept
	splice := parquet.Splice{From: r.old.parquet, Start: start, End: end, Drop: drop, Columns: columns,
		HasSpareCore: x.hasSpareWorker()}
	for i, column := range layout.inFiles {
		columns[i].Patch = func() (Patch, error) {
			patch, err := patchOf(column)
			if encode := layout.encoder(column); encode != nil && err == nil && len(patch.Rows) > 0 {
				patch.Values, err = encode(patch.Values)
			}
			return patch, err
		}
	}
	return r.output.parquet.Splice(x.ctx, splice)
}

// Close removes the old file and adds the new one, which it returns; nil if no row is left.
func (r *Rewriter) Close() (*File, error) {
	r.txn.Remove(r.old.Entry)
	if r.output == nil {
		return nil, nil
	}
	return r.output.finish()
}
