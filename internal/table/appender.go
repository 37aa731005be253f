package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
)

// A row group of a user's file is copied only if it is about as large as one that we would write.
const (
	leastCopiedRows  = 16 << 10
	leastCopiedBytes = 4 << 20
	mostCopiedRows   = 512 << 10
)

// Appender writes new rows to new files of about the target size. It belongs to one goroutine; a commit may have
// one for each worker. Rows of a partitioned table are buffered, spilling, and written partition by partition when
// the commit is made, so that any number of partitions takes few files and little memory. Rows of a clustered table
// wait for the commit too, to be sorted.
type Appender struct {
	stream *stream
	// One of these is set: files when every row goes to one partition, in the order in which it comes.
	files  *rollingWriter
	router *router
	sorter *ClusterSorter
}

// NewAppender returns an appender.
func (x *Txn) NewAppender() *Appender { return x.data.newAppender() }

// NewAppenderBeside returns an appender for rows that all belong in the partition of a file. It buffers nothing.
func (x *Txn) NewAppenderBeside(file *File) *Appender {
	return &Appender{stream: x.data, files: &rollingWriter{stream: x.data,
		partition: x.table.layout.partitionOfFile(file)}}
}

func (s *stream) newAppender() *Appender {
	if s.sorter != nil {
		return &Appender{stream: s, sorter: s.sorter}
	}
	if s.buffer == nil {
		return &Appender{stream: s, files: &rollingWriter{stream: s, partition: partition{spec: s.layout.spec}}}
	}
	return &Appender{stream: s, router: newRouter(s.buffer)}
}

// Append takes rows, with an array for each column of the table, and keeps no reference to them. Rows that the
// table has already come with all their StoredColumns.
func (a *Appender) Append(columns []arrow.Array) error {
	layout := a.stream.layout
	columns = layout.padHidden(columns)
	inFiles := batch.Pick(columns, layout.inFiles)
	switch {
	case inFiles[0].Len() == 0:
		return nil
	case a.sorter != nil:
		return a.sorter.Add(a.stream.txn.ctx, columns)
	case a.router != nil:
		values, err := layout.partitionValues(columns, inFiles[0].Len())
		if err != nil {
			return err
		}
		return a.router.route(values, inFiles)
	}
	return a.files.write(inFiles)
}

// AppendGroup appends a row group of a user's file by copying its pages, once validated. from gives the file's
// column, or -1, for each column of the table. It returns false, having done nothing, if that would not pay or the
// layout, the rules, the partitioning or the clustering of the table rule it out. If the table tracks rows, ids is
// asked for the id of each, which is null for a row that is new.
func (a *Appender) AppendGroup(file *parquet.File, group int, from []int, ids func() (arrow.Array, error),
) (bool, error) {
	x, layout, rows := a.stream.txn, a.stream.layout, file.Groups()[group]
	tooSmall := rows.Rows < leastCopiedRows && rows.CompressedBytes < leastCopiedBytes
	tooLarge := rows.Rows > mostCopiedRows || rows.CompressedBytes > x.table.Settings.TargetFileSize
	from = slices.Concat(from, slices.Repeat([]int{-1}, layout.hidden))
	if tooSmall || tooLarge || a.files == nil || layout.isPartitioned() || len(layout.inFiles) < len(from) {
		return false, nil
	}
	if rules, err := x.table.Rules(); err != nil || !rules.Empty() {
		return false, err
	}
	columns := make([]parquet.SpliceColumn, len(from))
	for column, at := range from {
		if at >= 0 && !layout.takesAsIs(column, file.Schema().Field(at).Type) {
			return false, nil
		}
		columns[column].From = at
	}
	writer, err := a.files.writer()
	if err != nil || !writer.CanCopy(file, group, from) {
		return false, err
	}
	if layout.hidden > 0 {
		all, err := ids()
		if err != nil {
			return false, err
		}
		columns[layout.visible()].Fill = func(nulls arrow.Array, first int64) arrow.Array {
			return array.NewSlice(all, first-rows.Start, first-rows.Start+int64(nulls.Len()))
		}
	}
	splice := parquet.Splice{From: file, Start: rows.Start, End: rows.Start + rows.Rows, Columns: columns,
		Validate: true, HasSpareCore: x.hasSpareWorker()}
	if err := writer.Splice(x.ctx, splice); err != nil {
		return false, err
	}
	return true, a.files.rollIfFull()
}

// AppendRange appends the rows from start up to end, less those in drop, of a file of the table as a row group of
// their own, copying what it can. They lie in one row group. The appender must be beside the file.
func (a *Appender) AppendRange(file *DataFile, start, end int64, drop []int64) error {
	columns, err := file.spliceColumns()
	if err != nil {
		return err
	}
	if err := file.fillHidden(columns, start); err != nil {
		return err
	}
	writer, err := a.files.writer()
	if err != nil {
		return err
	}
	splice := parquet.Splice{From: file.parquet, Start: start, End: end, Drop: drop, Columns: columns}
	if err := writer.Splice(a.stream.txn.ctx, splice); err != nil {
		return err
	}
	return a.files.rollIfFull()
}

// Taper says what share of the appender's rows it has had, and that the last of them are the table's newest. Those
// are the likeliest to change, and a change rewrites their whole file. So an append of more than one file ends with
// files that halve in size, down to about a quarter of the target.
func (a *Appender) Taper(done float64) error {
	if a.files == nil || a.files.current == nil {
		return nil
	}
	target, open := float64(a.stream.txn.table.Settings.TargetFileSize), float64(a.files.current.parquet.Bytes())
	total := (float64(a.files.closedBytes) + open) / done
	if left := total * (1 - done); total > target && open >= max(left, target/4) && left >= target/8 {
		return a.files.close()
	}
	return nil
}

// Close finishes the open file.
func (a *Appender) Close() error {
	switch {
	case a.sorter != nil:
		return nil
	case a.router != nil:
		return a.router.close()
	}
	return a.files.close()
}
