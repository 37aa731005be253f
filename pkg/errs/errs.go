// Package errs classifies the errors that mergeinsert returns. The kind of an error decides the exit code of the
// command line, and tells a Go caller whether to fix the input, raise a limit or try again.
package errs

import (
	"context"
	"errors"
	"fmt"
)

// Kind is a class of failure. Its value is the name that --json prints.
type Kind string

// The kinds, in the order of their exit codes.
const (
	IO             Kind = "io"              // the disk, the network or a fault of ours
	Usage          Kind = "usage"           // a flag, name or expression is wrong
	Data           Kind = "data"            // rows were refused, or a file is damaged
	Conflict       Kind = "conflict"        // other writers won every attempt
	Limit          Kind = "limit"           // the memory or temp limit is too low
	Unsupported    Kind = "unsupported"     // the table needs a feature that we lack
	UnknownOutcome Kind = "unknown_outcome" // the commit may or may not have landed
	Interrupted    Kind = "interrupted"     // the context was cancelled
)

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an error of this kind. The outermost kind in a chain of errors wins.
func (k Kind) Errorf(format string, args ...any) error {
	return &kindError{k, fmt.Errorf(format, args...)}
}

// KindOf returns the kind of a non-nil error. An error that was given none is IO.
func KindOf(err error) Kind {
	if classified, ok := errors.AsType[*kindError](err); ok {
		return classified.kind
	}
	if errors.Is(err, context.Canceled) {
		return Interrupted
	}
	return IO
}
