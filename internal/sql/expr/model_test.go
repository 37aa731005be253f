package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
)

// term is a random expression, with a naive way to evaluate it on one row. Its values are nil, bool, string,
// *big.Rat, notANumber or failed.
type term struct {
	text string
	eval func(row map[string]string) any
}

type (
	notANumber struct{}
	failed     struct{}
)

var modelColumns = []testColumn{
	{"i", "bigint",
		[]string{"", "0", "1", "-3", "7", "9007199254740993", "9223372036854775807", "-9223372036854775808"}},
	{"j", "tinyint", []string{"", "0", "1", "2", "-128"}},
	{"d", "decimal(6,2)", []string{"", "0", "0.1", "-3", "7.25", "9999.99"}},
	{"f", "double", []string{"", "0", "-0", "0.1", "7.25", "NaN", "-3", "9007199254740992"}},
	{"s", "string", []string{"", "a", "ab", "abab", "bé", "é"}},
}

type generator struct{ *rand.Rand }

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) leaf(options ...string) term {
	text := g.pick(options...)
	return term{text, func(row map[string]string) any {
		v, isColumn := row[text]
		switch {
		case text == "null", isColumn && v == "":
			return nil
		case text == "s":
			return v
		case text[0] == '\'':
			return strings.Trim(text, "'")
		case v == "NaN":
			return notANumber{}
		}
		number, _ := new(big.Rat).SetString(cmp.Or(v, text))
		return number
	}}
}

// strict evaluates every argument, and is null if one is.
func strict(text string, f func(args ...any) any, terms ...term) term {
	return term{"(" + text + ")", func(row map[string]string) any {
		var args []any
		for _, t := range terms {
			args = append(args, t.eval(row))
		}
		switch {
		case slices.Contains(args, any(failed{})):
			return failed{}
		case slices.Contains(args, nil):
			return nil
		}
		return f(args...)
	}}
}

func (g generator) integer(depth int) term {
	if depth == 0 {
		return g.leaf("i", "j", "j", "0", "1", "7", "-3", "null")
	}
	a, b := g.integer(depth-1), g.integer(g.IntN(depth))
	switch op := g.pick("+", "-", "*", "%", "case", "coalesce"); op {
	case "case":
		condition := g.condition(depth - 1)
		return term{fmt.Sprintf("case when %s then %s else %s end", condition.text, a.text, b.text),
			func(row map[string]string) any {
				switch condition.eval(row) {
				case failed{}:
					return failed{}
				case true:
					return a.eval(row)
				}
				return b.eval(row)
			}}
	case "coalesce":
		return term{fmt.Sprintf("coalesce(%s, %s)", a.text, b.text), func(row map[string]string) any {
			if v := a.eval(row); v != nil {
				return v
			}
			return b.eval(row)
		}}
	default:
		return strict(a.text+" "+op+" "+b.text, func(args ...any) any {
			if result := exactly(op, args[0].(*big.Rat), args[1].(*big.Rat)); result != nil && result.Num().IsInt64() {
				return result
			}
			return failed{}
		}, a, b)
	}
}

func exactly(op string, a, b *big.Rat) *big.Rat {
	switch {
	case op == "+":
		return new(big.Rat).Add(a, b)
	case op == "-":
		return new(big.Rat).Sub(a, b)
	case op == "*":
		return new(big.Rat).Mul(a, b)
	case b.Sign() == 0:
		return nil
	}
	ratio := new(big.Rat).Quo(a, b)
	if op == "/" {
		return ratio
	}
	return exactly("-", a, exactly("*", b, ratio.SetInt(new(big.Int).Quo(ratio.Num(), ratio.Denom()))))
}

func (g generator) number(depth int) term {
	switch g.IntN(4) {
	case 0:
		return g.integer(depth)
	case 1:
		a, op, b := g.leaf("d", "0.10"), g.pick("+", "-", "*"), g.leaf("d", "j", "2.5")
		return strict(a.text+" "+op+" "+b.text,
			func(args ...any) any { return exactly(op, args[0].(*big.Rat), args[1].(*big.Rat)) }, a, b)
	}
	return g.leaf("i", "j", "d", "f", "f", "0.1", "7.25", "0", "9007199254740993", "-3e0", "null")
}

