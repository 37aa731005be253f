package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
)

// Reading is how a column of text is to be read.
type Reading struct {
	Type    arrow.DataType
	Options cast.Options
	// Refusal says why the column cannot be read, and Warning what the user should know. Either is about Example if
	// that has a value.
	Refusal, Warning string
	Example          Example
}

// Settle concludes the surveys of the text columns of one source. What a column leaves open, its neighbours may show.
func Settle(surveys []*Survey) []Reading {
	var all scalars
	for _, s := range surveys {
		if s.goal == findMark || s.scalars.allNumbers() && !s.scalars.numbers.codes {
			all.numbers.merge(&s.scalars.numbers)
		}
		if s.goal == findOrder || s.scalars.allMoments() {
			all.moments.merge(&s.scalars.moments)
		}
	}
	readings := make([]Reading, len(surveys))
	var nulls Traits
	for i, s := range surveys {
		if readings[i] = s.conclude(&all); !isText(readings[i].Type) {
			nulls |= s.question.Traits
		}
	}
	for i, s := range surveys {
		if isText(readings[i].Type) {
			readings[i].doubtNulls(s.question.Traits, nulls)
		}
	}
	return readings
}

func (s *Survey) conclude(neighbours *scalars) Reading {
	q, own := s.question, &s.scalars
	r := Reading{Type: q.Wanted, Options: q.Options}
	if s.goal == findMark || own.allNumbers() && !own.numbers.codes {
		r.settleMark(q, &own.numbers, &neighbours.numbers)
	}
	if mixed := own.moments.provesDayFirst && own.moments.provesMonthFirst; !mixed {
		r.Options.DateOrder = cmp.Or(q.Options.DateOrder, own.moments.provenOrder(), neighbours.moments.provenOrder())
	}
	switch {
	case s.goal == findFields && s.nested.tooWide:
		r.Type = arrow.Null
		r.Refusal = fmt.Sprintf("its objects have more than %d different keys; with --column-type, make it text or a map such as map<string,string>", MaxFields)
	case s.goal == findFields:
		r.Type = keepVerbatim(s.nested.dataType(q.Options), q.Verbatim)
	case r.Type != nil:
	case q.Traits&HasValue == 0:
		r.Type = arrow.Null
	case q.Traits&(HasString|HasNumber) == HasString|HasNumber:
		r.Type, r.Warning = arrow.BinaryTypes.String, "it has both numbers and strings, so it is text; --column-type gives it another type"
	default:
		r.Type = own.dataType(r.Options)
		r.doubtText(own)
	}
	return r
}

func (r *Reading) settleMark(q Question, own, neighbours *numbers) {
	mark, inferred := &r.Options.DecimalMark, q.Wanted == nil
	switch {
	case q.Traits&HasNumber != 0:
		*mark = '.'
	case *mark != 0:
	case inferred && own.provesComma && (own.provesPoint || q.Traits&(AmongCommas|HasPoint) == AmongCommas):
		// "1,2" in a file of commas may well be a list.
		r.Type = arrow.BinaryTypes.String
		r.Warning = `it is text, as its commas may not be decimal marks; if they are, pass --decimal-mark ","`
	case own.provesPoint != own.provesComma || own.eitherWay.Value == "":
		*mark = own.provenMark()
	case !own.provesPoint && neighbours.provenMark() != 0 && (neighbours.provesPoint || q.Traits&(AmongCommas|HasComma) != AmongCommas):
		*mark = neighbours.provenMark()
	case own.provesPoint || q.Traits&(HasComma|AmongSemicolons) != 0:
		r.Refusal, r.Example = parse.ErrAmbiguousNumber.Error(), own.eitherWay
	}
}

// doubtText speaks up where a few values keep a column from having a type.
func (r *Reading) doubtText(own *scalars) {
	if own.texts == 0 || own.texts > own.typed() || own.numbers.codes {
		return
	}
	r.Example = own.firstText
	if own.texts == 1 && labelsTotals(r.Example.Value) {
		r.Refusal = "looks like the label of a row of totals; remove the row, or make the column text with --column-type"
		return
	}
	r.Warning = "makes the whole column text; if that is wrong, see --null-text and --column-type"
}

func labelsTotals(value string) bool {
	return slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.ToLower(strings.TrimSuffix(value, ":")))
}

// doubtNulls deals with a spelling of null in a text column, given those that are null in other columns.
func (r *Reading) doubtNulls(own, elsewhere Traits) {
	const fromDatabases = firstSpelling | firstSpelling<<1
	if spelling := (own & elsewhere).NullSpelling(); spelling != "" {
		r.Example = Example{}
		r.Refusal = fmt.Sprintf(`it has %s, which is null in other columns but may be text here; pass --null-text '%[1]s' to make it null, `+
			`and quote it in the file where it is text`, spelling)
	} else if spelling := (own & fromDatabases).NullSpelling(); spelling != "" && r.Warning == "" && r.Refusal == "" {
		r.Warning = fmt.Sprintf("%s is kept as text; pass --null-text '%[1]s' if it stands for null", spelling)
	}
}

// Parse converts text with these traits to a stored type, or returns a *cast.RowError.
func Parse(values *array.String, traits Traits, to arrow.DataType, options cast.Options) (arrow.Array, error) {
	if traits&HasNumber != 0 {
		options.DecimalMark = '.'
	}
	if traits >= firstSpelling && !isText(to) {
		values = withoutSpelledNulls(values)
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

func withoutSpelledNulls(values *array.String) *array.String {
	data := values.Data()
	valid, nulls := make([]byte, (data.Offset()+values.Len()+7)/8), 0
	for i := range values.Len() {
		if values.IsNull(i) || spellingOf(values.Value(i)) != 0 {
			nulls++
		} else {
			bitutil.SetBit(valid, data.Offset()+i)
		}
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), data.Buffers()[1], data.Buffers()[2]}
	return array.NewStringData(array.NewData(data.DataType(), values.Len(), buffers, nil, nulls, data.Offset()))
}
