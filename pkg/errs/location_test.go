package errs

import (
	"fmt"
	"testing"
)

func TestLocationsAlongAChainAreJoined(t *testing.T) {
	err := Location{Column: "total"}.Wrap(Data.Errorf("too large"))
	err = fmt.Errorf("merging: %w", Location{File: "a.csv", Line: 8}.Wrap(err))
	if want := `merging: a.csv line 8: column "total": too large`; err.Error() != want || KindOf(err) != Data {
		t.Errorf("got %q of kind %s, want %q of kind data", err, KindOf(err), want)
	}
	if got, want := LocationOf(err), (Location{File: "a.csv", Line: 8, Column: "total"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := LocationOf(Usage.Errorf("no")); got != (Location{}) {
		t.Errorf("an error without a location has %+v", got)
	}
}
