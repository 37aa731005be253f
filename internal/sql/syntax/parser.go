package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Parse reads an expression. With spark, double quotes hold text, a backslash escapes, and a number may end in a type.
func Parse(text string, spark bool) (tree *Node, err error) {
	defer Catch(&err)
	p := newParser(text, spark)
	tree = p.expression()
	p.finish("an operator")
	return tree, nil
}

// ParsePath reads the name of a column, or a path with dots.
func ParsePath(text string) (path []Part, err error) {
	defer Catch(&err)
	p := newParser(text, false)
	path = p.path()
	p.finish("a dot; a name with odd characters goes in double quotes")
	return path, nil
}

type parser struct {
	lexer
	token, previous token
	depth           int
}

func newParser(text string, spark bool) *parser {
	p := &parser{lexer: lexer{text: text, spark: spark}}
	if len(text) > MaxLength {
		p.fail(Span{MaxLength, len(text)}, "the text is longer than the limit of %d bytes", MaxLength)
	}
	if !utf8.ValidString(text) {
		p.fail(Span{0, len(text)}, "the text is not UTF-8")
	}
	p.advance()
	return p
}

func (p *parser) advance() token {
	p.previous, p.token = p.token, p.next(p.token)
	return p.previous
}

// peek returns the token after the current one.
func (p *parser) peek() token {
	ahead := p.lexer
	return ahead.next(p.token)
}

func (t token) is(options ...string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) &&
		slices.ContainsFunc(options, func(option string) bool { return strings.EqualFold(option, t.text) })
}

func (p *parser) accept(options ...string) bool {
	if !p.token.is(options...) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.fail(p.token.Span, "expected %q", word)
	}
}

func (p *parser) finish(expected string) {
	if p.token.kind != endToken {
		p.fail(p.token.Span, "expected the end, or %s", expected)
	}
}

// node returns a node that spans from an offset to the last token read.
func (p *parser) node(from int, kind Kind, text string, args ...*Node) *Node {
	n := &Node{Span: Span{from, p.previous.To}, Kind: kind, Text: text, Args: args}
	for _, arg := range args {
		n.depth = max(n.depth, arg.depth+1)
	}
	p.checkDepth(n.depth)
	return n
}

func (p *parser) checkDepth(depth int) {
	if depth > MaxDepth {
		p.fail(p.previous.Span, "the expression nests deeper than the limit of %d levels", MaxDepth)
	}
}

func (p *parser) nested(parse func() *Node) *Node {
	p.checkDepth(p.depth)
	p.depth++
	defer func() { p.depth-- }()
	return parse()
}

func (p *parser) expression() *Node {
	return p.nested(func() *Node {
		return p.chain("or", func() *Node { return p.chain("and", p.negation) })
	})
}

// chain keeps a run of ands or ors flat, so that its length does not count as depth.
func (p *parser) chain(word string, operand func() *Node) *Node {
	from := p.token.From
	args := []*Node{operand()}
	for p.accept(word) {
		args = append(args, operand())
	}
	if len(args) == 1 {
		return args[0]
	}
	return p.node(from, Operator, word, args...)
}

func (p *parser) negation() *Node {
	from := p.token.From
	if p.accept("not", "!") {
		return p.node(from, Operator, "not", p.nested(p.negation))
	}
	left := p.comparison()
	for p.accept("is") {
		left = p.test(from, left)
	}
	return left
}

// test reads what follows "is".
func (p *parser) test(from int, left *Node) *Node {
	negated := p.accept("not")
	switch {
	case p.accept("null", "unknown"):
		left = p.node(from, Operator, "is null", left)
	case p.token.is("true", "false"):
		left = p.node(from, Operator, "<=>", left, p.primary())
	case p.accept("distinct"):
		p.expect("from")
		left, negated = p.node(from, Operator, "<=>", left, p.concatenation()), !negated
	default:
		p.fail(p.token.Span, `expected "null", "true", "false" or "distinct from"`)
	}
	return p.negateIf(negated, left)
}

func (p *parser) negateIf(negated bool, n *Node) *Node {
	if negated {
		return p.node(n.From, Operator, "not", n)
	}
	return n
}

func (p *parser) comparison() *Node {
	from := p.token.From
	left := p.concatenation()
	if p.accept("=", "==", "!=", "<>", "<", "<=", ">", ">=", "<=>") {
		operator := p.previous.text
		switch operator {
		case "==":
			operator = "="
		case "<>":
			operator = "!="
		}
		return p.node(from, Operator, operator, left, p.concatenation())
	}
	negated := p.accept("not")
	switch {
	case p.accept("in"):
		p.expect("(")
		items := p.list()
		p.expect(")")
		left = p.node(from, Operator, "in", append([]*Node{left}, items...)...)
	case p.accept("between"):
		low := p.concatenation()
		p.expect("and")
		left = p.node(from, Operator, "between", left, low, p.concatenation())
	case p.accept("like", "ilike"):
		operator, args := strings.ToLower(p.previous.text), []*Node{left}
		args = append(args, p.concatenation())
		if p.accept("escape") {
			args = append(args, p.primary())
		}
		left = p.node(from, Call, operator, args...)
	case p.accept("rlike", "regexp"):
		left = p.node(from, Call, "rlike", left, p.concatenation())
	case negated:
		p.fail(p.token.Span, `expected "in", "between" or "like"`)
	}
	return p.negateIf(negated, left)
}

func (p *parser) list() []*Node {
	items := []*Node{p.expression()}
	for p.accept(",") {
		items = append(items, p.expression())
	}
	return items
}

func (p *parser) concatenation() *Node { return p.leftToRight(p.sum, "||") }
func (p *parser) sum() *Node           { return p.leftToRight(p.product, "+", "-") }
func (p *parser) product() *Node       { return p.leftToRight(p.signed, "*", "/", "%") }

func (p *parser) leftToRight(operand func() *Node, operators ...string) *Node {
	from := p.token.From
	left := operand()
	for p.accept(operators...) {
		operator := p.previous.text
		left = p.node(from, Operator, operator, left, operand())
	}
	return left
}

func (p *parser) signed() *Node {
	from := p.token.From
	var operand *Node
	switch {
	case p.token.is("-", "+") && p.peek().kind == numberToken: // the least bigint has no positive twin
		operand = p.number(from, p.advance().text)
	case p.accept("-"):
		return p.node(from, Call, "negative", p.nested(p.signed))
	case p.accept("+"):
		return p.node(from, Call, "positive", p.nested(p.signed))
	default:
		operand = p.primary()
	}
	for {
		switch {
		case p.accept("::"):
			operand = p.node(from, Cast, p.typeName(), operand)
		case p.accept("["):
			index := p.expression()
			p.expect("]")
			operand = p.node(from, Operator, "[]", operand, index)
		case operand.Kind != Number && p.accept("."):
			for _, part := range p.path() {
				operand = p.node(from, Operator, "[]", operand, p.node(part.From, Text, part.Name))
			}
		default:
			return operand
		}
	}
}
