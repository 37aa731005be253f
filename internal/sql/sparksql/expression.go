package sparksql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
	"mergeinsert/pkg/errs"
)

// Expr returns the expression in Spark SQL, for a session in ANSI mode and UTC with allowPrecisionLoss off.
// column gives the SQL of a column. What would mean something else there is an errs.Usage error.
func Expr(e *expr.Expr, column func(side expr.Side, index int) string) (string, error) {
	t := &translator{column: column}
	sql := t.sql(e.Term())
	if t.refusal != "" {
		return "", errs.Usage.Errorf("%s: --engine spark cannot %s", e.Origin(), t.refusal)
	}
	return sql, nil
}

type translator struct {
	column  func(side expr.Side, index int) string
	refusal string
}

func (t *translator) refuse(n *expr.Term, format string, args ...any) string {
	if t.refusal == "" {
		t.refusal = fmt.Sprintf(format, args...) + " as the local engine does (in: " + syntax.Shorten(n.Text) + ")"
	}
	return "NULL"
}

func (t *translator) sql(n *expr.Term) string {
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = t.sql(arg)
	}
	if n.Needs != "" {
		return t.refuse(n, "apply %s", n.Needs)
	}
	if sql := t.form(n, args); len(sql) <= 16*syntax.MaxLength { // some forms repeat an argument
		return sql
	}
	return t.refuse(n, "nest conversions this deep")
}

func (t *translator) form(n *expr.Term, args []string) string {
	switch n.Op {
	case expr.OpLiteral:
		return Value(n.Type, n.Value)
	case expr.OpColumn:
		sql := t.column(n.Side, n.Column)
		for _, field := range n.Fields {
			sql += "." + Name(field)
		}
		return sql
	case expr.OpAnd, expr.OpOr:
		return "(" + strings.Join(args, " "+strings.ToUpper(n.Op)+" ") + ")"
	case expr.OpNot:
		return "(NOT " + args[0] + ")"
	case expr.OpIsNull:
		return "(" + args[0] + " IS NULL)"
	case expr.OpCase:
		sql := "CASE"
		for ; len(args) > 1; args = args[2:] {
			sql += " WHEN " + args[0] + " THEN " + args[1]
		}
		return sql + " ELSE " + args[0] + " END"
	case expr.OpIn:
		return in(args[0], n.Args[0].Type, n.Members)
	case expr.OpLike:
		return "(" + args[0] + " LIKE " + args[1] + " ESCAPE " + args[2] + ")"
	case expr.OpInterval:
		return "(" + args[0] + " + INTERVAL " + args[1] + ")"
	case expr.OpStruct:
		return namedStruct(n.Type.(*arrow.StructType), args[:len(args)-1], args[len(args)-1])
	case expr.OpCast, expr.OpAssign:
		return t.cast(n, args[0], n.Args[0].Type, n.Type)
	case "=", "!=", "<", "<=", ">", ">=", expr.OpSame:
		return t.comparison(n, args[0], args[1])
	case "+", "-", "*", "/", "%":
		return arithmetic(n, args[0], args[1])
	case "floor", "ceil":
		// Spark would give 0 for NaN, and the nearest bigint for what is too large
		if arrow.IsFloating(n.Args[0].Type.ID()) {
			return guarded(args[0], "v < -pow(2, 63) OR v >= pow(2, 63)", n.Op+"(v)", overflow(n.Type), n.Text)
		}
	case "date_add", "date_sub": // Spark's own would wrap around
		sign := map[string]string{"date_add": " + ", "date_sub": " - "}[n.Op]
		return "date_from_unix_date(unix_date(" + args[0] + ")" + sign + args[1] + ")"
	case "date_trunc":
		slices.Reverse(args)
	case expr.OpTryCast:
		return t.tryCast(n, args[0])
	case expr.OpSubscript:
		return args[0] + "[" + args[1] + "]"
	case "unbase64": // Spark's own would drop stray characters
		return "to_binary(" + args[0] + ", 'base64')"
	case "to_json":
		if hasKeysOtherThanText(n.Args[0].Type) {
			return t.refuse(n, "write the keys of this map")
		}
	case "rlike", "regexp_extract", "regexp_replace":
		args[1] = Regexp(n.Args[1].Value.(string))
	}
	call := n.Op + "(" + strings.Join(args, ", ") + ")"
	switch n.Op {
	case "date_trunc", "datediff", "round", "floor", "ceil": // Spark gives another type
		return Cast(call, n.Type)
	}
	return call
}

