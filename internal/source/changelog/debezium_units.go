package changelog

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// timeUnits has the values of --time-unit.
var timeUnits = map[string]arrow.TimeUnit{"ms": arrow.Millisecond, "us": arrow.Microsecond, "ns": arrow.Nanosecond}

// millisecondRange is the values that a kind of column can have.
type millisecondRange struct{ from, to int64 }

var (
	years1To9999 = millisecondRange{-62_135_596_800_000, 253_402_300_800_000}
	oneDay       = millisecondRange{0, 86_400_000}
)

func (r millisecondRange) has(n int64, unit arrow.TimeUnit) bool {
	n /= int64(time.Millisecond / unit.Multiplier())
	return r.from <= n && n <= r.to
}

// unitSpeller reads a number whose unit Debezium has chosen by the precision of the database's column. Without
// --time-unit, the precision of the table's column rules out the finer units, and the number must rule out the coarser.
func unitSpeller(
	precision arrow.TimeUnit, possible millisecondRange, in func(arrow.TimeUnit) speller, doubts *guesses,
) speller {
	if doubts.givenUnit != nil {
		return in(*doubts.givenUnit)
	}
	unit := max(precision, arrow.Millisecond)
	spell := in(unit)
	return func(dst, raw []byte) ([]byte, error) {
		n, isNumber := integerOf(raw)
		if !isNumber || n == 0 || isInfinite(n, infiniteTimestamp) {
			return spell(dst, raw)
		}
		if possible.has(n, unit) && (unit == arrow.Millisecond || !possible.has(n, unit-1)) {
			return spell(dst, raw)
		}
		if doubts.readings.Load() == nil {
			doubts.readings.CompareAndSwap(nil, new(readingsOf(raw, n, possible, in)))
		}
		return spell(dst, []byte("0")) // the run is refused, rather than this row
	}
}

// readingsOf says what a number stands for in each unit.
func readingsOf(raw []byte, n int64, possible millisecondRange, in func(arrow.TimeUnit) speller) string {
	var readings []string
	for unit := arrow.Millisecond; unit <= arrow.Nanosecond; unit++ {
		if text, err := in(unit)(nil, raw); err == nil && (possible.has(n, unit) || unit == arrow.Nanosecond) {
			readings = append(readings, string(text)+" in "+unit.String())
		}
	}
	return string(raw) + " is " + strings.Join(readings, ", or ")
}

// unitOf returns the --time-unit of a column of the log, or nil.
func (t *target) unitOf(name string) *arrow.TimeUnit {
	for column, unit := range t.request.Source.TimeUnits {
		if strings.EqualFold(column, name) || strings.EqualFold(column, t.tableName(name)) {
			return new(timeUnits[unit])
		}
	}
	return nil
}

func (t *target) checkUnits() error {
	for _, column := range slices.Sorted(maps.Keys(t.request.Source.TimeUnits)) {
		unit := t.request.Source.TimeUnits[column]
		if _, isKnown := timeUnits[unit]; !isKnown {
			return errs.Usage.Errorf("--time-unit of %q must be ms, us or ns, not %q", column, unit)
		}
		wanted := t.typeOf(t.logName(column))
		for list, isList := wanted.(arrow.ListLikeType); isList; list, isList = wanted.(arrow.ListLikeType) {
			wanted = list.Elem()
		}
		switch wanted.(type) {
		case *arrow.TimestampType, *arrow.Time32Type, *arrow.Time64Type:
		default:
			return errs.Usage.Errorf("--time-unit names %s, which is no timestamp or time in the dataset; "+
				"for a new column, give its type with --column-type", names.List([]string{column}))
		}
	}
	return nil
}
