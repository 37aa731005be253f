package expr

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/syntax"
)

// function is something that an expression can call. Each has the meaning that it has in Spark.
type function struct {
	// names are its name and its synonyms, with spaces between.
	names        string
	fewest, most int
	check        func(c *checker, args []*node) *node
}

const many = math.MaxInt

var (
	functions     []function
	listFunctions sync.Once
)

func allFunctions() []function {
	listFunctions.Do(func() {
		functions = slices.Concat(generalFunctions(), numberFunctions(), textFunctions(), encodingFunctions(),
			timeFunctions())
	})
	return functions
}

// functionNamed returns the zero function for an unknown name.
func functionNamed(name string) function {
	for _, f := range allFunctions() {
		for known := range strings.SplitSeq(f.names, " ") {
			if known == name {
				return f
			}
		}
	}
	return function{}
}

func (c *checker) call(tree *syntax.Node) *node {
	name, f := tree.Text, functionNamed(tree.Text)
	if name == "changed" && len(tree.Args) > 0 { // its arguments are not values
		return c.changedColumns(tree.Args)
	}
	if f.check == nil {
		var known []string
		for _, f := range allFunctions() {
			known = append(known, strings.Fields(f.names)...)
		}
		hint := ""
		if nearest, ok := names.Nearest(known, name); ok {
			hint = fmt.Sprintf("; did you mean %q?", nearest)
		}
		c.fail(c.at, "no function %q%s", syntax.Shorten(name), hint)
	}
	if n := len(tree.Args); n < f.fewest || n > f.most {
		wanted := fmt.Sprint(f.fewest)
		if f.most == many {
			wanted += " or more"
		} else if f.most > f.fewest {
			wanted += fmt.Sprint(" or ", f.most)
		}
		c.fail(c.at, "the number of arguments of %s must be %s, not %d", name, wanted, n)
	}
	return f.check(c, c.checkAll(tree.Args))
}

func generalFunctions() []function {
	return []function{
		{"changed", 0, 0, func(c *checker, _ []*node) *node { return c.changed() }},
		{"source_file", 0, 0, func(c *checker, _ []*node) *node { return c.location(SourceFileColumn) }},
		{"source_line", 0, 0, func(c *checker, _ []*node) *node { return c.location(SourceLineColumn) }},
		{"coalesce", 1, many, func(c *checker, a []*node) *node { return c.coalesce(a...) }},
		{"ifnull nvl", 2, 2, func(c *checker, a []*node) *node { return c.coalesce(a...) }},
		{"if", 3, 3, func(c *checker, a []*node) *node { return c.choice(a...) }},
		{"nullif", 2, 2, func(c *checker, a []*node) *node {
			return c.choice(c.compare("=", a[0], a[1]), c.literal(arrow.Null, nil), a[0])
		}},
		{"greatest", 1, many, func(c *checker, a []*node) *node { return c.extreme("greatest", a) }},
		{"least", 1, many, func(c *checker, a []*node) *node { return c.extreme("least", a) }},
		{"isnull", 1, 1, func(c *checker, a []*node) *node { return c.isNull(a[0]) }},
		{"isnotnull", 1, 1, func(c *checker, a []*node) *node { return c.not(c.isNull(a[0])) }},
		{"size cardinality", 1, 1, func(c *checker, a []*node) *node { return c.size(a[0]) }},
		{"element_at", 2, 2, func(c *checker, a []*node) *node { return c.element("element_at", a[0], a[1]) }},
		{"try_element_at", 2, 2, func(c *checker, a []*node) *node { return c.element("try_element_at", a[0], a[1]) }},
		{"to_json", 1, 1, (*checker).toJSON},
		{"get_json_object", 2, 2, (*checker).getJSONObject},
	}
}

func numberFunctions() []function {
	return []function{
		{"abs", 1, 1, func(c *checker, a []*node) *node { return c.signed("abs", a[0]) }},
		{"negative", 1, 1, func(c *checker, a []*node) *node { return c.signed("negative", a[0]) }},
		{"positive", 1, 1, func(c *checker, a []*node) *node { return c.number(a[0]) }},
		{"round", 1, 2, (*checker).round},
		{"floor", 1, 1, func(c *checker, a []*node) *node { return c.whole("floor", a[0]) }},
		{"ceil ceiling", 1, 1, func(c *checker, a []*node) *node { return c.whole("ceil", a[0]) }},
		{"mod", 2, 2, func(c *checker, a []*node) *node { return c.arithmetic("%", a[0], a[1]) }},
		{"isnan", 1, 1, func(c *checker, a []*node) *node {
			return c.compare(OpSame, c.convert(c.number(a[0]), doubleType), c.literal(doubleType, math.NaN()))
		}},
	}
}

