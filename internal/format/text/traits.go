package text

import (
	"bytes"
	"math/bits"
)

// Traits is what the values of a column were seen to hold while it was read. It saves passes over the column.
type Traits uint32

// The traits. The higher bits say which spellings of null occur.
const (
	// HasValue is a value that is not null, and HasText one that is not empty either.
	HasValue Traits = 1 << iota
	HasText
	HasComma
	HasPoint
	// These are the kinds of JSON value; a column of CSV has none.
	HasString
	HasNumber
	HasBoolean
	HasNested
	// These say what the column's file is delimited by, which hints at the decimal mark.
	AmongCommas
	AmongSemicolons

	firstSpelling

	jsonKinds = HasString | HasNumber | HasBoolean | HasNested
)

// nullSpellings are what databases, spreadsheets and data frames write for null. They are null in a column of any
// type but text.
var nullSpellings = [...]string{`\N`, "NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "None", "NaT", "<NA>"}

const longestSpelling = 4

// spellingOf returns the trait of a spelling of null, or 0.
func spellingOf[T string | []byte](value T) Traits {
	if len(value) < 2 || len(value) > longestSpelling {
		return 0
	}
	if c := value[0]; c == 'N' || c == 'n' || c == '\\' || c == '#' || c == '<' {
		for i, spelling := range &nullSpellings {
			if string(value) == spelling {
				return firstSpelling << i
			}
		}
	}
	return 0
}

// NullSpelling returns the first spelling of null among the traits, or "".
func (t Traits) NullSpelling() string {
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
	traits := HasValue
	if len(column.data) > 0 {
		traits |= HasText
	}
	if bytes.IndexByte(column.data, ',') >= 0 {
		traits |= HasComma
	}
	if bytes.IndexByte(column.data, '.') >= 0 {
		traits |= HasPoint
	}
	if bytes.IndexByte(column.data, 'N') >= 0 || bytes.IndexByte(column.data, 'n') >= 0 {
		for i, end := range column.offsets[1:] {
			if start := column.offsets[i]; end-start <= longestSpelling {
				traits |= spellingOf(column.data[start:end])
			}
		}
	}
	return traits
}
