package transform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// Term is a transform of a column, as users write it: "region", "day(ts)" or "bucket(16,id)".
type Term struct {
	Transform
	// Column is a name, or the dotted path of a field.
	Column string
}

// ParseTerm reads a term. It takes Spark's plurals, and the width on either side of the column.
func ParseTerm(text string) (Term, error) {
	name, rest, opened := strings.Cut(text, "(")
	inside, closed := strings.CutSuffix(strings.TrimSpace(rest), ")")
	if !opened || !closed {
		return Term{Transform{Kind: Identity}, text}, nil
	}
	name = strings.TrimSpace(name)
	kind := Kind(strings.TrimSuffix(strings.ToLower(name), "s"))
	if !slices.Contains(kinds, kind) {
		known := make([]string, len(kinds))
		for i, kind := range kinds {
			known[i] = string(kind)
		}
		return Term{}, errs.Usage.Errorf("%q is neither a column nor a transform of one; %s", text,
			names.Hint(known, name))
	}
	if !kind.hasWidth() {
		return Term{Transform{Kind: kind}, strings.TrimSpace(inside)}, nil
	}
	digits, column, _ := strings.Cut(inside, ",")
	width, ok := parseWidth(digits)
	if last := strings.LastIndex(inside, ","); !ok && last >= 0 {
		column = inside[:last]
		width, ok = parseWidth(inside[last+1:])
	}
	column = strings.TrimSpace(column)
	if !ok || column == "" {
		return Term{}, errs.Usage.Errorf("%q needs a number above 0 and a column, as in %s(16,id)", text, kind)
	}
	return Term{Transform{kind, width}, column}, nil
}

func parseWidth(text string) (int32, bool) {
	width, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	return int32(width), err == nil && width > 0
}

// String returns the one spelling of the term.
func (t Term) String() string {
	switch {
	case t.Kind == Identity:
		return t.Column
	case t.Width > 0:
		return fmt.Sprintf("%s(%d,%s)", t.Kind, t.Width, t.Column)
	}
	return fmt.Sprintf("%s(%s)", t.Kind, t.Column)
}

// DefaultName returns what other writers call the partition field of the term.
func (t Term) DefaultName() string {
	switch t.Kind {
	case Identity:
		return t.Column
	case Truncate:
		return t.Column + "_trunc"
	case Void:
		return t.Column + "_null"
	}
	return t.Column + "_" + string(t.Kind)
}
