package planner_test

import (
	"fmt"
	"testing"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func TestNormalizeFillsInDefaults(t *testing.T) {
	r := must.Get(planner.Normalize(plan.Request{Source: plan.Source{Paths: []string{"a"}}, DedupeBy: []string{"v"}}))
	if r.Dedupe != plan.DedupeLast || r.NullKeys != plan.NullKeysDistinct || r.Engine != plan.EngineLocal ||
		r.Retry.Retries != plan.DefaultRetries {
		t.Errorf("%+v", r)
	}
}

func TestNormalizeRefuses(t *testing.T) {
	for want, request := range map[string]plan.Request{
		`did you mean "match"`: {NullKeys: "macth"},
		"drop one of them":     {Dedupe: plan.DedupeFail, DedupeBy: []string{"v"}},
		"--max-delete":         {MaxDelete: &plan.MaxDelete{Limit: 101, Percent: true}},
		"--txn":                {Txn: &plan.Txn{Version: 1}},
		"needs --engine spark": {SparkRemote: "sc://localhost"},
	} {
		request.Source.Paths = []string{"a"}
		_, err := planner.Normalize(request)
		must.Fail(t, err, errs.Usage, want)
	}
}

func TestColumnsAreBoundByName(t *testing.T) {
	rows := arrowtest.Batch(t, "extra int64, V int32, k int16", "[0,1,2]")
	m := must.Get(mergetest.TryBind(t, mergetest.Table(t, table.Settings{}), rows, plan.Request{
		Rename: []plan.Rename{{Old: "k", New: "id"}}, Exclude: []string{"extra"}, DedupeBy: []string{"extra"},
	}))
	if got := fmt.Sprint(m.SourceKey, m.TargetKey, m.Feeds, m.Rank, m.KeyTypes()); got != "[2] [0] [2 1] [0] [int64]" {
		t.Error(got)
	}
}

func TestBindRefuses(t *testing.T) {
	current := mergetest.Table(t, table.Settings{})
	for _, c := range []struct {
		columns string
		request plan.Request
		kind    errs.Kind
		want    string
	}{
		{mergetest.Columns, plan.Request{On: []string{"idd"}}, errs.Usage, `did you mean "id"`},
		{mergetest.Columns, plan.Request{On: []string{"id", "ID"}}, errs.Usage, "twice"},
		{mergetest.Columns, plan.Request{Exclude: []string{"id"}}, errs.Usage, "which is a key column"},
		{mergetest.Columns, plan.Request{DedupeBy: []string{"w"}}, errs.Usage, `no --dedupe-by column "w"`},
		{mergetest.Columns, plan.Request{Settings: storage.Settings{Compression: "zstd"}}, errs.Usage, "differs"},
		{"id int64, w int64", plan.Request{}, errs.Data, "--new-columns add"},
	} {
		_, err := mergetest.TryBind(t, current, arrowtest.Batch(t, c.columns, "[1,1]"), c.request)
		must.Fail(t, err, c.kind, c.want)
	}
}

func TestWhichClausesAreKept(t *testing.T) {
	current := mergetest.Table(t, table.Settings{})
	for want, request := range map[string]plan.Request{
		"[update] [insert] []":             {},
		"[] [] []":                         mergetest.When("ignore", "ignore", "ignore"),
		"[delete] [fail] []":               mergetest.When("delete", "", ""),
		"[ignore update] [insert] []":      mergetest.When("ignore if source.v = 1;update", "", ""),
		"[update] [insert] [delete]":       mergetest.When("", "", "delete if v = 1;ignore"),
		"[delete update] [fail insert] []": mergetest.When("delete if changed;update", "fail if v < 0;insert", ""),
	} {
		m := mergetest.Bind(t, current, "[1,1]", request)
		actions := make([][]plan.Action, 3)
		for i, list := range [][]planner.Clause{m.Matched, m.NotMatched, m.BySource} {
			for _, c := range list {
				actions[i] = append(actions[i], c.Action)
			}
		}
		if got := fmt.Sprint(actions[0], actions[1], actions[2]); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}

func TestHowAnUpdateIsCarriedOut(t *testing.T) {
	type shape struct {
		written, verbatim []int
		replaces, mayMove bool
	}
	vectors, partitioned := table.Settings{DeletionVectors: true}, table.Settings{PartitionBy: []string{"v"}}
	for _, c := range []struct {
		settings table.Settings
		matched  string
		want     shape
	}{
		{table.Settings{}, "update", shape{written: []int{1}}},
		{partitioned, "update", shape{written: []int{1}, mayMove: true}},
		{vectors, "update", shape{written: []int{0, 1}, verbatim: []int{0, 1}, replaces: true}},
		{vectors, "update set *, v = source.v + 1", shape{written: []int{0, 1}, replaces: true}},
		{vectors, "update set *, v = target.v + 1", shape{written: []int{1}}},
	} {
		bound := mergetest.Bind(t, mergetest.Table(t, c.settings), "[1,1]",
			mergetest.When(c.matched, "", "")).Matched[0]
		got := shape{bound.Written, bound.Verbatim, bound.Replaces, bound.MayMove}
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%q with %+v: %+v", c.matched, c.settings, got)
		}
	}
}
