package parse

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// ErrAmbiguousNumber is the reason for a number such as 1,234, whose separator may be a decimal mark or not.
var ErrAmbiguousNumber = errors.New(`can be read in two ways; say which with --decimal-mark "." or ","`)

var (
	errNotNumber = errors.New("is not a number")
	errOtherMark = errors.New("is not a number with this --decimal-mark")
)

// keptDigits is more than the widest decimal has.
const keptDigits = 80

// number is a numeral as its significant digits times a power of ten.
type number struct {
	Shape
	negative bool
	digits   [keptDigits]byte // without zeros at either end
	count    int              // of significant digits, also those that were not kept
	power    int
}

// Shape is how a number is written, from which its type is inferred.
type Shape struct {
	// Whole and Scale count the digits before the decimal mark, leading zeros aside, and after it.
	Whole, Scale int
	// Integer is true when there is neither a decimal mark nor an exponent.
	Integer, Exponent bool
	// LeadingZero is true for 007, which may be a code and not a number.
	LeadingZero bool
	// Grouped is true when there are thousands separators.
	Grouped bool
	// Respelled is true for (7.25) and 7.25-, as ledgers write -7.25, and for full-width digits.
	Respelled bool
}

// ShapeOf reads a finite number.
func ShapeOf(text string, mark byte) (Shape, error) {
	var n number
	err := n.scan(text, mark)
	return n.Shape, err
}

// MarkOf returns the only decimal mark with which text is a number, or else zero.
func MarkOf(text string) byte {
	var n number
	switch point, comma := n.scanWith(text, '.'), n.scanWith(text, ','); {
	case point && !comma:
		return '.'
	case comma && !point:
		return ','
	}
	return 0
}

// scan reads a number. Without a mark, a point is the decimal mark wherever it can be.
func (n *number) scan(text string, mark byte) error {
	if mark != 0 {
		if n.scanWith(text, mark) {
			return nil
		}
		if MarkOf(text) != 0 {
			return errOtherMark
		}
		return errNotNumber
	}
	if !n.scanWith(text, '.') {
		if n.scanWith(text, ',') {
			return nil
		}
		return errNotNumber
	}
	if n.Grouped && strings.Contains(text, ",") && MarkOf(text) == 0 {
		return ErrAmbiguousNumber
	}
	return nil
}

func (n *number) scanWith(text string, mark byte) bool {
	if n.scanUsual(text, mark) {
		return true
	}
	usual := respell(trim(text))
	if usual == "" || !n.scanUsual(usual, mark) {
		return false
	}
	n.Respelled = true
	return true
}

// respell returns the usual spelling of what may be a number in another one, or else nothing.
func respell(text string) string {
	const fullWidthLead = 0xef // the first byte of every full-width form
	switch last := len(text) - 1; {
	case last < 1:
	case text[0] == '(' && text[last] == ')':
		return "-" + text[1:last]
	case text[last] == '-':
		return "-" + text[:last]
	case text[last] >= utf8.RuneSelf && strings.IndexByte(text, fullWidthLead) >= 0:
		return width.Narrow.String(text)
	}
	return ""
}

func (n *number) scanUsual(text string, mark byte) bool {
	n.Shape, n.count, n.power = Shape{}, 0, 0
	text, n.negative = cutSign(trim(text))
	n.LeadingZero = len(text) > 1 && text[0] == '0' && isDigit(text[1])
	rest, ok := n.scanWhole(text, mark)
	if !ok {
		return false
	}
	hasWhole := len(rest) < len(text)
	n.Whole, n.Integer = n.count+n.power, rest == ""
	if rest != "" && rest[0] == mark {
		rest, n.Scale = n.scanDigits(rest[1:])
	}
	n.power -= n.Scale
	if rest != "" {
		exponent, ok := scanExponent(rest)
		if !ok {
			return false
		}
		n.Exponent, n.power = true, n.power+exponent
	}
	return hasWhole || n.Scale > 0
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return strings.CutPrefix(text, "\u2212")
}

// scanDigits adds a run of digits. Until the number ends, power counts the zeros since the last other digit.
func (n *number) scanDigits(text string) (rest string, length int) {
	for ; length < len(text) && isDigit(text[length]); length++ {
		if text[length] == '0' {
			n.power += min(n.count, 1)
			continue
		}
		for ; n.power > 0; n.power-- {
			n.keep('0')
		}
		n.keep(text[length])
	}
	return text[length:], length
}

func (n *number) keep(digit byte) {
	if n.count < keptDigits {
		n.digits[n.count] = digit
	}
	n.count++
}

// scanWhole reads the digits before the mark. Groups have three digits, or two before the last as in India.
func (n *number) scanWhole(text string, mark byte) (rest string, ok bool) {
	rest, first := n.scanDigits(text)
	separator := separatorAt(rest, mark)
	if separator == "" {
		return rest, true
	}
	n.Grouped = true
	if first == 0 || first > 3 || text[0] == '0' {
		return rest, false
	}
	inner := 0
	for {
		var length int
		rest, length = n.scanDigits(rest[len(separator):])
		if !strings.HasPrefix(rest, separator) {
			return rest, length == 3
		}
		indian := length == 2 && separator == "," && first <= 2
		if length != 3 && !indian || inner != 0 && length != inner {
			return rest, false
		}
		inner = length
	}
}

var groupSeparators = [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"}

func separatorAt(text string, mark byte) string {
	if text == "" || text[0] == mark {
		return ""
	}
	for _, separator := range groupSeparators {
		if strings.HasPrefix(text, separator) {
			return separator
		}
	}
	return ""
}

func scanExponent(text string) (int, bool) {
	const beyondAnyType = 1 << 40
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	text, negative := cutSign(text[1:])
	exponent := 0
	for i := range len(text) {
		if !isDigit(text[i]) {
			return 0, false
		}
		exponent = min(exponent*10+int(text[i]-'0'), beyondAnyType)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, text != ""
}
