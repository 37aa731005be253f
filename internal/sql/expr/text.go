package expr

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"
)

// asText converts a value of a primitive type for joining.
func (c *checker) asText(n *node) *node { return c.convert(n, textType) }

func (c *checker) concat(args ...*node) *node {
	t := textType
	if len(args) > 1 && args[0].typ.ID() == arrow.BINARY && args[1].typ.ID() == arrow.BINARY {
		t = args[0].typ
	}
	return c.apply("concat", t, func(args []vector) (vector, error) {
		parts := stringsOf(args)
		return writeRows(args[0].n, anyNull(args), func(dst []byte, i int) []byte {
			for _, part := range parts {
				dst = append(dst, part[i]...)
			}
			return dst
		}), nil
	}, each(args, func(arg *node) *node { return c.convert(arg, t) })...)
}

// joinWith is concat_ws, which passes over nulls.
func (c *checker) joinWith(args []*node) *node {
	return c.add(&node{op: "concat_ws", typ: textType, args: each(args, c.asText), seesNulls: true,
		kernel: func(args []vector) (vector, error) {
			parts := stringsOf(args)
			return writeRows(args[0].n, args[0].nulls, func(dst []byte, i int) []byte {
				separator := ""
				for p := 1; p < len(parts); p++ {
					if !args[p].isNull(i) {
						dst, separator = append(append(dst, separator...), parts[p][i]...), parts[0][i]
					}
				}
				return dst
			}), nil
		}})
}

func stringsOf(args []vector) [][]string {
	parts := make([][]string, len(args))
	for i, arg := range args {
		parts[i] = arg.values.([]string)
	}
	return parts
}

// changeCase is lower or upper, by Unicode's full mapping, in which ß becomes SS.
func (c *checker) changeCase(op string, arg *node) *node {
	first, newCaser := byte('A'), cases.Lower
	if op == "upper" {
		first, newCaser = 'a', cases.Upper
	}
	return c.apply(op, textType, func(args []vector) (vector, error) {
		caser := newCaser(language.Und) // it has state, so batches cannot share one
		return writing(func(dst []byte, s string) []byte {
			start := len(dst)
			dst = append(dst, s...)
			for i, b := range dst[start:] {
				if b >= utf8.RuneSelf {
					dst, _, _ = transform.Append(caser, dst[:start], []byte(s)) // casing has no errors
					break
				}
				dst[start+i] ^= byte(bit(b-first < 26)) << 5
			}
			return dst
		})(args)
	}, c.string(arg))
}

// trimming makes a function that takes spaces, and only those, off a text.
func trimming(name string, trim func(s, cutset string) string) function {
	return function{name, 1, 1, func(c *checker, args []*node) *node {
		return c.apply(name, textType, unary(func(s string) string { return trim(s, " ") }), c.string(args[0]))
	}}
}

func textTest(name string, test func(s, part string) bool) function {
	return function{name, 2, 2, func(c *checker, args []*node) *node {
		return c.apply(name, boolType, binary(test), each(args, c.string)...)
	}}
}

func (c *checker) length(arg *node) *node {
	if arg.typ.ID() == arrow.BINARY {
		return c.apply("length", intType, unary(func(s string) int64 { return int64(len(s)) }), arg)
	}
	return c.apply("length", intType, unary(func(s string) int64 { return int64(utf8.RuneCountInString(s)) }),
		c.string(arg))
}

// substring counts characters from 1, or from the end if its start is negative.
func (c *checker) substring(text, start, count *node) *node {
	return c.apply("substring", textType, func(args []vector) (vector, error) {
		texts, starts, counts := args[0].values.([]string), args[1].values.([]int64), args[2].values.([]int64)
		return perRow(args, func(i int) (string, string) {
			s, from := texts[i], max(starts[i]-1, 0)
			if starts[i] < 0 {
				from = int64(utf8.RuneCountInString(s)) + starts[i]
			}
			s = s[offsetOf(s, from):]
			return s[:offsetOf(s, counts[i]+min(from, 0))], ""
		})
	}, c.string(text), c.convert(c.integer(start), intType), c.convert(c.integer(count), intType))
}

// offsetOf returns the bytes that the first n characters take.
func offsetOf(s string, n int64) int {
	if n < int64(len(s)) {
		for offset := range s {
			n--
			if n < 0 {
				return offset
			}
		}
	}
	return len(s)
}

func (c *checker) right(text, count *node) *node {
	return c.apply("right", textType, binary(func(s string, n int64) string {
		return s[offsetOf(s, int64(utf8.RuneCountInString(s))-n):]
	}), c.string(text), c.convert(c.integer(count), intType))
}

func (c *checker) replace(args []*node) *node {
	return c.apply("replace", textType, func(args []vector) (vector, error) {
		parts := stringsOf(args)
		return perRow(args, func(i int) (string, string) {
			if parts[1][i] == "" {
				return parts[0][i], ""
			}
			return strings.ReplaceAll(parts[0][i], parts[1][i], parts[2][i]), ""
		})
	}, each(args, c.string)...)
}

// splitPart counts parts from 1, or from the end. A part that the text lacks is empty.
func (c *checker) splitPart(args []*node) *node {
	return c.apply("split_part", textType, func(args []vector) (vector, error) {
		texts, numbers := stringsOf(args[:2]), args[2].values.([]int64)
		return perRow(args, func(i int) (string, string) {
			parts, n := []string{texts[0][i]}, int(numbers[i])
			if texts[1][i] != "" {
				parts = strings.Split(texts[0][i], texts[1][i])
			}
			if n < 0 {
				n += len(parts) + 1
			}
			if n < 1 || n > len(parts) {
				return "", unless(numbers[i] != 0, "asks for part 0, but split_part counts from 1")
			}
			return parts[n-1], ""
		})
	}, c.string(args[0]), c.string(args[1]), c.convert(c.integer(args[2]), intType))
}

// stringOrNumber takes a number as its text.
func (c *checker) stringOrNumber(n *node) *node {
	if isNumber(n.typ) {
		return c.asText(n)
	}
	return c.string(n)
}

// padding makes lpad or rpad, which also cut a text that is too long.
func padding(name string) function {
	const longest = 10_000
	tooLong := fmt.Sprintf("asks for more than the limit of %d characters", longest)
	k := func(args []vector) (vector, error) {
		texts, lengths, pads := args[0].values.([]string), args[1].values.([]int64), args[2].values.([]string)
		return perRow(args, func(i int) (string, string) {
			s, pad, missing := texts[i], pads[i], int(lengths[i])-utf8.RuneCountInString(texts[i])
			switch {
			case missing <= 0 || pad == "":
				return s[:offsetOf(s, lengths[i])], ""
			case lengths[i] > longest:
				return "", tooLong
			}
			width := utf8.RuneCountInString(pad)
			filling := strings.Repeat(pad, missing/width) + pad[:offsetOf(pad, int64(missing%width))]
			if name == "lpad" {
				return filling + s, ""
			}
			return s + filling, ""
		})
	}
	return function{name, 2, 3, func(c *checker, args []*node) *node {
		args = append(args, c.literal(textType, " "))
		length := c.convert(c.integer(args[1]), intType)
		n := &node{op: name, typ: textType, kernel: k, addedBytes: longest}
		if constant, ok := length.value.(int64); ok {
			n.addedBytes = int(min(max(constant, 0), longest))
		}
		n.args = []*node{c.stringOrNumber(args[0]), length, c.stringOrNumber(args[2])}
		return c.add(n)
	}}
}
