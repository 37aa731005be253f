package exec_test

import (
	"runtime"
	"strings"
	"testing"
	"weak"

	"mergeinsert/pkg/plan"
)

func TestAResultKeepsNothingOfItsMergeAlive(t *testing.T) {
	input := strings.NewReader("id,v\n1,1\n")
	held := weak.Make(input)
	request := plan.Request{Source: plan.Source{Paths: []string{"-"}, Stdin: input}, On: []string{"id"}}
	result := merge(t, inMemory(t), request)
	runtime.GC()
	runtime.GC()
	if held.Value() != nil || result.Inserted != 1 {
		t.Errorf("the source is still held by %+v", result)
	}
	runtime.KeepAlive(result)
}
