package delta

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
)

// File is a data file, as an add action names it.
type File struct {
	// Path is as logged: URI-encoded.
	Path string
	// Size is blob.UnknownSize for a remove action that does not say.
	Size           int64
	Modified       int64 // milliseconds
	DeletionVector *DeletionVector

	// rowsPlusOne is zero when the number of rows is unknown.
	rowsPlusOne int64
	// partition is the JSON of the partition values, shared among files; empty if there are none.
	partition string
	// The details lie at an offset in a block, which may be nil.
	block  *block
	offset int
}

// details are the bulky parts of an action, which few files are asked for.
type details struct {
	stats string
	// rest is the members that we only pass on, such as tags, as JSON with a comma before each.
	rest string
}

// NewFile describes a file that was written under a name in the store. partition has, by physical column name, the
// text of FormatPartitionValue, nil for null. The summary has physical paths.
func NewFile(name string, partition map[string]*string, summary parquet.Summary, columns *schema.Schema, metadata Metadata) *File {
	return &File{
		Path: encodePath(name), Size: summary.Bytes, Modified: time.Now().UnixMilli(),
		rowsPlusOne: summary.Rows + 1,
		partition:   encodePartition(partition),
		block:       blockOf(details{stats: encodeStats(summary, columns, metadata)}),
	}
}

func encodePartition(values map[string]*string) string {
	if len(values) == 0 {
		return ""
	}
	text := []byte{'{'}
	for _, column := range slices.Sorted(maps.Keys(values)) {
		if text = appendKey(text, column); values[column] == nil {
			text = jsonlite.AppendNull(text)
		} else {
			text = jsonlite.AppendQuote(text, *values[column])
		}
	}
	return string(append(text, '}'))
}

// Name returns the name of the file in the store. A path outside the dataset is errs.Unsupported.
func (f *File) Name(store blob.Store) (string, error) { return resolvePath(store, f.Path) }

// ID returns the identity of the file: its path with the id of its deletion vector.
func (f *File) ID() string {
	if f.DeletionVector == nil {
		return f.Path
	}
	return f.Path + "\x00" + f.DeletionVector.id()
}

// Rows returns the physical rows, deleted ones too, or -1 if the log does not say.
func (f *File) Rows() int64 { return f.rowsPlusOne - 1 }

// PartitionValues returns the logged values by physical column name. The caller must not change them.
func (f *File) PartitionValues() map[string]*string {
	if f.partition == "" {
		return nil
	}
	values := map[string]*string{}
	for column, text := range members(parseOrNil(f.partition)) {
		if values[column] = nil; text.Kind() != jsonlite.Null {
			values[column] = new(text.String())
		}
	}
	return values
}

// WithDeletionVector returns the add action for the same file of so many physical rows, with another vector.
func (f *File) WithDeletionVector(vector *DeletionVector, rows int64) *File {
	old, _ := f.details() // statistics that cannot be read are left out
	stats := appendNumber([]byte{'{'}, "numRecords", rows)
	for key, member := range members(parseOrNil(old.stats)) {
		if key != "numRecords" && key != "tightBounds" {
			stats = member.Append(appendKey(stats, key))
		}
	}
	stats = append(stats, `,"tightBounds":false}`...)
	marked := *f
	marked.DeletionVector, marked.rowsPlusOne = vector, rows+1
	marked.block, marked.offset = blockOf(details{string(stats), old.rest}), 0
	return &marked
}

func (f *File) details() (details, error) {
	if f.block == nil {
		return details{}, nil
	}
	return f.block.detailsAt(f.offset)
}

func (f *File) partitionJSON() string { return cmp.Or(f.partition, "{}") }

// DeletedRows returns how many rows of the file are deleted.
func (f *File) DeletedRows() int64 {
	if f.DeletionVector == nil {
		return 0
	}
	return f.DeletionVector.Cardinality
}

// DeletesBytes returns the stored size of the positions of the deleted rows.
func (f *File) DeletesBytes() int64 {
	if f.DeletionVector == nil {
		return 0
	}
	return int64(f.DeletionVector.SizeInBytes)
}

// LiveRows returns the rows that are not deleted, or -1 if the log does not say.
func (f *File) LiveRows() int64 {
	if f.Rows() < 0 {
		return -1
	}
	return f.Rows() - f.DeletedRows()
}
