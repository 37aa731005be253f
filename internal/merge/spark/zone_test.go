package spark

import (
	"fmt"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/tabletest"
)

func TestOnlyRulesOnTimestampsFollowTheZone(t *testing.T) {
	const fields = `{"name":"seen","type":"timestamp","nullable":true,"metadata":{}},
		{"name":"n","type":"integer","nullable":true,"metadata":{%s}}`
	for _, c := range []struct {
		ofColumn, constraint string
		want                 bool
	}{
		{``, "n > 0", false},
		{`"delta.generationExpression":"1 + 1"`, "n > 0", false},
		{`"delta.generationExpression":"hour(SEEN)"`, "n > 0", true},
		{`"CURRENT_DEFAULT":"year(current_date())"`, "n > 0", true},
		{``, "hour(seen) > 12", true},
	} {
		properties := map[string]string{"delta.constraints.c": c.constraint}
		defined := tabletest.Define(t, blobtest.NewMemory(), fmt.Sprintf(fields, c.ofColumn), properties)
		if rulesMayFollowZone(defined) != c.want {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
