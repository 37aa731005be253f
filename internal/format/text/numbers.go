package text

import (
	"cmp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/parse"
)

const (
	maxPrecision  = 38
	int64Digits   = 18
	float64Digits = 15
	phoneDigits   = 7
)

// numbers is what the numbers of a column look like.
type numbers struct {
	count int64
	// withPoint and withComma are the numbers as read with each decimal mark. Once a file is settled, withPoint has
	// them as read with the mark of that file.
	withPoint, withComma extent
	// provesPoint and provesComma say that some number can only have that mark.
	provesPoint, provesComma bool
	// eitherWay is a number that each mark reads differently.
	eitherWay Example
	// codes says that some, such as 007, would lose something as a number.
	codes bool
}

// extent is what a type must hold.
type extent struct {
	whole, scale int
	// fraction is any number not written as an integer, and floating one that only a float can be.
	fraction, floating bool
	beyondInt64        bool
	beyondFloat64      bool
}

// add reports whether a value is a number.
func (n *numbers) add(value string, at Example) bool {
	if !n.addPlain(value) && !n.addSpelled(value, at) {
		return false
	}
	n.count++
	return true
}

// addUsual adds the first texts that need no closer look than addPlain gives, and returns how many they are.
func (n *numbers) addUsual(texts parse.Texts) int {
	count, integers, fractions := texts.UsualShapes(n.provesPoint)
	n.count += int64(count)
	n.withComma.whole = max(n.withComma.whole, integers)
	n.withPoint.merge(extent{whole: integers})
	n.withPoint.merge(extent{whole: fractions.Whole, scale: fractions.Scale, fraction: fractions.Whole > 0})
	return count
}

// addPlain is the fast path, for short integers and for decimals that can only have a point.
func (n *numbers) addPlain(value string) bool {
	digits := strings.TrimPrefix(value, "-")
	whole := pastDigits(digits, 0)
	switch {
	case whole == 0 || whole > float64Digits || whole > 1 && digits[0] == '0':
		return false
	case whole == len(digits):
		n.withPoint.whole, n.withComma.whole = max(n.withPoint.whole, whole), max(n.withComma.whole, whole)
		return true
	case !n.provesPoint || digits[whole] != '.' || pastDigits(digits, whole+1) < len(digits):
		return false
	}
	n.withPoint.add(value, '.', parse.Shape{Whole: whole, Scale: len(digits) - whole - 1})
	return true
}

func (n *numbers) addSpelled(value string, at Example) bool {
	point, errPoint := parse.ShapeOf(value, '.')
	comma, errComma := parse.ShapeOf(value, ',')
	shape := point
	switch {
	case errPoint != nil && errComma != nil:
		return false
	case errPoint == nil && point.Respelled && point.Integer && !point.Grouped:
		return false // (1) and 1- are as likely labels
	case errComma != nil:
		n.provesPoint = true
	case errPoint != nil:
		n.provesComma, shape = true, comma
	case point != comma && n.eitherWay.Value == "":
		n.eitherWay = at.with(value)
	}
	n.codes = n.codes || isCode(value, shape)
	if errPoint == nil {
		n.withPoint.add(value, '.', point)
	}
	if errComma == nil {
		n.withComma.add(value, ',', comma)
	}
	return true
}

// isCode reports whether a number is more likely a code, a telephone number or an IP address.
func isCode(value string, shape parse.Shape) bool {
	isPhone := value[0] == '+' && shape.Whole >= phoneDigits || strings.Contains(value, " ")
	return shape.LeadingZero || shape.Integer && (isPhone || strings.Count(value, ".") == 3)
}

func (e *extent) add(value string, mark byte, shape parse.Shape) {
	e.whole, e.scale = max(e.whole, shape.Whole), max(e.scale, shape.Scale)
	e.fraction, e.floating = e.fraction || !shape.Integer, e.floating || shape.Exponent
	if shape.Integer && shape.Whole > int64Digits && !e.beyondInt64 {
		_, err := parse.Int(value, mark)
		e.beyondInt64 = err != nil
	}
	if (shape.Exponent || shape.Whole+shape.Scale > float64Digits) && !e.beyondFloat64 {
		_, err := parse.ExactFloat(value, mark)
		e.beyondFloat64 = shape.Respelled || err != nil
	}
}

func (n *numbers) merge(other *numbers) {
	n.count += other.count
	n.withPoint.merge(other.withPoint)
	n.withComma.merge(other.withComma)
	n.provesPoint, n.provesComma = n.provesPoint || other.provesPoint, n.provesComma || other.provesComma
	n.eitherWay, n.codes = cmp.Or(n.eitherWay, other.eitherWay), n.codes || other.codes
}

func (e *extent) merge(other extent) {
	e.whole, e.scale = max(e.whole, other.whole), max(e.scale, other.scale)
	e.fraction, e.floating = e.fraction || other.fraction, e.floating || other.floating
	e.beyondInt64, e.beyondFloat64 = e.beyondInt64 || other.beyondInt64, e.beyondFloat64 || other.beyondFloat64
}

// provenMark returns the decimal mark that the numbers show, or 0.
func (n *numbers) provenMark() byte {
	switch {
	case n.provesPoint == n.provesComma:
		return 0
	case n.provesPoint:
		return '.'
	}
	return ','
}

// dataType returns the type that holds every number exactly, which is text if no other does.
func (n *numbers) dataType() arrow.DataType {
	switch e := n.withPoint; {
	case n.codes:
	case !e.fraction && !e.floating && !e.beyondInt64:
		return arrow.PrimitiveTypes.Int64
	case (e.fraction || e.floating) && !e.beyondFloat64:
		return arrow.PrimitiveTypes.Float64
	case !e.floating && e.whole+e.scale <= maxPrecision:
		return &arrow.Decimal128Type{Precision: maxPrecision, Scale: int32(e.scale)}
	}
	return arrow.BinaryTypes.String
}
