package delta

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/hive"
	"mergeinsert/pkg/errs"
)

const secondsPerDay = 24 * 60 * 60

// ParsePartitionValue reads a logged partition value.
func (definition) ParsePartitionValue(text *string, dataType arrow.DataType) (value.Value, error) {
	if text == nil || *text == "" {
		return nil, nil
	}
	v := parseLiteral(*text, dataType)
	if v == nil && *text != hive.Null {
		return nil, errs.Data.Errorf("the partition value %q is not a valid %s", *text, dataType)
	}
	return v, nil
}

// FormatPartitionValue returns a partition value as the log holds it. A value that the log would read back as
// another one is errs.Data.
func (definition) FormatPartitionValue(v value.Value, dataType arrow.DataType) (*string, error) {
	if v == nil {
		return nil, nil
	}
	text, ok := formatLiteral(v, dataType)
	switch {
	case !ok:
		return nil, errs.Data.Errorf("a partition value must lie in the years 1 to 9999, and %s does not", text)
	case text == "":
		return nil, errs.Data.Errorf("an empty partition value cannot be stored, because Delta reads it back " +
			"as null; replace it, as with --derive and nullif")
	case !utf8.ValidString(text):
		return nil, errs.Data.Errorf("the partition value %q cannot be stored, because it is not UTF-8", text)
	}
	if timestamp, ok := dataType.(*arrow.TimestampType); ok && timestamp.TimeZone == "" {
		text = strings.Replace(text, "T", " ", 1)
	}
	return &text, nil
}

// formatLiteral spells a value exactly. It is not ok for a year that other readers cannot parse.
func formatLiteral(v value.Value, dataType arrow.DataType) (text string, ok bool) {
	switch dataType := dataType.(type) {
	case *arrow.Date32Type:
		return formatTime(time.Unix(v.(int64)*secondsPerDay, 0), time.DateOnly)
	case *arrow.TimestampType:
		return formatTime(time.UnixMicro(v.(int64)), "2006-01-02T15:04:05.000000"+zoneSuffix(dataType))
	case *arrow.Decimal128Type:
		return formatDecimal(v.(decimal128.Num), int(dataType.Scale)), true
	case *arrow.Float32Type:
		return formatFloat(v.(float64), 32), true
	}
	switch v := v.(type) {
	case bool:
		return strconv.FormatBool(v), true
	case int64:
		return strconv.FormatInt(v, 10), true
	case float64:
		return formatFloat(v, 64), true
	}
	return v.(string), true
}

func zoneSuffix(timestamp *arrow.TimestampType) string {
	if timestamp.TimeZone == "" {
		return ""
	}
	return "Z"
}

func formatTime(t time.Time, layout string) (string, bool) {
	t = t.UTC()
	return t.Format(layout), t.Year() >= 1 && t.Year() <= 9999
}

func formatFloat(f float64, bits int) string {
	if math.IsInf(f, 0) {
		return strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, bits), "+") + "inity"
	}
	text := strconv.FormatFloat(f, 'g', -1, bits)
	if !strings.ContainsAny(text, ".eN") {
		text += ".0"
	}
	return text
}

func formatDecimal(unscaled decimal128.Num, scale int) string {
	return new(big.Rat).SetFrac(unscaled.BigInt(), powerOfTen(scale)).FloatString(scale)
}

func powerOfTen(n int) *big.Int { return decimal128.GetScaleMultiplier(n).BigInt() }

// parseLiteral returns the value that a text spells exactly, or nil.
func parseLiteral(text string, dataType arrow.DataType) value.Value {
	switch dataType.ID() {
	case arrow.STRING, arrow.BINARY:
		return text
	case arrow.BOOL:
		if truth := strings.EqualFold(text, "true"); truth || strings.EqualFold(text, "false") {
			return truth
		}
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64:
		return parseInteger(text, dataType.(arrow.FixedWidthDataType).BitWidth())
	case arrow.FLOAT32, arrow.FLOAT64:
		if f, err := strconv.ParseFloat(text, dataType.(arrow.FixedWidthDataType).BitWidth()); err == nil {
			return f
		}
	case arrow.DECIMAL128:
		decimal := dataType.(*arrow.Decimal128Type)
		n := parseScaled(text, int(decimal.Scale))
		if n != nil && n.IsInt() && n.Num().CmpAbs(powerOfTen(int(decimal.Precision))) < 0 {
			return decimal128.FromBigInt(n.Num())
		}
	case arrow.DATE32:
		if t, ok := parseTime(text); ok && t.Unix()%secondsPerDay == 0 {
			return t.Unix() / secondsPerDay
		}
	case arrow.TIMESTAMP:
		if t, ok := parseTime(text); ok {
			return t.UnixMicro()
		}
	}
	return nil
}

func parseInteger(text string, bits int) value.Value {
	n, err := strconv.ParseInt(text, 10, bits)
	// pandas makes floats of integers with nulls
	if whole, found := strings.CutSuffix(text, ".0"); err != nil && found {
		n, err = strconv.ParseInt(whole, 10, bits)
	}
	if err != nil {
		return nil
	}
	return n
}

// parseScaled returns a decimal number times 10^scale, or nil.
func parseScaled(text string, scale int) *big.Rat {
	const longest, longestExponent = 100, 3 // more would only cost time
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) > longest || len(exponent) > longestExponent || strings.Trim(text, "0123456789+-.eE") != "" {
		return nil
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil
	}
	return n.Mul(n, new(big.Rat).SetInt(powerOfTen(scale)))
}

// parseTime reads a date, or a time that is in UTC unless it has an offset.
func parseTime(text string) (time.Time, bool) {
	layouts := []string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", "2006-01-02T15:04:05Z07",
	}
	if len(text) <= len(time.DateOnly) {
		layouts = []string{time.DateOnly}
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
