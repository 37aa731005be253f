package spark

import (
	"maps"
	"slices"
	"strings"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table"
)

// rulesMayFollowZone reports whether a generated column, a default or a constraint may depend on the time zone: it
// is on a timestamp, names one, or asks for today's date.
func rulesMayFollowZone(t *table.Table) bool {
	rules, words := slices.Collect(maps.Values(t.Constraints)), []string{"current_", "now(", "timestamp"}
	for _, field := range t.Schema.Fields() {
		rules = append(rules, field.Generated, field.Default, field.Invariant)
		if !value.IsZoned(field.Type) {
			continue
		}
		if field.Generated != "" || field.Default != "" {
			return true
		}
		words = append(words, strings.ToLower(field.Path[len(field.Path)-1]))
	}
	text := strings.ToLower(strings.Join(rules, "\n"))
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
