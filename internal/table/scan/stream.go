// Package scan streams the rows of a table, or its change feed, in a stable order and in bounded memory.
package scan

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/semaphore"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/batch"
)

const (
	// aheadBatches is how far a task may run ahead of the reader: about a row group of narrow rows.
	aheadBatches = 8
	// Every column of a batch takes memory apart from its values, so past aheadColumns fewer batches wait.
	aheadColumns = 64
	// A task takes the turn of one worker, or a part of one if it mostly waits for the store.
	fullTurn, shortTurn = 8, 1
)

// Emit passes a batch on. Its error ends the work that called it.
type Emit func(rows arrow.RecordBatch) error

// Stream is the batches of tasks that run ahead on several workers, in the order in which the tasks were started.
// It belongs to one goroutine.
type Stream struct {
	// Schema has stored types.
	Schema *arrow.Schema

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	turns   *semaphore.Weighted
	tasks   chan *task
	planErr error // set before tasks is closed
	current *task
}

type task struct {
	turn    int64
	batches chan arrow.RecordBatch
	err     error // set before batches is closed
}

// startStream runs plan, which starts the tasks, in the background.
func startStream(ctx context.Context, schema *arrow.Schema, workers int, plan func(s *Stream) error) *Stream {
	s := &Stream{
		Schema: schema, turns: semaphore.NewWeighted(int64(workers) * fullTurn),
		tasks: make(chan *task, workers*fullTurn),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.running.Go(func() {
		defer close(s.tasks)
		defer parallel.Recover(&s.planErr)
		s.planErr = plan(s)
	})
	return s
}

// start waits for a turn and starts a task. After an error, run is never called.
func (s *Stream) start(turn int64, run func(emit Emit) error) error {
	if err := s.turns.Acquire(s.ctx, turn); err != nil {
		return err
	}
	ahead := max(aheadBatches*aheadColumns/max(s.Schema.NumFields(), aheadColumns), 1)
	t := &task{turn: turn, batches: make(chan arrow.RecordBatch, ahead)}
	s.tasks <- t // there is room for every turn
	s.running.Go(func() {
		defer close(t.batches)
		defer parallel.Recover(&t.err)
		t.err = run(func(rows arrow.RecordBatch) error { return t.emit(s.ctx, rows) })
	})
	return nil
}

// emit queues a batch. After a large one it overfills the queue with nils, and so waits until the reader is back.
func (t *task) emit(ctx context.Context, rows arrow.RecordBatch) error {
	count := 1
	if batch.HasLarge(rows.Columns()) {
		count += cap(t.batches) + 1
	}
	for ; count > 0; count, rows = count-1, nil {
		select {
		case t.batches <- rows:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Next returns the next batch, which is not empty and stays valid, or io.EOF.
func (s *Stream) Next() (arrow.RecordBatch, error) {
	for {
		if err := s.ctx.Err(); err != nil {
			return nil, err
		}
		if s.current == nil {
			s.current = <-s.tasks
			if s.current == nil {
				if s.planErr != nil {
					return nil, s.planErr
				}
				return nil, io.EOF
			}
		}
		for rows := range s.current.batches {
			if rows != nil {
				return rows, nil
			}
		}
		if s.current.err != nil {
			return nil, s.current.err
		}
		s.turns.Release(s.current.turn)
		s.current = nil
	}
}

// Reader returns the stream as a record reader. The stream must still be closed.
func (s *Stream) Reader() array.RecordReader {
	return array.ReaderFromIter(s.Schema, func(yield func(arrow.RecordBatch, error) bool) {
		for {
			rows, err := s.Next()
			if errors.Is(err, io.EOF) || !yield(rows, err) || err != nil {
				return
			}
		}
	})
}

// Close stops the workers, and returns once they have closed their files.
func (s *Stream) Close() {
	s.cancel()
	s.running.Wait()
}
