package scan

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
)

// Query is some columns of the rows that meet a condition, which may be nil.
type Query struct {
	Columns []int
	Where   *expr.Expr
}

// Rows starts reading a table, file by file in the order of the log. It skips the files, row groups and pages that
// statistics or an index rule out.
func Rows(ctx context.Context, t *table.Table, query Query) *Stream {
	return query.start(ctx, t, func(*table.File) bool { return true })
}

// start reads the wanted files.
func (q Query) start(ctx context.Context, t *table.Table, wanted func(*table.File) bool) *Stream {
	fields := make([]arrow.Field, len(q.Columns))
	for i, column := range q.Columns {
		fields[i] = t.Schema.Arrow().Field(column)
	}
	return startStream(ctx, arrow.NewSchema(fields, nil), t.Pool.Workers(), func(s *Stream) error {
		hits, err := lookUp(s.ctx, t, q.Where)
		if err != nil {
			return err
		}
		files, position := t.FileList(), -1
		if q.Where != nil && hits.covered == nil { // an index counts the positions among all the files
			files = files.Among(func(group *table.FileGroup) bool { return q.Where.MayMatch(t.BoundsOfGroup(group)) })
		}
		return files.Each(func(entry *table.File) error {
			position++
			only, covered := hits.of(position)
			if !wanted(entry) || covered && only == nil || q.Where != nil && !q.Where.MayMatch(t.Bounds(entry)) {
				return s.ctx.Err()
			}
			return s.startFile(t, fileRead{entry: entry, open: func(ctx context.Context) (*Selection, error) {
				selection, err := Open(ctx, t, entry, q.Columns)
				if err != nil {
					return nil, err
				}
				selection.where, selection.only = q.Where, only
				if only != nil {
					only.AndNot(selection.Deleted)
				}
				return selection, nil
			}})
		})
	})
}

// Count returns how many rows meet a condition, which may be nil, but stops counting at limit. Without a condition
// it opens only the files whose rows the log does not count.
func Count(ctx context.Context, t *table.Table, where *expr.Expr, limit int64) (count int64, err error) {
	mustRead := func(file *table.File) bool { return where != nil || file.LiveRows() < 0 }
	if where == nil {
		err = t.FileList().Each(func(file *table.File) error {
			count += max(file.LiveRows(), 0)
			return nil
		})
	}
	if err != nil {
		return 0, err
	}
	stream := Query{Where: where}.start(ctx, t, mustRead)
	defer stream.Close()
	for count < limit {
		rows, err := stream.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		count += rows.NumRows()
	}
	return min(count, limit), nil
}
