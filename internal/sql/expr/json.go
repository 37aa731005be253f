package expr

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
)

// toJSON writes a list, map or struct as Spark does: without the null fields of structs, with times in milliseconds
// and with bytes in Base64.
func (c *checker) toJSON(args []*node) *node {
	isNested := func(t arrow.DataType) bool { return arrow.IsNested(t.ID()) }
	arg, zone := c.want(args[0], "a list, map or struct", isNested, arrow.ListOf(textType)), c.zone()
	n := &node{op: "to_json", typ: textType, args: []*node{arg}}
	if zone != nil && cast.Holds(arg.typ, arrow.TIMESTAMP) {
		n.needs = "--time-zone"
	}
	n.kernel = func(args []vector) (vector, error) {
		return writeRows(args[0].n, args[0].nulls, func(dst []byte, row int) []byte {
			return appendJSON(dst, args[0].values.(arrow.Array), row, cmp.Or(zone, time.UTC))
		}), nil
	}
	return c.add(n)
}

func appendJSON(dst []byte, column arrow.Array, row int, zone *time.Location) []byte {
	if batch.IsNull(column, row) {
		return append(dst, "null"...)
	}
	switch column := column.(type) {
	case *array.Map:
		dst = append(dst, '{')
		for i, end := column.ValueOffsets(row); i < end; i++ {
			dst = append(appendJSONString(dst, batch.Format(column.Keys(), int(i))), ':')
			dst = append(appendJSON(dst, column.Items(), int(i), zone), ',')
		}
		return closeJSON(dst, '}')
	case *array.List:
		dst = append(dst, '[')
		for i, end := column.ValueOffsets(row); i < end; i++ {
			dst = append(appendJSON(dst, column.ListValues(), int(i), zone), ',')
		}
		return closeJSON(dst, ']')
	case *array.Struct:
		if value.IsVariant(column.DataType()) {
			return batch.AppendJSON(dst, column, row)
		}
		dst = append(dst, '{')
		for i := range column.NumField() {
			if !batch.IsNull(column.Field(i), row) {
				dst = append(appendJSONString(dst, column.DataType().(*arrow.StructType).Field(i).Name), ':')
				dst = append(appendJSON(dst, column.Field(i), row, zone), ',')
			}
		}
		return closeJSON(dst, '}')
	case *array.String:
		return appendJSONString(dst, column.Value(row))
	case *array.Binary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), column.Value(row)), '"')
	case *array.Timestamp:
		t := value.TimeOf(int64(column.Value(row)), column.DataType())
		if value.IsZoned(column.DataType()) {
			return t.In(zone).AppendFormat(dst, `"2006-01-02T15:04:05.000Z07:00"`)
		}
		return t.AppendFormat(dst, `"2006-01-02T15:04:05.000"`)
	case *array.Float32, *array.Float64:
		if f := value.At(column, row).(float64); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return appendFloat(dst, f, bitWidth(column.DataType()))
		}
	}
	return batch.AppendJSON(dst, column, row)
}

// closeJSON ends an array or object whose members each have a comma after them.
func closeJSON(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte(",")), bracket)
}

// appendJSONString escapes only what JSON demands, as Spark does.
func appendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, b := range []byte(text) {
		switch short := strings.IndexByte("\"\\\b\f\n\r\t", b); {
		case short >= 0:
			dst = append(dst, '\\', `"\bfnrt`[short])
		case b < ' ':
			dst = fmt.Appendf(dst, `\u%04X`, b)
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// jsonStep is a step of a path: the name of a field, or an index, which is -1 for every element.
type jsonStep struct {
	name  string
	index int
}

func (c *checker) jsonPath(path *node) (steps []jsonStep) {
	step := regexp.MustCompile(`^(?:\.([^.\[*][^.\[]*)|\['([^'?*][^'?]*)'\]|\[(\d{1,9})\]|\[\*\])`)
	rest, ok := strings.CutPrefix(c.constantText(path), "$")
	for ok && step.MatchString(rest) {
		match := step.FindStringSubmatch(rest)
		index, _ := strconv.Atoi(cmp.Or(match[3], "-1"))
		steps, rest = append(steps, jsonStep{match[1] + match[2], index}), rest[len(match[0]):]
	}
	if !ok || rest != "" || strings.Count(c.constantText(path), "[*]") > 1 {
		c.fail(path.at, "expected a path such as $.a.b, $.a[0] or $['a b'], with at most one [*]")
	}
	return steps
}

// getJSONObject gives what a path finds in JSON: a string without its quotes, and anything else as JSON. It gives null
// for text that is not JSON, and where there is nothing.
func (c *checker) getJSONObject(args []*node) *node {
	steps := c.jsonPath(args[1])
	hasWildcard := slices.Contains(steps, jsonStep{index: -1})
	return c.orNull("get_json_object", textType, func(text string) (string, bool) {
		if !json.Valid([]byte(text)) {
			return "", false
		}
		found := appendFound(nil, bytes.TrimSpace([]byte(text)), steps)
		var plain string
		switch {
		case len(found) == 0:
			return "", false
		case len(found) > 1:
			return "[" + strings.Join(found, ",") + "]", true
		case !hasWildcard && found[0][0] == '"' && json.Unmarshal([]byte(found[0]), &plain) == nil:
			return plain, true
		}
		return found[0], true
	}, c.string(args[0]), args[1])
}

func appendFound(found []string, doc json.RawMessage, steps []jsonStep) []string {
	if len(steps) == 0 {
		decoder := json.NewDecoder(bytes.NewReader(doc))
		decoder.UseNumber()
		return append(found, string(appendRewritten(nil, decoder)))
	}
	var fields map[string]json.RawMessage
	var elements []json.RawMessage
	switch step := steps[0]; {
	case step.name != "":
		if json.Unmarshal(doc, &fields) == nil && fields[step.name] != nil && fields[step.name][0] != 'n' {
			return appendFound(found, fields[step.name], steps[1:])
		}
	case json.Unmarshal(doc, &elements) == nil:
		for i, element := range elements {
			if i == step.index || step.index < 0 {
				found = appendFound(found, element, steps[1:])
			}
		}
	}
	return found
}

// appendRewritten appends the next value of valid JSON as Spark writes it, but never rounds a number.
func appendRewritten(dst []byte, decoder *json.Decoder) []byte {
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		dst = append(dst, byte(token))
		for decoder.More() {
			if token == '{' {
				dst = append(appendRewritten(dst, decoder), ':')
			}
			dst = append(appendRewritten(dst, decoder), ',')
		}
		closing, _ := decoder.Token()
		return closeJSON(dst, byte(closing.(json.Delim)))
	case string:
		return appendJSONString(dst, token)
	case json.Number:
		if f, err := parse.ExactFloat(string(token), '.'); err == nil && strings.ContainsAny(string(token), ".eE") {
			return appendFloat(dst, f, 64)
		}
		return append(dst, token...)
	case bool:
		return strconv.AppendBool(dst, token)
	}
	return append(dst, "null"...)
}
