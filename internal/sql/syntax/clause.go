package syntax

import (
	"strings"

	"mergeinsert/internal/column/names"
)

// Clause is a merge clause, cut into its parts. Each part has been parsed, and is kept as it was written.
type Clause struct {
	// Action is update, insert, delete, ignore or fail.
	Action string
	SetAll bool
	Set    []Assignment
	If     string
}

// Assignment is one "column = value" of a clause.
type Assignment struct{ Column, Value string }

// ParseClause reads ACTION [set [*,] COLUMN = VALUE, ...] [if CONDITION].
func ParseClause(text string) (clause Clause, err error) {
	defer Catch(&err)
	p := newParser(text, false)
	clause.Action = p.action()
	expected := `"if"`
	if clause.Action == "update" || clause.Action == "insert" {
		expected = `"set" or "if"`
		if p.accept("set") {
			p.assignments(&clause)
			expected = `an operator, a comma or "if"`
		}
	}
	if p.accept("if") {
		clause.If = p.written(func() { p.expression() })
		expected = "an operator"
	}
	p.finish(expected)
	return clause, nil
}

// ParseAssignments reads COLUMN = VALUE, ...
func ParseAssignments(text string) (set []Assignment, err error) {
	defer Catch(&err)
	p := newParser(text, false)
	for more := true; more; more = p.accept(",") {
		set = append(set, p.assignment())
	}
	p.finish("an operator or a comma")
	return set, nil
}

func (p *parser) action() string {
	at := p.token.Span
	word := strings.ToLower(p.written(func() {
		for p.advance(); p.token.is("-") && p.token.From == p.previous.To; p.advance() {
			p.advance()
		}
	}))
	at.To = p.previous.To
	word = strings.ReplaceAll(word, "_", "-")
	switch word {
	case "update", "insert", "delete", "ignore", "fail":
		return word
	case "update-all", "insert-all":
		return strings.TrimSuffix(word, "-all")
	case "do-nothing", "keep":
		return "ignore"
	}
	p.fail(at, "expected an action; %s", names.Hint([]string{"update", "insert", "delete", "ignore", "fail"}, word))
	return ""
}

func (p *parser) assignments(clause *Clause) {
	for more := true; more; more = p.accept(",") {
		if p.accept("*") {
			clause.SetAll = true
			continue
		}
		clause.Set = append(clause.Set, p.assignment())
	}
}

func (p *parser) assignment() Assignment {
	column := p.written(func() { p.path() })
	p.expect("=")
	return Assignment{Column: column, Value: p.written(func() { p.expression() })}
}

// written returns the text that read consumes.
func (p *parser) written(read func()) string {
	from := p.token.From
	read()
	return p.text[from:p.previous.To]
}
