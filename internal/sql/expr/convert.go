package expr

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// assign converts a value for a column of a logical type.
func (c *checker) assign(n *node, to arrow.DataType) *node {
	var assigned *node
	if c.Spark || n.untyped && isNumber(n.typ) && isFloat(to) && !isInteger(n.typ) {
		assigned = c.convert(n, to)
	} else {
		assigned = c.lossless(n, to)
	}
	if n.isLiteral() {
		return c.constant(assigned)
	}
	return assigned
}

// lossless converts to a logical type as a merge converts its source.
func (c *checker) lossless(n *node, logical arrow.DataType) *node {
	return c.castWith(OpAssign, n, logical, c.Cast)
}

// castWith leaves a conversion to package cast.
func (c *checker) castWith(op string, n *node, logical arrow.DataType, options cast.Options) *node {
	from, to := n.typ, cast.Carrier(logical)
	options.From, options.To = n.logicalType(), logical
	if isUnknown(from) || options.Keeps(from, to) {
		return c.convert(n, to).withLogical(logical)
	}
	if err := cast.Check(from, to); err != nil {
		c.fail(n.at, "%v", err)
	}
	if n.isLiteral() { // the dialect of a source file does not apply to the command line
		options.DecimalMark = '.'
	}
	converted := &node{op: op, typ: to, args: []*node{n}, at: n.at, text: n.text, needs: c.needs(n, logical, options)}
	converted.kernel = func(args []vector) (vector, error) {
		column, err := args[0].array(from)
		if err == nil {
			column, err = cast.To(column, to, options)
		}
		if err != nil {
			return vector{}, err
		}
		return load(column, nil), nil
	}
	return c.add(converted).withLogical(logical)
}

// castNested applies a cast to each primitive in a list, map or struct.
func (c *checker) castNested(n *node, to arrow.DataType, each func(*checker, *node, arrow.DataType) *node) *node {
	options := c.Cast
	if n.isLiteral() {
		options.DecimalMark = '.'
	}
	outer := Scope{Now: c.Now, Cast: options, Spark: c.Spark}
	options.Primitive = func(column arrow.Array, from, to arrow.DataType) (arrow.Array, error) {
		e, err := build(n.text, outer, func(c *checker) *node {
			return each(c, placeholder(column.DataType(), from), to)
		})
		if err != nil {
			return nil, err
		}
		return e.Eval(Input{Rows: column.Len(), Target: []arrow.Array{column}})
	}
	return c.castWith(OpCast, n, to, options)
}

// placeholder stands for values that an operation passes to an expression of its own, as the only target column.
func placeholder(t, logical arrow.DataType) *node {
	n := &node{op: OpColumn, typ: t, size: 1, text: "the value", column: &columnRef{side: Target, index: []int{0}}}
	return n.withLogical(logical)
}

// tryCast is convert, but gives null where that fails. Text that can be read in two ways still fails.
func (c *checker) tryCast(arg *node, to arrow.DataType) *node {
	inner := *c
	if arg.isLiteral() {
		inner.Cast.DecimalMark = '.'
	}
	converted := placeholder(arg.typ, arg.logical)
	converted.at = arg.at
	if arrow.IsNested(to.ID()) {
		converted = inner.castNested(converted, to, (*checker).tryCast)
	} else {
		converted = inner.convert(converted, to)
	}
	n := &node{op: OpTryCast, typ: to, args: []*node{arg}, givesNulls: true}
	converted.walk(func(step *node) { n.needs = cmp.Or(n.needs, step.needs) })
	n.kernel = func(args []vector) (vector, error) {
		column, err := args[0].array(arg.typ)
		if err != nil {
			return vector{}, err
		}
		in := &Input{Rows: column.Len(), Target: []arrow.Array{column}}
		if all, err := converted.eval(selection{in: in, n: in.Rows}); err == nil {
			return all, nil
		}
		rows := batch.AllRows(in.Rows)
		pieces := []piece{{repeat(to, nil, in.Rows), rows}}
		for i := range rows {
			one, err := converted.eval(selection{in: in, rows: rows[i : i+1], n: 1})
			if err == nil {
				pieces = append(pieces, piece{one, rows[i : i+1]})
			} else if !isUnfit(err) {
				return vector{}, err
			}
		}
		return assemble(to, pieces, in.Rows), nil
	}
	return c.add(n)
}

