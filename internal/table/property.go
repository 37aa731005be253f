package table

import (
	"slices"
	"strconv"
	"strings"
)

// PropertyForm is the values that a table property may have.
type PropertyForm struct {
	// Description completes the advice "give ...".
	Description string
	Accepts     func(text string) bool
}

// OneOf is the form of a property that is one of some words.
func OneOf(words ...string) PropertyForm {
	return PropertyForm{"one of " + strings.Join(words, ", "), func(text string) bool {
		return slices.Contains(words, text)
	}}
}

// NumberFrom is the form of an integer of so many bits.
func NumberFrom(least int64, bits int) PropertyForm {
	return PropertyForm{"a whole number from " + strconv.FormatInt(least, 10), func(text string) bool {
		n, err := strconv.ParseInt(text, 10, bits)
		return err == nil && n >= least
	}}
}
