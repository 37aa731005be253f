package exec_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

type mergeCase struct {
	name string
	// columns are those of the table, and of the source unless sourceColumns is set. The first is the key.
	columns, sourceColumns string
	table, source          string
	partitionBy            []string
	request                plan.Request

	want string
	// counts is "inserted updated deleted skipped".
	counts   string
	wantKind errs.Kind
	wantErr  []string
}

func when(matched, notMatched, bySource string) plan.Request {
	split := func(text string) []plan.Clause {
		return clauses(strings.FieldsFunc(text, func(r rune) bool { return r == ';' })...)
	}
	return plan.Request{WhenMatched: split(matched), WhenNotMatched: split(notMatched),
		WhenNotMatchedBySource: split(bySource)}
}

func with(r plan.Request, change func(*plan.Request)) plan.Request {
	change(&r)
	return r
}

const idValue = "id int64, v int64"

var mergeCases = []mergeCase{
	{name: "upsert", columns: idValue, table: "[1,1] [2,2]", source: "[2,20] [3,30]", want: "[1,1] [2,20] [3,30]",
		counts: "1 1 0 0"},
	{name: "sync", columns: idValue, table: "[1,1] [2,2]", source: "[2,20] [3,30]", request: when("", "", "delete"),
		want: "[2,20] [3,30]", counts: "1 1 1 0"},
	{name: "insert only", columns: idValue, table: "[1,1]", source: "[1,9] [2,2]", request: when("ignore", "", ""),
		want: "[1,1] [2,2]", counts: "1 0 0 0"},
	{name: "delete everything", columns: idValue, table: "[1,1]", source: "[1,0]", request: when("delete", "", ""),
		counts: "0 0 1 0"},
	{name: "dedupe first of a new key", columns: idValue, table: "[1,1]", source: "[108,1] [108,2]",
		request: plan.Request{Dedupe: plan.DedupeFirst}, want: "[1,1] [108,1]", counts: "1 0 0 1"},
	{name: "dedupe last", columns: idValue, table: "[1,1]", source: "[1,2] [1,3] [1,4]",
		request: plan.Request{Dedupe: plan.DedupeLast}, want: "[1,4]", counts: "0 1 0 2"},
	{name: "dedupe by puts nulls lowest", columns: idValue, table: "[1,1]", source: "[1,-5] [1,null] [1,-7]",
		request: plan.Request{DedupeBy: []string{"v"}}, want: "[1,-5]", counts: "0 1 0 2"},
	{name: "a repeated key fails", columns: idValue, table: "[1,1]", source: "[7,1] [8,1] [7,2]", wantKind: errs.Data,
		wantErr: []string{"id=7", "row 1", "row 3", "--dedupe"}},
	{name: "null keys are no duplicates", columns: idValue, table: "[null,0]", source: "[null,1] [null,2]",
		want: "[null,0] [null,1] [null,2]", counts: "2 0 0 0"},
	{name: "null keys fail", columns: idValue, table: "[1,1]", source: "[2,1] [null,2]",
		request: plan.Request{NullKeys: plan.NullKeysFail}, wantKind: errs.Data,
		wantErr: []string{"row 2", "--null-keys"}},
	{name: "a null part is distinct", columns: "a int64, b int64, v string", table: `[1,null,"a"]`,
		source: `[1,null,"b"]`, request: plan.Request{On: []string{"a", "b"}}, want: `[1,null,"a"] [1,null,"b"]`,
		counts: "1 0 0 0"},
	{name: "a null part matches", columns: "a int64, b int64, v string", table: `[1,null,"a"]`, source: `[1,null,"b"]`,
		request: plan.Request{On: []string{"a", "b"}, NullKeys: plan.NullKeysMatch}, want: `[1,null,"b"]`,
		counts: "0 1 0 0"},
	{name: "a key that the target repeats", columns: idValue, table: "[1,5] [2,5] [3,6]", source: "[9,5]",
		request: plan.Request{On: []string{"v"}}, want: "[9,5] [9,5] [3,6]", counts: "0 2 0 0"},
	{name: "NaN and zero as keys", columns: "k double, v int64", table: `["NaN",1] [0,1] [1.5,1]`,
		source: `["NaN",2] [-0.0,2]`, request: when("update set v = source.v", "", ""),
		want: `["NaN",2] [0.0,2] [1.5,1]`, counts: "0 2 0 0"},
	{name: "newer wins", columns: "id int64, ts int64", table: "[1,5] [2,5] [3,5] [4,null]",
		source: "[1,4] [2,6] [3,null] [4,1]", request: when("update if source.ts > target.ts", "", ""),
		want: "[1,5] [2,6] [3,5] [4,null]", counts: "0 1 0 0"},
	{name: "changed is null-safe", columns: idValue, table: "[1,null] [2,7] [3,null]",
		source: "[1,7] [2,null] [3,null]", request: when("update if changed", "", ""), want: "[1,7] [2,null] [3,null]",
		counts: "0 2 0 0"},
	{name: "nothing changed", columns: idValue, table: "[1,1]", source: "[1,1]",
		request: when("update if changed", "", ""), want: "[1,1]", counts: "0 0 0 0"},
	{name: "counters", columns: idValue, table: "[1,10]", source: "[1,5] [2,5]",
		request: when("update set v = target.v + source.v", "", ""), want: "[1,15] [2,5]", counts: "1 1 0 0"},
	{name: "overflow", columns: idValue, table: "[1,9223372036854775807]", source: "[0,0] [1,1]",
		request: when("update set v = target.v + source.v", "", ""), wantKind: errs.Data, wantErr: []string{"row 2"}},
	{name: "the first true clause applies", columns: idValue, table: "[1,0] [2,0] [3,0] [4,0]",
		source: "[1,1] [2,2] [3,3] [5,5] [6,6]",
		request: when("delete if source.v = 1;ignore if source.v = 2;update set v = 100",
			"ignore if v = 5;insert set id = id, v = -v", "update set v = -1"),
		want: "[2,0] [3,100] [4,-1] [6,-6]", counts: "1 2 1 0"},
	{name: "a by-source condition cannot fail on a matched row", columns: idValue,
		table: "[1,0] [2,5] [3,0] [4,20] [5,0] [6,0] [7,1]", source: "[1,1] [3,1] [5,1] [6,1]",
		request: when("", "", "delete if 10 / v > 1"), want: "[1,1] [3,1] [4,20] [5,1] [6,1]", counts: "0 4 2 0"},
	{name: "a by-source condition fails on an unmatched row", columns: idValue, table: "[1,0] [2,5] [3,0]",
		source: "[1,1]", request: when("", "", "delete if 10 / v > 1"), wantKind: errs.Data,
		wantErr: []string{"row 3", "divides by zero"}},
	{name: "matched fail", columns: idValue, table: "[1,1]", source: "[2,2] [1,1]", request: when("fail", "", ""),
		wantKind: errs.Data, wantErr: []string{"id=1", "row 2", "--when-matched"}},
	{name: "not matched fail on a condition", columns: idValue, table: "[1,1]", source: "[2,2] [3,-1]",
		request: when("", "fail if v < 0;insert", ""), wantKind: errs.Data,
		wantErr: []string{"id=3", "--when-not-matched"}},
	{name: "no surprise insert beside a delete", columns: idValue, table: "[1,1]", source: "[1,1] [2,2]",
		request: when("delete", "", ""), wantKind: errs.Data, wantErr: []string{"id=2", "--when-not-matched insert"}},
	{name: "no surprise insert of part of a row", columns: idValue + ", w int64", sourceColumns: idValue,
		table: "[1,1,1]", source: "[2,2]", wantKind: errs.Data, wantErr: []string{`"w"`, "--when-not-matched insert"}},
	{name: "some columns", columns: idValue + ", w int64", sourceColumns: "W int32, ID int16", table: "[1,1,1]",
		source: "[9,1] [8,2]", request: when("", "insert", ""), want: "[1,1,9] [2,null,8]", counts: "1 1 0 0"},
	{name: "a lossy cast", columns: "id int64, v int8", sourceColumns: idValue, table: "[1,1]", source: "[1,200]",
		wantKind: errs.Data, wantErr: []string{`"v"`, "row 1", "200"}},
	{name: "struct fields match by name", columns: "id int64, s struct<a:int64,b:int64>",
		sourceColumns: "id int64, s struct<b:int64,a:int64>", table: `[1,{"a":1,"b":2}]`, source: `[1,{"b":20,"a":10}]`,
		want: `[1,{"a":10,"b":20}]`, counts: "0 1 0 0"},
	{name: "some struct fields", columns: "id int64, s struct<a:int64,b:int64>",
		sourceColumns: "id int64, s struct<b:int64>", table: `[1,{"a":1,"b":2}]`, source: `[1,{"b":20}]`,
		want: `[1,{"a":1,"b":20}]`, counts: "0 1 0 0"},
	{name: "lists survive", columns: "id int64, l array<int64>, v int64", sourceColumns: idValue,
		table: "[1,[8,null],0] [2,[],0] [3,null,0]", source: "[1,1] [2,1] [3,1]",
		want: "[1,[8,null],1] [2,[],1] [3,null,1]", counts: "0 3 0 0"},
	{name: "lists are written", columns: "id int64, l array<int64>", table: "[1,[1]] [2,[2]] [3,[3]] [4,[4]]",
		source: "[1,[8,null]] [2,[]] [3,null]", want: "[1,[8,null]] [2,[]] [3,null] [4,[4]]", counts: "0 3 0 0"},
	{name: "a new column fails", columns: "id int64, v string", sourceColumns: "id int64, v string, n int64",
		table: `[1,"a"] [2,"b"]`, source: `[1,"c",9]`, wantKind: errs.Data,
		wantErr: []string{`"n"`, "--new-columns add"}},
	{name: "a new column is added", columns: "id int64, v string", sourceColumns: "id int64, v string, n int64",
		table: `[1,"a"] [2,"b"]`, source: `[1,"c",9]`, request: plan.Request{NewColumns: plan.NewColumnsAdd},
		want: `[1,"c",9] [2,"b",null]`, counts: "0 1 0 0"},
	{name: "a new column is ignored", columns: idValue, sourceColumns: idValue + ", n int64", table: "[1,1]",
		source: "[1,2,9]", request: plan.Request{NewColumns: plan.NewColumnsIgnore}, want: "[1,2]", counts: "0 1 0 0"},
	{name: "a new field is added", columns: "id int64, s struct<a:int64>", sourceColumns: "id int64, s struct<b:int64>",
		table: `[1,{"a":1}] [2,{"a":2}]`, source: `[1,{"b":9}]`, request: plan.Request{NewColumns: plan.NewColumnsAdd},
		want: `[1,{"a":1,"b":9}] [2,{"a":2,"b":null}]`, counts: "0 1 0 0"},
	{name: "a column that only clauses read is not new", columns: idValue, sourceColumns: "id int64, step int64",
		table: "[1,1]", source: "[1,2]", request: when("update set v = v + step", "", ""), want: "[1,3]",
		counts: "0 1 0 0"},
	{name: "rename, derive and exclude", columns: idValue, sourceColumns: "k int64, n int64", table: "[1,1]",
		source: "[1,2] [2,3]", request: plan.Request{Rename: []plan.Rename{{Old: "k", New: "id"}},
			Derive:  []plan.Assignment{{Column: "n", Value: "n + 1"}, {Column: "v", Value: "n * 10"}},
			Exclude: []string{"n"}}, want: "[1,30] [2,40]", counts: "1 1 0 0"},
	{name: "target-where hides rows", columns: idValue, table: "[1,0] [2,1] [3,1] [4,0]", source: "[1,9] [2,9]",
		request: with(when("", "", "delete"), func(r *plan.Request) { r.TargetWhere = "v = 1" }),
		want:    "[1,0] [1,9] [2,9] [4,0]", counts: "1 1 1 0"},
	{name: "max-delete rows", columns: idValue, table: "[1,0] [2,0] [3,0]", source: "[1,0]",
		request:  with(when("", "", "delete"), func(r *plan.Request) { r.MaxDelete = &plan.MaxDelete{Limit: 1} }),
		wantKind: errs.Data, wantErr: []string{"delete 2 rows", "--max-delete"}},
	{name: "max-delete is of the covered rows", columns: idValue, table: "[1,1] [2,1] [3,0] [4,0]", source: "[1,1]",
		request: with(when("", "", "delete if v = 1"), func(r *plan.Request) {
			r.MaxDelete = &plan.MaxDelete{Limit: 49, Percent: true}
		}), wantKind: errs.Data, wantErr: []string{"1 of 2 rows"}},
	{name: "max-delete is otherwise of all", columns: idValue, table: "[1,1] [2,1] [3,0] [4,0]", source: "[1,1]",
		request: with(when("delete", "", ""), func(r *plan.Request) {
			r.MaxDelete = &plan.MaxDelete{Limit: 25, Percent: true}
		}), want: "[2,1] [3,0] [4,0]", counts: "0 0 1 0"},
	{name: "an empty source changes nothing", columns: idValue, table: "[1,1]", want: "[1,1]", counts: "0 0 0 0"},
	{name: "an empty source drives no delete", columns: idValue, table: "[1,1]", request: when("", "", "delete"),
		wantKind: errs.Data, wantErr: []string{"--allow-empty-source"}},
	{name: "an empty source is allowed to", columns: idValue, table: "[1,1]",
		request: with(when("", "", "delete"), func(r *plan.Request) { r.AllowEmptySource = true }), counts: "0 0 1 0"},
	{name: "a row moves between partitions", columns: "id int64, p string", partitionBy: []string{"p"},
		table: `[1,"A"] [2,"A"]`, source: `[1,"B"]`, want: `[1,"B"] [2,"A"]`, counts: "0 1 0 0"},
	{name: "part of a row moves", columns: "id int64, p string, v int64", sourceColumns: "id int64, p string",
		partitionBy: []string{"p"}, table: `[1,"A",1] [2,"A",2] [3,"A",3]`, source: `[1,null] [2,"A"]`,
		want: `[1,null,1] [2,"A",2] [3,"A",3]`, counts: "0 2 0 0"},
	{name: "an unknown key", columns: idValue, table: "[1,1]", source: "[1,1]",
		request: plan.Request{On: []string{"idd"}}, wantKind: errs.Usage,
		wantErr: []string{`"idd"`, `did you mean "id"`}},
	{name: "a misspelt mode", columns: idValue, table: "[1,1]", source: "[1,1]", request: plan.Request{Dedupe: "lsat"},
		wantKind: errs.Usage, wantErr: []string{`did you mean "last"`}},
	{name: "another setting", columns: idValue, table: "[1,1]", source: "[1,1]",
		request: plan.Request{Settings: storage.Settings{Compression: "zstd"}}, wantKind: errs.Usage,
		wantErr: []string{"--compression", "mergeinsert set"}},
}

