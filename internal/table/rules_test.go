package table_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
)

func field(name, dataType string, nullable bool, metadata string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"nullable":%t,"metadata":{%s}}`, name, dataType, nullable, metadata)
}

func rulesOf(t *testing.T, properties map[string]string, fields ...string) *table.Rules {
	return must.Get(tt.Define(t, blobtest.NewMemory(), strings.Join(fields, ","), properties).Rules())
}

func wantBrokenRow(t *testing.T, err error, row int, parts ...string) {
	t.Helper()
	must.Fail(t, err, errs.Data, parts...)
	if broken, ok := errors.AsType[*cast.RowError](err); !ok || broken.Row != row {
		t.Fatalf("%v: got %+v, want row %d", err, broken, row)
	}
}

func TestNotNullAndLengthAtAnyDepth(t *testing.T) {
	strict := `{"type":"struct","fields":[` + field("a", `"long"`, false, "") + `]}`
	for _, c := range []struct {
		field, dataType, values string
		broken                  int
	}{
		{field("v", `"long"`, false, ""), "int64", `[null,1,2,null]`, 2},
		{field("v", strict, true, ""), "struct<a:int64>", `[{"a":null},null,{"a":1},{"a":null}]`, 2},
		{field("v", `{"type":"array","elementType":"long","containsNull":false}`, true, ""), "array<int64>",
			`[[null],null,[],[1,2],[],[3,null]]`, 4},
		{field("v", `{"type":"array","elementType":`+strict+`,"containsNull":true}`, true, ""),
			"array<struct<a:int64>>", `[[],[null,{"a":1}],[{"a":null}]]`, 1},
		{field("v", `{"type":"map","keyType":"string","valueType":"long","valueContainsNull":false}`, true, ""),
			"map<string,int64>", `[{"z":null},{"a":1},null,{"b":2,"c":null}]`, 2},
		{field("v", `"string"`, true, `"__CHAR_VARCHAR_TYPE_STRING":"varchar(3)"`), "string",
			`["long","äöü",null,"abcd"]`, 2},
	} {
		rules, all := rulesOf(t, nil, c.field), arrowtest.Array(t, c.dataType, c.values)
		must.Get(rules.Enforce([]arrow.Array{array.NewSlice(all, 1, int64(all.Len()-1))}, []int{0}))
		_, err := rules.Enforce([]arrow.Array{array.NewSlice(all, 1, int64(all.Len()))}, []int{0})
		wantBrokenRow(t, err, c.broken, `"v"`)
	}
}

func TestRulesFollowTheTimeZone(t *testing.T) {
	fields := field("ts", `"timestamp"`, true, "") + "," +
		field("day", `"date"`, true, `"delta.generationExpression":"CAST(ts AS DATE)"`)
	defined := tt.Define(t, blobtest.NewMemory(), fields, map[string]string{"delta.constraints.late": "hour(ts) = 19"})
	row := []arrow.Array{arrowtest.Array(t, "timestamp", `["2024-01-02T03:00Z"]`), nil}
	must.Get(must.Get(defined.RulesIn(time.FixedZone("", -8*3600))).Enforce(row, []int{0}))
	arrowtest.Equal(t, arrowtest.Values(row[1]), []string{`"2024-01-01"`})
}

func TestChecksGeneratedColumnsAndDefaults(t *testing.T) {
	rules := rulesOf(t, map[string]string{"delta.constraints.cap": "total <= most"},
		field("a", `"long"`, true, `"delta.invariants":"{\"expression\":{\"expression\":\"a > 0\"}}"`),
		field("b", `"long"`, true, `"CURRENT_DEFAULT":"42"`),
		field("total", `"long"`, true, `"delta.generationExpression":"a + b"`),
		field("most", `"long"`, true, ""),
		field("note", `"long"`, true, ""))
	for written, want := range map[int][]int{0: {1, 3}, 2: {0, 1, 3}, 3: {2}, 4: nil} {
		if got := rules.Needs([]int{written}); !slices.Equal(got, want) {
			t.Errorf("writing %d needs %v, want %v", written, got, want)
		}
	}
	row := func(columns ...string) (arrays []arrow.Array) {
		for _, values := range columns {
			if arrays = append(arrays, nil); values != "" {
				arrays[len(arrays)-1] = arrowtest.Array(t, "int64", values)
			}
		}
		return arrays
	}
	update := row("[1,2]", "[10,20]", "", "[99,99]", "")
	if generated := must.Get(rules.Enforce(update, []int{0})); !slices.Equal(generated, []int{2}) {
		t.Fatalf("generated %v", generated)
	}
	arrowtest.Equal(t, arrowtest.Values(update[2]), []string{"11", "22"})
	if generated := must.Get(rules.Enforce(row("", "", "", "", "[1]"), []int{4})); generated != nil {
		t.Fatalf("an unrelated update generated %v", generated)
	}
	_, err := rules.Enforce(row("[1,null]", "[1,1]", "", "[9,9]", "[0,0]"), []int{0, 1, 3, 4})
	wantBrokenRow(t, err, 1, "invariant", "a > 0")
	_, err = rules.Enforce(row("[1,2]", "[1,20]", "", "[9,9]", ""), []int{1})
	wantBrokenRow(t, err, 1, `"cap"`, "total=22")
	_, err = rules.Enforce(row("[1,2]", "[1,1]", "[2,4]", "[9,9]", ""), []int{2})
	wantBrokenRow(t, err, 1, `"total"`, "--exclude")
	arrowtest.Equal(t, arrowtest.Values(must.Get(rules.Defaults()[1].Eval(expr.Input{Rows: 2}))), []string{"42", "42"})
}

func TestRuleThatWeCannotEvaluateStopsWritesOnly(t *testing.T) {
	ruled := tt.Define(t, blobtest.NewMemory(), field("a", `"string"`, true, ""),
		map[string]string{"delta.constraints.odd": "soundex(a) = 'A1'"})
	must.Fail(t, ruled.CheckWritable(), errs.Unsupported, `"odd"`, "checkConstraints")
	must.Succeed(ruled.CheckRearrangeable())
}
