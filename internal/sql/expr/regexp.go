package expr

import (
	"regexp"
	"unicode/utf8"
)

func (c *checker) regexp(pattern *node) *regexp.Regexp {
	compiled, err := regexp.Compile(c.constantText(pattern))
	if err != nil {
		c.fail(pattern.at, "%v", err)
	}
	return compiled
}

func (c *checker) rlike(text, pattern *node) *node {
	return c.apply("rlike", boolType, unary(c.regexp(pattern).MatchString), c.string(text), pattern)
}

// regexpExtract gives a group of the first match, by default the first, and else the empty text.
func (c *checker) regexpExtract(args []*node) *node {
	compiled := c.regexp(args[1])
	index := c.convert(c.integer(append(args, c.literal(intType, int64(1)))[2]), intType)
	group, ok := index.value.(int64)
	if !ok || group < 0 || int(group) > compiled.NumSubexp() {
		c.fail(index.at, "expected the number of a group as the third argument: from 0, the whole match, to %d",
			compiled.NumSubexp())
	}
	return c.apply("regexp_extract", textType, unary(func(s string) string {
		if groups := compiled.FindStringSubmatch(s); groups != nil {
			return groups[group]
		}
		return ""
	}), c.string(args[0]), args[1], index)
}

const badReplacement = `has a $ that is not before the number of a group, or ends in \; write \$ for a dollar sign`

func (c *checker) regexpReplace(args []*node) *node {
	compiled := c.regexp(args[1])
	// Go passes over an empty match right after another match, and Java does not. This finds one, given the character
	// before it.
	adjacent, err := regexp.Compile(`\A(?s:.)(?:` + compiled.String() + `)`)
	if err != nil {
		c.fail(args[1].at, "%v", err)
	}
	if constant, ok := args[2].value.(string); ok {
		if _, ok := appendReplacement(nil, "", constant, make([]int, 2+2*compiled.NumSubexp())); !ok {
			c.fail(args[2].at, "the replacement %s", badReplacement)
		}
	}
	return c.apply("regexp_replace", textType, func(args []vector) (vector, error) {
		parts := stringsOf(args)
		return perRow(args, func(i int) (string, string) {
			var out []byte
			var ok bool
			s, done := parts[0][i], 0
			for _, match := range compiled.FindAllStringSubmatchIndex(s, -1) {
				out, ok = appendReplacement(append(out, s[done:match[0]]...), s, parts[2][i], match)
				if !ok {
					return "", badReplacement
				}
				done = match[1]
				if _, size := utf8.DecodeLastRuneInString(s[match[0]:done]); size > 0 {
					if next := adjacent.FindStringSubmatchIndex(s[done-size:]); next != nil && next[1] == size {
						out, _ = appendReplacement(out, "", parts[2][i], make([]int, len(match)))
					}
				}
			}
			return string(append(out, s[done:]...)), ""
		})
	}, c.string(args[0]), args[1], c.string(args[2]))
}

// appendReplacement reads a replacement as Java does: $1 is a group, and a backslash escapes.
func appendReplacement(dst []byte, s, replacement string, match []int) (_ []byte, ok bool) {
	digitAt := func(i int) bool { return i < len(replacement) && replacement[i]-'0' <= 9 }
	for i := 0; i < len(replacement); i++ {
		switch replacement[i] {
		case '\\':
			i++
			if i == len(replacement) {
				return nil, false
			}
			dst = append(dst, replacement[i])
		case '$':
			start, group := i, 0
			for ; digitAt(i+1) && group*10+int(replacement[i+1]-'0') < len(match)/2; i++ {
				group = group*10 + int(replacement[i+1]-'0')
			}
			if i == start {
				return nil, false
			}
			if match[2*group] >= 0 {
				dst = append(dst, s[match[2*group]:match[2*group+1]]...)
			}
		default:
			dst = append(dst, replacement[i])
		}
	}
	return dst, true
}
