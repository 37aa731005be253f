package delta

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
)

// Stats is the logged statistics of a file, parsed on demand.
type Stats struct {
	rows                    int64
	least, greatest, counts *jsonlite.Value
}

// statsOf returns the statistics; absent or unreadable ones know nothing.
func statsOf(f *table.File) *Stats {
	details, _ := f.Details()
	root := parseOrNil(details.Stats)
	return &Stats{f.Rows(), lookup(root, "minValues"), lookup(root, "maxValues"), lookup(root, "nullCount")}
}

// side is the direction in which a bound is widened.
type side int64

const (
	lower side = -1
	upper side = 1
)

// Bounds returns true bounds of a field, widened for all that writers cut or round. The maximum of text may end in
// a byte that is not UTF-8.
func (s *Stats) Bounds(field schema.Field) value.Bounds {
	if arrow.IsNested(field.Type.ID()) { // writers differ in what they count as a null of a list or map
		return value.Bounds{}
	}
	bounds := value.Bounds{
		Min: readBound(lookup(s.least, field.PhysicalPath...), field, lower),
		Max: readBound(lookup(s.greatest, field.PhysicalPath...), field, upper),
	}
	if bounds.Min != nil && bounds.Max != nil && value.Compare(bounds.Min, bounds.Max) > 0 {
		bounds.Min, bounds.Max = nil, nil
	}
	if nulls, ok := integerOf(lookup(s.counts, field.PhysicalPath...)); ok {
		bounds.NoNulls, bounds.AllNulls = nulls == 0, nulls > 0 && nulls == s.rows
	}
	return bounds
}

func readBound(logged *jsonlite.Value, field schema.Field, toward side) value.Value {
	if absent(logged) {
		return nil
	}
	text := logged.String()
	switch field.Type.ID() {
	case arrow.BINARY: // writers do not agree on its spelling
		return nil
	case arrow.STRING:
		if !is(logged, jsonlite.String) {
			return nil
		}
		return textBound(text, toward)
	case arrow.INT64:
		return longBound(text, toward)
	case arrow.FLOAT32, arrow.FLOAT64:
		return floatBound(text, field, toward)
	case arrow.DECIMAL128:
		return decimalBound(text, int(field.Type.(*arrow.Decimal128Type).Scale), toward)
	case arrow.TIMESTAMP:
		return timestampBound(text, toward)
	}
	return parseLiteral(text, field.Type)
}

// textBound takes any maximum for a prefix, since each writer cuts at a length of its own. Some end the prefix with a
// character that they take for the greatest, or with what is left of half a character.
func textBound(text string, toward side) value.Value {
	if toward == lower {
		return strings.TrimRight(text, "\ufffd?")
	}
	return strings.TrimRight(text, "\ufffd?\x7f") + "\xff"
}

// floatSlack is the shift that turns a number into a few times the error of its passing through a float64.
const floatSlack = 50

func longBound(text string, toward side) value.Value {
	const exactInFloat = 1 << 53
	n, err := strconv.ParseInt(text, 10, 64)
	if err == nil && -exactInFloat < n && n < exactInFloat {
		return n
	}
	if wide := widen(text, 0, toward); wide != nil && wide.IsInt64() {
		return wide.Int64()
	}
	return nil
}

func decimalBound(text string, scale int, toward side) value.Value {
	// delta-rs passes whole decimals through an int64, which saturates.
	if toward == upper && text == "9223372036854775807" || toward == lower && text == "-9223372036854775808" {
		return nil
	}
	if wide := widen(text, scale, toward); wide != nil && wide.BitLen() < 127 {
		return decimal128.FromBigInt(wide)
	}
	return nil
}

// widen returns the unscaled value of a number, moved past any value that a float64 would have rounded to it.
func widen(text string, scale int, toward side) *big.Int {
	n := parseScaled(text, scale)
	if n == nil {
		return nil
	}
	wide := new(big.Int).Div(n.Num(), n.Denom())
	slack := new(big.Int).Abs(wide)
	slack.Rsh(slack, floatSlack)
	if toward == lower {
		return wide.Sub(wide, slack)
	}
	if !n.IsInt() {
		wide.Add(wide, big.NewInt(1))
	}
	return wide.Add(wide, slack)
}

func floatBound(text string, field schema.Field, toward side) value.Value {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) {
		return nil
	}
	single, _ := strconv.ParseFloat(text, 32)
	switch {
	case field.Type.ID() == arrow.FLOAT32:
		return single
	case !field.Widened:
		return f
	case toward == lower: // the text may be the shortest spelling of a float32
		return min(f, single)
	}
	return max(f, single)
}

func timestampBound(text string, toward side) value.Value {
	const restOfMillisecond, minute, lastLocalMeanTime = 999, 60_000_000, 1972
	t, ok := parseTime(text)
	if !ok {
		return nil
	}
	micros := t.UnixMicro()
	if _, offset := t.Zone(); offset != 0 && t.Year() <= lastLocalMeanTime { // Spark drops the seconds of an offset
		return micros + int64(toward)*minute
	}
	if toward == upper || micros <= 0 { // before 1970, cutting toward zero raises a minimum
		return micros + int64(toward)*restOfMillisecond
	}
	return micros
}