func order(a, b any) int {
	if a, ok := a.(string); ok {
		return strings.Compare(a, b.(string))
	}
	if a == (notANumber{}) || b == (notANumber{}) {
		return bit(a == notANumber{}) - bit(b == notANumber{})
	}
	return a.(*big.Rat).Cmp(b.(*big.Rat))
}

func comparison(a term, op string, b term) term {
	return strict(a.text+" "+op+" "+b.text, func(args ...any) any {
		c := order(args[0], args[1])
		return map[string]bool{"=": c == 0, "!=": c != 0, "<": c < 0, "<=": c <= 0, ">": c > 0, ">=": c >= 0}[op]
	}, a, b)
}

func logic(text string, decisive bool, terms ...term) term {
	return term{"(" + text + ")", func(row map[string]string) any {
		var result any = !decisive
		for _, t := range terms {
			switch v := t.eval(row); v {
			case decisive, failed{}:
				return v
			case nil:
				result = nil
			}
		}
		return result
	}}
}

func (g generator) condition(depth int) term {
	if depth == 0 || g.IntN(3) == 0 {
		return g.test(depth)
	}
	a, b := g.condition(depth-1), g.condition(depth-1)
	if op := g.pick("and", "or", "not"); op != "not" {
		return logic(a.text+" "+op+" "+b.text, op == "or", a, b)
	}
	return strict("not "+a.text, func(args ...any) any { return !args[0].(bool) }, a)
}

func (g generator) test(depth int) term {
	a, b, op := g.number(depth), g.number(0), g.pick("=", "!=", "<", "<=", ">", ">=")
	switch g.IntN(8) {
	case 0:
		return comparison(g.leaf("s"), op, g.leaf("'ab'", "'b'", "s"))
	case 1:
		pattern := g.pick("", "a", "b", "_", "%") + g.pick("", "b", "_", "%", "%b%") + g.pick("", "é", "_", "%", "_b")
		matcher := regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + "$")
		return strict("s like '"+pattern+"'", func(args ...any) any { return matcher.MatchString(args[0].(string)) },
			g.leaf("s"))
	case 2:
		c := g.number(0)
		return logic(fmt.Sprintf("%s in (%s, %s)", a.text, b.text, c.text), true, comparison(a, "=", b),
			comparison(a, "=", c))
	case 3:
		c := g.number(0)
		return logic(fmt.Sprintf("%s between %s and %s", a.text, b.text, c.text), false, comparison(a, ">=", b),
			comparison(a, "<=", c))
	case 4:
		differs := comparison(a, "!=", b)
		return term{"(" + a.text + " is distinct from " + b.text + ")", func(row map[string]string) any {
			return cmp.Or[any](differs.eval(row), (a.eval(row) == nil) != (b.eval(row) == nil))
		}}
	}
	return comparison(a, op, b)
}

// bounds returns true bounds of a column, with some of what is known left out.
func (g generator) bounds(values []value.Value) value.Bounds {
	b := value.Bounds{NoNulls: !slices.Contains(values, nil), AllNulls: true, NoNaN: true}
	for _, v := range values {
		b.AllNulls = b.AllNulls && v == nil
		if f, ok := v.(float64); ok && math.IsNaN(f) {
			b.NoNaN = false
		} else if v != nil {
			b.Min = slices.MinFunc([]value.Value{cmp.Or(b.Min, v), v}, value.Compare)
			b.Max = slices.MaxFunc([]value.Value{cmp.Or(b.Max, v), v}, value.Compare)
		}
	}
	return [...]value.Bounds{b, b, b, {Min: b.Min, Max: b.Max}, {Min: b.Min}, {Max: b.Max, NoNaN: b.NoNaN}}[g.IntN(6)]
}

