package position

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/large"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
)

// largeRows keeps the large rows of a route on disk, where sorting does not copy them. Nulls travel in their place.
// It is safe for concurrent use.
type largeRows struct {
	spool *spool.Spool
	bytes atomic.Int64

	mu sync.Mutex
	// blocks has the rows that go to each block, by their tags.
	blocks map[int]map[Tag]spool.Block
}

func rowBytes(columns []arrow.Array, row, n int) (size int) {
	for _, column := range columns {
		size += batch.RangeBytes(column, row, n)
	}
	return size
}

// takeFrom keeps the rows of the deliveries that are large. It returns those deliveries, for a row of nulls, and the
// others.
func (l *largeRows) takeFrom(columns []arrow.Array, deliveries []Delivery) (taken, others []Delivery, _ error) {
	if len(columns) == 0 || rowBytes(columns, 0, columns[0].Len()) < large.Bytes {
		return nil, deliveries, nil
	}
	for _, d := range deliveries {
		if rowBytes(columns, int(d.Row), 1) < large.Bytes {
			others = append(others, d)
			continue
		}
		kept, err := l.spool.NewWriter().Put(batch.SliceColumns(columns, int(d.Row), int(d.Row)+1), 1)
		if err != nil {
			return nil, nil, err
		}
		l.add(d, kept)
		d.Row = 0
		taken = append(taken, d)
	}
	return taken, others, nil
}

func (l *largeRows) add(d Delivery, kept spool.Block) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.blocks[d.Block] == nil {
		l.blocks[d.Block] = map[Tag]spool.Block{}
	}
	l.blocks[d.Block][d.Tag] = kept
	l.bytes.Add(int64(kept.Bytes))
}

// restore returns a visit for the rows of a block that gets each large row back, in a batch of its own.
func (l *largeRows) restore(block int, types []arrow.DataType, visit func(RoutedRows) error) func(RoutedRows) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := l.blocks[block]
	if kept == nil {
		return visit
	}
	columns, fields := make([]int, len(types)), make([]arrow.Field, len(types))
	for i, dataType := range types {
		columns[i], fields[i] = i, arrow.Field{Type: dataType}
	}
	isLarge := func(tag Tag) bool { return kept[tag].Rows > 0 }
	return func(rows RoutedRows) (err error) {
		for low, high := 0, 0; low < len(rows.Tags) && err == nil; low = high {
			high = len(rows.Tags)
			if before := slices.IndexFunc(rows.Tags[low:], isLarge); before >= 0 {
				high = low + max(before, 1)
			}
			part := RoutedRows{rows.Tags[low:high], rows.Origins[low:high], batch.SliceColumns(rows.Columns, low, high)}
			if isLarge(part.Tags[0]) {
				part.Columns, err = l.spool.Read(kept[part.Tags[0]], columns, fields)
			}
			if err == nil {
				err = visit(part)
			}
		}
		return err
	}
}
