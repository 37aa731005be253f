package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// MayMatch reports whether a condition on the target can be true for some row within the bounds, which are asked
// for by the path of a column or struct field, in the schema's spelling. A column of the source may hold anything.
func (e *Expr) MayMatch(bounds func(path []string) value.Bounds) bool {
	return e == nil || e.root.possible(bounds).mayBe(true)
}

// MustMatch reports whether a condition is certain to be true for every row within the bounds.
func (e *Expr) MustMatch(bounds func(path []string) value.Bounds) bool {
	if e == nil {
		return true
	}
	result := e.root.possible(bounds)
	return result.mayBe(true) && !result.mayBe(false) && !result.null
}

// possible is what an expression may give over some rows.
type possible struct {
	null, nan bool
	// ordinary is any other value. Those lie from low to high, each nil where it is unknown.
	ordinary  bool
	low, high value.Value
	// bucket is set only for a column as it is.
	bucket *value.Bucket
}

func anything(n *node) possible { return possible{null: true, nan: isFloat(n.typ), ordinary: true} }

func only(v value.Value) possible {
	if f, ok := v.(float64); ok && math.IsNaN(f) {
		return possible{nan: true}
	}
	return possible{null: v == nil, ordinary: v != nil, low: v, high: v}
}

func truths(canBeTrue, canBeFalse, null bool) possible {
	return possible{null: null, ordinary: canBeTrue || canBeFalse, low: !canBeFalse, high: canBeTrue}
}

func (p possible) mayBe(truth bool) bool {
	if truth {
		return p.ordinary && p.high != false
	}
	return p.ordinary && p.low != true
}

func (p possible) hasValues() bool { return p.ordinary || p.nan }

// isConstant reports whether every value but null is low. A float never is, as a zero may have either sign.
func (p possible) isConstant() bool {
	_, isFloat := p.low.(float64)
	return p.low != nil && p.low == p.high && !isFloat
}

func (p possible) union(q possible) possible {
	if !p.ordinary {
		p, q = q, p
	}
	p.null, p.nan, p.bucket = p.null || q.null, p.nan || q.nan, nil
	if q.ordinary && p.low != nil && (q.low == nil || value.Compare(q.low, p.low) < 0) {
		p.low = q.low
	}
	if q.ordinary && p.high != nil && (q.high == nil || value.Compare(q.high, p.high) > 0) {
		p.high = q.high
	}
	return p
}

func (n *node) possible(bounds func(path []string) value.Bounds) possible {
	switch {
	case n.isLiteral():
		return only(n.value)
	case classOf(n.typ) == nestedClass, n.op == OpColumn && n.column.side == Source:
		return anything(n)
	case n.op == OpColumn:
		known := bounds(n.column.path)
		return possible{
			null: !known.NoNulls, nan: isFloat(n.typ) && !known.NoNaN && !known.AllNulls,
			ordinary: !known.AllNulls, low: known.Min, high: known.Max, bucket: known.Bucket,
		}
	}
	args := make([]possible, len(n.args))
	for i, arg := range n.args {
		args[i] = arg.possible(bounds)
	}
	switch n.op {
	case OpAnd, OpOr:
		return possibleLogic(n.op == OpOr, args)
	case OpNot:
		return truths(args[0].mayBe(false), args[0].mayBe(true), args[0].null)
	case OpIsNull:
		return truths(args[0].null, args[0].hasValues(), false)
	case OpCase:
		return possibleCase(args)
	case OpCoalesce:
		return possibleCoalesce(args)
	case OpIn:
		return possibleMember(args[0], n.members)
	}
	if n.order != nil {
		return n.possibleComparison(args[0], args[1])
	}
	return n.possibleResult(args)
}

func possibleLogic(decisive bool, args []possible) possible {
	decided, undecided, null := false, true, false
	for _, arg := range args {
		decided = decided || arg.mayBe(decisive)
		undecided = undecided && arg.mayBe(!decisive)
		null = null || arg.null
	}
	if decisive {
		return truths(decided, undecided, null)
	}
	return truths(undecided, decided, null)
}

func possibleCase(args []possible) (result possible) {
	for ; len(args) > 1; args = args[2:] {
		if args[0].mayBe(true) {
			result = result.union(args[1])
		}
		if !args[0].mayBe(false) && !args[0].null {
			return result
		}
	}
	return result.union(args[0])
}

func possibleCoalesce(args []possible) (result possible) {
	for _, arg := range args {
		result = result.union(arg)
		result.null = arg.null
		if !arg.null {
			break
		}
	}
	return result
}

func possibleMember(p possible, members []value.Value) possible {
	first := 0
	if p.low != nil {
		first, _ = slices.BinarySearchFunc(members, p.low, value.Compare)
	}
	inRange := func(i int) bool { return i < len(members) && (p.high == nil || value.Compare(members[i], p.high) <= 0) }
	for inRange(first) && !p.bucket.MayHold(members[first]) {
		first++
	}
	within := p.ordinary && inRange(first)
	nan := p.nan && len(members) > 0 && only(members[len(members)-1]).nan
	return truths(within || nan, p.hasValues() && (!within || !p.isConstant()), p.null)
}

