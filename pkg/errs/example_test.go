package errs_test

import (
	"fmt"

	"mergeinsert/pkg/errs"
)

// The kind of an error survives wrapping.
func ExampleKindOf() {
	err := fmt.Errorf("nightly job: %w", errs.Conflict.Errorf("lost %d races", 11))
	if errs.KindOf(err) == errs.Conflict {
		fmt.Println("try again later:", err)
	}
	// Output: try again later: nightly job: lost 11 races
}
