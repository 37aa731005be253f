package limits_test

import (
	"testing"

	"mergeinsert/internal/merge/limits"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/mergetest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func TestMaxDelete(t *testing.T) {
	current := mergetest.Table(t, table.Settings{DeletionVectors: true}, "[1,0] [2,0] [3,0] [4,0] [5,0]")
	current = tabletest.Delete(t, current, current.Files()[0], 4)
	for _, c := range []struct {
		limit    plan.MaxDelete
		bySource string
		counted  stage.Report
		refusal  string
	}{
		{plan.MaxDelete{Limit: 0}, "", stage.Report{Updated: 3}, ""},
		{plan.MaxDelete{Limit: 2}, "", stage.Report{Deleted: 2}, ""},
		{plan.MaxDelete{Limit: 2}, "", stage.Report{Deleted: 3}, "delete 3 rows"},
		{plan.MaxDelete{Limit: 50, Percent: true}, "", stage.Report{Deleted: 2}, ""},
		{plan.MaxDelete{Limit: 49, Percent: true}, "", stage.Report{Deleted: 2}, "2 of 4 rows"},
		{plan.MaxDelete{Limit: 50, Percent: true}, "delete", stage.Report{Deleted: 2, Covered: 3}, "2 of 3 rows"},
	} {
		request := mergetest.When("", "", c.bySource)
		request.MaxDelete = &c.limit
		err := limits.New(mergetest.Bind(t, current, "[1,1]", request)).Run(t.Context(), c.counted)
		if c.refusal != "" {
			must.Fail(t, err, errs.Data, c.refusal, "--max-delete")
		} else if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAnAppendOnlyTableTakesOnlyInserts(t *testing.T) {
	current := tabletest.Define(t, blobtest.NewMemory(),
		`{"name":"id","type":"long","nullable":true},{"name":"v","type":"long","nullable":true}`,
		map[string]string{"delta.appendOnly": "true"})
	check := limits.New(mergetest.Bind(t, current, "[1,1]", plan.Request{On: []string{"id"}}))
	must.Succeed(check.Run(t.Context(), stage.Report{Inserted: 1}))
	must.Fail(t, check.Run(t.Context(), stage.Report{Updated: 1}), errs.Data, "append")
}
