package expr

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/value"
)

// Arrow's own decimal arithmetic wraps around without a word, and allocates to divide.

func fromInt(v int64) decimal { return decimal128.FromI64(v) }

func powerOfTen(n int) decimal { return decimal128.GetScaleMultiplier(n) }

func isNegative(d decimal) bool { return d.HighBits() < 0 }

func magnitude(d decimal) (hi, lo uint64) {
	d = value.WithSign(d, isNegative(d))
	return uint64(d.HighBits()), d.LowBits()
}

func fitsDigits(d decimal, precision int) bool {
	limit := powerOfTen(precision)
	return d.Less(limit) && d.Greater(limit.Negate())
}

func toInt(d decimal) (int64, bool) {
	v := int64(d.LowBits())
	return v, v>>63 == d.HighBits()
}

// multiply returns a product of at most 38 digits.
func multiply(a, b decimal) (decimal, bool) {
	aHi, aLo := magnitude(a)
	bHi, bLo := magnitude(b)
	hi, lo := bits.Mul64(aLo, bLo)
	over1, cross1 := bits.Mul64(aHi, bLo)
	over2, cross2 := bits.Mul64(aLo, bHi)
	hi, carry := bits.Add64(hi, cross1|cross2, 0) // one of the two is zero, unless it overflows anyway
	product := decimal128.New(int64(hi), lo)
	ok := min(aHi, bHi)|over1|over2|carry|hi>>63 == 0 && product.Less(powerOfTen(value.MaxDigits))
	return value.WithSign(product, isNegative(a) != isNegative(b)), ok
}

func scaleUp(d decimal, digits int) (decimal, bool) {
	if digits == 0 || digits > value.MaxDigits {
		return d, digits == 0 || d == decimal{}
	}
	return multiply(d, powerOfTen(digits))
}

// divide returns a quotient cut towards zero, and the remainder.
func divide(a, b decimal) (quotient, remainder decimal) {
	aHi, aLo := magnitude(a)
	bHi, bLo := magnitude(b)
	if bHi != 0 {
		q, r := new(big.Int).QuoRem(a.BigInt(), b.BigInt(), new(big.Int))
		return decimal128.FromBigInt(q), decimal128.FromBigInt(r)
	}
	lo, rest := bits.Div64(aHi%bLo, aLo, bLo)
	return value.WithSign(decimal128.New(int64(aHi/bLo), lo), isNegative(a) != isNegative(b)),
		value.WithSign(decimal128.FromU64(rest), isNegative(a))
}

// divideRounding rounds a half away from zero.
func divideRounding(a, b decimal) decimal {
	quotient, remainder := divide(a, b)
	remainder = remainder.Abs()
	if !remainder.Less(b.Abs().Sub(remainder)) {
		return quotient.Add(value.WithSign(fromInt(1), isNegative(a) != isNegative(b)))
	}
	return quotient
}

// rescale moves the point, rounding a half away from zero.
func rescale(d decimal, from, to int) (decimal, bool) {
	switch {
	case to >= from:
		return scaleUp(d, to-from)
	case from-to > value.MaxDigits:
		return decimal{}, true
	}
	return divideRounding(d, powerOfTen(from-to)), true
}

func compareDecimals(a decimal, aScale int, b decimal, bScale int) int {
	if aScale > bScale {
		return -compareDecimals(b, bScale, a, aScale)
	}
	aligned, ok := scaleUp(a, bScale-aScale)
	if !ok {
		return a.Sign()
	}
	return aligned.Cmp(b)
}

// compareFloatDecimal takes a float with a fraction for the decimal that it prints as, so that 0.1 equals 0.1.
func compareFloatDecimal(f float64, width int, d decimal, scale int) int {
	if math.IsNaN(f) {
		return 1
	}
	if near := decimalToFloat(d, scale, 64); math.Abs(f-near) > math.Abs(near)*1e-6 {
		return cmp.Compare(f, near)
	}
	if f != math.Trunc(f) {
		digits, fScale := shortestDecimal(f, width)
		return compareDecimals(digits, fScale, d, scale)
	}
	return compareDecimals(wholeDecimal(f), 0, d, scale)
}

