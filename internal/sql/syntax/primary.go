package syntax

import (
	"encoding/hex"
	"strings"
)

func (p *parser) primary() *Node {
	first := p.token
	from, word := first.From, strings.ToLower(first.text)
	switch {
	case first.kind == numberToken:
		return p.number(from, "")
	case first.kind == textToken:
		return p.node(from, Text, p.advance().text)
	case p.accept("("):
		inner := p.expression()
		p.expect(")")
		inner.Span = Span{from, p.previous.To}
		return inner
	case p.accept("null"):
		return p.node(from, Null, "")
	case p.accept("true", "false"):
		return p.node(from, Boolean, word)
	case p.accept("case"):
		return p.choice(from)
	case first.kind == wordToken:
		if n := p.afterWord(from, word); n != nil {
			return n
		}
	}
	if first.kind != quotedToken && (first.kind != wordToken || isReserved(word)) {
		p.fail(first.Span, "expected a value or a column")
	}
	path := p.path()
	name := p.node(from, Name, "")
	name.Path = path
	return name
}

// afterWord reads the forms that begin with a word that could also name a column. It returns nil for a column.
func (p *parser) afterWord(from int, word string) *Node {
	switch next := p.peek(); {
	case next.is("(") && (word == "if" || !isReserved(word)):
		p.advance()
		p.advance()
		return p.call(from, word)
	case word == "interval" && (next.kind == textToken || next.kind == numberToken):
		p.advance()
		return p.interval(from)
	case next.kind != textToken:
	case p.accept("date", "timestamp", "timestamp_ntz", "timestamp_ltz"):
		return p.node(from, Typed, strings.TrimSuffix(word, "_ltz"), p.primary())
	case p.accept("x"):
		decoded, err := hex.DecodeString(p.advance().text)
		if err != nil {
			p.fail(next.Span, "expected pairs of hexadecimal digits")
		}
		return p.node(from, Bytes, string(decoded))
	}
	return nil
}

func (p *parser) number(from int, sign string) *Node {
	digits := p.advance()
	number := p.node(from, Number, sign+digits.text)
	if digits.suffix == "" || digits.suffix == "decimal" {
		return number
	}
	return p.node(from, Cast, digits.suffix, number)
}

func (p *parser) path() []Part {
	var path []Part
	for more := true; more; more = p.accept(".") {
		if p.token.kind != wordToken && p.token.kind != quotedToken {
			p.fail(p.token.Span, "expected a name; one with odd characters goes in double quotes")
		}
		name := p.advance()
		path = append(path, Part{Span: name.Span, Name: name.text, Quoted: name.kind == quotedToken})
		p.checkDepth(len(path))
	}
	return path
}

// call reads the arguments of a function and the closing bracket.
func (p *parser) call(from int, name string) *Node {
	kind := Call
	var args []*Node
	switch {
	case name == "cast", name == "try_cast":
		args = []*Node{p.expression()}
		p.expect("as")
		kind = Cast
		if name == "try_cast" {
			kind = TryCast
		}
		name = p.typeName()
	case name == "extract":
		name = strings.ToLower(p.advance().text)
		p.expect("from")
		args = []*Node{p.expression()}
		if name == "second" { // SQL's keeps the fraction, and second() does not
			p.fail(Span{from, p.previous.To}, "extract does not take second; use second(...)")
		}
	case !p.token.is(")"):
		args = p.list()
		for _, word := range []string{"from", "for"} {
			if strings.HasPrefix(name, "substr") && p.accept(word) {
				args = append(args, p.expression())
			}
		}
	}
	p.expect(")")
	return p.node(from, kind, name, args...)
}

// typeName reads a word and what it holds in brackets, such as decimal(6,1) or array<int>.
func (p *parser) typeName() string {
	if p.token.kind != wordToken {
		p.fail(p.token.Span, "expected a type")
	}
	name := p.advance()
	if name.is("double") && p.accept("precision") {
		return name.text
	}
	if p.token.is("(") || name.is("array", "list", "map", "struct") {
		for open := 0; p.token.kind != endToken; {
			if p.token.is("(", "<") {
				open++
			} else if p.token.is(")", ">") {
				open--
			}
			p.advance()
			if open <= 0 {
				break
			}
		}
	}
	return p.text[name.From:p.previous.To]
}

// interval reads 7 days, '7' day or '7 days'.
func (p *parser) interval(from int) *Node {
	count, unit, _ := strings.Cut(strings.TrimSpace(p.advance().text), " ")
	if unit == "" && p.token.kind == wordToken {
		unit = p.advance().text
	}
	unit = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(unit)), "s")
	return p.node(from, Interval, unit, p.node(from, Number, count))
}

// choice reads what follows "case".
func (p *parser) choice(from int) *Node {
	operator := "case"
	var args []*Node
	if !p.token.is("when") {
		operator, args = "case of", []*Node{p.expression()}
	}
	p.expect("when")
	for more := true; more; more = p.accept("when") {
		args = append(args, p.expression())
		p.expect("then")
		args = append(args, p.expression())
	}
	if p.accept("else") {
		args = append(args, p.expression())
	} else {
		args = append(args, p.node(from, Null, ""))
	}
	p.expect("end")
	return p.node(from, Operator, operator, args...)
}
