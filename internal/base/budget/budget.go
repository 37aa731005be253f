// Package budget divides the memory pool. Every consumer's share is named here, and nowhere else.
//
// A share is a cap, not a promise: the consumer still reserves from the pool, and spills if it is refused. The caps
// keep whoever comes first from taking the memory that a later step needs. Few consumers reach their cap at the same
// time, so the shares of one step may add up to more than the pool; the test lists them step by step, with the sums.
package budget

import "mergeinsert/pkg/memlimit"

// Share is a fraction of the pool.
type Share int64

// Whole is all of the pool. It has many divisors, so that the shares are exact.
const Whole Share = 240

// The shares that last as long as a command.
const (
	// Transfers is for the buffers of an object store.
	Transfers = Whole / 5
	// Spool is for the rows of a source that cannot be read twice.
	Spool = Whole / 8
)

// The shares for a table whose delete files apply to several data files, in any step that reads it.
const (
	// DeletedPositions is for the rows that such files were found to delete.
	DeletedPositions = Whole / 80
	// DeletedKeys is for holding, or sorting, the keys of equality deletes.
	DeletedKeys = Whole / 8
)

// The shares of the join.
const (
	// JoinKeys is for the keys that wait to be joined. The source and the target have one each.
	JoinKeys    = Whole / 8
	BloomFilter = Whole / 16
	HashTables  = Whole / 3
	// DenseArray takes the place of the filter and the hash tables when integer keys lie close together.
	DenseArray = Whole / 2
)

// The shares of what the stages of a merge hand each other.
const (
	// Pairs is for the matched rows whose clause is not chosen yet, or whose id is still to be read.
	Pairs = Whole / 8
	// Actions is for the source rows that change something.
	Actions = Whole / 8
	// Marks is for the target rows that change without a value from the source.
	Marks = Whole / 16
	// Routed is for source values on their way to target rows.
	Routed = Whole / 4
	// SortRouted is for putting routed values in the order of a file.
	SortRouted = Whole / 5
	// Events is for sorting the rows of a fold by key.
	Events = Whole / 2
	// Patches is for new values that wait for the end of their row group.
	Patches = Whole / 5
)

// The shares of --rejects.
const (
	// Rejects is for each of the three lists: of malformed records, of blamed rows, and of the rows set aside.
	Rejects = Whole / 80
	// RejectedKeys is for the keys that a by-source clause must spare.
	RejectedKeys = Whole / 12
	// SortRejects is for putting a list in order, between two passes.
	SortRejects = Whole / 6
)

// ReaderPages is for the pages and dictionaries of the Parquet files that are being read, in any step.
const ReaderPages = Whole / 3

// The shares of writers.
const (
	// PartitionedRows is for rows that wait until their partition is complete, or to be put in clustering order.
	PartitionedRows = Whole / 4
	// RowGroups is for making row groups larger than the least size.
	RowGroups = Whole / 8
	// SparkStaging is for the row groups of a source that is copied for Spark.
	SparkStaging = Whole / 2
)

// The shares of sorts.
const (
	// SortRows is for the sorts of compact and verify.
	SortRows = Whole * 2 / 3
	// IndexBuffers is for the entries of a key index that are being sorted.
	IndexBuffers = Whole / 2
	// IndexRuns is how full the pool may be for sorted entries to stay in memory.
	IndexRuns = Whole / 2
)

// Of returns the share of a pool, in bytes.
func (s Share) Of(pool *memlimit.Pool) int64 { return s.OfBytes(pool.Size()) }

// OfBytes returns the share of so many bytes. It divides first, so that no size overflows.
func (s Share) OfBytes(size int64) int64 {
	return size/int64(Whole)*int64(s) + size%int64(Whole)*int64(s)/int64(Whole)
}

// PerWorker returns each worker's part of the share of a pool, in bytes.
func (s Share) PerWorker(pool *memlimit.Pool) int64 { return s.Of(pool) / int64(pool.Workers()) }

// BatchRows returns the most rows for a batch in which each row grows by addedBytes. What is read is bounded in
// bytes already, but the nulls and the literals that are added to it take no room in the input.
func BatchRows(pool *memlimit.Pool, addedBytes int) int {
	return max(1, min(pool.BatchRows(), pool.BatchBytes()/max(addedBytes, 1)))
}
