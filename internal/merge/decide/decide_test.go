package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/merge/decide"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

type link = mergetest.Link

func TestEachPairGetsTheFirstClauseThatApplies(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,5] [2,5]", "[3,5] [4,5]")
	request := mergetest.When("ignore if source.v = 6;delete if source.v = 0;update if source.v > target.v", "", "")
	m := mergetest.Bind(t, current, "[4,9] [3,6] [2,0] [1,4]", request)
	access, files := mergetest.Target(t, m)
	const second = mergetest.SecondFile
	pairs := mergetest.Links(t, m,
		link{From: 0, To: second + 1}, link{From: 1, To: second}, link{From: 2, To: 1}, link{From: 3, To: 0})
	actions := mergetest.Links(t, m)
	report := must.Get(decide.New(m, access, files).Run(t.Context(), pairs, actions))
	mergetest.ExpectLinks(t, actions, link{From: 0, Label: 2, To: second + 1}, link{From: 2, Label: 1, To: 1})
	if report.Updated != 1 || report.Deleted != 1 {
		t.Errorf("%+v", report)
	}
}

func TestRowsInOneOrderAreNotRouted(t *testing.T) {
	const count = 2000
	var old, changed strings.Builder
	var pairs, want []link
	for i := range uint64(count) {
		fmt.Fprintf(&old, "[%d,0] ", i)
		fmt.Fprintf(&changed, "[%d,%d] ", i, i%2)
		pairs = append(pairs, link{From: i, To: i})
		if i%2 == 1 {
			want = append(want, pairs[i])
		}
	}
	current := mergetest.Table(t, table.Settings{}, old.String())
	m := mergetest.Bind(t, current, changed.String(), mergetest.When("update if changed", "", ""))
	access, files := mergetest.Target(t, m)
	given, actions := mergetest.Links(t, m, pairs...), mergetest.Links(t, m)
	report := must.Get(decide.New(m, access, files).Run(t.Context(), given, actions))
	mergetest.ExpectLinks(t, actions, want...)
	if extra := report.Costs[0].PeakBytes - given.Usage().PeakBytes; extra != 0 {
		t.Errorf("routing took %d bytes", extra)
	}
}

func TestAFailureNamesTheSourceRow(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0]")
	for matched, want := range map[string]string{
		"fail if target.v = 0": "id=1", "update if source.v / target.v > 1": "divides by zero",
	} {
		m := mergetest.Bind(t, current, "[7,1] [1,1]", mergetest.When(matched, "", ""))
		access, files := mergetest.Target(t, m)
		pairs := mergetest.Links(t, m, link{From: 1, To: 0})
		_, err := decide.New(m, access, files).Run(t.Context(), pairs, mergetest.Links(t, m))
		must.Fail(t, stage.Explain(t.Context(), m, err), errs.Data, "row 2", want)
	}
}
