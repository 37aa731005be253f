package expr

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/sparksql"
	"mergeinsert/internal/sql/syntax"
)

// SparkExtend returns a value in a type that differs from its own only by further struct fields, which are null.
func SparkExtend(sql string, from, to arrow.DataType) string {
	return new(translator).lossless(&node{}, sql, from, to)
}

// sparkCast is convert. It fails where Spark's own cast would give null or infinity, or guess at a text.
func sparkCast(sql string, from, to arrow.DataType, text string) string {
	switch {
	case isText(from):
		return sparkParse(sql, to, `([ T].*)?`, text)
	case isFloat(from) && isDecimal(to):
		// Whole numbers are exact, and the others count as the decimal that they print as.
		result := fmt.Sprintf("IF(v %% 1 = 0 AND abs(v) < 9e18, %s, %s)",
			sparksql.Cast(sparksql.Cast("v", bigintType), to), sparksql.Cast(sparksql.Cast("v", textType), to))
		return guarded(sql, "isnan(v) OR "+infinite("v"), result, overflow(to), text)
	case from.ID() == arrow.FLOAT64 && to.ID() == arrow.FLOAT32:
		result := sparksql.Cast("v", to)
		return guarded(sql, infinite(result)+" AND NOT "+infinite("v"), result, overflow(to), text)
	}
	return sparksql.Cast(sql, to)
}

// guarded computes sql once, as v. It fails where bad is true of v, and else gives value.
func guarded(sql, bad, result, problem, text string) string {
	message := "concat('the value ', v, " + sparksql.Text(" "+problem+" (in: "+syntax.Shorten(text)+")") + ")"
	return "transform(array(" + sql + "), v -> IF(" + bad + ", " + sparksql.Raise(message) + ", " + result + "))[0]"
}

// sparkParse takes only the spellings that both engines read alike: Spark would read 2026 as a date, and drop the
// nanoseconds of a time. afterDate is the pattern of what may follow a date.
func sparkParse(sql string, to arrow.DataType, afterDate, text string) string {
	const day, clock = `\d{4}-\d\d-\d\d`, `[ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?`
	pattern, result, tooLarge := `[+-]?\d+`, sparksql.Cast("v", to), ""
	switch {
	case to.ID() == arrow.BOOL:
		pattern = `(?i)true|false|t|f|yes|no|1|0`
	case isDecimal(to):
		pattern = fmt.Sprintf(`[+-]?\d+(\.\d{0,%d}0*)?`, scaleOf(to))
	case isFloat(to):
		pattern = `[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|NaN|-?Infinity`
		tooLarge = " OR " + infinite(result) + " AND NOT contains(v, 'Inf')"
	case isDate(to):
		pattern = day + afterDate
	case value.IsZoned(to):
		pattern = day + "(" + clock + `(Z|[+-]\d\d:\d\d)?)?)?`
	case isTime(to):
		pattern = day + "(" + clock + ")?)?"
	}
	bad := "NOT rlike(v, " + sparksql.Text(`\A(`+pattern+`)\z`) + ")" + tooLarge
	return guarded(sql, bad, result, "is not a plainly written "+cast.TypeName(to), text)
}

// lossless casts, and fails where casting back does not give the same value.
func (t *translator) lossless(n *node, sql string, from, to arrow.DataType) string {
	switch wider, _ := common(from, to); {
	case arrow.TypeEqual(from, to):
		return sql
	case isUnknown(from):
		return sparksql.Value(to, nil)
	case classOf(from) == nestedClass && classOf(to) == nestedClass:
		return t.losslessNested(n, sql, from, to)
	case classOf(from) == nestedClass, classOf(to) == nestedClass, isText(to) && (isFloat(from) || from.ID() == arrow.TIMESTAMP),
		from.ID() == arrow.BINARY, to.ID() == arrow.BINARY:
		return t.refuse(n, "convert %s to %s", cast.TypeName(from), cast.TypeName(to))
	case isText(from):
		return sparkParse(sql, to, "", n.text)
	case isText(to), arrow.TypeEqual(wider, to) && classOf(from) == classOf(to) && !isDecimal(to):
		return sparksql.Cast(sql, to)
	}
	converted := sparkCast("v", from, to, n.text)
	return guarded(sql, "NOT ("+sparkCast(converted, to, from, n.text)+" <=> v)", converted, "does not fit "+cast.TypeName(to), n.text)
}

func (t *translator) losslessNested(n *node, sql string, from, to arrow.DataType) string {
	// An inner lambda may hide the variable of an outer one, which it never needs.
	switch from := from.(type) {
	case *arrow.MapType:
		to := to.(*arrow.MapType)
		sql = "transform_keys(" + sql + ", (k, v) -> " + t.lossless(n, "k", from.KeyType(), to.KeyType()) + ")"
		return "transform_values(" + sql + ", (k, v) -> " + t.lossless(n, "v", from.ItemType(), to.ItemType()) + ")"
	case *arrow.ListType:
		return "transform(" + sql + ", v -> " + t.lossless(n, "v", from.Elem(), to.(*arrow.ListType).Elem()) + ")"
	}
	have, wanted := from.(*arrow.StructType).Fields(), to.(*arrow.StructType)
	fields := make([]string, wanted.NumFields())
	for i, field := range wanted.Fields() {
		fields[i] = sparksql.Value(field.Type, nil)
		if at := names.Find(names.Of(have), field.Name); at >= 0 {
			fields[i] = t.lossless(n, sql+"."+sparksql.Name(have[at].Name), have[at].Type, field.Type)
		}
	}
	return sparkStruct(wanted, fields, sql+" IS NULL")
}
