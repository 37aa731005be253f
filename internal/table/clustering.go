package table

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/table/schema"
)

// ClusterSorter puts rows in the order of a table's clustering columns. Add is safe for concurrent use.
type ClusterSorter struct {
	table *Table
	width int
	// nested are the clustering fields inside structs. Each is sorted as a column of its own, after the stored ones.
	nested []schema.Field

	mu     sync.Mutex
	sorter *rowsort.Sorter
}

// NewClusterSorter returns a sorter of StoredColumns that holds at most share bytes of the pool. It must be closed.
func (t *Table) NewClusterSorter(share int64) *ClusterSorter {
	types := t.StoredTypes()
	s := &ClusterSorter{table: t, width: len(types)}
	var by []int
	for _, field := range t.Clustering {
		if len(field.Path) == 1 {
			by = append(by, t.layout.logical.FieldIndices(field.Path[0])[0])
		} else {
			by, types, s.nested = append(by, len(types)), append(types, field.Type), append(s.nested, field)
		}
	}
	s.sorter = rowsort.New(t.Pool, "the clustered rows", share, types, by)
	return s
}

// Add takes rows, and keeps no reference to them.
func (s *ClusterSorter) Add(ctx context.Context, columns []arrow.Array) error {
	columns = slices.Clip(columns)
	for _, field := range s.nested {
		column := s.table.layout.logical.FieldIndices(field.Path[0])[0]
		columns = append(columns, FieldValues(columns[column], field.Path[1:]))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sorter.Add(ctx, columns)
}

// FieldValues returns the field at a path in a column, which is null wherever a struct around it is.
func FieldValues(values arrow.Array, path []string) arrow.Array {
	if len(path) == 0 {
		return values
	}
	rows := batch.AllRows(values.Len())
	for _, name := range path {
		parent := values.(*array.Struct)
		for row := range rows {
			if parent.IsNull(row) {
				rows[row] = -1
			}
		}
		at, _ := parent.DataType().(*arrow.StructType).FieldIdx(name)
		values = parent.Field(at)
	}
	return batch.Take(values, rows)
}

// WriteTo appends the rows in order. It can be called once.
func (s *ClusterSorter) WriteTo(ctx context.Context, out *Appender) error {
	return s.sorter.Each(ctx, func(columns []arrow.Array) error { return out.Append(columns[:s.width]) })
}

// Close frees the memory and the spill file.
func (s *ClusterSorter) Close() { s.sorter.Close() }

// flushClustered writes the rows that the appenders left in the sorter.
func (s *stream) flushClustered() error {
	sorter := s.sorter
	s.sorter = nil
	defer sorter.Close()
	out := s.newAppender()
	if err := sorter.WriteTo(s.txn.ctx, out); err != nil {
		return err
	}
	return out.Close()
}
