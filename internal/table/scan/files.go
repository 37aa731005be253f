package scan

import (
	"context"
	"sync/atomic"

	"mergeinsert/internal/table"
)

const (
	// A file this small is one task, which opens it. A larger one is a task for each row group.
	smallFileBytes = 2 << 20
	// Many files this tiny are fetched at once from an object store.
	tinyFileBytes, tinyFileRows = 256 << 10, 16 << 10
)

// fileRead is the reading of one file of a stream.
type fileRead struct {
	entry *table.File
	open  func(ctx context.Context) (*Selection, error)
	// decorate, if set, stands between the file's batches and the stream.
	decorate func(Emit) Emit
}

// startFile starts the tasks that read a file.
func (s *Stream) startFile(t *table.Table, read fileRead) error {
	if read.entry.Size > smallFileBytes {
		return s.startGroups(read)
	}
	turn := int64(fullTurn)
	rows := read.entry.Rows()
	if t.Store.Traits().Slow() && read.entry.Size <= tinyFileBytes && rows >= 0 && rows <= tinyFileRows {
		turn = shortTurn
	}
	return s.start(turn, func(emit Emit) error {
		selection, err := read.open(s.ctx)
		if err != nil {
			return err
		}
		defer selection.File.Close()
		for group := range selection.File.Groups() {
			if !selection.mayHold(group) {
				continue
			}
			if err := read.group(s.ctx, selection, group, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Stream) startGroups(read fileRead) error {
	selection, err := read.open(s.ctx)
	if err != nil {
		return err
	}
	var users atomic.Int32
	leave := func() {
		if users.Add(-1) == 0 {
			selection.File.Close()
		}
	}
	users.Add(1)
	defer leave()
	for group := range selection.File.Groups() {
		if !selection.mayHold(group) {
			continue
		}
		users.Add(1)
		err := s.start(fullTurn, func(emit Emit) error {
			defer leave()
			return read.group(s.ctx, selection, group, emit)
		})
		if err != nil {
			leave()
			return err
		}
	}
	return nil
}

func (r fileRead) group(ctx context.Context, selection *Selection, group int, emit Emit) error {
	spans, err := selection.spans(group)
	if err != nil || len(spans) == 0 {
		return err
	}
	if r.decorate != nil {
		emit = r.decorate(emit)
	}
	return selection.readSpans(ctx, spans, emit)
}

// Open returns the live rows of a data file. The caller closes the selection's file.
func Open(ctx context.Context, t *table.Table, entry *table.File, columns []int) (*Selection, error) {
	deleted, err := t.Deleted(ctx, entry)
	if err != nil {
		return nil, err
	}
	file, err := t.OpenFile(ctx, entry)
	if err != nil {
		return nil, err
	}
	return &Selection{File: file, Columns: columns, Deleted: deleted}, nil
}
