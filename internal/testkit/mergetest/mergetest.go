// Package mergetest builds the inputs of the stages of a merge, and reads their outputs.
package mergetest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/merge/fetch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/merge/readkeys"
	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/plan"
)

// Columns are those of the tables and the sources.
const Columns = "id int64, v int64"

// SecondFile is the position of the first row of a table's second file, if the first is small.
const SecondFile = position.BlockRows

// Table returns a table in memory, keyed by id, with a file for each list of rows such as "[1,10] [2,20]".
func Table(t testing.TB, settings table.Settings, files ...string) *table.Table {
	settings.Key = []string{"id"}
	current := tabletest.Create(t, blobtest.NewMemory(), tabletest.Pool(t, 0), Columns, settings)
	for _, rows := range files {
		current = tabletest.Append(t, current, arrowtest.Batch(t, Columns, strings.Fields(rows)...))
	}
	return current
}

// When returns a request with these clauses. Semicolons part the clauses of one kind.
func When(matched, notMatched, bySource string) plan.Request {
	parse := func(texts string) (list []plan.Clause) {
		for text := range strings.FieldsFuncSeq(texts, func(r rune) bool { return r == ';' }) {
			list = append(list, must.Get(plan.ParseClause(text)))
		}
		return list
	}
	return plan.Request{
		WhenMatched: parse(matched), WhenNotMatched: parse(notMatched), WhenNotMatchedBySource: parse(bySource),
	}
}

// TryBind binds a request to a table and to source rows. The merge has a pool of its own, which must be empty again
// when the test ends.
func TryBind(t testing.TB, to *table.Table, rows arrow.RecordBatch, request plan.Request) (*planner.Merge, error) {
	request.Source.Reader = must.Get(array.NewRecordReader(rows.Schema(), []arrow.RecordBatch{rows}))
	request, pool := must.Get(planner.Normalize(request)), tabletest.Pool(t, 0)
	t.Cleanup(func() {
		if pool.Used() != 0 {
			t.Errorf("%d bytes are still reserved", pool.Used())
		}
	})
	from := must.Get(source.Open(t.Context(), pool, stores.Opener{}, request.Source))
	t.Cleanup(from.Close)
	in := planner.Inputs{Request: request, Store: to.Store, Pool: pool, Current: to, Source: from}
	m, err := planner.Bind(t.Context(), in)
	if err == nil {
		t.Cleanup(m.Close)
	}
	return m, err
}

// Bind is TryBind for a request that is sound, and rows such as "[1,10] [2,20]".
func Bind(t testing.TB, to *table.Table, rows string, request plan.Request) *planner.Merge {
	return must.Get(TryBind(t, to, arrowtest.Batch(t, Columns, strings.Fields(rows)...), request))
}

// Target returns the files that the keys of the source leave.
func Target(t testing.TB, m *planner.Merge) (*planner.Access, *fetch.Files) {
	access := must.Get(readkeys.New(m).Prune(t.Context()))
	files := fetch.NewFiles(t.Context(), m.Table, access.Files)
	t.Cleanup(files.Close)
	return access, files
}

// Begin starts the transaction of a merge.
func Begin(t testing.TB, m *planner.Merge) *table.Txn {
	txn := m.Table.Begin(t.Context(), true)
	t.Cleanup(txn.Abort)
	return txn
}

// Link is a source position, a label and a target position.
type Link struct {
	From  uint64
	Label int
	To    uint64
}

// Links returns a store of these links.
func Links(t testing.TB, m *planner.Merge, list ...Link) *position.Links {
	links := position.NewLinks(m.Pool, "links", m.Pool.Size(), m.Source.Space)
	t.Cleanup(links.Close)
	writer := links.NewWriter()
	for _, link := range list {
		writer.Add(link.From, link.Label, link.To)
	}
	must.Succeed(writer.Flush())
	return links
}

// ExpectLinks compares the links from a small source, in its order.
func ExpectLinks(t testing.TB, links *position.Links, want ...Link) {
	t.Helper()
	var got []Link
	must.Succeed(links.Each(0, func(from position.Tag, to uint64) error {
		got = append(got, Link{uint64(from.Row()), from.Label(), to})
		return nil
	}))
	slices.SortFunc(got, func(a, b Link) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	if !slices.Equal(got, want) {
		t.Errorf("the links are %v, want %v", got, want)
	}
}

// Marks returns a store with a label for each of some target positions.
func Marks(t testing.TB, m *planner.Merge, on *planner.Access, labels map[uint64]int) *position.Marks {
	marks := position.NewMarks(m.Pool, "marks", m.Pool.Size(), on.Space)
	t.Cleanup(marks.Close)
	writer := marks.NewWriter()
	for at, label := range labels {
		writer.Add(at, label)
	}
	must.Succeed(writer.Flush())
	return marks
}

// ExpectMarks compares the labels of the marked positions.
func ExpectMarks(t testing.TB, marks *position.Marks, want map[uint64]int) {
	t.Helper()
	got := map[uint64]int{}
	for block := range marks.Len() {
		for _, tag := range must.Get(marks.Sorted(block, &position.Sorter{})) {
			got[uint64(block)*position.BlockRows+uint64(tag.Row())] = tag.Label()
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the marks are %v, want %v", got, want)
	}
}

// ExpectCommit commits a transaction, compares the rows of the table in any order, and returns the table.
func ExpectCommit(t testing.TB, txn *table.Txn, rows string) *table.Table {
	t.Helper()
	after := must.Get(txn.Commit(table.Commit{Operation: "MERGE"}, nil))
	arrowtest.EqualUnordered(t, tabletest.Rows(t, after), strings.Fields(rows))
	return after
}
