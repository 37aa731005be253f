package text

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// Reading is how a column of text is to be read.
type Reading struct {
	Type arrow.DataType
	// Refusal says why the column cannot be read, and Warning what the user should know. Either is about Example if
	// that has a value.
	Refusal, Warning string
	Example          Example
}

// Notation is how one file writes the numbers, dates or bytes of a column. A part that does not matter may be zero.
type Notation struct {
	DecimalMark  byte
	DateOrder    string
	EscapedBytes bool
}

// Settle returns the notation of each column of one file; a survey may be nil. What a column leaves open, its
// neighbours in that file may show.
func Settle(surveys []*Survey) []Notation {
	var neighbours scalars
	for _, s := range surveys {
		if s != nil && s.hasNumbers() {
			neighbours.numbers.merge(&s.scalars.numbers)
		}
		if s != nil && s.hasDatetimes() {
			neighbours.datetimes.merge(&s.scalars.datetimes)
		}
	}
	notations := make([]Notation, len(surveys))
	for i, s := range surveys {
		if s == nil {
			continue
		}
		if s.hasNumbers() {
			notations[i].DecimalMark, s.doubt = s.settleMark(&neighbours.numbers)
		}
		if s.goal == findSpelling {
			notations[i].EscapedBytes, s.doubt = s.bytes.settle()
		}
		if own := &s.scalars.numbers; notations[i].DecimalMark == ',' {
			own.withPoint = own.withComma
		}
		if own := &s.scalars.datetimes; s.hasDatetimes() && (!own.provesDayFirst || !own.provesMonthFirst) {
			notations[i].DateOrder = cmp.Or(own.provenOrder(), neighbours.datetimes.provenOrder())
		}
	}
	return notations
}

func (s *Survey) hasNumbers() bool {
	return s.goal == findMark || s.scalars.allNumbers() && !s.scalars.numbers.codes
}

func (s *Survey) hasDatetimes() bool { return s.goal == findOrder || s.scalars.allDatetimes() }

// settleMark returns the decimal mark of a column in one file, or else what speaks against reading it as numbers.
func (s *Survey) settleMark(neighbours *numbers) (byte, *Reading) {
	q, own := s.question, &s.scalars.numbers
	// Points are taken for thousands separators only in a file that is plainly European.
	mayBeGrouped := q.Traits&(hasComma|amongSemicolons) != 0
	switch {
	case q.Traits&hasNumber != 0:
		return '.', nil
	case q.Options.DecimalMark != 0:
		return q.Options.DecimalMark, nil
	case q.Wanted == nil && own.provesComma && (own.provesPoint || q.Traits&(amongCommas|hasPoint) == amongCommas):
		// "1,2" in a file of commas may well be a list.
		return 0, &Reading{
			Type:    arrow.BinaryTypes.String,
			Warning: `it is text, as its commas may not be decimal marks; if they are, pass --decimal-mark ","`,
		}
	case own.provesPoint != own.provesComma || own.eitherWay.Value == "":
		return own.provenMark(), nil
	case own.provesPoint:
	case neighbours.provenMark() == '.' || neighbours.provenMark() == ',' && mayBeGrouped:
		return neighbours.provenMark(), nil
	case !mayBeGrouped && (q.Traits&amongCommas != 0 || neighbours.provenMark() == 0):
		return '.', nil
	}
	return 0, &Reading{Refusal: parse.ErrAmbiguousNumber.Error(), Example: own.eitherWay}
}

// Conclude returns the reading of each text column of a source, from surveys that have seen all its files.
func Conclude(surveys []*Survey) []Reading {
	readings := make([]Reading, len(surveys))
	var nulls Traits
	for i, s := range surveys {
		readings[i] = s.conclude()
		if !takesAnyText(readings[i].Type, s.question.Options) && !value.IsVariant(readings[i].Type) {
			nulls |= s.question.Traits
		}
	}
	for i, s := range surveys {
		if takesAnyText(readings[i].Type, s.question.Options) {
			readings[i].doubtNulls(s.question.Traits, nulls)
		}
	}
	return readings
}

