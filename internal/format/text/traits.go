package text

import (
	"bytes"
	"math/bits"

	"mergeinsert/internal/column/batch"
)

// Traits is what the values of a column were seen to hold while it was read. It saves passes over the column.
type Traits uint32

// The traits. The higher bits say which spellings of null occur.
const (
	// hasValue is a value that is not null, and hasText one that is not empty either.
	hasValue Traits = 1 << iota
	hasText
	hasComma
	hasPoint
	// hasOtherThanISO is a value that could be a date, but does not start as 2024-01-31 does.
	hasOtherThanISO
	// These are the kinds of JSON value; a column of CSV has none.
	hasString
	hasNumber
	hasBoolean
	hasNested
	// These say what the column's file is delimited by, which hints at the decimal mark.
	amongCommas
	amongSemicolons

	// hasQuotedNull is a spelling of null in quotes, in a file whose quotes mark text.
	hasQuotedNull

	firstSpelling

	jsonKinds = hasString | hasNumber | hasBoolean | hasNested
)

// nullSpellings are what databases, spreadsheets and data frames write for null. They are null in a column of any
// type but text.
var nullSpellings = [...]string{`\N`, "NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "None", "NaT", "<NA>"}

const longestSpelling = 4

// SpellsNull reports whether a value is one of those spellings.
func SpellsNull(value string) bool { return spellingOf(value) != 0 }

// spellingOf returns the trait of a spelling of null, or 0.
func spellingOf[T string | []byte](value T) Traits {
	if maySpellNull(value) {
		for i, spelling := range &nullSpellings {
			if string(value) == spelling {
				return firstSpelling << i
			}
		}
	}
	return 0
}

func maySpellNull[T string | []byte](value T) bool {
	return len(value) >= 2 && len(value) <= longestSpelling &&
		(value[0]|('a'-'A') == 'n' || value[0] == '\\' || value[0] == '#' || value[0] == '<')
}

// IsNested reports whether some value is a JSON object or array.
func (t Traits) IsNested() bool { return t&hasNested != 0 }

// HasFloats reports whether the values are JSON numbers, some with a point.
func (t Traits) HasFloats() bool { return t&(jsonKinds|hasPoint) == hasNumber|hasPoint }

// nullSpelling returns the first spelling of null among the traits, or "".
func (t Traits) nullSpelling() string {
	if t < firstSpelling {
		return ""
	}
	return nullSpellings[bits.TrailingZeros32(uint32(t/firstSpelling))]
}

// TraitsOf returns the traits of one value.
func TraitsOf(value string) Traits {
	column := textBuilder{data: []byte(value)}
	column.end()
	return traitsOf(&column)
}

func traitsOf(column *textBuilder) Traits {
	traits := hasValue
	if len(column.data) > 0 {
		traits |= hasText
	}
	if bytes.IndexByte(column.data, ',') >= 0 {
		traits |= hasComma
	}
	if bytes.IndexByte(column.data, '.') >= 0 {
		traits |= hasPoint
	}
	if bytes.IndexByte(column.data, 'N') >= 0 || bytes.IndexByte(column.data, 'n') >= 0 {
		for i, end := range column.offsets[1:] {
			if start := column.offsets[i]; uint32(end-start-2) <= longestSpelling-2 {
				traits |= spellingOf(column.data[start:end])
			}
		}
	}
	if !allStartAsISO(column) {
		traits |= hasOtherThanISO
	}
	return traits
}

// allStartAsISO reports whether no value depends on the order of dates. Those as short as a null are no dates.
func allStartAsISO(column *textBuilder) bool {
	for i, end := range column.offsets[1:] {
		value := batch.View(column.data[column.offsets[i]:end])
		if len(value) > longestSpelling && (!isISO(value) || pastDigits(value, 0) != len("2024")) {
			return false
		}
	}
	return true
}
