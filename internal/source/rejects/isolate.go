package rejects

import (
	"errors"
	"slices"

	"mergeinsert/internal/column/cast"
)

// Isolate finds all the rows on which a computation fails, though the computation stops at its first failure. try
// computes some of the rows, and a *cast.RowError from it counts among those. Any other error ends the search.
func Isolate(rows []int32, try func(rows []int32) error, bad func(row int32, err error) error) error {
	if len(rows) == 0 {
		return nil
	}
	err := try(rows)
	failed, ok := errors.AsType[*cast.RowError](err)
	if !ok {
		return err
	}
	if err := bad(rows[failed.Row], err); err != nil {
		return err
	}
	// In halves, so that the work does not grow with the square of the failures.
	others := slices.Concat(rows[:failed.Row], rows[failed.Row+1:])
	if err := Isolate(others[:len(others)/2], try, bad); err != nil {
		return err
	}
	return Isolate(others[len(others)/2:], try, bad)
}
