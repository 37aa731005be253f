package expr

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
)

const byZero = "divides by zero"

func overflow(t arrow.DataType) string { return "overflows " + cast.TypeName(t) }

func unless(ok bool, reason string) string {
	if ok {
		return ""
	}
	return reason
}

func (c *checker) arithmetic(op string, a, b *node) *node {
	if isTime(a.typ) || isTime(b.typ) {
		return c.dateArithmetic(op, a, b)
	}
	a, b = c.operand(a, b), c.operand(b, a)
	switch {
	case isFloat(a.typ) || isFloat(b.typ), op == "/" && isInteger(a.typ) && isInteger(b.typ):
		t := doubleType
		if a.typ.ID() == arrow.FLOAT32 && b.typ.ID() == arrow.FLOAT32 && (op != "/" || !c.Spark) {
			t = a.typ
		}
		return c.apply(op, t, floatArithmetic(op[0], t, c.Spark), c.convert(a, t), c.convert(b, t))
	case isDecimal(a.typ) || isDecimal(b.typ):
		return c.decimalArithmetic(op, c.asDecimal(a), c.asDecimal(b))
	}
	return c.apply(op, bigintType, integerArithmetic(op[0]), c.convert(a, bigintType), c.convert(b, bigintType))
}

// operand returns one side of an operator as a number.
func (c *checker) operand(n, other *node) *node {
	switch {
	case isUnknown(n.typ) && isUnknown(other.typ):
		return c.convert(n, bigintType)
	case n.untyped && isFloat(other.typ) && !c.Spark && isNumber(n.typ):
		if rounded := c.convert(n, other.typ); rounded.isLiteral() && (rounded.value != 0.0 || isInteger(n.typ)) {
			return rounded
		}
	case !isNumber(n.typ) && isNumber(other.typ):
		n = c.adapt(n, other.typ)
	}
	return c.number(n)
}

// asDecimal gives an integer literal no more digits than it has, which leaves more for the result.
func (c *checker) asDecimal(n *node) *node {
	if v, ok := n.value.(int64); ok && n.untyped {
		return c.convert(n, decimalType(len(strconv.FormatInt(v, 10))-bit(v < 0), 0))
	}
	return c.convert(n, decimalType(DigitsOf(n.typ)))
}

func integerArithmetic(op byte) kernel {
	tooLarge := overflow(bigintType)
	switch op {
	case '+':
		return checkedBinary(func(a, b int64) (int64, string) { return a + b, unless((a+b > a) == (b > 0), tooLarge) })
	case '-':
		return checkedBinary(func(a, b int64) (int64, string) { return a - b, unless((a-b < a) == (b > 0), tooLarge) })
	case '*':
		return checkedBinary(func(a, b int64) (int64, string) {
			product, ok := multiplyInts(a, b)
			return product, unless(ok, tooLarge)
		})
	}
	return checkedBinary(func(a, b int64) (int64, string) {
		if b == 0 {
			return 0, byZero
		}
		return a % b, ""
	})
}

func multiplyInts(a, b int64) (int64, bool) {
	if fitsInteger(a, 32) && fitsInteger(b, 32) {
		return a * b, true
	}
	product, _ := multiply(fromInt(a), fromInt(b))
	return toInt(product)
}

func floatArithmetic(op byte, t arrow.DataType, mayBeInfinite bool) kernel {
	tooLarge, single := overflow(t), bitWidth(t) == 32
	return checkedBinary(func(a, b float64) (result float64, reason string) {
		switch {
		case op == '+':
			result = a + b
		case op == '-':
			result = a - b
		case op == '*':
			result = a * b
		case b == 0:
			return 0, byZero
		case op == '/':
			result = a / b
		default:
			result = math.Mod(a, b)
		}
		if single {
			result = float64(float32(result))
		}
		return result, unless(!math.IsInf(result, 0) || math.IsInf(a, 0) || math.IsInf(b, 0) || mayBeInfinite, tooLarge)
	})
}

func (c *checker) decimalArithmetic(op string, a, b *node) *node {
	t := c.decimalResult(op, a.typ, b.typ)
	precision, scale := DigitsOf(t)
	operation, tooLarge := decimalOperation{op[0], scaleOf(a.typ), scaleOf(b.typ), scale}, overflow(t)
	divides := op == "/" || op == "%"
	return c.apply(op, t, checkedBinary(func(a, b decimal) (decimal, string) {
		if divides && b == (decimal{}) {
			return b, byZero
		}
		result, ok := operation.fast(a, b)
		if !ok {
			result, ok = operation.slow(a, b)
		}
		return result, unless(ok && fitsDigits(result, precision), tooLarge)
	}), a, b)
}

