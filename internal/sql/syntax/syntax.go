// Package syntax parses SQL expressions and merge clauses. It knows nothing of columns or types.
package syntax

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"mergeinsert/internal/column/batch"
)

// The limits of one expression or clause.
const (
	MaxLength = 1 << 20
	MaxDepth  = 256
)

// Span is a range of bytes of the text.
type Span struct{ From, To int }

// Kind is the form of a Node.
type Kind int

// The kinds of node, each with what its Text holds.
const (
	Name     Kind = iota // nothing; see Path
	Null                 // nothing
	Boolean              // "true" or "false"
	Number               // the digits, with any sign, point and exponent
	Text                 // the text, unescaped
	Bytes                // the bytes
	Typed                // the type of a literal such as date '2026-01-01'
	Interval             // the unit; the argument is the count
	Cast                 // the type
	TryCast              // the type
	Operator             // the operator, in one spelling
	Call                 // the function, in lower case
)

// Node is a parsed expression. The arguments of the operator "case" are pairs of condition and value, then the value
// of its else; those of "case of" have the subject before them. The operator "[]" is both a[i] and, with a text,
// a[i].field.
type Node struct {
	Span
	Kind Kind
	Text string
	Path []Part
	Args []*Node

	depth int
}

// Part is one name of a dotted path.
type Part struct {
	Span
	Name   string
	Quoted bool
}

// Error is a fault at a place in a text.
type Error struct {
	Text    string
	At      Span
	Problem string
}

// Error returns one line: the problem, then the text around it with the place marked.
func (e *Error) Error() string {
	const context = 40
	before := e.Text[:e.At.From]
	if len(before) > context {
		before = "..." + strings.ToValidUTF8(before[len(before)-context:], "")
	}
	place, after := Shorten(e.Text[e.At.From:e.At.To]), Shorten(e.Text[e.At.To:])
	return printable(fmt.Sprintf("%s (in: %s»%s«%s)", e.Problem, before, place, after))
}

// Shorten returns the start of a text, safe to print in a message.
func Shorten(text string) string { return printable(batch.Shorten(text)) }

func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Fail abandons the work on a text. The function that began the work defers Catch.
func Fail(text string, at Span, format string, args ...any) {
	panic(&Error{Text: text, At: at, Problem: fmt.Sprintf(format, args...)})
}

// Catch turns a call of Fail into an error.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case *Error:
		*err = caught
	default:
		panic(caught)
	}
}

// QuoteName returns a name as an expression has to write it.
func QuoteName(name string) string {
	first, _ := utf8.DecodeRuneInString(name)
	if name != "" && !unicode.IsDigit(first) && wordLength(name) == len(name) && !isReserved(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func isReserved(word string) bool {
	switch strings.ToLower(word) {
	case "and", "or", "not", "in", "is", "between", "like", "case", "when", "then", "else", "if", "null", "true",
		"false":
		return true
	}
	return false
}