func (n *node) possibleComparison(a, b possible) possible {
	var found outcomes
	mark := func(outcome outcomes, can bool) { found |= outcome * outcomes(bit(can)) }
	if a.ordinary && b.ordinary {
		order := func(x, y value.Value, unknown int) int {
			if x == nil || y == nil {
				return unknown
			}
			return n.order(x, y)
		}
		lowest, highest := order(a.low, b.high, -1), order(a.high, b.low, 1)
		mark(less, lowest < 0)
		mark(equal, lowest <= 0 && highest >= 0 && !n.missesBucket(a, b) && !n.missesBucket(b, a))
		mark(greater, highest > 0)
	}
	mark(less, a.ordinary && b.nan)
	mark(equal, a.nan && b.nan)
	mark(greater, a.nan && b.ordinary)
	if n.op == OpSame {
		mark(equal, a.null && b.null)
		mark(less, a.null && b.hasValues() || b.null && a.hasValues())
	}
	wanted := outcomesOf(n.op)
	return truths(found&wanted != 0, found&^wanted != 0, n.op != OpSame && (a.null || b.null))
}

// missesBucket reports whether one side of a comparison is a constant that hashes to another bucket than the other.
func (n *node) missesBucket(column, constant possible) bool {
	return column.bucket != nil && constant.isConstant() && arrow.TypeEqual(n.args[0].typ, n.args[1].typ) &&
		!column.bucket.MayHold(constant.low)
}

// possibleResult bounds any other function by running it: on constants, such as partition values, or if it is monotonic
// on both ends of a range.
func (n *node) possibleResult(args []possible) possible {
	result := anything(n)
	result.null = slices.ContainsFunc(args, func(p possible) bool { return p.null })
	switch first := args[0]; {
	case n.givesNulls:
		return anything(n)
	case n.seesNulls && result.null:
		return result
	case slices.ContainsFunc(args, func(p possible) bool { return !p.hasValues() }):
		return only(nil)
	case slices.ContainsFunc(args[1:], func(p possible) bool { return !p.isConstant() }):
	case first.isConstant() || n.monotonic:
		result.low, result.high = n.resultAt(first.low, args), n.resultAt(first.high, args)
		result.nan = result.nan && (first.nan || !n.monotonic)
	case n.op == OpLike:
		below := first.high != nil && first.high.(string) < n.prefix
		above := first.low != nil && first.low.(string) > n.prefix && !strings.HasPrefix(first.low.(string), n.prefix)
		return truths(!below && !above, true, result.null)
	}
	return result
}

// resultAt runs the kernel on one first argument and the constants after it. It returns nil for no bound.
func (n *node) resultAt(first value.Value, args []possible) value.Value {
	if first == nil {
		return nil
	}
	row := []vector{repeat(n.args[0].typ, first, 1)}
	for i := 1; i < len(args); i++ {
		row = append(row, repeat(n.args[i].typ, args[i].low, 1))
	}
	result, err := n.kernel(row)
	if err != nil {
		return nil
	}
	return only(result.at(0)).low
}

// Equalities returns, for target columns, lists of values of the column's type such that the condition is true
// only where the column holds one of them. Each list is sorted and has no repeats.
func (e *Expr) Equalities() map[int][]value.Value {
	if e == nil {
		return nil
	}
	found := e.root.equalities()
	for column, values := range found {
		slices.SortFunc(values, value.Compare)
		found[column] = slices.CompactFunc(values, func(a, b value.Value) bool { return value.Compare(a, b) == 0 })
	}
	return found
}

func (n *node) equalities() map[int][]value.Value {
	found := map[int][]value.Value{}
	restrict := func(subject *node, values ...value.Value) {
		if side, column, ok := (&Expr{root: subject}).AsColumn(); ok && side == Target {
			found[column] = slices.Clone(values)
		}
	}
	switch n.op {
	case OpIn:
		restrict(n.args[0], n.members...)
	case "=", OpSame:
		for i, constant := range n.args {
			if other := n.args[1-i]; constant.value != nil && arrow.TypeEqual(constant.typ, other.typ) {
				restrict(other, constant.value)
			}
		}
	case OpAnd:
		for _, arg := range n.args {
			for column, values := range arg.equalities() {
				if others, ok := found[column]; !ok || len(values) < len(others) {
					found[column] = values
				}
			}
		}
	case OpOr:
		found = n.args[0].equalities()
		for _, arg := range n.args[1:] {
			more := arg.equalities()
			for column := range found {
				if values, ok := more[column]; ok {
					found[column] = append(found[column], values...)
				} else {
					delete(found, column)
				}
			}
		}
	}
	return found
}
