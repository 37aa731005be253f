package exec_test

import (
	"strings"
	"testing"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func TestErrorsNameFieldsAndNotFlags(t *testing.T) {
	dataset := must.Get(storage.Open(t.Context(), t.TempDir(), storage.Options{}))
	twice := plan.Source{Paths: []string{"-"}, Stdin: strings.NewReader("id\n1\n1\n")}
	_, repeated := exec.Merge(t.Context(), dataset, plan.Request{Source: twice, On: []string{"id"}})
	_, missing := exec.Merge(t.Context(), dataset, plan.Request{Source: twice, NoCreate: true})
	for field, err := range map[string]error{"Dedupe": repeated, "NoCreate": missing} {
		if err == nil || errs.KindOf(err) == errs.IO {
			t.Fatalf("got %v, want an error about %s", err, field)
		}
		if !strings.Contains(err.Error(), " "+field) || strings.Contains(err.Error(), " --") {
			t.Errorf("the error %q should name %s, and no flag", err, field)
		}
	}
}
