package source

import (
	"fmt"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func TestTextWithoutAHeader(t *testing.T) {
	const table = "id int64, name string"
	file := func(content string, flags plan.Source) plan.Source { return saved(t, "s.dat", content, flags) }
	none, named := plan.Source{NoHeader: true}, plan.Source{Header: []string{"id", "name"}}
	expect(t, file("1,\n2,b\n", none), bindingTo(t, table), table, `[1,null]`, `[2,"b"]`)
	expect(t, file("1; a", none), Binding{}, "column1 int64, column2 string", `[1," a"]`)
	expect(t, file("1|a,b,c|\n", named), Binding{}, "", `[1,"a,b,c"]`)
	expect(t, file("ID,Name\n1,a\n", named), Binding{}, table, `[1,"a"]`)
	expect(t, file("1\t\\N\n", plan.Source{NoHeader: true, Escape: `\`, Schema: "k int, v date"}), Binding{},
		"k int32, v date", `[1,null]`)

	inFolders := paths(writeFiles(t, "day=7/a.csv", "1,a\n"))
	inFolders.NoHeader = true
	expect(t, inFolders, bindingTo(t, "id int8, day int8, name string"), "id int8, name string, day int8", `[1,"a",7]`)

	expectError(t, file("1,a,x\n", none), bindingTo(t, table), errs.Data, "3 fields", "--header")
	expectError(t, file("id,name\n1,a\n", none), bindingTo(t, table), errs.Data, "leave out --no-header")
	expectError(t, file("1,a\n2\n", none), Binding{}, errs.Data, "line 2: the row has 1 field, but the first row has 2")
	expectError(t, file("1,a\nx,b\n", named), bindingTo(t, table), errs.Data, `line 2: column "id"`)
}

func TestSchema(t *testing.T) {
	with := func(schema string) plan.Source {
		return saved(t, "s.csv", "zip,more,ID\n007,x,1\n,y,2\n", plan.Source{Schema: schema})
	}
	got := expect(t, with("id smallint not null, zip int, late date"), Binding{},
		"id int16, zip int32, more string, late date", `[1,7,"x",null]`, `[2,null,"y",null]`)
	if len(got.Warnings()) != 1 || !strings.Contains(got.Warnings()[0], `lacks "late"`) {
		t.Errorf("got warnings %q", got.Warnings())
	}
	expect(t, with("zip int, late date"), bindingTo(t, "zip string, late date"), "zip string, more string, ID int64",
		`["007","x",1]`, `[null,"y",2]`)
	expectError(t, with("zip int NOT NULL"), Binding{}, errs.Data, `line 3: column "zip"`, "NOT NULL")
	expectError(t, with("id int,\nzip intt"), Binding{}, errs.Usage, "--schema line 2", `"zip"`)
}

func TestUnnest(t *testing.T) {
	const columns = "id int64, items array<struct<id:int64,tags:array<string>>>"
	typed := arrowtest.Batch(t, columns,
		`[1,[{"id":5,"tags":["a","b"]},null]]`, `[2,[]]`, `[3,null]`, `[4,[{"id":300,"tags":["c"]}]]`)
	for name, content := range map[string]string{
		"s.parquet": parquetOf(t, 3, typed),
		"s.arrow":   arrowStreamOf(t, typed),
		"s.jsonl": `{"id":1,"items":[{"id":5,"tags":["a","b"]},null]}
			{"id":2,"items":[]}
			{"id":3}
			{"items":[{"tags":["c"],"id":300}],"id":4}`,
	} {
		t.Run(name, func(t *testing.T) {
			unnest := func(names ...string) plan.Source { return saved(t, name, content, plan.Source{Unnest: names}) }
			expect(t, unnest("items"), Binding{}, "id int64, items_id int64, tags array<string>",
				`[1,5,["a","b"]]`, `[1,null,null]`, `[4,300,["c"]]`)
			expect(t, unnest("items", "tags"), Binding{}, "", `[1,5,"a"]`, `[1,5,"b"]`, `[4,300,"c"]`)
			expectError(t, unnest("items", "tags"), bindingTo(t, "items_id int8"), errs.Data, ` 4: column "items_id"`)
			expectError(t, unnest("id"), Binding{}, errs.Data, "--unnest")
			expectError(t, unnest("item"), Binding{}, errs.Data, "--unnest", `"items"`)
		})
	}
	unnest := func(content string) plan.Source { return saved(t, "s", content, plan.Source{Unnest: []string{"v"}}) }
	expect(t, unnest(`{"v":null,"op":"d"} {"v":{"zip":1.50},"op":"u"}`), bindingTo(t, "zip string"),
		"op string, zip string", `["d",null]`, `["u","1.50"]`)
	expect(t, unnest(arrowStreamOf(t, arrowtest.Batch(t, "v struct<a:int8>", `[null]`, `[{"a":1}]`))), Binding{},
		"a int8", `[null]`, `[1]`)
	expect(t, unnest("id,v\n1,\"[7,8]\"\n"), Binding{}, "id int64, v int64", `[1,7]`, `[1,8]`)
	expect(t, unnest(`{"page":1,"v":[]}`), Binding{}, "")
}

func TestUnnestOfALongList(t *testing.T) {
	wide := strings.Repeat("x", 500)
	var elements, want []string
	for i := range 5000 {
		elements, want = append(elements, fmt.Sprint(i)), append(want, fmt.Sprintf(`[%q,%d]`, wide, i))
	}
	list := "[" + strings.Join(elements, ",") + "]"
	typed := arrowtest.Batch(t, "s string, v array<int64>", fmt.Sprintf("[%q,%s]", wide, list))
	for _, content := range []string{fmt.Sprintf(`{"s":%q,"v":%s}`, wide, list), arrowStreamOf(t, typed)} {
		expect(t, saved(t, "s", content, plan.Source{Unnest: []string{"v"}}), Binding{}, "s string, v int64", want...)
	}
}
