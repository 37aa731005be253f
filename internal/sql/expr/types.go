package expr

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

var (
	boolType   arrow.DataType = arrow.FixedWidthTypes.Boolean
	intType    arrow.DataType = arrow.PrimitiveTypes.Int32
	bigintType arrow.DataType = arrow.PrimitiveTypes.Int64
	doubleType arrow.DataType = arrow.PrimitiveTypes.Float64
	textType   arrow.DataType = arrow.BinaryTypes.String
	binaryType arrow.DataType = arrow.BinaryTypes.Binary
	dateType   arrow.DataType = arrow.FixedWidthTypes.Date32
)

func bitWidth(t arrow.DataType) int { return t.(arrow.FixedWidthDataType).BitWidth() }

// fitsInteger reports whether an integer type, or a date, holds v.
func fitsInteger(v int64, width int) bool { return v<<(64-width)>>(64-width) == v }

func decimalType(precision, scale int) arrow.DataType {
	return &arrow.Decimal128Type{Precision: int32(min(max(precision, scale, 1), value.MaxDigits)), Scale: int32(scale)}
}

func scaleOf(t arrow.DataType) int {
	_, scale := DigitsOf(t)
	return scale
}

// common returns the type that values of two types take in a case or a coalesce.
func common(a, b arrow.DataType) (arrow.DataType, bool) {
	switch {
	case isUnknown(b) || arrow.TypeEqual(a, b):
		return a, true
	case isUnknown(a):
		return b, true
	case isTime(a) && isTime(b) && (hasNanos(a) || hasNanos(b)):
		return value.TimestampOf(value.IsZoned(a) || value.IsZoned(b), true), true
	case isInteger(a) && isInteger(b), isTime(a) && isTime(b):
		if bitWidth(b) > bitWidth(a) || value.IsZoned(b) {
			return b, true
		}
		return a, true
	case isNumber(a) && isNumber(b) && (isFloat(a) || isFloat(b)):
		return doubleType, true
	case isNumber(a) && isNumber(b):
		p1, s1 := DigitsOf(a)
		p2, s2 := DigitsOf(b)
		return decimalType(max(p1-s1, p2-s2)+max(s1, s2), max(s1, s2)), true
	case classOf(a) == nestedClass && classOf(b) == nestedClass:
		return cast.Common(a, b)
	}
	return nil, false
}

// parseNumber types a number by how it is written: as a bigint, a decimal, or with an exponent as a double.
func parseNumber(text string) (arrow.DataType, any, bool) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return bigintType, whole, true
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(text, "+-"), ".")
	digits := strings.TrimLeft(whole, "0") + fraction
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsInf(f, 0) || strings.Trim(text, "0123456789+-.eE") != "":
		return nil, nil, false
	case strings.ContainsAny(text, "eE"):
		return doubleType, f, true
	case len(digits) > value.MaxDigits:
		return nil, nil, false
	}
	unscaled, err := parse.Decimal(text, value.MaxDigits, int32(len(fraction)), '.')
	return decimalType(len(digits), len(fraction)), unscaled, err == nil
}

// unify converts values to the one type that holds them all. Literals take the type of the others where they can.
func (c *checker) unify(args []*node) []*node {
	if i := slices.IndexFunc(args, func(arg *node) bool { return arg.logical != nil }); i >= 0 {
		model := args[i]
		args = each(args, func(arg *node) *node { return c.readLike(arg, model) })
	}
	t := arrow.Null
	widen := func(arg *node) {
		wider, ok := common(t, arg.typ)
		if !ok {
			c.fail(arg.at, "this is %s, but the other values are %s", cast.TypeName(arg.logicalType()),
				cast.TypeName(t))
		}
		t = wider
	}
	for _, arg := range args {
		if !arg.untyped {
			widen(arg)
		}
	}
	for _, arg := range args {
		if arg.untyped && !isText(arg.typ) {
			widen(c.adapt(arg, t))
		}
	}
	args = each(args, func(arg *node) *node { return c.adapt(arg, t) })
	for _, arg := range args {
		widen(arg)
	}
	return each(args, func(arg *node) *node { return c.convert(arg, t) })
}

// readLike reads plain text as the UUID, time of day or duration that another value is.
func (c *checker) readLike(n, other *node) *node {
	if !isText(n.typ) || n.logical != nil || other.logical == nil || cast.IsWideDecimal(other.logical) {
		return n
	}
	if n.isLiteral() {
		return c.constant(c.lossless(n, other.logical))
	}
	return c.lossless(n, other.logical)
}

// oneOf gives a node the logical type that the values share from which it takes its own.
func oneOf(n *node, values []*node) *node {
	shared := arrow.Null
	for _, v := range values {
		if !v.isLiteral() || v.logical != nil {
			shared, _ = cast.Common(cmp.Or(shared, n.typ), v.logicalType())
		}
	}
	if shared == nil || !arrow.TypeEqual(cast.Carrier(shared), n.typ) {
		return n
	}
	return n.withLogical(shared)
}

