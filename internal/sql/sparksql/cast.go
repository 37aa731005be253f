package sparksql

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/sql/syntax"
)

// Extend returns a value in a type that differs from its own only by further struct fields, which are null.
func Extend(sql string, from, to arrow.DataType) string {
	return new(translator).cast(&expr.Term{}, sql, from, to)
}

// convert is SQL's cast. It fails where Spark's own cast would give null or infinity, or guess at a text.
func convert(sql string, from, to arrow.DataType, text string) string {
	switch {
	case from.ID() == arrow.STRING:
		return parseText(sql, to, true, text)
	case arrow.IsFloating(from.ID()) && arrow.IsDecimal(to.ID()):
		// Whole numbers are exact, and the others count as the decimal that they print as.
		result := fmt.Sprintf("IF(v %% 1 = 0 AND abs(v) < 9e18, %s, %s)",
			Cast(Cast("v", arrow.PrimitiveTypes.Int64), to), Cast(Cast("v", arrow.BinaryTypes.String), to))
		return guarded(sql, "isnan(v) OR "+infinite("v"), result, overflow(to), text)
	case from.ID() == arrow.FLOAT64 && to.ID() == arrow.FLOAT32:
		result := Cast("v", to)
		return guarded(sql, infinite(result)+" AND NOT "+infinite("v"), result, overflow(to), text)
	}
	return Cast(sql, to)
}

// guarded computes sql once, as v. It fails where bad is true of v, and else gives value.
func guarded(sql, bad, result, problem, text string) string {
	message := "concat('the value ', v, " + Text(" "+problem+" (in: "+syntax.Shorten(text)+")") + ")"
	return "transform(array(" + sql + "), v -> IF(" + bad + ", " + Raise(message) + ", " + result + "))[0]"
}

// parseText takes only the spellings that both engines read alike: Spark would read 2026 as a date, and drop the
// nanoseconds of a time. An explicit cast may round a decimal, and drop a time of day.
func parseText(sql string, to arrow.DataType, explicit bool, text string) string {
	result := Cast("v", to)
	return guarded(sql, "NOT "+isPlain(to, explicit)+overflows(result, to), result, notPlain(to), text)
}

func notPlain(to arrow.DataType) string { return "is not a plainly written " + cast.TypeName(to) }

// overflows returns " OR " and the condition that the text v is too large for a float, or nothing for other types.
func overflows(result string, to arrow.DataType) string {
	if !arrow.IsFloating(to.ID()) {
		return ""
	}
	return " OR " + infinite(result) + " AND NOT contains(v, 'Inf')"
}

// isPlain returns the condition that the text v is plainly written.
func isPlain(to arrow.DataType, explicit bool) string {
	const day, clock = `\d{4}-\d\d-\d\d`, `[ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?`
	pattern := `[+-]?\d+`
	switch {
	case to.ID() == arrow.BOOL:
		pattern = `(?i)true|false|t|f|yes|no|1|0`
	case arrow.IsDecimal(to.ID()) && explicit:
		pattern = `[+-]?\d+(\.\d*)?`
	case arrow.IsDecimal(to.ID()):
		pattern = fmt.Sprintf(`[+-]?\d+(\.\d{0,%d}0*)?`, to.(arrow.DecimalType).GetScale())
	case arrow.IsFloating(to.ID()):
		pattern = `[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|NaN|-?Infinity`
	case to.ID() == arrow.DATE32 && explicit:
		pattern = day + `([ T].*)?`
	case to.ID() == arrow.DATE32:
		pattern = day
	case value.IsZoned(to):
		pattern = day + "(" + clock + `(Z|[+-]\d\d:\d\d)?)?)?`
	case to.ID() == arrow.TIMESTAMP:
		pattern = day + "(" + clock + ")?)?"
	}
	return matches(pattern)
}

func matches(pattern string) string { return "rlike(v, " + Text(`\A(`+pattern+`)\z`) + ")" }

