// Package names matches the names that users write to the ones that exist.
package names

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
)

// Find returns the index of name: the exact match, else the only match ignoring case, else -1.
func Find(known []string, name string) int {
	if i := slices.Index(known, name); i >= 0 {
		return i
	}
	sameIgnoringCase := func(other string) bool { return strings.EqualFold(other, name) }
	i := slices.IndexFunc(known, sameIgnoringCase)
	if i >= 0 && slices.ContainsFunc(known[i+1:], sameIgnoringCase) {
		return -1
	}
	return i
}

// Of returns the names of fields.
func Of(fields []arrow.Field) []string {
	list := make([]string, len(fields))
	for i, field := range fields {
		list[i] = field.Name
	}
	return list
}

// Hint ends a message about an unknown name: with the nearest known one, or else with a list of them.
func Hint(known []string, name string) string {
	if nearest, ok := Nearest(known, name); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(known) == 0 {
		return "there are none"
	}
	return "choose from " + List(known)
}

// List quotes names for a message, and leaves out the end of a long list.
func List(list []string) string {
	const most = 12
	quoted := make([]string, 0, most+1)
	for _, name := range list[:min(len(list), most)] {
		quoted = append(quoted, fmt.Sprintf("%q", name))
	}
	if len(list) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(list)-most))
	}
	return strings.Join(quoted, ", ")
}

// Nearest returns the known name that name is most likely a misspelling of.
func Nearest(known []string, name string) (string, bool) {
	const longest = 200
	typed := []rune(strings.ToLower(name))
	nearest, limit, found := "", len(typed)/3+2, false
	for _, candidate := range known {
		if len(typed) > longest || len(candidate) > longest {
			continue
		}
		if d := editDistance(typed, []rune(strings.ToLower(candidate))); d < limit && d < len(typed) {
			nearest, limit, found = candidate, d, true
		}
	}
	return nearest, found
}

// IsMistyped reports whether name is one slip of the finger away from a known name. Names that are very short, or
// that differ only in a number, are often that close on purpose.
func IsMistyped(known []string, name string) bool {
	const shortest = 4
	nearest, found := Nearest(known, name)
	a, b := strings.ToLower(name), strings.ToLower(nearest)
	sameButForDigits := slices.Equal(strings.FieldsFunc(a, unicode.IsDigit), strings.FieldsFunc(b, unicode.IsDigit))
	return found && max(len(a), len(b)) >= shortest && !sameButForDigits && editDistance([]rune(a), []rune(b)) <= 1
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b []rune) int {
	twoBack, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range a {
		current[0] = i + 1
		for j := range b {
			substitution := previous[j]
			if a[i] != b[j] {
				substitution++
			}
			current[j+1] = min(substitution, previous[j+1]+1, current[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				current[j+1] = min(current[j+1], twoBack[j-1]+1)
			}
		}
		twoBack, previous, current = previous, current, twoBack
	}
	return previous[len(b)]
}

// Match returns, for each name, its position among the known ones or -1. No two names get the same position,
// and an exact match goes before one that ignores case.
func Match(known, wanted []string) []int {
	exact := make(map[string]int, len(known))
	for i, name := range known {
		exact[name] = i
	}
	found, taken := slices.Repeat([]int{-1}, len(wanted)), make([]bool, len(known))
	for i, name := range wanted {
		if at, ok := exact[name]; ok {
			found[i], taken[at] = at, true
		}
	}
	for i, name := range wanted {
		if found[i] < 0 {
			if at := Find(known, name); at >= 0 && !taken[at] {
				found[i], taken[at] = at, true
			}
		}
	}
	return found
}
