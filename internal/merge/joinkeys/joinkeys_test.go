package joinkeys_test

import (
	"testing"

	"mergeinsert/internal/merge/joinkeys"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/readkeys"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

type link = mergetest.Link

const second = mergetest.SecondFile

// run returns the output of the stage, and the actions.
func run(t *testing.T, m *planner.Merge) (*joinkeys.Output, *position.Links, error) {
	loaded := must.Get(readkeys.New(m).Run(t.Context()))
	t.Cleanup(loaded.Close)
	access, files := mergetest.Target(t, m)
	out, err := joinkeys.New(m, access, files).Run(t.Context(), loaded.Join, loaded.Actions)
	if err != nil {
		return nil, nil, stage.Explain(t.Context(), m, err)
	}
	t.Cleanup(out.Close)
	return out, loaded.Actions, nil
}

func TestTheScanAndTheIndexFindTheSameLiveRows(t *testing.T) {
	current := mergetest.Table(t, table.Settings{DeletionVectors: true}, "[1,0] [2,0] [3,0]", "[4,0] [5,0]")
	must.Get(keyindex.Load(t.Context(), current).Create(t.Context(), []int{0}))
	current = tabletest.Delete(t, current, current.Files()[1], 0)
	for mode, scanned := range map[plan.UseIndex]int{plan.UseIndexNever: 2, plan.UseIndexAlways: 0} {
		request := plan.Request{UseIndex: mode, Dedupe: plan.DedupeLast}
		out, actions, err := run(t, mergetest.Bind(t, current, "[5,1] [2,1] [4,1] [2,2]", request))
		must.Succeed(err)
		mergetest.ExpectLinks(t, actions,
			link{From: 0, To: second + 1}, link{From: 2, To: position.None}, link{From: 3, To: 1})
		mergetest.ExpectLinks(t, out.Pairs)
		if out.Updated != 2 || out.Duplicates != 1 || out.FilesScanned != scanned {
			t.Errorf("--use-index %s: %+v", mode, out.Report)
		}
	}
}

func TestConditionsLeavePairsAndBySourceClausesLeaveMarks(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,7] [2,7] [3,0]", "[4,8]")
	request := mergetest.When("update if changed", "ignore", "delete if v = 7;update set v = 0 if v = 8")
	out, actions, err := run(t, mergetest.Bind(t, current, "[9,1] [1,1]", request))
	must.Succeed(err)
	mergetest.ExpectLinks(t, actions)
	mergetest.ExpectLinks(t, out.Pairs, link{From: 1, To: 0})
	mergetest.ExpectMarks(t, out.Marks, map[uint64]int{1: 1, second: 2})
	if out.Updated != 1 || out.Deleted != 1 || out.Covered != 3 {
		t.Errorf("%+v", out.Report)
	}
}

func TestABySourceConditionFailsOnlyOnAnUnmatchedRow(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,5] [2,0]")
	request := mergetest.When("", "", "delete if 10 / v > 1")
	_, _, err := run(t, mergetest.Bind(t, current, "[2,1]", request))
	must.Succeed(err)
	_, _, err = run(t, mergetest.Bind(t, current, "[1,1]", request))
	must.Fail(t, err, errs.Data, "the dataset's", "row 2", "divides by zero")
}