// decimalResult follows Spark. Where 38 digits are too few, Spark by default gives up decimal places, and so must its
// own expressions here; ours keep them and risk an overflow, as with its allowPrecisionLoss off.
func (c *checker) decimalResult(op string, a, b arrow.DataType) arrow.DataType {
	const fewestPlaces = 6
	p1, s1 := DigitsOf(a)
	p2, s2 := DigitsOf(b)
	whole, scale := max(p1-s1, p2-s2)+1, max(s1, s2)
	switch op {
	case "*":
		whole, scale = p1-s1+p2-s2+1, s1+s2
	case "/":
		whole, scale = p1-s1+s2, max(fewestPlaces, s1+p2+1)
	case "%":
		whole = min(p1-s1, p2-s2)
	}
	switch {
	case whole+scale <= value.MaxDigits:
	case c.Spark:
		scale = max(value.MaxDigits-whole, min(scale, fewestPlaces))
	case op == "/":
		whole, scale = min(whole, value.MaxDigits), min(scale, value.MaxDigits)
		if excess := whole + scale - value.MaxDigits; excess > 0 {
			whole, scale = value.MaxDigits, scale-excess/2-1
		}
	case scale > value.MaxDigits:
		c.fail(c.at, "the product has over %d decimal places; round or cast a factor", value.MaxDigits)
	}
	return decimalType(whole+scale, scale)
}

// signed is abs, or else the minus sign.
func (c *checker) signed(op string, arg *node) *node {
	arg = c.number(arg)
	always := op == "negative"
	switch {
	case isFloat(arg.typ) && always:
		return c.apply(op, arg.typ, unary(func(f float64) float64 { return -f }), arg)
	case isFloat(arg.typ):
		return c.apply(op, arg.typ, unary(math.Abs), arg)
	case isDecimal(arg.typ):
		return c.apply(op, arg.typ,
			unary(func(d decimal) decimal { return value.WithSign(d, always || isNegative(d)) }), arg)
	}
	tooLarge := overflow(bigintType)
	return c.apply(op, bigintType, checkedUnary(func(v int64) (int64, string) {
		if always || v < 0 {
			v = -v
		}
		return v, unless(v != math.MinInt64, tooLarge)
	}), c.convert(arg, bigintType))
}

// round rounds a half away from zero, and a float as the decimal that it prints as.
func (c *checker) round(args []*node) *node {
	arg, places := args[0], 0
	if len(args) > 1 {
		v, ok := c.integer(args[1]).value.(int64)
		if !ok || v < -value.MaxDigits || v > value.MaxDigits {
			c.fail(args[1].at, "expected a constant number of places, from -%d to %d", value.MaxDigits, value.MaxDigits)
		}
		places = int(v)
	}
	if cast.IsWideDecimal(arg.logical) && places >= 0 {
		return c.convert(arg, decimalType(value.MaxDigits, places))
	}
	arg = c.number(arg)
	placesArg := c.literal(intType, int64(places))
	if isFloat(arg.typ) {
		return c.apply("round", arg.typ, roundFloat(arg.typ, places), arg, placesArg)
	}
	precision, scale := DigitsOf(arg.typ)
	kept := min(places, scale)
	t := decimalType(max(precision-scale+1+max(kept, 0), 1-places), max(kept, 0))
	tooLarge := overflow(t)
	rounded := c.applyMonotonic("round", t, checkedUnary(func(d decimal) (decimal, string) {
		d, _ = rescale(d, scale, kept)
		d, ok := scaleUp(d, max(-kept, 0))
		return d, unless(ok, tooLarge)
	}), c.convert(arg, decimalType(precision, scale)), placesArg)
	if isInteger(arg.typ) {
		return c.convert(rounded, bigintType)
	}
	return rounded
}

func roundFloat(t arrow.DataType, places int) kernel {
	width := bitWidth(t)
	return unary(func(f float64) float64 {
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return f
		}
		digits, scale := shortestDecimal(f, width)
		if scale <= places {
			return f
		}
		digits, _ = rescale(digits, scale, places)
		return decimalToFloat(digits, places, width)
	})
}

// whole is floor or ceil.
func (c *checker) whole(op string, arg *node) *node {
	arg = c.number(arg)
	if isInteger(arg.typ) {
		return c.convert(arg, bigintType)
	}
	step, toWhole := int64(1), math.Ceil
	if op == "floor" {
		step, toWhole = -1, math.Floor
	}
	if isFloat(arg.typ) {
		tooLarge := overflow(bigintType)
		return c.apply(op, bigintType, checkedUnary(func(f float64) (int64, string) {
			return int64(toWhole(f)), unless(f >= -(1<<63) && f < 1<<63, tooLarge)
		}), arg)
	}
	precision, scale := DigitsOf(arg.typ)
	return c.applyMonotonic(op, decimalType(precision-scale+min(scale, 1), 0), unary(func(d decimal) decimal {
		quotient, remainder := divide(d, powerOfTen(scale))
		return quotient.Add(fromInt(step * int64(bit(int64(remainder.Sign()) == step))))
	}), arg)
}