func (s *Survey) conclude() (r Reading) {
	q := s.question
	if s.doubt != nil && (q.Wanted != nil || s.hasNumbers()) {
		r = *s.doubt
	}
	r.Type = cmp.Or(r.Type, q.Wanted)
	switch {
	case s.goal == findFields && s.nested.tooWide:
		r.Type = arrow.Null
		r.Refusal = fmt.Sprintf("its objects have more than %d different keys; with --column-type, make it text or a "+
			"map such as map<string,string>", MaxFields)
	case s.goal == findFields:
		r.Type = keepVerbatim(s.nested.dataType(q.Options), q.Verbatim)
	case r.Type != nil:
	case q.Traits&hasValue == 0:
		r.Type = arrow.Null
	case q.Traits&(hasString|hasNumber) == hasString|hasNumber && !s.scalars.hasTotals():
		r.Type = arrow.BinaryTypes.String
		r.Warning = "it has both numbers and strings, so it is text; --column-type gives it another type"
	default:
		r.Type = s.scalars.dataType(q.Options)
		r.doubtText(&s.scalars)
	}
	return r
}

// doubtText speaks up where a few values keep a column from having a type.
func (r *Reading) doubtText(own *scalars) {
	if own.texts == 0 || own.texts > own.typed() || own.numbers.codes {
		return
	}
	r.Example = own.firstText
	if own.hasTotals() {
		r.Refusal = "looks like the label of a row of totals; remove the row, " +
			"or make the column text with --column-type"
		return
	}
	r.Warning = "makes the whole column text; if that is wrong, see --null-text and --column-type"
}

// hasTotals reports whether the only text is the label of a row of totals.
func (s *scalars) hasTotals() bool { return s.texts == 1 && labelsTotals(s.firstText.Value) }

func labelsTotals(value string) bool {
	return isOneOf(strings.ToLower(strings.TrimSuffix(value, ":")), []string{"total", "totals", "grand total", "sum"})
}

// doubtNulls deals with a spelling of null in a text column, given those that are null in other columns.
func (r *Reading) doubtNulls(own, elsewhere Traits) {
	const fromDatabases = firstSpelling | firstSpelling<<1
	shared, likely := (own & elsewhere).nullSpelling(), (own & fromDatabases).nullSpelling()
	switch {
	case shared != "":
		r.Example = Example{}
		r.Refusal = fmt.Sprintf("it has %s, which is null in other columns but may be text here; "+
			"pass --null-text '%[1]s' to make it null, and quote it in the file where it is text", shared)
	case likely != "" && own&hasQuotedNull == 0 && r.Warning == "" && r.Refusal == "":
		r.Warning = fmt.Sprintf("%s is kept as text; pass --null-text '%[1]s' if it stands for null", likely)
	}
}

// Parse converts text from one file, where it has these traits, to a stored type, or returns a *cast.RowError.
func Parse(values *array.String, traits Traits, to arrow.DataType, options cast.Options) (arrow.Array, error) {
	if traits&hasNumber != 0 {
		options.DecimalMark = '.'
	}
	if traits >= firstSpelling && !takesAnyText(to, options) {
		values = withoutSpelledNulls(values, value.IsVariant(to))
	}
	parsed, err := cast.To(values, to, options)
	switch bad, ok := errors.AsType[*cast.RowError](err); {
	case !ok || bad.Field != "":
	case labelsTotals(bad.Value): // as null, it would merge the totals as a row
		bad.Reason += "; if this is a row of totals, remove it, and otherwise convert the value with --derive"
	case mayMeanNull(bad.Value):
		bad.Reason += "; if it stands for null, name it with --null-text"
	}
	return parsed, err
}

func mayMeanNull(value string) bool {
	return len(value) <= len("(missing)") && !strings.ContainsAny(value, "123456789{[")
}

// withoutSpelledNulls leaves the null of JSON as it is if the values are JSON.
func withoutSpelledNulls(values *array.String, isJSON bool) *array.String {
	data := values.Data()
	valid, nulls := make([]byte, (data.Offset()+values.Len()+7)/8), 0
	for i := range values.Len() {
		if values.IsNull(i) || spellingOf(values.Value(i)) != 0 && (!isJSON || values.Value(i) != "null") {
			nulls++
		} else {
			bitutil.SetBit(valid, data.Offset()+i)
		}
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), data.Buffers()[1], data.Buffers()[2]}
	return array.NewStringData(array.NewData(data.DataType(), values.Len(), buffers, nil, nulls, data.Offset()))
}
