package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
)

// The operations here evaluate each argument only on the rows that the earlier ones left undecided, so that a guard
// such as "n != 0 and 1 / n > 2" guards.

func (n *node) evalLogic(s selection) (vector, error) {
	decisive := n.op == OpOr
	out := filled[bool](!decisive, s.n)
	var nulls []bool
	open := batch.AllRows(s.n)
	for _, arg := range n.args {
		result, err := arg.eval(s.pick(open))
		if err != nil {
			return vector{}, err
		}
		if nulls == nil && result.nulls != nil {
			nulls = make([]bool, s.n)
		}
		kept := 0
		for i, v := range result.values.([]bool) {
			at, decided := open[i], v == decisive
			if nulls != nil {
				null := result.isNull(i)
				decided = bit(decided)&^bit(null) != 0
				nulls[at] = (bit(nulls[at])|bit(null))&^bit(decided) != 0
			}
			out[at], open[kept] = decided == decisive, at
			kept += bit(!decided)
		}
		open = open[:kept]
		if kept == 0 {
			break
		}
	}
	return vectorOf(out, nulls), nil
}

func (n *node) evalCase(s selection) (vector, error) {
	var pieces []piece
	open := batch.AllRows(s.n)
	for args := n.args; len(open) > 0; {
		taken := open
		open = nil
		if len(args) > 1 {
			condition, err := args[0].eval(s.pick(taken))
			if err != nil {
				return vector{}, err
			}
			taken, open = partition(condition.isTrue(), taken)
			args = args[1:]
		}
		if len(taken) > 0 {
			result, err := args[0].eval(s.pick(taken))
			if err != nil {
				return vector{}, err
			}
			pieces = append(pieces, piece{result, slices.Clone(taken)}) // taken shares its memory with open
		}
		args = args[1:]
	}
	return assemble(n.typ, pieces, s.n), nil
}

func (n *node) evalCoalesce(s selection) (vector, error) {
	var pieces []piece
	open := batch.AllRows(s.n)
	for _, arg := range n.args {
		result, err := arg.eval(s.pick(open))
		if err != nil {
			return vector{}, err
		}
		pieces = append(pieces, piece{result, open})
		open, _ = partition(result.nulls, open)
		if len(open) == 0 {
			break
		}
	}
	return assemble(n.typ, pieces, s.n), nil
}

// piece is the result of a branch, and the positions that it is for.
type piece struct {
	vector
	at []int32
}

// assemble joins pieces that cover n positions between them. A later piece overrides an earlier one.
func assemble(t arrow.DataType, pieces []piece, n int) vector {
	if len(pieces) == 1 {
		return pieces[0].vector
	}
	switch classOf(t) {
	case boolClass:
		return scatter[bool](pieces, n)
	case intClass:
		return scatter[int64](pieces, n)
	case floatClass:
		return scatter[float64](pieces, n)
	case decimalClass:
		return scatter[decimal](pieces, n)
	case stringClass:
		return scatter[string](pieces, n)
	}
	arrays, refs := make([]arrow.Array, len(pieces)), make([]batch.Ref, n)
	for p, piece := range pieces {
		arrays[p] = piece.values.(arrow.Array)
		for i, at := range piece.at {
			refs[at] = batch.Ref{Array: int32(p), Row: int32(i)}
		}
	}
	return load(batch.Gather(arrays, refs), nil)
}

func scatter[T any](pieces []piece, n int) vector {
	out, nulls := make([]T, n), make([]bool, n)
	for _, piece := range pieces {
		for i, v := range piece.values.([]T) {
			out[piece.at[i]], nulls[piece.at[i]] = v, piece.isNull(i)
		}
	}
	return vectorOf(out, nulls)
}

func isNull(n int, nulls []bool) vector {
	if nulls == nil {
		nulls = make([]bool, n)
	}
	return vectorOf(nulls, nil)
}

func (c *checker) logic(op string, args ...*node) *node {
	return c.add(&node{op: op, typ: boolType, args: each(args, c.condition), seesNulls: true})
}

func (c *checker) not(arg *node) *node {
	return c.apply(OpNot, boolType, unary(func(b bool) bool { return !b }), c.condition(arg))
}

func (c *checker) isNull(arg *node) *node {
	return c.add(&node{op: OpIsNull, typ: boolType, args: []*node{arg}, seesNulls: true,
		kernel: func(args []vector) (vector, error) { return isNull(args[0].n, args[0].nulls), nil }})
}

// choice takes pairs of condition and value, then the value of the else.
func (c *checker) choice(args ...*node) *node {
	last := len(args) - 1
	var values []*node
	for i := 1; i < last; i += 2 {
		values = append(values, args[i])
	}
	values = c.unify(append(values, args[last]))
	checked := make([]*node, 0, len(args))
	for i := 0; i < last; i += 2 {
		checked = append(checked, c.condition(args[i]), values[i/2])
	}
	checked = append(checked, values[last/2])
	return oneOf(c.add(&node{op: OpCase, typ: values[0].typ, args: checked, seesNulls: true}), values)
}

func (c *checker) coalesce(args ...*node) *node {
	args = c.unify(args)
	return oneOf(c.add(&node{op: OpCoalesce, typ: args[0].typ, args: args, seesNulls: true}), args)
}
