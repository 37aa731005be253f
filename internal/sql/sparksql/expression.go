package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// SparkSQL returns the expression in Spark SQL, for a session in ANSI mode and UTC with allowPrecisionLoss off.
// column gives the SQL of a column. What would mean something else there is an errs.Usage error.
func (e *Expr) SparkSQL(column func(side Side, index int) string) (string, error) {
	t := &translator{column: column}
	sql := t.sql(e.root)
	if t.refusal != "" {
		return "", errs.Usage.Errorf("%s: --engine spark cannot %s", cmp.Or(e.origin, "expression"), t.refusal)
	}
	return sql, nil
}

type translator struct {
	column  func(side Side, index int) string
	refusal string
}

func (t *translator) refuse(n *node, format string, args ...any) string {
	if t.refusal == "" {
		t.refusal = fmt.Sprintf(format, args...) + " as the local engine does (in: " + syntax.Shorten(n.text) + ")"
	}
	return "NULL"
}

func (t *translator) sql(n *node) string {
	args := make([]string, len(n.args))
	for i, arg := range n.args {
		args[i] = t.sql(arg)
	}
	if n.needsFlag != "" {
		return t.refuse(n, "apply %s", n.needsFlag)
	}
	if sql := t.form(n, args); len(sql) <= 16*syntax.MaxLength { // some forms repeat an argument
		return sql
	}
	return t.refuse(n, "nest conversions this deep")
}

func (t *translator) form(n *node, args []string) string {
	switch n.op {
	case opLiteral:
		return sparksql.Value(n.typ, n.value)
	case opColumn:
		sql := t.column(n.column.side, n.column.index[0])
		for _, field := range n.column.path[1:] {
			sql += "." + sparksql.Name(field)
		}
		return sql
	case opAnd, opOr:
		return "(" + strings.Join(args, " "+strings.ToUpper(n.op)+" ") + ")"
	case opNot:
		return "(NOT " + args[0] + ")"
	case opIsNull:
		return "(" + args[0] + " IS NULL)"
	case opCase:
		sql := "CASE"
		for ; len(args) > 1; args = args[2:] {
			sql += " WHEN " + args[0] + " THEN " + args[1]
		}
		return sql + " ELSE " + args[0] + " END"
	case opIn:
		return sparkIn(args[0], n.args[0].typ, n.members)
	case opLike:
		return "(" + args[0] + " LIKE " + args[1] + " ESCAPE " + args[2] + ")"
	case opInterval:
		return "(" + args[0] + " + INTERVAL " + args[1] + ")"
	case opStruct:
		return sparkStruct(n.typ.(*arrow.StructType), args[:len(args)-1], args[len(args)-1])
	case opCast:
		return sparkCast(args[0], n.args[0].typ, n.typ, n.text)
	case opAssign:
		return t.lossless(n, args[0], n.args[0].typ, n.typ)
	case "=", "!=", "<", "<=", ">", ">=", opSame:
		return t.comparison(n, args[0], args[1])
	case "+", "-", "*", "/", "%":
		return sparkArithmetic(n, args[0], args[1])
	case "floor", "ceil":
		if isFloat(n.args[0].typ) { // Spark would give 0 for NaN, and the nearest bigint for what is too large
			return guarded(args[0], "v < -pow(2, 63) OR v >= pow(2, 63)", n.op+"(v)", overflow(n.typ), n.text)
		}
	case "date_add", "date_sub": // Spark's own would wrap around
		sign := map[string]string{"date_add": " + ", "date_sub": " - "}[n.op]
		return "date_from_unix_date(unix_date(" + args[0] + ")" + sign + args[1] + ")"
	case "date_trunc":
		slices.Reverse(args)
	case "rlike":
		args[1] = sparksql.Regexp(n.args[1].value.(string))
	}
	call := n.op + "(" + strings.Join(args, ", ") + ")"
	if slices.Contains([]string{"date_trunc", "datediff", "round", "floor", "ceil"}, n.op) { // Spark gives another type
		return sparksql.Cast(call, n.typ)
	}
	return call
}