// tryCast gives null for text only where the local engine surely does, and fails on spellings that only it may read.
func (t *translator) tryCast(n *expr.Term, sql string) string {
	from, to := n.Args[0].Type, n.Type
	result := "TRY_" + Cast("v", to)
	switch {
	case to.ID() == arrow.STRING, arrow.TypeEqual(from, to), from.ID() == arrow.NULL:
		return t.cast(&expr.Term{Op: expr.OpCast, Text: n.Text}, sql, from, to)
	case arrow.IsNested(to.ID()), to.ID() == arrow.BINARY, arrow.IsFloating(from.ID()) && arrow.IsDecimal(to.ID()),
		from.ID() == arrow.FLOAT64 && to.ID() == arrow.FLOAT32:
		return t.refuse(n, "try to convert %s to %s", cast.TypeName(from), cast.TypeName(to))
	case from.ID() != arrow.STRING:
		return "TRY_" + Cast(sql, to)
	}
	readable := `(?is)[^a-df-z]*\p{Nd}[^a-df-z]*|\W*(inf|infinity|nan)\W*`
	switch to.ID() {
	case arrow.BOOL:
		readable = `(?i)\W*(true|false|t|f|yes|no|y|n|on|off|1|0)\W*`
	case arrow.DATE32, arrow.TIMESTAMP:
		readable = `(?s).*\d.*`
	}
	notPlainly := "NOT " + isPlain(to, true)
	result = "IF(" + notPlainly + overflows(result, to) + ", NULL, " + result + ")"
	return guarded(sql, notPlainly+" AND "+matches(readable), result, notPlain(to), n.Text)
}

// cast converts for a term. Unless that is an explicit cast, it fails where casting back does not give the same value.
func (t *translator) cast(n *expr.Term, sql string, from, to arrow.DataType) string {
	switch {
	case arrow.TypeEqual(from, to):
		return sql
	case from.ID() == arrow.NULL:
		return Value(to, nil)
	case arrow.IsNested(from.ID()) && from.ID() == to.ID() && !value.IsVariant(from) && !value.IsVariant(to):
		return t.castNested(n, sql, from, to)
	case arrow.IsNested(from.ID()), arrow.IsNested(to.ID()), from.ID() == arrow.BINARY, to.ID() == arrow.BINARY,
		n.Op != expr.OpCast && to.ID() == arrow.STRING && (arrow.IsFloating(from.ID()) || from.ID() == arrow.TIMESTAMP):
		return t.refuse(n, "convert %s to %s", cast.TypeName(from), cast.TypeName(to))
	case n.Op == expr.OpCast:
		return convert(sql, from, to, n.Text)
	case from.ID() == arrow.STRING:
		return parseText(sql, to, false, n.Text)
	case to.ID() == arrow.STRING, widens(from, to):
		return Cast(sql, to)
	}
	converted := convert("v", from, to, n.Text)
	differs := "NOT (" + convert(converted, to, from, n.Text) + " <=> v)"
	return guarded(sql, differs, converted, "does not fit "+cast.TypeName(to), n.Text)
}

// widens reports whether every value of one primitive type is one of another.
func widens(from, to arrow.DataType) bool {
	if arrow.IsInteger(from.ID()) && arrow.IsInteger(to.ID()) {
		return to.(arrow.FixedWidthDataType).BitWidth() > from.(arrow.FixedWidthDataType).BitWidth()
	}
	return from.ID() == arrow.FLOAT32 && to.ID() == arrow.FLOAT64 ||
		from.ID() == arrow.DATE32 && to.ID() == arrow.TIMESTAMP || from.ID() == arrow.TIMESTAMP && value.IsZoned(to)
}

func (t *translator) castNested(n *expr.Term, sql string, from, to arrow.DataType) string {
	// An inner lambda may hide the variable of an outer one, which it never needs.
	switch from := from.(type) {
	case *arrow.MapType:
		to := to.(*arrow.MapType)
		sql = "transform_keys(" + sql + ", (k, v) -> " + t.cast(n, "k", from.KeyType(), to.KeyType()) + ")"
		return "transform_values(" + sql + ", (k, v) -> " + t.cast(n, "v", from.ItemType(), to.ItemType()) + ")"
	case *arrow.ListType:
		return "transform(" + sql + ", v -> " + t.cast(n, "v", from.Elem(), to.(*arrow.ListType).Elem()) + ")"
	}
	have, wanted := from.(*arrow.StructType).Fields(), to.(*arrow.StructType)
	fields := make([]string, wanted.NumFields())
	for i, field := range wanted.Fields() {
		fields[i] = Value(field.Type, nil)
		if at := names.Find(names.Of(have), field.Name); at >= 0 {
			fields[i] = t.cast(n, sql+"."+Name(have[at].Name), have[at].Type, field.Type)
		}
	}
	return namedStruct(wanted, fields, sql+" IS NULL")
}
