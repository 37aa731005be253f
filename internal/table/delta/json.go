package delta

import (
	"iter"
	"strconv"
	"strings"

	"github.com/parquet-go/jsonlite"
)

// These helpers read jsonlite values that may be absent or of the wrong kind, where jsonlite itself would panic.

func parseOrNil(text string) *jsonlite.Value {
	if text == "" {
		return nil
	}
	parsed, err := jsonlite.Parse(text)
	if err != nil {
		return nil
	}
	return parsed
}

func is(v *jsonlite.Value, kind jsonlite.Kind) bool { return v != nil && v.Kind() == kind }

func absent(v *jsonlite.Value) bool { return v == nil || v.Kind() == jsonlite.Null }

func lookup(v *jsonlite.Value, path ...string) *jsonlite.Value {
	for _, key := range path {
		if !is(v, jsonlite.Object) {
			return nil
		}
		v = v.Lookup(key)
	}
	return v
}

func members(v *jsonlite.Value) iter.Seq2[string, *jsonlite.Value] {
	return func(yield func(string, *jsonlite.Value) bool) {
		if is(v, jsonlite.Object) {
			v.Object(yield)
		}
	}
}

func elements(v *jsonlite.Value) iter.Seq[*jsonlite.Value] {
	return func(yield func(*jsonlite.Value) bool) {
		if is(v, jsonlite.Array) {
			v.Array(yield)
		}
	}
}

// textOf returns a string, or the JSON of any other value; nothing for null. It may share memory with the document.
func textOf(v *jsonlite.Value) string {
	if absent(v) {
		return ""
	}
	return v.String()
}

func integerOf(v *jsonlite.Value) (int64, bool) {
	if absent(v) {
		return 0, false
	}
	n, err := strconv.ParseInt(v.String(), 10, 64)
	return n, err == nil
}

func textsOf(v *jsonlite.Value) []string {
	if !is(v, jsonlite.Array) {
		return nil
	}
	texts := []string{}
	for element := range elements(v) {
		texts = append(texts, strings.Clone(textOf(element)))
	}
	return texts
}

func textMapOf(v *jsonlite.Value) map[string]string {
	texts := map[string]string{}
	for key, member := range members(v) {
		if !absent(member) {
			texts[strings.Clone(key)] = strings.Clone(textOf(member))
		}
	}
	return texts
}

// appendKey starts a member of an object, after a comma unless it is the first.
func appendKey(text []byte, key string) []byte {
	if len(text) == 0 || text[len(text)-1] != '{' {
		text = append(text, ',')
	}
	return append(jsonlite.AppendQuote(text, key), ':')
}

func appendText(text []byte, key, member string) []byte {
	return jsonlite.AppendQuote(appendKey(text, key), member)
}

func appendNumber(text []byte, key string, member int64) []byte {
	return strconv.AppendInt(appendKey(text, key), member, 10)
}

func appendBool(text []byte, key string, member bool) []byte {
	return strconv.AppendBool(appendKey(text, key), member)
}
