package syntax

import (
	"strings"
	"testing"
)

func outline(n *Node) string {
	parts := []string{n.Text}
	if n.Kind == Name {
		parts = nil
		for _, part := range n.Path {
			parts = append(parts, QuoteName(part.Name))
		}
		return strings.Join(parts, ".")
	}
	if len(n.Args) == 0 {
		return n.Text
	}
	for _, arg := range n.Args {
		parts = append(parts, outline(arg))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestPrecedenceAndNames(t *testing.T) {
	for text, want := range map[string]string{
		"a or not b = 1 and c or d":      "(or a (and (not (= b 1)) c) d)",
		"a - b - c * -d || e":            "(|| (- (- a b) (* c (negative d))) e)",
		"a between 1 and 2 and b <> .5":  "(and (between a 1 2) (!= b .5))",
		"a = b is not null":              "(not (is null (= a b)))",
		"source.3d.1e5 + 3d + 1e5":       `(+ (+ source."3d"."1e5" "3d") 1e5)`,
		"`a``b`.\"c\"\"d\".case":         "\"a`b\".\"c\"\"d\".\"case\"",
		"date > date '1' and interval":   "(and (> date (date 1)) interval)",
		"cast(end as map<int,array<x>>)": "(map<int,array<x>> end)",
	} {
		if tree, err := Parse(text, false); err != nil || outline(tree) != want {
			t.Errorf("%s: got %v, %v; want %s", text, outline(tree), err, want)
		}
	}
}

func TestErrorsPointAtThePlace(t *testing.T) {
	deep := "deeper than the limit of 256"
	for text, want := range map[string]string{
		"":                              "expected a value or a column (in: »«)",
		"a b > 1":                       "a »b« > 1",
		"a < b < c":                     "a < b »<« c",
		"a = 'open":                     "closing ' is missing (in: a = »'open«)",
		"(a":                            `expected ")"`,
		"case when a then b":            `expected "end"`,
		"a and and b":                   "a and »and« b",
		"1.5x":                          "neither a number nor a name",
		"\xff":                          "not UTF-8",
		strings.Repeat("(", 100_000):    deep,
		strings.Repeat("not ", 100_000): deep,
		strings.Repeat("- ", 100_000):   deep,
		strings.Repeat("1+", 100_000):   deep,
		strings.Repeat("1", 1<<20+1):    "longer than the limit",
	} {
		if _, err := Parse(text, false); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("%s: got %v, want %s", Shorten(text), err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"update set *, s.a = case when x then 1 end, `a b` = -1.5e3 if changed", "do-nothing if a not in ('x', \"y\")",
		`x'00' || '\u00e9\ud83d\ude00\101' /* c */ -- d`, "cast(a as decimal(1,0))::date - interval '1' day",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, spark := range []bool{false, true} {
			if _, err := Parse(text, spark); err != nil && strings.ContainsAny(err.Error(), "\n\r\x1b") {
				t.Errorf("the error is not one plain line: %q", err)
			}
		}
		if path, err := ParsePath(QuoteName(text)); err == nil && (len(path) != 1 || path[0].Name != text) {
			t.Errorf("the name came back as %v", path)
		}
		clause, err := ParseClause(text)
		if err != nil {
			_ = err.Error() // must not panic
		} else if _, err := Parse(clause.If, false); clause.If != "" && err != nil {
			t.Errorf("the condition does not parse alone: %v", err)
		}
	})
}
