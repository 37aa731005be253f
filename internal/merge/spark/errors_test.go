package spark

import (
	"errors"
	"testing"

	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

func TestErrorsOfSparkGetTheKindsOfLocalOnes(t *testing.T) {
	for _, c := range []struct {
		messages []string
		kind     errs.Kind
		says     string
	}{
		{
			[]string{"Job aborted", "[USER_RAISED_EXCEPTION] bad row SQLSTATE: P0001\n\tat x"},
			errs.Data, "Spark: bad row",
		},
		{
			[]string{"[DIVIDE_BY_ZERO] Division by zero. Use `try_divide` instead. SQLSTATE: 22012"},
			errs.Data, "Spark: [DIVIDE_BY_ZERO] Division by zero.",
		},
		{[]string{"[DELTA_NOT_NULL_X] id"}, errs.Data, "Spark: [DELTA_NOT_NULL_X] id"},
		{[]string{"[DELTA_UNSUPPORTED_X] no"}, errs.Unsupported, "Spark: [DELTA_UNSUPPORTED_X] no"},
		{[]string{"Task failed", "noise", "disk\x1b full"}, errs.IO, "Spark: Task failed; caused by: disk full"},
	} {
		err := classify(&connect.Failure{Messages: c.messages})
		if errs.KindOf(err) != c.kind || err.Error() != c.says || errors.Is(err, table.ErrConflict) {
			t.Errorf("%q gave %s: %v", c.messages, errs.KindOf(err), err)
		}
	}
}

func TestALostRaceOrSessionStartsTheMergeAgain(t *testing.T) {
	lostRace := &connect.Failure{Messages: []string{"[DELTA_CONCURRENT_APPEND] Files were added"}}
	for _, cause := range []error{lostRace, connect.ErrSessionLost} {
		if err := classify(cause); !errors.Is(err, table.ErrConflict) {
			t.Errorf("%v gave %v", cause, err)
		}
	}
}
