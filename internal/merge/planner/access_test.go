package planner_test

import (
	"strings"
	"testing"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/plan"
)

// within returns the bounds of rows whose id and v lie in these ranges.
func within(idLow, idHigh, vLow, vHigh int64) planner.Bounds {
	return func(path []string) value.Bounds {
		if path[0] == "id" {
			return value.Bounds{Min: idLow, Max: idHigh}
		}
		return value.Bounds{Min: vLow, Max: vHigh}
	}
}

func TestWhichRowsMayMatter(t *testing.T) {
	current, bySource := mergetest.Table(t, table.Settings{}), mergetest.When("", "", "delete if v > 100")
	for name, c := range map[string]struct {
		request plan.Request
		bounds  planner.Bounds
		want    bool
	}{
		"around a key":             {plan.Request{}, within(5, 15, 0, 0), true},
		"up to a key":              {plan.Request{}, within(5, 10, 0, 0), true},
		"below the keys":           {plan.Request{}, within(0, 9, 0, 0), false},
		"between the keys":         {plan.Request{}, within(400, 600, 0, 0), false},
		"with no statistics":       {plan.Request{}, func([]string) value.Bounds { return value.Bounds{} }, true},
		"inside --target-where":    {plan.Request{TargetWhere: "v = 1"}, within(5, 15, 0, 1), true},
		"outside --target-where":   {plan.Request{TargetWhere: "v = 1"}, within(5, 15, 2, 3), false},
		"in a by-source clause":    {bySource, within(0, 9, 0, 101), true},
		"in no by-source clause":   {bySource, within(0, 9, 0, 100), false},
		"ignored by source at all": {mergetest.When("", "", "ignore"), within(0, 9, 0, 0), false},
	} {
		access, _ := mergetest.Target(t, mergetest.Bind(t, current, "[10,0] [1000,0]", c.request))
		if got := access.MayMatter(c.bounds); got != c.want {
			t.Errorf("rows %s: %v", name, got)
		}
	}
}

func TestThePlanSaysWhyFilesWerePruned(t *testing.T) {
	current := mergetest.Table(t, table.Settings{PartitionBy: []string{"v"}}, "[1,1]", "[9,1]", "[1,2]", "[1,3]")
	m := mergetest.Bind(t, current, "[1,1]", plan.Request{On: []string{"id", "v"}, TargetWhere: "v < 3"})
	access, _ := mergetest.Target(t, m)
	want := plan.Files{Total: 4, Read: 1, PrunedByPartition: 1, PrunedByKeyRange: 1, PrunedByTargetWhere: 1}
	if got := *m.Describe(access).Find("KeyScan").Files; got != want {
		t.Errorf("%+v", got)
	}
}

func TestWhichRivalsClash(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0]", "[9,0]")
	access, _ := mergetest.Target(t, mergetest.Bind(t, current, "[1,1]", plan.Request{}))
	change := func(file int, data bool) []table.Change {
		return []table.Change{{File: current.Files()[file], DataChange: data}}
	}
	for name, c := range map[string]struct {
		rival table.Commit
		want  bool
	}{
		"adds our key":       {table.Commit{Adds: change(0, true)}, true},
		"removes our key":    {table.Commit{Removes: change(0, true)}, true},
		"changes other keys": {table.Commit{Adds: change(1, true), Removes: change(1, true)}, false},
		"only moves rows":    {table.Commit{Adds: change(0, false), Removes: change(0, false)}, false},
	} {
		if got := access.ClashesWith(&c.rival); got != c.want {
			t.Errorf("a rival that %s: %v", name, got)
		}
	}
}

func TestTheIndexAnswersOnlyForWhatItCan(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0]")
	must.Get(keyindex.Load(t.Context(), current).Create(t.Context(), []int{0}))
	current = tabletest.Append(t, current, arrowtest.Batch(t, mergetest.Columns, "[2,0]"))
	for want, request := range map[string]plan.Request{
		"the files that the index does not cover": {},
		"there is none on this key":               {On: []string{"id", "v"}},
		"where v = 0":                             {TargetWhere: "v = 0"},
		"in which a by-source clause may apply":   mergetest.When("", "", "delete if id = 2"),
		"a by-source clause needs":                mergetest.When("", "", "delete"),
	} {
		request.UseIndex = plan.UseIndexAlways
		m := mergetest.Bind(t, current, "[1,0] [2,0]", request)
		access, _ := mergetest.Target(t, m)
		details := strings.Join(m.Describe(access).Find("KeyScan").Details, "\n")
		if !strings.Contains(details, want) || len(access.Items)+len(access.Scanned) != 2 {
			t.Errorf("%d files are looked up and %d scanned: %s", len(access.Items), len(access.Scanned), details)
		}
	}
}
