package audience

import (
	"errors"
	"io/fs"
	"testing"

	"mergeinsert/pkg/errs"
)

func TestFlagsBecomeFieldsForAGoCaller(t *testing.T) {
	for message, want := range map[string]string{
		`--on names "a" twice`:                           `On names "a" twice`,
		`raise --conflict-retries (--retry-timeout too)`: `raise Retry.Retries (Retry.Timeout too)`,
		`the value "x \" --on" needs --column-type`:      `the value "x \" --on" needs ColumnTypes`,
		`run: mergeinsert set t --on id; or pass --on`:   `run: mergeinsert set t --on id; or pass On`,
		`day--one.csv -- has no rows`:                    `day--one.csv -- has no rows`,
	} {
		if got := Word(t.Context(), message); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if got := Word(CommandLine(t.Context()), message); got != message {
			t.Errorf("the command line got %s, want %s", got, message)
		}
	}
}

func TestRewordedErrorKeepsItsKindAndCause(t *testing.T) {
	err := errs.Usage.Errorf("--temp-dir: %w", fs.ErrNotExist)
	WordError(t.Context(), &err)
	if err.Error() != "TempDir: file does not exist" || errs.KindOf(err) != errs.Usage ||
		!errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %q, of kind %s", err, errs.KindOf(err))
	}
}
