package expr

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// Term is a part of a checked expression, as a translator for another engine needs it. Every conversion is spelled
// out, so the arguments have the types that the operation takes.
type Term struct {
	// Op is one of the Op constants, or the name of an operator or function.
	Op   string
	Type arrow.DataType
	Args []*Term
	// Text is what the user wrote.
	Text string
	// Needs names what the result depends on besides the arguments, such as a flag, or is empty.
	Needs string
	// Value is that of a literal, and Members are the constants of an in.
	Value   value.Value
	Members []value.Value
	// Side and Column say which column is read, and Fields which field below it.
	Side   Side
	Column int
	Fields []string
}

// Term returns the whole expression.
func (e *Expr) Term() *Term { return e.root.term() }

// Origin names where the expression came from, for messages.
func (e *Expr) Origin() string { return cmp.Or(e.origin, "expression") }

func (n *node) term() *Term {
	t := &Term{Op: n.op, Type: n.typ, Text: n.text, Needs: n.needs, Value: n.value, Members: n.members}
	if n.column != nil {
		t.Side, t.Column, t.Fields = n.column.side, n.column.index[0], n.column.path[1:]
	}
	for _, arg := range n.args {
		t.Args = append(t.Args, arg.term())
	}
	return t
}
