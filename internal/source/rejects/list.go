// Package rejects keeps the source rows that a merge sets aside, and writes them to the file of --rejects.
package rejects

import (
	"context"
	"encoding/binary"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const (
	holder     = "the rejected rows"
	chunkBytes = 64 << 10
)

// Row is a line of the rejects file. What is not known has its zero value.
type Row struct {
	File string
	// Line is the row's number in a file that is not text.
	Line           int64
	Column, Reason string
	// Text is the row as it came.
	Text string
}

// RowOf returns the place and the reason that an error gives.
func RowOf(err error) Row {
	at := errs.LocationOf(err)
	reason := strings.TrimPrefix(err.Error(), at.String()+": ")
	return Row{File: at.File, Line: max(at.Line, at.Row), Column: at.Column, Reason: reason}
}

// Err is the reverse of RowOf.
func (r Row) Err() error {
	return errs.Location{File: r.File, Line: r.Line, Column: r.Column}.Wrap(errs.Data.Errorf("%s", r.Reason))
}

// List holds any number of rows, and spills. It is safe for concurrent use, and a nil List is empty.
type List struct {
	pool   *memlimit.Pool
	chunks *spill.Buckets

	mu      sync.Mutex
	pending []byte
	count   int64
}

// NewList returns a list, which must be closed.
func NewList(pool *memlimit.Pool) *List {
	return &List{pool: pool, chunks: spill.NewBuckets(pool, holder, budget.Rejects.Of(pool))}
}

// Add adds a row.
func (l *List) Add(row Row) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	l.pending = binary.AppendUvarint(l.pending, uint64(row.Line))
	for _, text := range [...]string{row.File, row.Column, row.Reason, row.Text} {
		text = strings.ToValidUTF8(text, "\ufffd")
		l.pending = append(binary.AppendUvarint(l.pending, uint64(len(text))), text...)
	}
	if len(l.pending) < chunkBytes {
		return nil
	}
	full := l.pending
	l.pending = l.pending[:0]
	return l.chunks.Add(0, full)
}

// AddMalformed adds text that is no row, with the error that says where it is and why.
func (l *List) AddMalformed(text []byte, err error) error {
	row := RowOf(err)
	row.Text = strings.TrimRight(string(text), "\r\n")
	return l.Add(row)
}

// Len returns the number of rows.
func (l *List) Len() int64 {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count
}

// Close frees the memory and the spill file.
func (l *List) Close() {
	if l != nil {
		l.chunks.Close()
	}
}

func fileSchema() *arrow.Schema {
	text := func(name string) arrow.Field {
		return arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
	}
	line := arrow.Field{Name: "line", Type: arrow.PrimitiveTypes.Int64, Nullable: true}
	return arrow.NewSchema([]arrow.Field{text("file"), line, text("column"), text("reason"), text("row")}, nil)
}

// decode returns the rows of a chunk as the columns of fileSchema.
func decode(chunk []byte) []arrow.Array {
	rows := array.NewRecordBuilder(memory.DefaultAllocator, fileSchema())
	number := func() int64 {
		value, size := binary.Uvarint(chunk)
		chunk = chunk[size:]
		return int64(value)
	}
	for len(chunk) > 0 {
		line := number()
		rows.Field(1).(*array.Int64Builder).AppendValues([]int64{line}, []bool{line > 0})
		for _, column := range [...]int{0, 2, 3, 4} {
			if size := number(); size == 0 {
				rows.Field(column).AppendNull()
			} else {
				rows.Field(column).(*array.StringBuilder).BinaryBuilder.Append(chunk[:size])
				chunk = chunk[size:]
			}
		}
	}
	return rows.NewRecordBatch().Columns()
}

// sorted passes the rows of some lists to visit, by file and line. Nobody may add to them meanwhile.
func sorted(ctx context.Context, lists []*List, visit func(columns []arrow.Array) error) error {
	var sorter *rowsort.Sorter
	add := func(chunk []byte) error {
		if len(chunk) == 0 {
			return nil
		}
		return sorter.Add(ctx, decode(chunk))
	}
	for _, l := range lists {
		if l.Len() == 0 {
			continue
		}
		if sorter == nil {
			var types []arrow.DataType
			for _, field := range fileSchema().Fields() {
				types = append(types, field.Type)
			}
			sorter = rowsort.New(l.pool, holder, budget.SortRejects.Of(l.pool), types, []int{0, 1})
			defer sorter.Close()
		}
		if err := l.chunks.Each(0, add); err != nil {
			return err
		}
		if err := add(l.pending); err != nil {
			return err
		}
	}
	if sorter == nil {
		return nil
	}
	return sorter.Each(ctx, visit)
}

// Each passes the rows of some lists to visit in batches, by file and line.
func Each(ctx context.Context, lists []*List, visit func([]Row) error) error {
	return sorted(ctx, lists, func(columns []arrow.Array) error {
		rows := make([]Row, columns[0].Len())
		for i := range rows {
			text := func(column int) string { return strings.Clone(columns[column].(*array.String).Value(i)) }
			rows[i] = Row{File: text(0), Column: text(2), Reason: text(3), Text: text(4)}
			if columns[1].IsValid(i) {
				rows[i].Line = columns[1].(*array.Int64).Value(i)
			}
		}
		return visit(rows)
	})
}

// First returns the first rows of some lists: at most so many, and no more than fit in memory without a reservation.
func First(ctx context.Context, lists []*List, most int) (first []Row, err error) {
	room := 8 << 20
	err = Each(ctx, lists, func(rows []Row) error {
		for i := 0; i < len(rows) && len(first) < most && room > 0; i++ {
			first, room = append(first, rows[i]), room-len(rows[i].Text)
		}
		return nil
	})
	return first, err
}
