package expr

import (
	"strings"
	"unicode/utf8"
)

// pattern is that of a like: the parts between its % signs. In a part, anyCharacter stands for an underscore.
type pattern []string

const anyCharacter = "\xff" // never in UTF-8

const badEscape = "has an escape character that is not before %, _ or itself"

func parsePattern(text string, escape rune) (p pattern, ok bool) {
	var part []byte
	escaped := false
	for _, r := range text {
		switch {
		case escaped && r != '%' && r != '_' && r != escape:
			return nil, false
		case escaped:
			part, escaped = utf8.AppendRune(part, r), false
		case r == escape:
			escaped = true
		case r == '%':
			p, part = append(p, string(part)), part[:0]
		case r == '_':
			part = append(part, anyCharacter...)
		default:
			part = utf8.AppendRune(part, r)
		}
	}
	return append(p, string(part)), !escaped
}

// matches takes each part at its first place, which is never worse than a later one, so it does not backtrack.
func (p pattern) matches(s string) bool {
	s, ok := cutPart(s, p[0])
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	for _, part := range p[1 : len(p)-1] {
		s, ok = findPart(s, part)
		if !ok {
			return false
		}
	}
	last := p[len(p)-1]
	if !strings.Contains(last, anyCharacter) {
		return strings.HasSuffix(s, last)
	}
	_, ok = cutPart(s[offsetOf(s, int64(utf8.RuneCountInString(s)-utf8.RuneCountInString(last))):], last)
	return ok
}

// cutPart returns what follows a part at the start of a text.
func cutPart(s, part string) (string, bool) {
	for {
		fixed, rest, more := strings.Cut(part, anyCharacter)
		after, ok := strings.CutPrefix(s, fixed)
		if !ok || !more || after == "" {
			return after, ok && !more
		}
		_, size := utf8.DecodeRuneInString(after)
		s, part = after[size:], rest
	}
}

// findPart returns what follows the first match of a part.
func findPart(s, part string) (string, bool) {
	if !strings.Contains(part, anyCharacter) {
		_, after, ok := strings.Cut(s, part)
		return after, ok
	}
	for offset := range s {
		if after, ok := cutPart(s[offset:], part); ok {
			return after, true
		}
	}
	return "", false
}

// like takes a text, a pattern and perhaps an escape character.
func (c *checker) like(args []*node) *node {
	escape := `\`
	if len(args) > 2 {
		escape = c.constantText(args[2])
		if utf8.RuneCountInString(escape) != 1 {
			c.fail(args[2].at, "expected one character")
		}
	}
	mark, _ := utf8.DecodeRuneInString(escape)
	n := &node{op: OpLike, typ: boolType,
		args: []*node{c.string(args[0]), c.string(args[1]), c.literal(textType, escape)}}
	if text, isConstant := n.args[1].value.(string); isConstant {
		p, ok := parsePattern(text, mark)
		if !ok {
			c.fail(args[1].at, "the pattern %s", badEscape)
		}
		n.kernel = unary(p.matches)
		n.prefix, _, _ = strings.Cut(p[0], anyCharacter)
		return c.add(n)
	}
	n.kernel = checkedBinary(func(s, text string) (bool, string) {
		p, ok := parsePattern(text, mark)
		return ok && p.matches(s), unless(ok, badEscape)
	})
	return c.add(n)
}
