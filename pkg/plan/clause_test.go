package plan

import (
	"reflect"
	"strings"
	"testing"

	"mergeinsert/pkg/errs"
)

func TestParseClause(t *testing.T) {
	for text, want := range map[string]Clause{
		" UPDATE ":                 {Action: Update},
		"update-all if changed":    {Action: Update, If: "changed"},
		"insert-all":               {Action: Insert},
		"do-nothing":               {Action: Ignore},
		"keep if (a) or b = ' if'": {Action: Ignore, If: "(a) or b = ' if'"},
		`update set *, s."a,b" = if(x, 1, 2), c = 'x, y' if (z)`: {
			Action: Update, SetAll: true, If: "(z)", Set: []Assignment{{`s."a,b"`, "if(x, 1, 2)"}, {"c", "'x, y'"}},
		},
	} {
		got, err := ParseClause(text)
		if again, _ := ParseClause(got.String()); err != nil || !reflect.DeepEqual(got, want) ||
			!reflect.DeepEqual(again, want) {
			t.Errorf("%s: got %#v, %v; then %#v", text, got, err, again)
		}
	}
	for text, want := range map[string]string{
		"":                     "expected an action",
		"updat":                `did you mean "update"?`,
		"update where a > 1":   `"set" or "if" (in: update »where« a > 1)`,
		"delete set a = 1":     "»set«",
		"update set a":         `expected "="`,
		"update set a = 1, if": `expected "="`,
		"update if":            "expected a value",
	} {
		if _, err := ParseClause(text); err == nil || errs.KindOf(err) != errs.Usage ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
