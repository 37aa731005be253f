package parse

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
)

// plainNumber reads the usual spelling, a minus and up to 19 digits with a decimal mark among them, in one pass.
// scale is -1 without a mark.
func plainNumber(text string, mark byte) (digits uint64, scale int, negative, ok bool) {
	if text != "" && text[0] == '-' {
		text, negative = text[1:], true
	}
	if text == "" || len(text) > 19 || !isDigit(text[0]) {
		return 0, 0, false, false
	}
	if mark == 0 {
		mark = '.'
	}
	scale = -1
	for i := range len(text) {
		if c := text[i]; isDigit(c) {
			digits = digits*10 + uint64(c-'0')
		} else if c == mark && scale < 0 {
			scale = len(text) - i - 1
		} else {
			return 0, 0, false, false
		}
	}
	return digits, scale, negative, true
}

// Int reads a whole number, in any spelling: 3.0 and 1e3 are whole.
func Int(text string, mark byte) (int64, error) {
	if digits, scale, negative, ok := plainNumber(text, mark); ok && scale < 0 && digits <= math.MaxInt64 {
		if negative {
			return -int64(digits), nil
		}
		return int64(digits), nil
	}
	var n number
	if err := n.scan(text, mark); err != nil {
		return 0, err
	}
	if mark == 0 && n.Scale == 3 && MarkOf(text) == 0 {
		return 0, ErrAmbiguousNumber // among integers, 1.000 is as likely a thousand
	}
	if n.isRoundedBySpreadsheet(text) {
		return 0, errRounded
	}
	v, err := n.decimal(19, 0)
	if err == nil && v.HighBits() != int64(v.LowBits())>>63 {
		return 0, ErrNoFit
	}
	return int64(v.LowBits()), err
}

var errRounded = errors.New("looks like a longer number that a spreadsheet rounded; save the column as text or, " +
	"if the value is exact, cast it to double with --derive")

// isRoundedBySpreadsheet reports the form 1.23457E+11, in which Excel saves a number of 12 digits or more.
func (n *number) isRoundedBySpreadsheet(text string) bool {
	return n.Exponent && n.Whole == 1 && n.Scale >= 1 && n.Scale <= 5 && n.count+n.power >= 12 &&
		strings.Contains(text, "E+")
}

// Decimal reads a number as an unscaled decimal, without rounding.
func Decimal(text string, precision, scale int32, mark byte) (decimal128.Num, error) {
	digits, written, negative, ok := plainNumber(text, mark)
	if shift := int(scale) - max(written, 0); ok && shift >= 0 && shift <= int(precision) {
		v := decimal128.FromU64(digits)
		if !v.Less(decimal128.GetScaleMultiplier(int(precision) - shift)) {
			return decimal128.Num{}, ErrNoFit
		}
		return value.WithSign(value.Multiply(v, decimal128.GetScaleMultiplier(shift)), negative), nil
	}
	var n number
	if err := n.scan(text, mark); err != nil {
		return decimal128.Num{}, err
	}
	return n.decimal(int(precision), int(scale))
}

// RoundedDecimal is Decimal, but rounds a half away from zero.
func RoundedDecimal(text string, precision, scale int32, mark byte) (decimal128.Num, error) {
	var n number
	if err := n.scan(text, mark); err != nil {
		return decimal128.Num{}, err
	}
	var carry decimal128.Num
	if kept := n.count + n.power + int(scale); kept < n.count {
		if kept >= 0 && kept < keptDigits && n.digits[kept] >= '5' {
			carry = value.WithSign(decimal128.FromU64(1), n.negative)
		}
		n.count, n.power = max(kept, 0), -int(scale)
	}
	v, err := n.decimal(int(precision), int(scale))
	v = v.Add(carry)
	if err == nil && !v.FitsInPrecision(precision) {
		err = ErrNoFit
	}
	return v, err
}

func (n *number) decimal(precision, scale int) (decimal128.Num, error) {
	var v decimal128.Num
	if n.count == 0 {
		return v, nil
	}
	shift := n.power + scale
	if shift < 0 || n.count+shift > precision {
		return v, ErrNoFit
	}
	ten := decimal128.FromU64(10)
	for _, digit := range n.digits[:n.count] {
		v = value.Multiply(v, ten).Add(decimal128.FromU64(uint64(digit - '0')))
	}
	return value.WithSign(value.Multiply(v, decimal128.GetScaleMultiplier(shift)), n.negative), nil
}

var exactPowersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// Float reads a number, NaN or an infinity as the nearest float of this many bits. It refuses what overflows
// or vanishes, and also an integer, or any number into a float32, whose digits would not read back.
func Float(text string, bitSize int, mark byte) (float64, error) {
	return float(text, bitSize, mark, bitSize == 32)
}

// ExactFloat is Float for a float64 whose digits must read back too.
func ExactFloat(text string, mark byte) (float64, error) { return float(text, 64, mark, true) }

func float(text string, bitSize int, mark byte, exact bool) (float64, error) {
	digits, scale, negative, plain := plainNumber(text, mark)
	if plain && (bitSize == 64 && digits < 1e15 || digits < 1e6 && scale <= 10) {
		// Both operands are exact, so the one rounding is right.
		f := float64(digits) / exactPowersOfTen[max(scale, 0)]
		if bitSize == 32 {
			f = float64(float32(digits) / float32(exactPowersOfTen[max(scale, 0)]))
		}
		if negative {
			f = -f
		}
		return f, nil
	}
	if plain && !exact && scale > 0 && mark != ',' {
		return strconv.ParseFloat(text, 64)
	}
	var n number
	if err := n.scan(text, mark); err != nil {
		return parseNonFinite(text, err)
	}
	return n.float(bitSize, exact || n.Integer)
}

func parseNonFinite(text string, otherwise error) (float64, error) {
	word, negative := cutSign(trim(text))
	switch {
	case strings.EqualFold(word, "nan"):
		return math.NaN(), nil
	case !strings.EqualFold(word, "inf") && !strings.EqualFold(word, "infinity"):
		return 0, otherwise
	case negative:
		return math.Inf(-1), nil
	}
	return math.Inf(1), nil
}

func (n *number) float(bitSize int, exact bool) (float64, error) {
	var f float64
	if n.count > 0 {
		var buffer [keptDigits + 24]byte
		kept := min(n.count, keptDigits)
		text := append(append(buffer[:0], n.digits[:kept]...), 'e')
		text = strconv.AppendInt(text, int64(n.power+n.count-kept), 10)
		var err error
		f, err = strconv.ParseFloat(batch.View(text), bitSize)
		if err != nil || f == 0 {
			return 0, ErrNoFit
		}
		if exact && !n.isSpellingOf(f, -1, bitSize) && !n.isSpellingOf(f, kept-1, bitSize) &&
			!n.isSpellingOf(f, -1, 64) {
			return 0, ErrNoFit
		}
	}
	if n.negative {
		f = -f
	}
	return f, nil
}

// isSpellingOf reports whether a positive float prints as this number, at a precision of strconv's.
func (n *number) isSpellingOf(f float64, precision, bitSize int) bool {
	var buffer [keptDigits + 24]byte
	var printed number
	printed.scanWith(batch.View(strconv.AppendFloat(buffer[:0], f, 'e', precision, bitSize)), '.')
	kept := min(n.count, keptDigits)
	return printed.count == kept && printed.power+kept == n.power+n.count &&
		string(printed.digits[:kept]) == string(n.digits[:kept])
}