func TestAgainstModel(t *testing.T) {
	var matched, pruned, failures int
	for seed := range uint64(15_000) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		rows, columns := make([]map[string]string, 1+g.IntN(1+g.IntN(12))), slices.Clone(modelColumns)
		for r := range rows {
			rows[r] = map[string]string{}
			for c, column := range modelColumns {
				rows[r][column.name] = g.pick(column.values...)
				columns[c].values = append(columns[c].values[:r:r], rows[r][column.name])
			}
		}
		scope, in, condition := Scope{}, Input{Rows: len(rows)}, g.condition(g.IntN(4))
		scope.Target, in.Target = columnsOf(t, columns...)
		fail := func(format string, args ...any) {
			t.Fatalf("seed %d: %s on %v: %s", seed, condition.text, rows, fmt.Sprintf(format, args...))
		}
		e, err := CompileCondition(condition.text, scope)
		if err != nil {
			fail("%v", err)
		}
		want := make([]any, len(rows))
		for r, row := range rows {
			want[r] = condition.eval(row)
		}
		got, err := e.Eval(in)
		if failure, ok := errors.AsType[*cast.RowError](err); ok && want[failure.Row] == (failed{}) {
			failures++
			continue
		} else if err != nil {
			fail("%v, want %v", err, want)
		}
		for r := range rows {
			if value.At(got, r) != want[r] {
				fail("got %v, want %v", got, want)
			}
			for column, allowed := range e.Equalities() {
				v := value.At(in.Target[column], r)
				if want[r] == true &&
					!slices.ContainsFunc(allowed, func(a value.Value) bool { return value.Compare(a, v) == 0 }) {
					fail("row %d is not among %v", r, allowed)
				}
			}
		}
		mayMatch := e.MayMatch(func(path []string) value.Bounds {
			values := make([]value.Value, len(rows))
			for r := range values {
				values[r] = value.At(in.Target[scope.Target.FieldIndices(path[0])[0]], r)
			}
			return g.bounds(values)
		})
		if !mayMatch && slices.Contains(want, true) {
			fail("pruned, though the rows give %v", want)
		}
		matched, pruned = matched+bit(slices.Contains(want, true)), pruned+bit(!mayMatch)
	}
	if min(matched, pruned, failures) < 100 {
		t.Errorf("too few cases of a kind: %d matched, %d were pruned, %d failed", matched, pruned, failures)
	}
}

func TestDecimalArithmeticAgainstFractions(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(2, 2))}
	draw := func() (string, *big.Rat) {
		precision := 1 + g.IntN(value.MaxDigits)
		scale, digits := g.IntN(min(precision, 19)+1), ""
		for range 1 + g.IntN(precision) {
			digits += g.pick("9", "9", "0", "5", strconv.Itoa(g.IntN(10)))
		}
		exact, _ := new(big.Rat).SetString(fmt.Sprintf("%s%se-%d", g.pick("", "-"), digits, scale))
		return fmt.Sprintf("cast(%s as decimal(%d,%d))", exact.FloatString(scale), precision, scale), exact
	}
	for range 5000 {
		aText, a := draw()
		bText, b := draw()
		op, spark := g.pick("+", "-", "*", "/", "%"), g.IntN(2) == 0
		e, err := Compile(aText+op+bText, Scope{Spark: spark})
		if err != nil {
			t.Fatal(err)
		}
		precision, scale := DigitsOf(e.Type())
		exact, want := exactly(op, a, b), value.Value(nil)
		if exact != nil {
			unscaled, _ := new(big.Int).SetString(strings.Replace(exact.FloatString(scale), ".", "", 1), 10)
			if len(new(big.Int).Abs(unscaled).String()) <= precision {
				want = decimal128.FromBigInt(unscaled)
			}
			if places, _ := exact.FloatPrec(); op != "/" && !spark && places > scale {
				t.Errorf("%s is rounded to %s", e, e.Type())
			}
		}
		if got, err := e.Eval(Input{Rows: 1}); (err != nil) != (want == nil) || err == nil && value.At(got, 0) != want {
			t.Fatalf("%s = %v, %v; want %v", e, got, err, exact)
		}
	}
}
