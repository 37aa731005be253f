package changelog

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/text"
)

// placeholder is what Debezium writes for a TOAST value that an update left alone, and so did not log. The others are
// its spellings in columns of other types.
const (
	placeholder       = "__debezium_unavailable_value"
	placeholderBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
	placeholderHex    = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"
	placeholderUUID   = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
	placeholderHstore = `{"` + placeholder + `":"` + placeholder + `"}`
)

// isPlaceholder reports whether a JSON value is the placeholder, in the spelling of any type.
func isPlaceholder(raw []byte) bool {
	const longest = 2 << 10
	if len(raw) < len(placeholder) || len(raw) > longest {
		return false
	}
	switch raw[0] {
	case '"':
		return isPlaceholderText(raw)
	case '{':
		return string(bytes.Join(bytes.Fields(raw), nil)) == placeholderHstore
	case '[':
		return isPlaceholderArray(raw)
	}
	return false
}

func isPlaceholderText(raw []byte) bool {
	switch string(raw[1 : len(raw)-1]) {
	case placeholder, placeholderBase64, placeholderHex, placeholderUUID:
		return true
	}
	return raw[1] == '{' && bytes.Contains(raw, []byte(placeholder)) && string(text.Unquoted(raw)) == placeholderHstore
}

var errOtherItem = errors.New("the array has another item")

// isPlaceholderArray knows an array with the placeholder as its one item, and one with a number for each of its bytes.
func isPlaceholderArray(raw []byte) bool {
	matched, factor := 0, 0.0
	err := eachItem(raw, func(item []byte) error {
		if matched == 0 && item[0] == '"' && isPlaceholderText(item) {
			matched = len(placeholder)
			return nil
		}
		n, isScaled := numberOf(item)
		if matched == 0 {
			factor = 1
			for isScaled && factor*float64(placeholder[0]) < n/2 {
				factor *= 10
			}
		}
		if matched == len(placeholder) || math.Abs(n/factor-float64(placeholder[matched])) > 1e-9 {
			return errOtherItem
		}
		matched++
		return nil
	})
	return err == nil && matched == len(placeholder)
}

// numberOf reads an item of a numeric array, or returns 0. A decimal in base64 is still multiplied by its scale.
func numberOf(item []byte) (n float64, isScaled bool) {
	digits := text.Unquoted(item)
	if item[0] == '{' {
		digits, _ = spellVariableDecimal(nil, item)
	}
	n, err := strconv.ParseFloat(batch.View(digits), 64)
	if err == nil {
		return n, false
	}
	digits, _ = decimalSpeller(0)(nil, item)
	n, _ = strconv.ParseFloat(batch.View(digits), 64)
	return n, true
}
