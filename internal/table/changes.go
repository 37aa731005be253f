package table

import (
	"github.com/apache/arrow-go/v18/arrow"
)

// ChangeType is the _change_type of a row in the change feed.
type ChangeType string

// The types of change.
const (
	ChangeInsert    ChangeType = "insert"
	ChangeDelete    ChangeType = "delete"
	ChangePreimage  ChangeType = "update_preimage"
	ChangePostimage ChangeType = "update_postimage"
)

// The columns that the change feed adds to those of the table.
const (
	ChangeTypeColumn      = "_change_type"
	CommitVersionColumn   = "_commit_version"
	CommitTimestampColumn = "_commit_timestamp"
)

// changeWriter writes change files for one call at a time. A commit has as many as it had calls at once.
type changeWriter struct {
	*Appender
	types map[ChangeType]*constant
}

// RecordChanges writes rows, with an array for each column of the table, to the change feed.
func (x *Txn) RecordChanges(change ChangeType, columns []arrow.Array) error {
	r := x.takeChangeWriter()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.idleChangeWriters = append(x.idleChangeWriters, r)
	}()
	if r.types[change] == nil {
		r.types[change] = &constant{dataType: arrow.BinaryTypes.String, value: string(change)}
	}
	return r.Append(append(columns[:len(columns):len(columns)], r.types[change].rows(columns[0].Len())))
}

func (x *Txn) takeChangeWriter() *changeWriter {
	x.mu.Lock()
	defer x.mu.Unlock()
	if last := len(x.idleChangeWriters) - 1; last >= 0 {
		r := x.idleChangeWriters[last]
		x.idleChangeWriters = x.idleChangeWriters[:last]
		return r
	}
	if x.changes == nil {
		x.changes = x.newStream(x.table.layout.ofChanges(), changeFolder, changePrefix)
	}
	return &changeWriter{x.changes.newAppender(), map[ChangeType]*constant{}}
}

func (x *Txn) flushChanges() error {
	if x.changes == nil {
		return nil
	}
	for _, r := range x.idleChangeWriters {
		if err := r.Close(); err != nil {
			return err
		}
	}
	x.idleChangeWriters = nil
	return x.changes.flush()
}
