package source

import (
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // --time-zone must work on a system that has no zone files

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// options is the flags about sources, checked.
type options struct {
	format       format
	unionColumns bool
	columnTypes  []arrow.Field
	schema       []arrow.Field
	sheet        string
	unnest       []string
	cast         cast.Options
	text         text.Options
}

func parseOptions(spec plan.Source) (o options, err error) {
	o.unionColumns, o.sheet, o.unnest = spec.UnionColumns, spec.Sheet, spec.Unnest
	o.format, err = parseFormat(spec.Format)
	if err != nil {
		return o, err
	}
	for _, name := range slices.Sorted(maps.Keys(spec.ColumnTypes)) {
		dataType, err := parse.DeclaredType(spec.ColumnTypes[name])
		if err != nil {
			return o, errs.Usage.Errorf("--column-type %q: %w", name, err)
		}
		o.columnTypes = append(o.columnTypes, arrow.Field{Name: name, Type: dataType})
	}
	if spec.Schema != "" {
		fields, line, err := parse.Columns(spec.Schema)
		if err != nil {
			return o, errs.Usage.Errorf("--schema line %d: %w", line, err)
		}
		o.schema = fields
	}
	o.text, err = parseTextOptions(spec, o.schema)
	if err != nil {
		return o, err
	}
	o.cast, err = parseCastOptions(spec)
	return o, err
}

func parseFormat(name string) (format, error) {
	known := []string{"parquet", "arrow", "avro", "xlsx", "csv", "tsv", "jsonl"}
	if name == "" {
		return "", nil
	}
	if found, ok := formatsByExtension["."+strings.ToLower(name)]; ok {
		return found, nil
	}
	return "", errs.Usage.Errorf("--source-format %q is not a format; %s", name, names.Hint(known, name))
}

func parseCastOptions(spec plan.Source) (o cast.Options, err error) {
	o.TruncateTimestamps = spec.TruncateTimestamps
	switch strings.ToLower(spec.DecimalMark) {
	case "":
	case ".", "point", "dot":
		o.DecimalMark = '.'
	case ",", "comma":
		o.DecimalMark = ','
	default:
		return o, errs.Usage.Errorf("--decimal-mark must be . or , and not %q", spec.DecimalMark)
	}
	o.DateOrder = strings.ToLower(spec.DateOrder)
	if !slices.Contains([]string{"", "dmy", "mdy"}, o.DateOrder) {
		return o, errs.Usage.Errorf("--date-order must be dmy or mdy, and not %q", spec.DateOrder)
	}
	if spec.TimeZone != "" {
		o.TimeZone, err = parseZone(spec.TimeZone)
	}
	return o, err
}

func parseZone(name string) (*time.Location, error) {
	if offset, ok := parse.Offset(name); ok {
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, errs.Usage.Errorf(
			"--time-zone %q is not a zone; give a name such as Europe/Berlin, or an offset such as +02:00", name)
	}
	return zone, nil
}
