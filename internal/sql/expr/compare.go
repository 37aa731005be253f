package expr

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
)

// outcomes is a set of the ways in which one value can stand to another.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
)

func outcomesOf(op string) outcomes {
	switch op {
	case "<":
		return less
	case "<=":
		return less | equal
	case ">":
		return greater
	case ">=":
		return greater | equal
	case "!=":
		return less | greater
	}
	return equal
}

// has takes the result of a three-way comparison: -1, 0 or 1.
func (o outcomes) has(order int) bool { return o>>uint(order+1)&1 != 0 }

func (o outcomes) mirrored() outcomes { return o&equal | o&less<<2 | o&greater>>2 }

// align brings two values to types that comparator takes.
func (c *checker) align(a, b *node) (*node, *node) {
	a, b = c.readLike(c.ordered(a), b), c.readLike(c.ordered(b), a)
	if isUnknown(a.typ) && isUnknown(b.typ) {
		a = c.convert(a, boolType)
	}
	if b.untyped && (!a.untyped || !isText(a.typ)) || isUnknown(b.typ) {
		b = c.adapt(b, a.typ)
	}
	a = c.adapt(a, b.typ)
	b = c.adapt(b, a.typ)
	inDoubles := c.Spark && isNumber(a.typ) && isNumber(b.typ) && isFloat(a.typ) != isFloat(b.typ)
	acrossZones := isTime(a.typ) && isTime(b.typ) && value.IsZoned(a.typ) != value.IsZoned(b.typ) && c.zone() != nil
	if inDoubles || acrossZones || classOf(a.typ) == nestedClass {
		if t, ok := common(a.typ, b.typ); ok {
			return c.convert(a, t), c.convert(b, t)
		}
	}
	return a, b
}

func (c *checker) compare(op string, a, b *node) *node {
	a, b = c.align(a, b)
	wanted := outcomesOf(op)
	k, order, ok := comparator(a.typ, b.typ, wanted)
	if !ok {
		c.fail(c.at, "cannot compare %s with %s%s", cast.TypeName(a.typ), cast.TypeName(b.typ), quoteHint(a, b))
	}
	if op == OpSame {
		k = nullSafe(k)
	}
	return c.add(&node{op: op, typ: boolType, args: []*node{a, b}, kernel: k, order: order, seesNulls: op == OpSame})
}

func quoteHint(a, b *node) string {
	switch {
	case a.untyped && !isNumber(b.typ), b.untyped && !isNumber(a.typ):
		return "; put the value in single quotes"
	case isText(a.typ) != isText(b.typ):
		return "; cast one of them"
	}
	return ""
}

func nullSafe(equals kernel) kernel {
	return func(args []vector) (vector, error) {
		result, err := equals(args)
		out := result.values.([]bool)
		for i, null := range result.nulls {
			if null {
				out[i] = args[0].isNull(i) == args[1].isNull(i)
			}
		}
		return vectorOf(out, nil), err
	}
}

// comparator returns how values of two types compare, without rounding either: in batches, and one by one.
func comparator(a, b arrow.DataType, wanted outcomes) (kernel, func(a, b value.Value) int, bool) {
	ca, cb := classOf(a), classOf(b)
	switch {
	case isNumber(a) != isNumber(b):
	case ca > cb && isNumber(a), isTime(a) && !isDate(a) && isDate(b):
		k, order, ok := comparator(b, a, wanted.mirrored())
		return func(args []vector) (vector, error) { return k([]vector{args[1], args[0]}) },
			func(a, b value.Value) int { return -order(b, a) }, ok
	case ca == intClass && cb == floatClass:
		return comparing(wanted, compareIntFloat)
	case ca == intClass && cb == decimalClass && isNumber(a):
		scale := scaleOf(b)
		return comparing(wanted, func(x int64, y decimal) int { return compareDecimals(fromInt(x), 0, y, scale) })
	case ca == floatClass && cb == decimalClass:
		width, scale := bitWidth(a), scaleOf(b)
		return comparing(wanted, func(x float64, y decimal) int { return compareFloatDecimal(x, width, y, scale) })
	case ca != cb:
	case ca == intClass && hasNanos(a) != hasNanos(b):
		return comparing(wanted, func(x, y int64) int { return instantOf(x, a).Compare(instantOf(y, b)) })
	case ca == intClass && isDate(a) != isDate(b):
		return comparing(wanted, compareDateTimestamp)
	case ca == intClass:
		return compareOrdered[int64](wanted), value.Compare, true
	case ca == floatClass:
		return compareOrdered[float64](wanted), value.Compare, true
	case ca == decimalClass:
		s1, s2 := scaleOf(a), scaleOf(b)
		return comparing(wanted, func(x, y decimal) int { return compareDecimals(x, s1, y, s2) })
	case ca == stringClass:
		return compareStrings(wanted), value.Compare, true
	case ca == boolClass:
		return comparing(wanted, func(x, y bool) int { return bit(x) - bit(y) })
	case arrow.TypeEqual(a, b) && wanted == wanted.mirrored():
		return compareNested(wanted), nil, true
	}
	return nil, nil, false
}

func comparing[A, B any](wanted outcomes, order func(A, B) int) (kernel, func(a, b value.Value) int, bool) {
	return binary(func(a A, b B) bool { return wanted.has(order(a, b)) }),
		func(a, b value.Value) int { return order(a.(A), b.(B)) }, true
}

