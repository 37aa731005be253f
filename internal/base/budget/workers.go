package budget

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/pkg/memlimit"
)

// What a worker holds beside the pool, if it writes no row groups.
const (
	// workerBytes is for a batch, and for the records that are on their way to a later step.
	workerBytes = 3 << 20
	// FreePageBytes is for the pages of one cursor, of which a column of a fixed width takes fixedPageBytes.
	FreePageBytes  = 6 << 20
	fixedPageBytes = 2 << 20
)

// Workers returns how many may run a step in which each has a cursor on each of these lists of columns, and holds
// otherBytes besides. A step that reads few columns can so use more cores than one that writes whole rows.
func Workers(pool *memlimit.Pool, otherBytes int64, cursors ...[]arrow.DataType) int {
	const bytesPerColumn = 16 << 10
	each := workerBytes + otherBytes
	for _, types := range cursors {
		var pages int64
		for _, dataType := range types {
			if _, fixed := dataType.(arrow.FixedWidthDataType); fixed {
				pages += fixedPageBytes
			} else {
				pages += FreePageBytes
			}
		}
		each += min(pages, FreePageBytes) + int64(len(types))*bytesPerColumn
	}
	return pool.WorkersOf(each)
}

// RecordBytes is how much a worker may gather of small records before it hands them on. Where there can be more
// workers than the pool's own, they share what those would have.
func RecordBytes(pool *memlimit.Pool) int {
	return pool.BatchBytes() * pool.Workers() / Workers(pool, 0)
}
