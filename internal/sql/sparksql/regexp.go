package sparksql

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"unicode"
)

// Regexp quotes a valid RE2 pattern as a Java one that matches the same texts. The two read $, the dot, classes and
// flags differently, so all of these are spelled out.
func Regexp(pattern string) string {
	parsed, _ := syntax.Parse(pattern, syntax.Perl)
	return Text(java(parsed))
}

func java(r *syntax.Regexp) string {
	const word = "[0-9A-Za-z_]"
	const boundary = "(?<=" + word + ")(?!" + word + ")|(?<!" + word + ")(?=" + word + ")"
	parts := make([]string, len(r.Sub))
	for i, sub := range r.Sub {
		parts[i] = java(sub)
	}
	lazy := ""
	if r.Flags&syntax.NonGreedy != 0 {
		lazy = "?"
	}
	switch r.Op {
	case syntax.OpLiteral:
		for _, c := range r.Rune {
			ranges := []rune{c, c}
			folds := r.Flags&syntax.FoldCase != 0
			for other := unicode.SimpleFold(c); folds && other != c; other = unicode.SimpleFold(other) {
				ranges = append(ranges, other, other)
			}
			parts = append(parts, class(ranges))
		}
		return strings.Join(parts, "")
	case syntax.OpCharClass, syntax.OpNoMatch:
		return class(r.Rune)
	case syntax.OpConcat:
		return strings.Join(parts, "")
	case syntax.OpCapture:
		return "(" + parts[0] + ")"
	case syntax.OpRepeat:
		return "(?:" + parts[0] + ")" + strings.Replace(fmt.Sprintf("{%d,%d}", r.Min, r.Max), "-1", "", 1) + lazy
	case syntax.OpAlternate:
		return "(?:" + strings.Join(parts, "|") + ")"
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest:
		repeat := map[syntax.Op]string{syntax.OpStar: "*", syntax.OpPlus: "+", syntax.OpQuest: "?"}[r.Op]
		return "(?:" + parts[0] + ")" + repeat + lazy
	}
	return map[syntax.Op]string{
		syntax.OpAnyCharNotNL: `[^\n]`, syntax.OpAnyChar: `(?s:.)`,
		syntax.OpBeginLine: `(?<![^\n])`, syntax.OpEndLine: `(?![^\n])`,
		syntax.OpBeginText: `\A`, syntax.OpEndText: `\z`,
		syntax.OpWordBoundary: "(?:" + boundary + ")", syntax.OpNoWordBoundary: "(?!" + boundary + ")",
	}[r.Op]
}

// class takes the first and the last character of each range.
func class(ranges []rune) string {
	if len(ranges) == 0 {
		return "(?!)"
	}
	out := []byte{'['}
	for i := 0; i < len(ranges); i += 2 {
		out = fmt.Appendf(out, `\x{%x}`, ranges[i])
		if ranges[i+1] != ranges[i] {
			out = fmt.Appendf(out, `-\x{%x}`, ranges[i+1])
		}
	}
	return string(out) + "]"
}
