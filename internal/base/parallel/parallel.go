// Package parallel runs numbered tasks on a few workers.
package parallel

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Each runs tasks 0 to count-1, started in order, and returns the first error. The worker number, below workers,
// lets tasks reuse state without locks. A panic becomes an error, so that the caller can clean up.
func Each(ctx context.Context, workers, count int, run func(ctx context.Context, worker, task int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for worker := range min(workers, count) {
		group.Go(func() (err error) {
			defer Recover(&err)
			for task := int(next.Add(1)) - 1; task < count; task = int(next.Add(1)) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := run(ctx, worker, task); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Panic is a fault of the program. It is the only error whose text has several lines on purpose.
type Panic struct {
	cause any
	stack string
}

func (p *Panic) Error() string {
	return fmt.Sprintf("internal error, please report it: %v\n%s", p.cause, p.stack)
}

// Recover, deferred, turns a panic into a *Panic error.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = &Panic{cause, strings.ReplaceAll(string(debug.Stack()), "\t", "    ")}
	}
}
