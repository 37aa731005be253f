package alter

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/scan"
)

// rewrite replaces every file with one in the new columns, without its deleted rows.
func (p *Plan) rewrite(ctx context.Context, x *table.Txn) error {
	progress.From(ctx).Phase("rewriting files", p.liveRows())
	for _, file := range p.Before.Files() {
		x.Remove(file)
	}
	// A splice copies each column that looks the same in both files, so it cannot be used where looks deceive.
	deceives := p.difference.ReusesNames && p.changesValues() ||
		slices.ContainsFunc(p.origins, func(o origin) bool { return o.fill != nil })
	// Nor does it know the values of the fields that a file with a spec lacks.
	if deceives || p.Before.Partitioning != nil || !p.keepsPartitions(p.After.Settings.PartitionBy) {
		return p.decodeFiles(ctx, x)
	}
	return p.spliceFiles(ctx, x)
}

// spliceFiles copies the pages of the columns that stay as they are, and decodes only the others.
func (p *Plan) spliceFiles(ctx context.Context, x *table.Txn) error {
	origins := p.tableOrigins()
	return p.eachFile(ctx, nil, func(ctx context.Context, _ int, rows *scan.Selection) error {
		file, err := rows.File.As(p.After, origins)
		if err != nil {
			return err
		}
		out := x.NewAppenderBeside(file.Entry)
		for _, group := range file.Groups() {
			if err := appendGroup(ctx, out, file, rows, group.Start, group.Start+group.Rows); err != nil {
				return err
			}
		}
		return out.Close()
	})
}

func appendGroup(
	ctx context.Context, out *table.Appender, file *table.DataFile, rows *scan.Selection, start, end int64,
) error {
	const mostRows = 1 << 20 // keeps the list of deleted rows short
	for ; start < end; start += mostRows {
		stop := min(start+mostRows, end)
		drop := scan.RowsIn(rows.Deleted, start, stop)
		if live := stop - start - int64(len(drop)); live > 0 {
			if err := out.AppendRange(file, start, stop, drop); err != nil {
				return err
			}
			progress.From(ctx).Advance(live)
		}
	}
	return nil
}

// decodeFiles reads every row, and appends it to its partition. Any hidden columns, with row ids, go along.
func (p *Plan) decodeFiles(ctx context.Context, x *table.Txn) error {
	appenders := make([]*table.Appender, p.Before.Pool.Workers())
	for i := range appenders {
		appenders[i] = x.NewAppender()
	}
	all, width := p.After.AllColumns(), p.Before.Schema.Arrow().NumFields()
	err := p.eachFile(ctx, p.Before.StoredColumns(), func(ctx context.Context, worker int, rows *scan.Selection) error {
		return rows.Read(ctx, 0, rows.File.Rows(), func(read arrow.RecordBatch) error {
			defer progress.From(ctx).Advance(read.NumRows())
			row, err := p.convert(read.Columns(), all, int(read.NumRows()))
			if err != nil {
				return err
			}
			return appenders[worker].Append(append(row, read.Columns()[width:]...))
		})
	})
	for _, appender := range appenders {
		if err == nil {
			err = appender.Close()
		}
	}
	return err
}
