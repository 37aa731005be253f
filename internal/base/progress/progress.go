// Package progress carries news of long work to whoever shows it, through the context.
package progress

import (
	"context"
	"fmt"
	"slices"
)

// Observer is told what a command is doing. Its methods are called concurrently, and must be quick.
type Observer interface {
	// Phase starts a step of total rows, or of an unknown number if total is 0.
	Phase(name string, total int64)
	// Advance reports more rows done in the current step.
	Advance(rows int64)
	// Warn reports a trouble that does not fail the command.
	Warn(message string)
}

type observerKey struct{}

// With returns a context whose work is reported to observer.
func With(ctx context.Context, observer Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, observer)
}

// From returns the observer of a context, or one that ignores everything.
func From(ctx context.Context) Observer {
	if observer, ok := ctx.Value(observerKey{}).(Observer); ok {
		return observer
	}
	return silent{}
}

// Warnf reports a trouble that does not fail the command. So that it fits on a screen, a long message loses its
// middle, where the names and values are, and keeps the advice at its end.
func Warnf(ctx context.Context, format string, args ...any) {
	const half = 300
	message := []rune(fmt.Sprintf(format, args...))
	if len(message) > 2*half {
		message = slices.Concat(message[:half], []rune(" … "), message[len(message)-half:])
	}
	From(ctx).Warn(string(message))
}

type silent struct{}

func (silent) Phase(string, int64) {}
func (silent) Advance(int64)       {}
func (silent) Warn(string)         {}