func TestMergeCases(t *testing.T) {
	for _, c := range mergeCases {
		for _, mode := range writeModes {
			t.Run(c.name+"/"+string(mode), func(t *testing.T) { c.run(t, mode) })
		}
	}
}

func (c mergeCase) run(t *testing.T, mode storage.WriteMode) {
	dataset := inMemory(t)
	key, _, _ := strings.Cut(c.columns, " ")
	merge(t, dataset, plan.Request{
		Source: rowsOf(t, c.columns, c.table), On: []string{key},
		Settings: storage.Settings{WriteMode: mode, PartitionBy: c.partitionBy},
	})
	files := storeOf(dataset).(*blobtest.Memory).Names
	before := files()
	request := func() plan.Request {
		return with(c.request,
			func(r *plan.Request) { r.Source = rowsOf(t, cmp.Or(c.sourceColumns, c.columns), c.source) })
	}
	analysis, analyzeErr := exec.Analyze(t.Context(), dataset, request(), 0)
	if !slices.Equal(files(), before) {
		t.Fatalf("a dry run left the files %q", files())
	}
	result, err := exec.Merge(t.Context(), dataset, request())
	if c.wantKind != "" {
		must.Fail(t, err, c.wantKind, c.wantErr...)
		must.Fail(t, analyzeErr, c.wantKind, c.wantErr...)
		if !slices.Equal(files(), before) {
			t.Fatalf("a failed merge left the files %q", files())
		}
		return
	}
	if err := cmp.Or(err, analyzeErr); err != nil {
		t.Fatal(err)
	}
	expectRows(t, dataset, c.want)
	if countsOf(result) != c.counts || countsOf(&analysis.Result) != c.counts {
		t.Fatalf("the counts are %s, and %s in a dry run; want %s", countsOf(result), countsOf(&analysis.Result),
			c.counts)
	}
	if result.Committed != result.Changed() || !result.Changed() && !slices.Equal(files(), before) {
		t.Fatalf("committed is %t for the counts %s, with the files %q", result.Committed, c.counts, files())
	}
}

