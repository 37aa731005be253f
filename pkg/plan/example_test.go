package plan_test

import (
	"fmt"
	"log"

	"mergeinsert/pkg/plan"
)

func ExampleParseClause() {
	clause, err := plan.ParseClause("update set hits = target.hits + source.hits if source.hits > 0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %q %q\n", clause.Action, clause.Set, clause.If)
	// Output: update [{"hits" "target.hits + source.hits"}] "source.hits > 0"
}

// This request makes a table equal to a snapshot, unless that deletes more than 5% of it. Package exec runs it.
func ExampleRequest() {
	request := plan.Request{
		Source:                 plan.Source{Paths: []string{"snapshot/"}},
		On:                     []string{"id"},
		WhenMatched:            []plan.Clause{{Action: plan.Update, If: "changed"}},
		WhenNotMatchedBySource: []plan.Clause{{Action: plan.Delete}},
		MaxDelete:              &plan.MaxDelete{Limit: 5, Percent: true},
	}
	fmt.Println(request.WhenMatched, request.WhenNotMatchedBySource)
	// Output: [update if changed] [delete]
}
