// Package must checks errors in tests.
package must

import (
	"errors"
	"strings"
	"testing"

	"mergeinsert/internal/base/audience"
	"mergeinsert/pkg/errs"
)

// Get returns the value, and panics on an error.
func Get[T any](v T, err error) T {
	Succeed(err)
	return v
}

// Succeed panics on an error.
func Succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// Fail ends the test unless err has this kind, and every part in its text as the command line prints it.
func Fail(t testing.TB, err error, kind errs.Kind, parts ...string) {
	t.Helper()
	if err == nil || errs.KindOf(err) != kind {
		t.Fatalf("got the error %v, want one of kind %s", err, kind)
	}
	if reworded, ok := errors.AsType[*audience.Reworded](err); ok {
		err = reworded.Unwrap()
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("the error %q lacks %q", err, part)
		}
	}
}