// isUnfit reports whether a cast failed for another reason than that the value is ambiguous.
func isUnfit(err error) bool {
	failed, ok := errors.AsType[*cast.RowError](err)
	return ok && failed.Reason != parse.ErrAmbiguousNumber.Error() && failed.Reason != parse.ErrAmbiguousDate.Error()
}

// convert is SQL's cast, with Spark's meaning: it cuts the fraction off for an integer, rounds for a decimal or
// float, and fails on overflow.
func (c *checker) convert(n *node, to arrow.DataType) *node {
	from := n.typ
	var k kernel
	switch {
	case arrow.TypeEqual(from, to):
		return n
	case isUnknown(from):
		return c.literalAt(n, to, nil)
	case arrow.IsNested(to.ID()):
		return c.castNested(n, to, (*checker).convert)
	case cast.IsWideDecimal(n.logical) && isInteger(to):
		k := unary(func(digits string) string { return digits[:strings.IndexByte(digits+".", '.')] })
		return c.lossless(c.add(&node{op: OpCast, typ: from, args: []*node{n}, kernel: k, needs: "a wide decimal"}), to)
	case isText(from) && (isDecimal(to) || isFloat(to)):
		options := c.Cast
		options.RoundFloats, options.RoundDecimals = true, true
		return c.castWith(OpCast, n, to, options)
	case isText(to) && value.IsZoned(from):
		return c.convert(c.convert(n, value.TimestampOf(false, hasNanos(from))), to)
	case isText(to):
		k = textConversion(from)
	case isTime(from) && isTime(to):
		k = timeConversion(from, to, c.zone())
	case isText(from) && isDate(to): // it may hold a time of day
		k = c.textToDate(n)
	case isNumber(to) && isNumber(from):
		k = numberConversion(from, to)
	case isNumber(to) && from.ID() == arrow.BOOL:
		return c.convert(c.apply(OpCast, intType, unary(func(b bool) int64 { return int64(bit(b)) }), n), to)
	case isNumber(from) && to.ID() == arrow.BOOL:
		return c.compare("!=", n, c.convert(c.literal(intType, int64(0)), from))
	}
	if k == nil {
		return c.lossless(n, to)
	}
	monotonic := isNumber(from) && isNumber(to) || isTime(from) && isTime(to) && c.zone() == nil
	return c.add(&node{
		op: OpCast, typ: to, args: []*node{n}, kernel: k, monotonic: monotonic, at: n.at, text: n.text,
		needs: c.needs(n, to, c.Cast),
	})
}

// needs returns what decides a conversion besides the two stored types, if anything does.
func (c *checker) needs(n *node, to arrow.DataType, options cast.Options) string {
	switch from := n.typ; {
	case !cast.IsPlain(to) && (isText(from) || !options.Keeps(cast.Carrier(to), cast.Carrier(to))):
		return "the type " + cast.TypeName(to)
	case c.zone() != nil && options.Primitive != nil &&
		(cast.Holds(from, arrow.TIMESTAMP) || cast.Holds(to, arrow.TIMESTAMP)),
		c.zone() != nil && value.IsZoned(from) != value.IsZoned(to):
		return "--time-zone"
	case isText(from) && isTime(to) && c.Cast.DateOrder != "":
		return "--date-order"
	case isText(from) && isNumber(to) && c.Cast.DecimalMark == ',':
		return "--decimal-mark"
	}
	return ""
}

func (c *checker) textToDate(n *node) kernel {
	read := c.lossless(&node{typ: n.typ}, dateType).kernel
	dropTime := unary(func(text string) string {
		const length = len(time.DateOnly)
		if len(text) > length && text[4] == '-' && (text[length] == ' ' || text[length] == 'T') {
			return text[:length]
		}
		return text
	})
	return func(args []vector) (vector, error) {
		days, _ := dropTime(args)
		return read([]vector{days})
	}
}

