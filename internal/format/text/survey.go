package text

import (
	"cmp"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
)

// Past this many values that are only text, and more than the rest, a column is plainly text.
const plainlyText = 16

// Question is a column of text, and what is known of it before its values are looked at.
type Question struct {
	// Wanted is the type that the column must get, or nil if it is to be inferred.
	Wanted arrow.DataType
	Traits Traits
	// Options has what the flags gave.
	Options cast.Options
	// Verbatim has the paths of fields that stay text instead of being inferred; an empty one is the column itself.
	Verbatim [][]string
	// Opaque has the paths of fields that stay text even if they are nested, since the caller knows their types.
	Opaque [][]string
}

// Example is a value and where it is.
type Example struct {
	Value string
	Part  int
	Row   int64
}

func (e Example) with(value string) Example {
	e.Value = strings.Clone(value[:min(len(value), 60)])
	return e
}

// Survey finds what a question leaves open: the type, the fields of structs, or the notation.
type Survey struct {
	question Question
	goal     goal
	scalars  scalars
	bytes    byteSpellings
	nested   *shape
	// doubt is the first reason that a file gave against how the column's numbers or bytes are read.
	doubt *Reading
}

type goal int

const (
	nothing goal = iota
	findType
	findFields
	findMark
	findOrder
	findSpelling
)

// NewSurvey returns the survey of a column in all files, which has seen no value.
func NewSurvey(q Question) *Survey {
	if q.Traits&hasNested == 0 && hasEmptyPath(q.Verbatim) || q.Traits&hasNested != 0 && hasEmptyPath(q.Opaque) {
		q.Wanted = arrow.BinaryTypes.String
	}
	return newSurvey(q, q.goal())
}

// ForFile returns a survey of the column in one file, where it has these traits. That is nil if there is nothing to
// find there. Settle comes before it is merged into s.
func (s *Survey) ForFile(traits Traits) *Survey {
	q, goal := s.question, s.goal
	q.Traits = traits
	if q.Wanted != nil {
		goal = q.goal()
	}
	if goal == nothing || goal != findMark && s.Done() {
		return nil
	}
	return newSurvey(q, goal)
}

func newSurvey(q Question, goal goal) *Survey {
	s := &Survey{question: q, goal: goal}
	if s.goal == findFields {
		s.nested = &shape{wanted: q.Wanted, opaque: q.Opaque}
	}
	return s
}

func (q Question) goal() goal {
	kinds := q.Traits & jsonKinds
	switch {
	case q.Traits&hasText == 0:
		return nothing
	case q.Wanted == nil && kinds == hasNested, q.Wanted != nil && cast.Holds(q.Wanted, arrow.STRUCT):
		return findFields
	case q.Wanted == nil && kinds&hasNested == 0:
		return findType
	case q.Wanted == nil:
		return nothing
	case isNumber(q.Wanted) && q.Options.DecimalMark == 0 && kinds&hasNumber == 0 && q.Traits&(hasComma|hasPoint) != 0:
		return findMark
	case isDatetime(q.Wanted) && q.Options.DateOrder == "" && q.Traits&hasOtherThanISO != 0:
		return findOrder
	case q.Wanted.ID() == arrow.BINARY && takesAnyText(q.Wanted, q.Options):
		return findSpelling
	}
	return nothing
}

func isNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || arrow.IsDecimal(t.ID())
}

func isDatetime(t arrow.DataType) bool { return t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP }

// takesAnyText is IsText, but false for UUIDs and times of day, among which a spelling of null is null.
func takesAnyText(t arrow.DataType, options cast.Options) bool {
	return IsText(t) && (options.To == nil || IsText(options.To))
}

// IsText reports whether a stored type takes any text as it is.
func IsText(t arrow.DataType) bool { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }

// Done reports whether no further value can change the outcome.
func (s *Survey) Done() bool {
	switch s.goal {
	case findType:
		return s.scalars.plainlyText()
	case findFields:
		return s.nested.tooWide
	case findMark:
		// With one kind of separator, a number that disagrees with the proof is an error and never a misreading.
		return s.question.Traits&(hasComma|hasPoint) != hasComma|hasPoint && s.scalars.numbers.provenMark() != 0
	}
	return s.goal == nothing
}