// ordered refuses a wide decimal, whose text does not compare as the number does.
func (c *checker) ordered(n *node) *node {
	if cast.IsWideDecimal(n.logical) {
		c.fail(n.at, "this is %s; cast it to a decimal of up to 38 digits, or to double", cast.TypeName(n.logical))
	}
	return n
}

// adapt gives a null, or a literal as it was written, the type of the other side if that keeps its value.
func (c *checker) adapt(n *node, other arrow.DataType) *node {
	switch {
	case isUnknown(n.typ):
		return c.convert(n, other)
	case isUnknown(other) || arrow.TypeEqual(n.typ, other):
		return n
	case isText(n.typ) && n.untyped:
		return c.readLiteral(n, other)
	case isText(n.typ) && c.Spark && isNumber(other) && !isInteger(other):
		return c.convert(n, doubleType)
	case isText(n.typ) && c.Spark && isInteger(other):
		return c.convert(n, bigintType)
	case isText(n.typ) && c.Spark && classOf(other) != nestedClass:
		return c.convert(n, other)
	case n.untyped && isNumber(other) && (!c.Spark || !isFloat(other)):
		if same, ok := c.exactly(n, other); ok {
			return same
		}
	}
	return n
}

// exactly returns a literal in another type, if that type has a value equal to it.
func (c *checker) exactly(n *node, to arrow.DataType) (*node, bool) {
	same := c.convert(n, to)
	if !same.isLiteral() {
		return nil, false
	}
	_, order, ok := comparator(n.typ, to, equal)
	return same, ok && order(n.value, same.value) == 0
}

// readLiteral parses a text literal as a type or, if that is too narrow for it, as a wider one of its kind.
func (c *checker) readLiteral(n *node, to arrow.DataType) *node {
	read := c.lossless(n, to)
	if !read.isLiteral() && (isDate(to) || hasNanos(to)) {
		if moment := c.lossless(n, value.TimestampOf(isDate(to) || value.IsZoned(to), false)); moment.isLiteral() {
			return moment
		}
	}
	if t, v, ok := parseNumber(n.value.(string)); ok && !read.isLiteral() && isNumber(to) {
		return c.literalAt(n, t, v)
	}
	return c.constant(read)
}

// want returns a value that must be of a kind of type; nulls and text literals become the given one of that kind.
func (c *checker) want(n *node, what string, is func(arrow.DataType) bool, otherwise arrow.DataType) *node {
	if !is(c.ordered(n).typ) && !isNumber(n.typ) {
		n = c.adapt(n, otherwise)
	}
	if !is(n.typ) {
		c.fail(n.at, "expected %s, but this is %s", what, cast.TypeName(n.typ))
	}
	return n
}

func (c *checker) condition(n *node) *node {
	return c.want(n, "a condition", func(t arrow.DataType) bool { return t.ID() == arrow.BOOL }, boolType)
}

func (c *checker) number(n *node) *node  { return c.want(n, "a number", isNumber, doubleType) }
func (c *checker) integer(n *node) *node { return c.want(n, "an integer", isInteger, bigintType) }
func (c *checker) moment(n *node) *node {
	return c.want(n, "a date or timestamp", isTime, value.TimestampNTZ)
}

func (c *checker) string(n *node) *node {
	if c.Spark {
		return c.convert(n, textType)
	}
	return c.want(n, "text", isText, textType)
}

// constantText returns the text of an argument that must be a constant.
func (c *checker) constantText(n *node) string {
	text, ok := n.value.(string)
	if !ok {
		c.fail(n.at, "expected a text literal")
	}
	return text
}

func each(args []*node, f func(*node) *node) []*node {
	out := make([]*node, len(args))
	for i, arg := range args {
		out[i] = f(arg)
	}
	return out
}

func isUnknown(t arrow.DataType) bool { return t.ID() == arrow.NULL }
func isInteger(t arrow.DataType) bool { return arrow.IsSignedInteger(t.ID()) }
func isFloat(t arrow.DataType) bool   { return t.ID() == arrow.FLOAT32 || t.ID() == arrow.FLOAT64 }
func isDecimal(t arrow.DataType) bool { return t.ID() == arrow.DECIMAL128 }
func isNumber(t arrow.DataType) bool  { return isInteger(t) || isFloat(t) || isDecimal(t) }
func isText(t arrow.DataType) bool    { return t.ID() == arrow.STRING }
func isDate(t arrow.DataType) bool    { return t.ID() == arrow.DATE32 }
func isTime(t arrow.DataType) bool    { return isDate(t) || t.ID() == arrow.TIMESTAMP }
func hasNanos(t arrow.DataType) bool  { return value.TicksPerMicro(t) > 1 }

// DigitsOf returns the precision and scale of the decimal type that holds an integer or decimal type.
func DigitsOf(t arrow.DataType) (precision, scale int) {
	if t, ok := t.(*arrow.Decimal128Type); ok {
		return int(t.Precision), int(t.Scale)
	}
	return bitWidth(t)*5/16 + bit(bitWidth(t) == 8), 0 // 3, 5, 10 and 20, as in Spark
}
