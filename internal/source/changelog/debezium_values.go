package changelog

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

var (
	errNotBase64  = errors.New("is not base64, which is how Debezium writes bytes and decimals")
	errNotDecimal = errors.New(`is not a decimal with a "scale" and a "value"`)
	errNotInteger = errors.New("is not a whole number, which is how Debezium writes dates and times")
)

// Debezium writes PostgreSQL's infinities as numbers from these on, which differ between its versions.
const (
	infiniteDays      = 2_145_100_000
	infiniteTimestamp = 9_223_372_036_825_200_000
)

func decodeBase64(dst, raw []byte) ([]byte, error) {
	decoded, err := base64.StdEncoding.AppendDecode(dst, text.Unquoted(raw))
	if err != nil || raw[0] != '"' {
		return nil, errNotBase64
	}
	return decoded, nil
}

func spellBase64(dst, raw []byte) ([]byte, error) {
	decoded, err := decodeBase64(nil, raw)
	return hex.AppendEncode(append(dst, `\x`...), decoded), err
}

// decimalSpeller reads the base64 of an unscaled value in two's complement. A JSON number stands for itself.
func decimalSpeller(scale int) speller {
	return func(dst, raw []byte) ([]byte, error) {
		if raw[0] != '"' {
			return spellUntyped(dst, raw)
		}
		var room [32]byte
		unscaled, err := decodeBase64(room[:0], raw)
		if err != nil || len(unscaled) == 0 {
			return nil, errNotBase64
		}
		return appendDecimal(dst, unscaled, scale), nil
	}
}

// mostScale is PostgreSQL's limit on the digits before the point, which is above that on the digits after it.
const mostScale = 131_072

func spellVariableDecimal(dst, raw []byte) ([]byte, error) {
	var r text.JSONReader
	r.Reset(raw)
	members, err := readImage(&r, make(image, 0, 2))
	if err != nil || len(members) != 2 || !members.hasAll([]string{"scale", "value"}) {
		return nil, errNotDecimal
	}
	scale, ok := integerOf(members.find("scale").raw)
	unscaled, err := decodeBase64(nil, members.find("value").raw)
	if !ok || scale > mostScale || scale < -mostScale || err != nil || len(unscaled) == 0 {
		return nil, errNotDecimal
	}
	return appendDecimal(dst, unscaled, int(scale)), nil
}

// appendDecimal appends a number of any size, whose unscaled value is in big-endian two's complement.
func appendDecimal(dst, unscaled []byte, scale int) []byte {
	var room [24]byte
	digits := room[:0]
	if len(unscaled) <= 8 {
		n := int64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			n = n<<8 | int64(b)
		}
		digits = strconv.AppendInt(digits, n, 10)
	} else {
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		digits = n.Append(nil, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	scale = min(max(scale, -mostScale), mostScale)
	switch whole := len(digits) - scale; {
	case scale <= 0:
		return append(append(dst, digits...), bytes.Repeat([]byte{'0'}, -scale)...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(append(dst, "0."...), bytes.Repeat([]byte{'0'}, -whole)...), digits...)
	}
}

// countSpeller reads a number of some unit. Text, which other settings of the connector give, stands for itself.
func countSpeller(spell func(dst []byte, n int64) []byte) speller {
	return func(dst, raw []byte) ([]byte, error) {
		if raw[0] == '"' {
			return spellPlain(dst, raw)
		}
		n, ok := integerOf(raw)
		if !ok {
			return nil, errNotInteger
		}
		return spell(dst, n), nil
	}
}

func spellDays(dst, raw []byte) ([]byte, error) { return countSpeller(appendDays)(dst, raw) }

func appendDays(dst []byte, days int64) []byte {
	if isInfinite(days, infiniteDays) {
		return appendInfinity(dst, days)
	}
	return batch.AppendDate(dst, days)
}

func timestampSpeller(unit arrow.TimeUnit) speller {
	return countSpeller(func(dst []byte, n int64) []byte { return appendTimestamp(dst, n, unit) })
}

func appendTimestamp(dst []byte, n int64, unit arrow.TimeUnit) []byte {
	if isInfinite(n, infiniteTimestamp) {
		return appendInfinity(dst, n)
	}
	return batch.AppendTimestamp(dst, arrow.Timestamp(n).ToTime(unit), false)
}

func isInfinite(n, from int64) bool { return n >= from || n <= -from }

func appendInfinity(dst []byte, sign int64) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// timeSpeller reads the time since midnight, which in MySQL may be negative or more than a day.
func timeSpeller(unit arrow.TimeUnit) speller {
	return countSpeller(func(dst []byte, n int64) []byte {
		if n < 0 {
			dst, n = append(dst, '-'), -n
		}
		perSecond := int64(time.Second / unit.Multiplier())
		seconds, nanos := n/perSecond, n%perSecond*int64(unit.Multiplier())
		dst = fmt.Appendf(dst, "%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
		if nanos == 0 {
			return dst
		}
		return bytes.TrimRight(fmt.Appendf(dst, ".%09d", nanos), "0")
	})
}

// spellWithoutZone drops the Z that time.precision.mode=isostring adds to values which have no zone.
func spellWithoutZone(dst, raw []byte) ([]byte, error) {
	return append(dst, bytes.TrimSuffix(text.Unquoted(raw), []byte{'Z'})...), nil
}

// listSpeller spells a JSON array. Items that need decoding become strings.
func listSpeller(element speller) speller {
	return func(dst, raw []byte) ([]byte, error) {
		if raw[0] != '[' {
			return spellPlain(dst, raw)
		}
		dst = append(dst, '[')
		var spelled []byte
		err := eachItem(raw, func(item []byte) (err error) {
			if dst[len(dst)-1] != '[' {
				dst = append(dst, ',')
			}
			if isNull(item) {
				dst = append(dst, item...)
				return nil
			}
			spelled, err = element(spelled[:0], item)
			if bytes.Equal(spelled, item) {
				dst = append(dst, item...)
			} else {
				dst = batch.AppendJSONString(dst, batch.View(spelled))
			}
			return err
		})
		return append(dst, ']'), err
	}
}