// arithmetic fails where a float overflows, which Spark lets become infinite.
func arithmetic(n *expr.Term, a, b string) string {
	if !arrow.IsFloating(n.Type.ID()) {
		return "(" + a + " " + n.Op + " " + b + ")"
	}
	result := Cast("a "+n.Op+" b", n.Type)
	problem := Text(syntax.Shorten(n.Text) + " " + overflow(n.Type))
	checked := fmt.Sprintf("IF(%s AND NOT %s AND NOT %s, %s, %s)",
		infinite(result), infinite("a"), infinite("b"), Raise(problem), result)
	return "zip_with(array(" + a + "), array(" + b + "), (a, b) -> " + checked + ")[0]"
}

func infinite(sql string) string { return "abs(" + sql + ") = double('inf')" }

func in(subject string, t arrow.DataType, members []value.Value) string {
	if len(members) == 0 {
		return "(" + subject + " IS NULL AND NULL)"
	}
	var items []string
	for _, member := range members {
		items = append(items, Value(t, member))
		if member == 0.0 { // a long list is a hash of the bits
			items = append(items, Value(t, -member.(float64)))
		}
	}
	return "(" + subject + " IN (" + strings.Join(items, ", ") + "))"
}

func namedStruct(t *arrow.StructType, fields []string, isNull string) string {
	pairs := make([]string, len(fields))
	for i, field := range fields {
		pairs[i] = Text(t.Field(i).Name) + ", " + field
	}
	return "IF(" + isNull + ", NULL, named_struct(" + strings.Join(pairs, ", ") + "))"
}

// comparison makes up for Spark's rounding both sides to one type.
func (t *translator) comparison(n *expr.Term, a, b string) string {
	compare := func(a, b string) string { return "(" + a + " " + n.Op + " " + b + ")" }
	first, second := n.Args[0].Type, n.Args[1].Type
	if arrow.IsFloating(second.ID()) {
		compare = func(b, a string) string { return "(" + a + " " + n.Op + " " + b + ")" }
		first, second, a, b = second, first, b, a
	}
	switch {
	case arrow.IsFloating(first.ID()) && second.ID() == arrow.INT64:
		rounded, whole := Cast(b, arrow.PrimitiveTypes.Float64), Cast(a, second)
		return "IF(" + a + " = " + rounded + ", " + compare(whole, b) + ", " + compare(a, rounded) + ")"
	case first.ID() == arrow.FLOAT32 && arrow.IsDecimal(second.ID()):
		a = Cast(Cast(a, arrow.BinaryTypes.String), arrow.PrimitiveTypes.Float64)
	case arrow.IsInteger(first.ID()), arrow.IsDecimal(first.ID()):
		p1, s1 := expr.DigitsOf(first)
		p2, s2 := expr.DigitsOf(second)
		if max(p1-s1, p2-s2)+max(s1, s2) > value.MaxDigits {
			return t.refuse(n, "compare %s with %s", cast.TypeName(first), cast.TypeName(second))
		}
	case holdsMap(first):
		a, b = withoutMaps(a, first), withoutMaps(b, second)
	}
	return compare(a, b)
}

func holdsMap(t arrow.DataType) bool { return cast.Holds(t, arrow.MAP) }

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
		fields[i] = withoutMaps(sql+"."+Name(field.Name), field.Type)
	}
	return namedStruct(whole, fields, sql+" IS NULL")
}

func overflow(t arrow.DataType) string { return "overflows " + cast.TypeName(t) }

// hasKeysOtherThanText finds a map whose keys Spark would write in their inner form, such as a date as a number.
func hasKeysOtherThanText(t arrow.DataType) bool {
	if m, ok := t.(*arrow.MapType); ok && m.KeyType().ID() != arrow.STRING && !arrow.IsInteger(m.KeyType().ID()) {
		return true
	}
	nested, ok := t.(arrow.NestedType)
	return ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasKeysOtherThanText(f.Type) })
}
