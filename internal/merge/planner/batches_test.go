package planner

import (
	"strings"
	"testing"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/source"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

func TestALongLiteralShortensBatches(t *testing.T) {
	const rows, literalBytes, mostBytes = 5000, 10_000, 4 << 20
	literal := "'" + strings.Repeat("x", literalBytes) + "'"
	request := must.Get(Normalize(plan.Request{
		Source: plan.Source{Paths: []string{"-"},
			Stdin: strings.NewReader("id,v\n" + strings.Repeat("1,a\n", rows))},
		On:     []string{"id"},
		Derive: []plan.Assignment{{Column: "w", Value: literal}},
		WhenNotMatched: []plan.Clause{{Action: plan.Insert, SetAll: true,
			Set: []plan.Assignment{{Column: "v", Value: "v || " + literal}}}},
	}))
	pool := must.Get(memlimit.NewPool(memlimit.Limits{}))
	from := must.Get(source.Open(t.Context(), pool, stores.Opener{}, request.Source, ""))
	defer from.Close()
	m := must.Get(Bind(t.Context(), Inputs{Request: request, Store: blobtest.NewMemory(), Pool: pool, Source: from}))
	defer m.Close()

	if n := m.RowsPerBatch(m.NotMatched); n*literalBytes > mostBytes {
		t.Errorf("a clause computes %d rows at once", n)
	}
	if n := m.RowsPerBatch(m.Matched); n != pool.BatchRows() {
		t.Errorf("a clause without a literal computes %d rows at once", n)
	}
	cursor := must.Get(m.Source.Cursor(t.Context(), 0, []int{0, 2}, false))
	defer cursor.Close()
	if n := must.Get(cursor.Range(0, rows)).Rows; n*literalBytes > mostBytes {
		t.Errorf("--derive computes %d rows at once", n)
	}
}
