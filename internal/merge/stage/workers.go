package stage

import (
	"context"

	"mergeinsert/internal/base/parallel"
)

// Worker is the state that one goroutine keeps between the tasks of a stage.
type Worker[Task any] interface {
	Do(ctx context.Context, task Task) error
	// Flush hands over what the worker still holds, once every task has succeeded, and reports what it did.
	Flush() (Report, error)
}

// RunWorkers runs tasks on up to count workers, and returns the sum of their reports.
func RunWorkers[T any](ctx context.Context, count int, tasks []T, newWorker func() Worker[T]) (sum Report, err error) {
	workers := make([]Worker[T], min(count, len(tasks)))
	for i := range workers {
		workers[i] = newWorker()
	}
	err = parallel.Each(ctx, len(workers), len(tasks), func(ctx context.Context, worker, task int) error {
		return workers[worker].Do(ctx, tasks[task])
	})
	if err != nil {
		return sum, err
	}
	// A flush may have a whole row group to encode and write.
	reports := make([]Report, len(workers))
	err = parallel.Each(ctx, len(workers), len(workers), func(_ context.Context, _, worker int) (err error) {
		reports[worker], err = workers[worker].Flush()
		return err
	})
	for _, report := range reports {
		sum.Add(report)
	}
	return sum, err
}