func numberConversion(from, to arrow.DataType) kernel {
	switch {
	case isInteger(to):
		return integerConversion(from, to)
	case isDecimal(to):
		return decimalConversion(from, to)
	}
	width := bitWidth(to)
	switch {
	case isDecimal(from):
		scale := scaleOf(from)
		return unary(func(d decimal) float64 { return decimalToFloat(d, scale, width) })
	case isInteger(from) && width == 32:
		return unary(func(v int64) float64 { return float64(float32(v)) })
	case isInteger(from):
		return unary(func(v int64) float64 { return float64(v) })
	case width == 64:
		return unchanged
	}
	tooLarge := overflow(to)
	return checkedUnary(func(f float64) (float64, string) {
		narrow := float64(float32(f))
		return narrow, unless(math.IsInf(narrow, 0) == math.IsInf(f, 0), tooLarge)
	})
}

func integerConversion(from, to arrow.DataType) kernel {
	width := bitWidth(to)
	if isInteger(from) && bitWidth(from) < width {
		return unchanged
	}
	tooLarge := overflow(to)
	switch {
	case isInteger(from):
		return checkedUnary(func(v int64) (int64, string) { return v, unless(fitsInteger(v, width), tooLarge) })
	case isFloat(from):
		return checkedUnary(func(f float64) (int64, string) {
			return int64(f), unless(f >= -(1<<63) && f < 1<<63 && fitsInteger(int64(f), width), tooLarge)
		})
	}
	unit := powerOfTen(scaleOf(from))
	return checkedUnary(func(d decimal) (int64, string) {
		d, _ = divide(d, unit)
		v, ok := toInt(d)
		return v, unless(ok && fitsInteger(v, width), tooLarge)
	})
}

func decimalConversion(from, to arrow.DataType) kernel {
	precision, scale := DigitsOf(to)
	tooLarge := overflow(to)
	fit := func(d decimal, fromScale int) (decimal, string) {
		d, ok := rescale(d, fromScale, scale)
		return d, unless(ok && fitsDigits(d, precision), tooLarge)
	}
	switch {
	case isInteger(from):
		return checkedUnary(func(v int64) (decimal, string) { return fit(fromInt(v), 0) })
	case isDecimal(from):
		fromScale := scaleOf(from)
		return checkedUnary(func(d decimal) (decimal, string) { return fit(d, fromScale) })
	}
	width := bitWidth(from)
	return checkedUnary(func(f float64) (decimal, string) {
		switch {
		case math.IsNaN(f) || math.Abs(f) > 1e38:
			return decimal{}, tooLarge
		case f == math.Trunc(f):
			return fit(wholeDecimal(f), 0)
		}
		return fit(shortestDecimal(f, width))
	})
}

// textConversion writes values as Spark does, so that both engines give the same text. It is nil for other types.
func textConversion(from arrow.DataType) kernel {
	switch {
	case from.ID() == arrow.BOOL:
		return unary(strconv.FormatBool)
	case isInteger(from):
		return writing(func(dst []byte, v int64) []byte { return strconv.AppendInt(dst, v, 10) })
	case isDecimal(from):
		scale := scaleOf(from)
		return writing(func(dst []byte, d decimal) []byte { return batch.AppendDecimal(dst, d, int32(scale)) })
	case isFloat(from):
		width := bitWidth(from)
		return writing(func(dst []byte, f float64) []byte { return appendFloat(dst, f, width) })
	case isDate(from):
		return writing(func(dst []byte, day int64) []byte { return midnightOf(day).AppendFormat(dst, time.DateOnly) })
	case isTime(from):
		return writing(func(dst []byte, ticks int64) []byte {
			return value.TimeOf(ticks, from).AppendFormat(dst, time.DateTime+".999999999")
		})
	}
	return nil
}

// appendFloat writes 1.0, 0.001, 1.0E-4 and 1.0E7, as Java does.
func appendFloat(dst []byte, f float64, width int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 0):
		return append(dst, "-Infinity"[bit(f > 0):]...)
	}
	format := byte('e')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		format = 'f'
	}
	var buffer [32]byte
	digits, exponent, scientific := bytes.Cut(strconv.AppendFloat(buffer[:0], f, format, -1, width), []byte("e"))
	dst = append(dst, digits...)
	if !bytes.ContainsRune(digits, '.') {
		dst = append(dst, ".0"...)
	}
	if scientific {
		power, _ := strconv.Atoi(string(exponent))
		dst = strconv.AppendInt(append(dst, 'E'), int64(power), 10)
	}
	return dst
}
