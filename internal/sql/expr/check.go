package expr

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
)

// maxSize bounds the work for one row. Forms such as between use an argument twice, so that nesting them doubles it.
const maxSize = 100_000

// checker turns a parsed expression into nodes. It gives up by calling fail.
type checker struct {
	Scope
	text string
	at   syntax.Span // of the part being checked
	// unreadable is the first error of Scope.Readable.
	unreadable error
}

func (c *checker) fail(at syntax.Span, format string, args ...any) {
	syntax.Fail(c.text, at, format, args...)
}

func (c *checker) check(tree *syntax.Node) *node {
	defer func(outer syntax.Span) { c.at = outer }(c.at)
	c.at = tree.Span
	checked := *c.checkForm(tree)
	checked.at, checked.text = tree.Span, c.text[tree.From:tree.To]
	return &checked
}

func (c *checker) checkForm(tree *syntax.Node) *node {
	switch tree.Kind {
	case syntax.Name:
		return c.name(tree.Path)
	case syntax.Null:
		return c.literal(arrow.Null, nil)
	case syntax.Boolean:
		return c.literal(boolType, tree.Text == "true")
	case syntax.Bytes:
		return c.literal(arrow.BinaryTypes.Binary, tree.Text)
	case syntax.Text:
		return untyped(c.literal(textType, tree.Text))
	case syntax.Number:
		t, v, ok := parseNumber(tree.Text)
		if !ok {
			c.fail(c.at, "the number has over %d digits, or is too large", value.MaxDigits)
		}
		return untyped(c.literal(t, v))
	case syntax.Typed:
		return c.constant(c.lossless(c.check(tree.Args[0]), c.parseType(tree.Text)))
	case syntax.Cast:
		arg := c.check(tree.Args[0])
		result := *c.convert(arg, c.parseType(tree.Text))
		result.untyped, result.logical = false, nil
		if arg.untyped && isText(arg.typ) {
			return c.constant(&result)
		}
		return &result
	case syntax.TryCast:
		return c.tryCast(c.check(tree.Args[0]), c.parseType(tree.Text))
	case syntax.Interval:
		return c.duration(tree)
	case syntax.Call:
		return c.call(tree)
	}
	return c.operator(tree)
}

func (c *checker) checkAll(trees []*syntax.Node) []*node {
	args := make([]*node, len(trees))
	for i, tree := range trees {
		args[i] = c.check(tree)
	}
	return args
}

func (c *checker) operator(tree *syntax.Node) *node {
	op := tree.Text
	if (op == "+" || op == "-") && tree.Args[1].Kind == syntax.Interval {
		return c.addInterval(c.check(tree.Args[0]), tree.Args[1], op == "-")
	}
	args := c.checkAll(tree.Args)
	switch op {
	case OpAnd, OpOr:
		return c.logic(op, args...)
	case OpNot:
		return c.not(args[0])
	case OpIsNull:
		return c.isNull(args[0])
	case OpIn:
		return c.in(args[0], args[1:])
	case "between":
		return c.logic(OpAnd, c.compare(">=", args[0], args[1]), c.compare("<=", args[0], args[2]))
	case "case of":
		for i := 1; i < len(args)-1; i += 2 {
			args[i] = c.compare("=", args[0], args[i])
		}
		return c.choice(args[1:]...)
	case OpCase:
		return c.choice(args...)
	case OpSubscript:
		return c.subscript(args[0], args[1])
	case "||":
		return c.concat(args...)
	case "+", "-", "*", "/", "%":
		return c.arithmetic(op, args[0], args[1])
	}
	return c.compare(op, args[0], args[1])
}

func (c *checker) parseType(name string) arrow.DataType {
	t, err := parse.Type(name)
	if err != nil {
		c.fail(c.at, "%v", err)
	}
	return t
}

func (c *checker) literal(t arrow.DataType, v value.Value) *node {
	return c.add(&node{op: OpLiteral, typ: t, value: v})
}

// literalAt returns a literal that stands for another node.
func (c *checker) literalAt(n *node, t arrow.DataType, v value.Value) *node {
	return &node{op: OpLiteral, typ: t, value: v, at: n.at, text: n.text, size: 1}
}

func untyped(n *node) *node {
	n.untyped = true
	return n
}

// apply returns a node that is null where an argument is.
func (c *checker) apply(op string, t arrow.DataType, k kernel, args ...*node) *node {
	return c.add(&node{op: op, typ: t, kernel: k, args: args})
}

// applyMonotonic is apply for a function that keeps the order of its first argument.
func (c *checker) applyMonotonic(op string, t arrow.DataType, k kernel, args ...*node) *node {
	return c.add(&node{op: op, typ: t, kernel: k, args: args, monotonic: true})
}

// add completes a node, and folds it if it is constant. One that fails is left for the rows that reach it, if any.
func (c *checker) add(n *node) *node {
	if n.text == "" {
		n.at, n.text = c.at, c.text[c.at.From:c.at.To]
	}
	n.size = 1
	for _, arg := range n.args {
		n.size += arg.size
	}
	if n.size > maxSize {
		c.fail(c.at, "the expression has more than the limit of %d operations", maxSize)
	}
	if len(n.args) == 0 || slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.isLiteral() }) {
		return n
	}
	result, err := n.eval(selection{n: 1})
	if err != nil || classOf(n.typ) == nestedClass && !result.isNull(0) {
		return n
	}
	return c.literalAt(n, n.typ, result.at(0))
}

// constant reports at once the failure of a conversion of a literal.
func (c *checker) constant(n *node) *node {
	if _, err := n.eval(selection{n: 1}); err != nil {
		if failed, ok := errors.AsType[*cast.RowError](err); ok {
			c.fail(n.at, "the value %s", failed.Reason)
		}
		c.fail(n.at, "%v", err)
	}
	return n
}
