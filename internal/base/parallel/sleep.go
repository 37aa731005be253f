package parallel

import (
	"context"
	"time"
)

// Sleep waits for a time. If the context ends first, it returns its error.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