func textFunctions() []function {
	return []function{
		{"concat", 1, many, func(c *checker, a []*node) *node { return c.concat(a...) }},
		{"concat_ws", 2, many, (*checker).joinWith},
		{"lower lcase", 1, 1, func(c *checker, a []*node) *node { return c.changeCase("lower", a[0]) }},
		{"upper ucase", 1, 1, func(c *checker, a []*node) *node { return c.changeCase("upper", a[0]) }},
		{"length len char_length character_length", 1, 1, func(c *checker, a []*node) *node { return c.length(a[0]) }},
		{"substring substr", 2, 3, func(c *checker, a []*node) *node {
			return c.substring(a[0], a[1], append(a, c.literal(intType, int64(math.MaxInt32)))[2])
		}},
		{"left", 2, 2, func(c *checker, a []*node) *node {
			return c.substring(a[0], c.literal(intType, int64(1)), a[1])
		}},
		{"right", 2, 2, func(c *checker, a []*node) *node { return c.right(a[0], a[1]) }},
		{"replace", 2, 3, func(c *checker, a []*node) *node {
			return c.replace(append(a, c.literal(textType, ""))[:3])
		}},
		{"like", 2, 3, (*checker).like},
		{"ilike", 2, 3, func(c *checker, a []*node) *node {
			a[0], a[1] = c.changeCase("lower", a[0]), c.changeCase("lower", a[1])
			return c.like(a)
		}},
		{"rlike regexp_like", 2, 2, func(c *checker, a []*node) *node { return c.rlike(a[0], a[1]) }},
		{"regexp_extract", 2, 3, (*checker).regexpExtract},
		{"regexp_replace", 3, 3, (*checker).regexpReplace},
		{"split_part", 3, 3, (*checker).splitPart},
		padding("lpad"),
		padding("rpad"),
		trimming("trim", strings.Trim),
		trimming("ltrim", strings.TrimLeft),
		trimming("rtrim", strings.TrimRight),
		textTest("startswith", strings.HasPrefix),
		textTest("endswith", strings.HasSuffix),
		textTest("contains", strings.Contains),
	}
}

func timeFunctions() []function {
	return []function{
		{"now current_timestamp", 0, 0, func(c *checker, _ []*node) *node { return c.now() }},
		{"current_date", 0, 0, func(c *checker, _ []*node) *node { return c.date(c.now()) }},
		{"date", 1, 1, func(c *checker, a []*node) *node { return c.date(a[0]) }},
		{"to_date", 1, 2, func(c *checker, a []*node) *node { return c.date(c.readTime(a)) }},
		{"to_timestamp", 1, 2, func(c *checker, a []*node) *node { return c.convert(c.readTime(a), value.Timestamp) }},
		{"timestamp", 1, 1, func(c *checker, a []*node) *node { return c.convert(a[0], value.Timestamp) }},
		fromEpoch("timestamp_seconds", value.MicrosPerSecond),
		fromEpoch("timestamp_millis", value.MicrosPerSecond/1000),
		fromEpoch("timestamp_micros", 1),
		{"date_add", 2, 2, func(c *checker, a []*node) *node { return c.addDays("date_add", a[0], a[1]) }},
		{"date_sub", 2, 2, func(c *checker, a []*node) *node { return c.addDays("date_sub", a[0], a[1]) }},
		{"datediff", 2, 2, func(c *checker, a []*node) *node { return c.daysBetween(a[0], a[1]) }},
		{"date_trunc", 2, 2, func(c *checker, a []*node) *node { return c.truncate(a[0], a[1]) }},
		{"trunc", 2, 2, func(c *checker, a []*node) *node {
			return c.date(c.truncate(a[1], c.wallClock(c.date(a[0]))))
		}},
		{"date_format", 2, 2, func(c *checker, a []*node) *node { return c.formatTime(a[0], a[1]) }},
		datePart("year", time.Time.Year),
		datePart("quarter", func(t time.Time) int { return int(t.Month()+2) / 3 }),
		datePart("month", func(t time.Time) int { return int(t.Month()) }),
		datePart("day", time.Time.Day),
		datePart("dayofmonth", time.Time.Day),
		datePart("dayofweek", func(t time.Time) int { return int(t.Weekday()) + 1 }),
		datePart("dayofyear", time.Time.YearDay),
		datePart("weekofyear", func(t time.Time) int { _, week := t.ISOWeek(); return week }),
		timePart("hour", time.Time.Hour),
		timePart("minute", time.Time.Minute),
		timePart("second", time.Time.Second),
	}
}