// Add looks at values that start at a row of a part.
func (s *Survey) Add(values *array.String, part int, firstRow int64) {
	traits, order := s.question.Traits, s.question.Options.DateOrder
	onlyStrings := traits&jsonKinds == hasString
	if s.goal == findType && traits&hasQuotedNull != 0 {
		traits &= firstSpelling - 1 // the writer says that it is text
	}
	var walker scanner
	for i := 0; i < values.Len() && !s.Done(); i++ {
		if s.goal == findType {
			i = s.scalars.addUsual(values, i, !onlyStrings)
			if i == values.Len() {
				break
			}
		}
		value, at := values.Value(i), Example{Part: part, Row: firstRow + int64(i)}
		if value == "" || s.goal == findOrder && isISO(value) {
			continue
		}
		if value[0] <= ' ' || value[len(value)-1] <= ' ' {
			value = strings.TrimSpace(value)
		}
		switch {
		case value == "" || traits&spellingOf(value) != 0:
		case s.goal == findFields:
			walker.data, walker.at = append(walker.data[:0], value...), 0
			_ = s.nested.walk(&walker, s.nested, 0) // Parse reports what is not JSON
		case s.goal == findMark:
			s.scalars.numbers.add(value, at)
		case s.goal == findSpelling:
			s.bytes.add(values.Value(i), at)
		case s.goal == findOrder:
			s.scalars.datetimes.add(value, order)
		default:
			s.scalars.add(value, !onlyStrings, order, at)
		}
	}
}

// Merge adds a survey of later rows.
func (s *Survey) Merge(later *Survey) {
	s.scalars.merge(&later.scalars)
	s.bytes.merge(&later.bytes)
	s.doubt = cmp.Or(s.doubt, later.doubt)
	if s.nested != nil {
		s.nested.merge(later.nested, s.nested)
	}
}

// scalars counts the values of each kind.
type scalars struct {
	numbers             numbers
	datetimes           datetimes
	booleans, nonFinite int64
	texts               int64
	firstText           Example
}

// add counts a value. Unless it is free, it is known to be a string, and may only be a date or a time.
func (s *scalars) add(value string, free bool, order string, at Example) {
	switch {
	case s.datetimes.count > 0 && isISO(value) && s.datetimes.add(value, order):
	case free && isBoolean(value):
		s.booleans++
	case free && s.numbers.add(value, at):
	case free && isNonFinite(value):
		s.nonFinite++
	case pastDigits(value, 0) < len(value) && s.datetimes.add(value, order):
	default:
		s.texts++
		if s.texts == 1 {
			s.firstText = at.with(value)
		}
	}
}

// addUsual counts the values from a row on that are like those before them and plainly spelled, far quicker than
// add would. It returns the row at which it stopped.
func (s *scalars) addUsual(values *array.String, row int, free bool) int {
	texts := parse.TextsOf(values).From(row)
	switch {
	case s.datetimes.count > 0:
		return row + s.datetimes.addUsual(texts)
	case s.numbers.count > 0 && free:
		return row + s.numbers.addUsual(texts)
	case s.booleans > 0 && free:
		for ; row < values.Len() && isBoolean(values.Value(row)); row++ {
			s.booleans++
		}
	}
	return row
}

func isBoolean(value string) bool {
	return value == "true" || value == "false" || strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
}

func isNonFinite(value string) bool {
	f, err := parse.Float(value, 64, '.')
	return err == nil && (math.IsNaN(f) || math.IsInf(f, 0))
}

func (s *scalars) typed() int64 {
	return s.numbers.count + s.nonFinite + s.datetimes.count + s.booleans
}

func (s *scalars) plainlyText() bool { return s.texts > plainlyText && s.texts > s.typed() }

func (s *scalars) merge(other *scalars) {
	s.numbers.merge(&other.numbers)
	s.datetimes.merge(&other.datetimes)
	s.booleans, s.nonFinite, s.texts = s.booleans+other.booleans, s.nonFinite+other.nonFinite, s.texts+other.texts
	s.firstText = cmp.Or(s.firstText, other.firstText)
}

func (s *scalars) allNumbers() bool {
	return s.texts == 0 && s.numbers.count > 0 && s.numbers.count+s.nonFinite == s.typed()
}

func (s *scalars) allDatetimes() bool {
	return s.texts == 0 && s.datetimes.count > 0 && s.datetimes.count == s.typed()
}

func (s *scalars) dataType(options cast.Options) arrow.DataType {
	switch {
	case s.allNumbers():
		all := s.numbers
		if s.nonFinite > 0 {
			all.withPoint.floating = true
		}
		return all.dataType()
	case s.allDatetimes():
		return s.datetimes.dataType(options)
	case s.texts == 0 && s.booleans > 0 && s.booleans == s.typed():
		return arrow.FixedWidthTypes.Boolean
	}
	return arrow.BinaryTypes.String
}
