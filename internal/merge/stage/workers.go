package exec

import (
	"cmp"
	"context"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/merge/position"
)

// worker is the state that one goroutine keeps between the tasks of a stage.
type worker interface {
	do(ctx context.Context, task int) error
	// flush hands over what the worker still holds, once every task has succeeded.
	flush() error
}

// runWorkers runs tasks on up to count workers, which it makes as they are needed, and returns those.
func runWorkers[W worker](ctx context.Context, count int, tasks []int, newWorker func() W) ([]W, error) {
	workers := make([]W, min(count, len(tasks)))
	for i := range workers {
		workers[i] = newWorker()
	}
	err := parallel.Each(ctx, len(workers), len(tasks), func(ctx context.Context, worker, task int) error {
		return workers[worker].do(ctx, tasks[task])
	})
	if err != nil {
		return nil, err
	}
	for _, w := range workers {
		err = cmp.Or(err, w.flush())
	}
	return workers, err
}

// blocksWhere returns the blocks of a space for which wanted is true.
func blocksWhere(space *position.Space, wanted func(block int) bool) (blocks []int) {
	for block := range space.Blocks() {
		if wanted(block) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}