func compareOrdered[T int64 | float64](wanted outcomes) kernel {
	return func(args []vector) (vector, error) {
		return vectorOf(compareEach(args[0].values.([]T), args[1].values.([]T), wanted), anyNull(args)), nil
	}
}

// compareEach is not part of the closure, in which the compiler would call each helper and not inline it.
func compareEach[T int64 | float64](a, b []T, wanted outcomes) []bool {
	out := make([]bool, len(a))
	for i, y := range b[:len(a)] {
		x := a[i]
		// NaN, the only value unequal to itself, is the greatest.
		out[i] = wanted.has(bit(x > y) - bit(x < y) + bit(isNaN(x)) - bit(isNaN(y)))
	}
	return out
}

func isNaN[T int64 | float64](x T) bool { return x != x } //nolint:staticcheck // free for integers, unlike math.IsNaN

func compareStrings(wanted outcomes) kernel {
	return func(args []vector) (vector, error) {
		a, b := args[0].values.([]string), args[1].values.([]string)
		out := make([]bool, len(a))
		for i, x := range a {
			if wanted == wanted.mirrored() {
				out[i] = (x == b[i]) == (wanted == equal)
			} else {
				out[i] = wanted.has(strings.Compare(x, b[i]))
			}
		}
		return vectorOf(out, anyNull(args)), nil
	}
}

func compareNested(wanted outcomes) kernel {
	return func(args []vector) (vector, error) {
		out := make([]bool, args[0].n)
		batch.MarkDistinct(args[0].values.(arrow.Array), args[1].values.(arrow.Array), out)
		for i, distinct := range out {
			out[i] = distinct != (wanted == equal)
		}
		return vectorOf(out, anyNull(args)), nil
	}
}

func compareIntFloat(i int64, f float64) int {
	if math.IsNaN(f) || f >= 1<<63 {
		return -1
	}
	if order := cmp.Compare(float64(i), f); order != 0 {
		return order
	}
	return cmp.Compare(i, int64(f))
}

func instantOf(v int64, t arrow.DataType) time.Time {
	if isDate(t) {
		return midnightOf(v)
	}
	return value.TimeOf(v, t)
}

func compareDateTimestamp(day, micros int64) int {
	if order := cmp.Compare(day, value.FloorDiv(micros, value.MicrosPerDay)); order != 0 {
		return order
	}
	return -bit(micros%value.MicrosPerDay != 0)
}

// in looks the constants of a list up by hash, and compares the other items one by one.
func (c *checker) in(subject *node, items []*node) *node {
	var members []value.Value
	var tests []*node
	for _, item := range items {
		a, b := c.align(subject, item)
		if _, _, ok := comparator(a.typ, b.typ, equal); !ok || a != subject || b.value == nil {
			tests = append(tests, c.compare("=", a, b))
		} else if member, ok := c.exactly(b, subject.typ); ok {
			members = append(members, member.value)
		}
	}
	if len(members) > 0 || len(tests) == 0 {
		slices.SortFunc(members, value.Compare)
		lookup := &node{op: OpIn, typ: boolType, args: []*node{subject}, members: members}
		lookup.kernel = membership(classOf(subject.typ), members)
		tests = slices.Insert(tests, 0, c.add(lookup))
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return c.logic(OpOr, tests...)
}

func membership(of class, members []value.Value) kernel {
	switch of {
	case boolClass:
		return unary(lookup[bool](members))
	case intClass:
		return unary(lookup[int64](members))
	case decimalClass:
		return unary(lookup[decimal](members))
	case stringClass:
		return unary(lookup[string](members))
	}
	has := lookup[float64](members)
	hasNaN := len(members) > 0 && math.IsNaN(members[len(members)-1].(float64))
	return unary(func(f float64) bool { return has(f) || hasNaN && math.IsNaN(f) })
}

func lookup[T comparable](members []value.Value) func(T) bool {
	const fewest = 8 // for which a hash beats a search
	list := make([]T, len(members))
	for i, member := range members {
		list[i] = member.(T)
	}
	if len(list) < fewest {
		return func(v T) bool { return slices.Contains(list, v) }
	}
	set := make(map[T]bool, len(list))
	for _, member := range list {
		set[member] = true
	}
	return func(v T) bool { return set[v] }
}

// extreme is greatest or least, which pass over nulls.
func (c *checker) extreme(name string, args []*node) *node {
	args = c.unify(each(args, c.ordered))
	t := args[0].typ
	if isUnknown(t) || len(args) == 1 {
		return args[0]
	}
	beats, _, ok := comparator(t, t, outcomesOf(map[string]string{"greatest": ">", "least": "<"}[name]))
	if !ok {
		c.fail(c.at, "%s has no order", cast.TypeName(t))
	}
	k := func(args []vector) (vector, error) {
		best, all := args[0], batch.AllRows(args[0].n)
		for _, arg := range args[1:] {
			wins, err := beats([]vector{arg, best})
			if err != nil {
				return vector{}, err
			}
			won, _ := partition(either(wins.isTrue(), best.nulls), nil)
			best = assemble(t, []piece{{best, all}, {arg.take(won), won}}, best.n)
		}
		return best, nil
	}
	return oneOf(c.add(&node{op: name, typ: t, args: args, seesNulls: true, kernel: k}), args)
}
