package clause

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func side(t *testing.T, columns, rows string) (*arrow.Schema, []arrow.Array) {
	t.Helper()
	typ, err := parse.Type("struct<" + columns + ">")
	if err != nil {
		t.Fatal(err)
	}
	schema := arrow.NewSchema(typ.(*arrow.StructType).Fields(), nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	return schema, record.Columns()
}

// pairs has three matched rows: one that differs in v, one that is the same, and one whose source struct is null.
func pairs(t *testing.T) (Scope, expr.Input) {
	var scope Scope
	in := expr.Input{Rows: 3}
	scope.Target, in.Target = side(t, "id:int, v:int, note:string, s:struct<a:int, in:struct<x:int, y:int>>", `[
		{"id":1, "note":"one", "s":{"a":1, "in":{"x":2, "y":3}}},
		{"id":2},
		{"id":3, "v":7, "s":{"a":1}}]`)
	scope.Source, in.Source = side(t, "op:string, v:int, id:int, s:struct<in:struct<X:int, extra:int>>", `[
		{"id":1, "op":"U", "v":7, "s":{"in":{"X":20, "extra":9}}},
		{"id":2, "op":"U"},
		{"id":3, "op":"D", "v":7}]`)
	for _, field := range scope.Target.Fields() {
		scope.Feeds = append(scope.Feeds, names.Find(names.Of(scope.Source.Fields()), field.Name))
	}
	return scope, in
}

func bind(kind Kind, scope Scope, texts ...string) ([]Clause, error) {
	clauses := make([]plan.Clause, len(texts))
	for i, text := range texts {
		var err error
		if clauses[i], err = plan.ParseClause(text); err != nil {
			return nil, err
		}
	}
	return Bind(kind, clauses, scope)
}

func TestValues(t *testing.T) {
	scope, in := pairs(t)
	fallback, _ := expr.Compile("'new'", expr.Scope{})
	scope.Defaults = []*expr.Expr{nil, nil, fallback, nil}
	for _, c := range []struct {
		kind       Kind
		text, want string // the first row, then the last; a dash is a column that is not written
	}{
		{Matched, "update", `1 7 - {"a":1,"in":{"x":20,"y":3}} / 3 7 - null`},
		{Matched, "update set v = coalesce(target.v, 0) + source.v", `- 7 - - / - 14 - -`},
		{Matched, "update set *, Note = op, target.s.in.y = 5",
			`1 7 U {"a":1,"in":{"x":20,"y":5}} / 3 7 D {"a":1,"in":{"x":null,"y":5}}`},
		{Matched, "update set s.a = null", `- - - {"a":null,"in":{"x":2,"y":3}} / - - - {"a":null,"in":null}`},
		{Matched, "update set s = null", `- - - null / - - - null`},
		{NotMatched, "insert", `1 7 new {"a":null,"in":{"x":20,"y":null}} / 3 7 new null`},
		{NotMatched, "insert set id = id * 2, s.a = v", `2 - new {"a":7,"in":null} / 6 - new {"a":7,"in":null}`},
		{NotMatchedBySource, "update set v = id", `- 1 - - / - 3 - -`},
	} {
		bound, err := bind(c.kind, scope, c.text)
		if err != nil {
			t.Fatal(err)
		}
		var first, last []string
		for i, v := range bound[0].Values {
			if v == nil {
				first, last = append(first, "-"), append(last, "-")
				continue
			}
			got, err := v.Eval(in)
			if err != nil || !arrow.TypeEqual(got.DataType(), scope.Target.Field(i).Type) {
				t.Fatalf("%s: got %v, %v", c.text, got, err)
			}
			first, last = append(first, batch.Format(got, 0)), append(last, batch.Format(got, 2))
		}
		if got := strings.Join(slices.Concat(first, []string{"/"}, last), " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func applies(t *testing.T, scope Scope, in expr.Input, text string) string {
	t.Helper()
	bound, err := bind(Matched, scope, text)
	if err != nil {
		t.Fatal(err)
	}
	rows, _, err := bound[0].If.Split(in, nil)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(rows)
}

func TestChanged(t *testing.T) {
	scope, in := pairs(t)
	for text, want := range map[string]string{
		"update if changed":                        "[0 2]",
		"update set v = source.v if changed":       "[0]",
		"update set *, note = 'new' if changed":    "[0 1 2]",
		"ignore if not changed":                    "[1]",
		"delete if changed() and source.op != 'U'": "[2]",
	} {
		if got := applies(t, scope, in, text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestPlainValuesAreColumns(t *testing.T) {
	scope, _ := pairs(t)
	bound, err := bind(Matched, scope, "update set v = source.v if changed")
	if err != nil {
		t.Fatal(err)
	}
	if side, column, ok := bound[0].Values[1].AsColumn(); !ok || side != expr.Source || column != 1 {
		t.Errorf("the value is %v, %d, %v", side, column, ok)
	}
	if got := bound[0].If.Columns(expr.Target); !slices.Equal(got, []int{1}) {
		t.Errorf("changed reads the columns %v", got)
	}
}

func TestColumnNamedChanged(t *testing.T) {
	scope, in := Scope{Feeds: []int{0}}, expr.Input{Rows: 2}
	scope.Target, in.Target = side(t, "changed:boolean", `[{"changed":true}, {"changed":true}]`)
	scope.Source, in.Source = side(t, "changed:boolean", `[{"changed":true}, {"changed":false}]`)
	for text, want := range map[string]string{"update if changed": "[1]",
		"update set changed = true if source.changed": "[0]"} {
		if got := applies(t, scope, in, text); got != want {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	scope, _ := pairs(t)
	for _, c := range []struct {
		kind       Kind
		text, want string
	}{
		{Matched, "insert", `--when-matched cannot "insert"`},
		{Matched, "update; delete if op = 'D'", "can never apply"},
		{Matched, "update set nte = 1", `did you mean "note"?`},
		{Matched, "update set source.v = 1", "only a column of the target"},
		{Matched, "update set v = 1, V = 2", "sets v twice"},
		{Matched, "update set s.a = 1, s = null", "sets s twice"},
		{Matched, "update set v = 1.5", "(set v)"},
		{Matched, "update set v = v + 1", "both sides have this column"},
		{NotMatched, "insert if target.v > 1", "there is no target row here"},
		{NotMatched, "insert if changed", "only in --when-matched"},
		{NotMatchedBySource, "update", "name the columns"},
		{NotMatchedBySource, "delete if source.v > 1", "there is no source row here"},
	} {
		_, err := bind(c.kind, scope, strings.Split(c.text, ";")...)
		if err == nil || errs.KindOf(err) != errs.Usage || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.text, err, c.want)
		}
	}
}