// sparkArithmetic fails where a float overflows, which Spark lets become infinite.
func sparkArithmetic(n *node, a, b string) string {
	if !isFloat(n.typ) {
		return "(" + a + " " + n.op + " " + b + ")"
	}
	result := sparksql.Cast("a "+n.op+" b", n.typ)
	problem := sparksql.Text(syntax.Shorten(n.text) + " " + overflow(n.typ))
	checked := fmt.Sprintf("IF(%s AND NOT %s AND NOT %s, %s, %s)", infinite(result), infinite("a"), infinite("b"), sparksql.Raise(problem), result)
	return "zip_with(array(" + a + "), array(" + b + "), (a, b) -> " + checked + ")[0]"
}

func infinite(sql string) string { return "abs(" + sql + ") = double('inf')" }

func sparkIn(subject string, t arrow.DataType, members []value.Value) string {
	if len(members) == 0 {
		return "(" + subject + " IS NULL AND NULL)"
	}
	var items []string
	for _, member := range members {
		if items = append(items, sparksql.Value(t, member)); member == 0.0 { // a long list is a hash of the bits
			items = append(items, sparksql.Value(t, -member.(float64)))
		}
	}
	return "(" + subject + " IN (" + strings.Join(items, ", ") + "))"
}

func sparkStruct(t *arrow.StructType, fields []string, isNull string) string {
	pairs := make([]string, len(fields))
	for i, field := range fields {
		pairs[i] = sparksql.Text(t.Field(i).Name) + ", " + field
	}
	return "IF(" + isNull + ", NULL, named_struct(" + strings.Join(pairs, ", ") + "))"
}

// comparison makes up for Spark's rounding both sides to one type.
func (t *translator) comparison(n *node, a, b string) string {
	compare := func(a, b string) string { return "(" + a + " " + n.op + " " + b + ")" }
	first, second := n.args[0].typ, n.args[1].typ
	if isFloat(second) {
		compare = func(b, a string) string { return "(" + a + " " + n.op + " " + b + ")" }
		first, second, a, b = second, first, b, a
	}
	switch {
	case isFloat(first) && second.ID() == arrow.INT64:
		rounded := sparksql.Cast(b, doubleType)
		return "IF(" + a + " = " + rounded + ", " + compare(sparksql.Cast(a, bigintType), b) + ", " + compare(a, rounded) + ")"
	case first.ID() == arrow.FLOAT32 && isDecimal(second):
		a = sparksql.Cast(sparksql.Cast(a, textType), doubleType)
	case isNumber(first) && !isFloat(first):
		p1, s1 := digitsOf(first)
		p2, s2 := digitsOf(second)
		if max(p1-s1, p2-s2)+max(s1, s2) > value.MaxDigits {
			return t.refuse(n, "compare %s with %s", cast.TypeName(first), cast.TypeName(second))
		}
	case holdsMap(first):
		a, b = withoutMaps(a, first), withoutMaps(b, second)
	}
	return compare(a, b)
}

func holdsMap(t arrow.DataType) bool {
	nested, ok := t.(arrow.NestedType)
	return ok && (t.ID() == arrow.MAP || slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return holdsMap(f.Type) }))
}

// withoutMaps turns maps, which Spark does not compare, into lists of their entries.
func withoutMaps(sql string, t arrow.DataType) string {
	if !holdsMap(t) {
		return sql
	}
	switch t := t.(type) {
	case *arrow.MapType:
		return withoutMaps("map_entries("+sql+")", arrow.ListOf(t.Elem()))
	case *arrow.ListType:
		return "transform(" + sql + ", v -> " + withoutMaps("v", t.Elem()) + ")"
	}
	whole := t.(*arrow.StructType)
	fields := make([]string, whole.NumFields())
	for i, field := range whole.Fields() {
		fields[i] = withoutMaps(sql+"."+sparksql.Name(field.Name), field.Type)
	}
	return sparkStruct(whole, fields, sql+" IS NULL")
}
