package readkeys_test

import (
	"slices"
	"testing"

	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/readkeys"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func TestKeysPruneTheTableAndNullKeysSkipTheJoin(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0] [2,0]", "[10,0] [11,0]", "[20,0]")
	m := mergetest.Bind(t, current, "[11,1] [null,1] [12,1]", plan.Request{})
	out := must.Get(readkeys.New(m).Run(t.Context()))
	defer out.Close()
	if out.SourceRows != 3 || !slices.Equal(out.Access.Files, current.Files()[1:2]) {
		t.Errorf("%d source rows leave the files %v", out.SourceRows, out.Access.Files)
	}
	mergetest.ExpectLinks(t, out.Actions, mergetest.Link{From: 1, To: position.None})
}

func TestRefusedKeysAreNamedAndFreeTheJoin(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0]")
	for want, request := range map[string]plan.Request{
		"--null-keys fail":   {NullKeys: plan.NullKeysFail},
		"--when-not-matched": mergetest.When("", "fail", ""),
	} {
		m := mergetest.Bind(t, current, "[1,1] [null,1]", request)
		_, err := readkeys.New(m).Run(t.Context())
		must.Fail(t, stage.Explain(t.Context(), m, err), errs.Data, "row 2", want)
	}
}

func TestPruningAloneRefusesNoKey(t *testing.T) {
	current := mergetest.Table(t, table.Settings{}, "[1,0]", "[2,0]")
	m := mergetest.Bind(t, current, "[2,1] [2,1] [null,1]", plan.Request{NullKeys: plan.NullKeysFail})
	if access := must.Get(readkeys.New(m).Prune(t.Context())); !slices.Equal(access.Files, current.Files()[1:]) {
		t.Errorf("the files %v are left", access.Files)
	}
}