func countsOf(r *exec.Result) string {
	return fmt.Sprint(r.Inserted, r.Updated, r.Deleted, r.SkippedDuplicates)
}

func TestTxnMakesAReplayDoNothing(t *testing.T) {
	dataset := inMemory(t)
	add := func(version int64, rows string) *exec.Result {
		request := when("update set v = target.v + source.v", "", "")
		request.Source, request.On, request.Txn = rowsOf(t, idValue, rows), []string{"id"}, &plan.Txn{App: "job",
			Version: version}
		return merge(t, dataset, request)
	}
	add(1, "[1,1]")
	add(3, "[1,1]")
	for _, replayed := range []int64{3, 2} {
		if r := add(replayed, "[1,1]"); !r.TxnSkipped || r.Committed || r.Version != 1 {
			t.Fatalf("replaying %d gave %+v", replayed, r)
		}
	}
	if r := add(4, ""); !r.Committed || !add(4, "[1,1]").TxnSkipped {
		t.Fatalf("a merge of no rows did not record its txn: %+v", r)
	}
	expectRows(t, dataset, "[1,2]")
}

func TestAMergeNeverUpgradesTheProtocol(t *testing.T) {
	dataset := inMemory(t)
	merge(t, dataset, plan.Request{Source: rowsOf(t, idValue, "[1,1]"), On: []string{"id"}})
	_, err := exec.Merge(t.Context(), dataset, plan.Request{Source: rowsOf(t, idValue, "[1,2]"),
		Settings: storage.Settings{WriteMode: storage.DeletionVectors}})
	must.Fail(t, err, errs.Unsupported, "mergeinsert set")
	_, err = exec.Merge(t.Context(), dataset, plan.Request{
		Source: rowsOf(t, idValue+", at timestamp_ntz", `[1,2,"2024-01-01T00:00:00"]`), NewColumns: plan.NewColumnsAdd,
	})
	must.Fail(t, err, errs.Unsupported, "mergeinsert set")
}

func TestSamplesShowOldBesideNew(t *testing.T) {
	for _, mode := range writeModes {
		dataset := inMemory(t)
		merge(t, dataset, plan.Request{Source: rowsOf(t, idValue, "[1,1] [2,2] [5,5]"), On: []string{"id"},
			Settings: storage.Settings{WriteMode: mode}})
		request := when("", "", "delete")
		request.Source = rowsOf(t, idValue, "[4,4] [1,null] [3,3]")
		var got []string
		for _, sample := range must.Get(exec.Analyze(t.Context(), dataset, request, 4)).Samples {
			last := sample.Columns[len(sample.Columns)-1]
			got = append(got, fmt.Sprintf("%s %s %d %s>%s", sample.Action, sample.Key, len(sample.Columns),
				*cmp.Or(last.Old, new("-")), *cmp.Or(last.New, new("-"))))
		}
		if want := []string{"update id=1 1 1>-", "insert id=4 2 ->4", "insert id=3 2 ->3",
			"delete id=2 2 2>-"}; !slices.Equal(got, want) {
			t.Fatalf("%s: got the samples %q, want %q", mode, got, want)
		}
	}
}
