package table

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/delta"
)

// The types in which callers speak of a table's log.
type (
	File   = delta.File
	Commit = delta.Commit
	Change = delta.Change
	At     = delta.At
)

// The errors that callers tell apart.
var (
	ErrConflict = delta.ErrConflict
	ErrNoTable  = delta.ErrNoTable
)

// Retry runs work again, a few times, while it fails with ErrConflict.
func Retry[T any](ctx context.Context, work func() (T, error)) (T, error) {
	return delta.Retry(ctx, work)
}

// NewFile describes a data file that was written under a name in the store.
func (t *Table) NewFile(name string, partition map[string]*string, summary parquet.Summary) *File {
	return delta.NewFile(name, partition, summary, t.Schema, t.Metadata)
}

// FormatPartitionValue returns a partition value as the log holds it.
func (t *Table) FormatPartitionValue(v value.Value, dataType arrow.DataType) (*string, error) {
	return delta.FormatPartitionValue(v, dataType)
}

// ReaderWarning says which readers cannot open the table, or is empty if all can.
func (t *Table) ReaderWarning() string {
	if len(t.Protocol.ReaderFeatures) == 0 {
		return ""
	}
	return fmt.Sprintf("the dataset needs Delta reader version %d, with %s; older readers cannot open it",
		t.Protocol.MinReaderVersion, strings.Join(t.Protocol.ReaderFeatures, " and "))
}