// wholeDecimal converts a whole number below 2^127 exactly.
func wholeDecimal(f float64) decimal {
	hi, lo := math.Modf(math.Abs(f) / (1 << 64))
	return value.WithSign(decimal128.New(int64(hi), uint64(lo*(1<<64))), f < 0)
}

// shortestDecimal returns the decimal with the fewest digits that reads back as a finite float. Its scale may be
// negative.
func shortestDecimal(f float64, width int) (digits decimal, scale int) {
	var buffer [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', -1, width), []byte("e"))
	var whole int64
	for _, digit := range mantissa {
		if digit != '.' {
			whole, scale = whole*10+int64(digit-'0'), scale+1
		}
	}
	power, _ := strconv.Atoi(string(exponent))
	return value.WithSign(fromInt(whole), f < 0), scale - 1 - power
}

// decimalToFloat returns the nearest float of a width.
func decimalToFloat(d decimal, scale, width int) float64 {
	if v, ok := toInt(d); ok && width == 64 && fitsInteger(v, 54) && scale >= 0 && scale <= 22 {
		return float64(v) / math.Pow10(scale) // both are exact, so this rounds once
	}
	var buffer [64]byte
	text := strconv.AppendInt(append(batch.AppendDecimal(buffer[:0], d, 0), 'e'), int64(-scale), 10)
	f, _ := strconv.ParseFloat(string(text), width) // out of range, it is infinite
	return f
}

// decimalOperation is an operator on decimals of two scales that gives a third.
type decimalOperation struct {
	op                    byte
	aScale, bScale, scale int
}

// fast computes the result in 128 bits, if every step fits.
func (o decimalOperation) fast(a, b decimal) (decimal, bool) {
	switch o.op {
	case '*':
		product, ok := multiply(a, b)
		if !ok {
			return product, false
		}
		return rescale(product, o.aScale+o.bScale, o.scale)
	case '/':
		shift := o.scale - o.aScale + o.bScale
		a, aFits := scaleUp(a, max(shift, 0))
		b, bFits := scaleUp(b, max(-shift, 0))
		if !aFits || !bFits {
			return a, false
		}
		return divideRounding(a, b), true
	}
	scale := max(o.aScale, o.bScale)
	a, aFits := scaleUp(a, scale-o.aScale)
	b, bFits := scaleUp(b, scale-o.bScale)
	switch {
	case !aFits || !bFits:
		return a, false
	case o.op == '%':
		_, a = divide(a, b)
	default:
		a = a.Add(value.WithSign(b, o.op == '-'))
	}
	if !fitsDigits(a, value.MaxDigits) { // also where the sum wrapped around
		return a, false
	}
	return rescale(a, scale, o.scale)
}

func (o decimalOperation) slow(a, b decimal) (decimal, bool) {
	exact := func(d decimal, scale int) *big.Rat {
		return new(big.Rat).SetFrac(d.BigInt(), powerOfTen(scale).BigInt())
	}
	x, y := exact(a, o.aScale), exact(b, o.bScale)
	switch o.op {
	case '+':
		x.Add(x, y)
	case '-':
		x.Sub(x, y)
	case '*':
		x.Mul(x, y)
	case '/':
		x.Quo(x, y)
	case '%':
		ratio := new(big.Rat).Quo(x, y)
		x.Sub(x, y.Mul(y, ratio.SetInt(new(big.Int).Quo(ratio.Num(), ratio.Denom()))))
	}
	x.Mul(x, exact(powerOfTen(o.scale), 0)).Add(x, big.NewRat(int64(x.Sign()), 2))
	rounded := new(big.Int).Quo(x.Num(), x.Denom())
	if rounded.BitLen() > 127 {
		return decimal{}, false
	}
	return decimal128.FromBigInt(rounded), true
}
