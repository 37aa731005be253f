package delta

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
)

const (
	defaultIndexedColumns = 32
	// defaultPrefixLength keeps a UUID or a SHA-256 whole.
	defaultPrefixLength = 64
	// PropertyKey holds our key columns, as a JSON list of physical names. They always get statistics by default.
	PropertyKey = "mergeinsert.key"
)

// encodeStats returns the statistics of a file as the log holds them. Each is a true bound even for a reader that
// does not widen it.
func encodeStats(summary parquet.Summary, columns *schema.Schema, metadata Metadata) string {
	summaryAt := make(map[string]*parquet.ColumnSummary, len(summary.Columns))
	for i := range summary.Columns {
		summaryAt[strings.Join(summary.Columns[i].Path, "\x00")] = &summary.Columns[i]
	}
	prefixLength := int(max(metadata.number("delta.dataSkippingStringPrefixLength", defaultPrefixLength), 1))
	var least, greatest, counts nestedObject
	for _, field := range indexedFields(columns, metadata) {
		column := summaryAt[strings.Join(field.PhysicalPath, "\x00")]
		if column == nil {
			continue
		}
		if column.Nulls >= 0 {
			counts.add(field.PhysicalPath, jsonlite.AppendInt(nil, column.Nulls))
		}
		if arrow.IsFloating(field.Type.ID()) && !column.Bounds.NoNaN { // readers differ in where NaN sorts
			continue
		}
		least.add(field.PhysicalPath, encodeBound(column.Bounds.Min, field.Type, lower, prefixLength))
		greatest.add(field.PhysicalPath, encodeBound(column.Bounds.Max, field.Type, upper, prefixLength))
	}
	text := appendNumber([]byte{'{'}, "numRecords", summary.Rows)
	text = counts.appendTo(greatest.appendTo(least.appendTo(text, "minValues"), "maxValues"), "nullCount")
	return string(append(text, '}'))
}

// indexedFields returns the primitive fields that the table wants statistics for, in schema order.
func indexedFields(columns *schema.Schema, metadata Metadata) []schema.Field {
	const countProperty = "delta.dataSkippingNumIndexedCols"
	count := metadata.number(countProperty, defaultIndexedColumns)
	var named [][]string
	required := slices.Clip(metadata.clustering) // physical paths
	if list, ok := metadata.Configuration[propertyStatsColumns]; ok {
		count, named = 0, parseColumnList(list)
	} else if metadata.Configuration[countProperty] == "" {
		for _, name := range textsOf(parseOrNil(metadata.Configuration[PropertyKey])) {
			required = append(required, []string{name})
		}
	}
	var indexed []schema.Field
	for _, field := range columns.Fields() {
		if field.Type.ID() == arrow.STRUCT || slices.Contains(metadata.PartitionColumns, field.Path[0]) {
			continue
		}
		wanted := count != 0 || underAny(field.Path, named) || underAny(field.PhysicalPath, required)
		if count > 0 {
			count--
		}
		if wanted && !arrow.IsNested(field.Type.ID()) && field.Type.ID() != arrow.NULL {
			indexed = append(indexed, field)
		}
	}
	return indexed
}

func underAny(path []string, parents [][]string) bool {
	return slices.ContainsFunc(parents, func(parent []string) bool {
		return len(parent) <= len(path) && slices.EqualFunc(path[:len(parent)], parent, strings.EqualFold)
	})
}

// parseColumnList reads paths such as "a.b, `c d`".
func parseColumnList(list string) (paths [][]string) {
	var path []string
	var name strings.Builder
	quoted, previous := false, ','
	for _, c := range list + "," {
		switch {
		case c == '`':
			quoted = !quoted
			if quoted && previous == '`' {
				name.WriteRune(c)
			}
		case quoted || c != ',' && c != '.' && c != ' ':
			name.WriteRune(c)
		case c != ' ':
			path = append(path, name.String())
			name.Reset()
			if c == ',' {
				paths, path = append(paths, path), nil
			}
		}
		previous = c
	}
	return paths
}

// encodeBound returns the JSON of a bound, or nil if the log cannot hold one.
func encodeBound(v value.Value, dataType arrow.DataType, toward side, prefixLength int) []byte {
	if v == nil {
		return nil
	}
	var text string
	var ok bool
	switch dataType := dataType.(type) {
	case *arrow.BinaryType:
	case *arrow.Float32Type, *arrow.Float64Type:
		f := v.(float64)
		if f == 0 { // some readers sort -0 below 0
			f = math.Copysign(0, float64(toward))
		}
		if !math.IsInf(f, 0) && !math.IsNaN(f) {
			return []byte(formatFloat(f, 64))
		}
	case *arrow.StringType:
		text, ok = value.CutText(v.(string), prefixLength, toward == upper)
	case *arrow.TimestampType:
		t := time.UnixMicro(v.(int64))
		if toward == upper {
			t = t.Add(time.Millisecond - time.Microsecond)
		}
		text, ok = formatTime(t, "2006-01-02T15:04:05.000"+zoneSuffix(dataType))
	case *arrow.Date32Type:
		text, ok = formatLiteral(v, dataType)
	default:
		text, _ = formatLiteral(v, dataType)
		return []byte(text)
	}
	if !ok {
		return nil
	}
	return jsonlite.AppendQuote(nil, text)
}

// nestedObject builds a JSON object from leaves that come in schema order.
type nestedObject struct {
	text []byte
	open []string
}

func (o *nestedObject) add(path []string, leaf []byte) {
	if leaf == nil {
		return
	}
	if o.text == nil {
		o.text = []byte{'{'}
	}
	parents := path[:len(path)-1]
	for len(o.open) > len(parents) || !slices.Equal(o.open, parents[:len(o.open)]) {
		o.text, o.open = append(o.text, '}'), o.open[:len(o.open)-1]
	}
	for _, name := range parents[len(o.open):] {
		o.text, o.open = append(appendKey(o.text, name), '{'), append(o.open, name)
	}
	o.text = append(appendKey(o.text, path[len(parents)]), leaf...)
}

func (o *nestedObject) appendTo(text []byte, key string) []byte {
	if o.text == nil {
		return append(appendKey(text, key), "{}"...)
	}
	return append(append(appendKey(text, key), o.text...), strings.Repeat("}", len(o.open)+1)...)
}
