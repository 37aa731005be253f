package iceberg

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/table/schema"
)

const (
	metricsProperty = "write.metadata.metrics."
	// defaultMetricsMode keeps a UUID or a SHA-256 whole, where other writers keep 16 characters.
	defaultMetricsMode     = "truncate(64)"
	defaultMeasuredColumns = 100
)

// measuredField is a field that has counts in the manifest, and bounds unless their length is 0.
type measuredField struct {
	id          int
	of          manifest.Type
	boundLength int
}

// measuredFields follows the table's properties. The key has each field's physical path.
func (f fileFormat) measuredFields() map[string]measuredField {
	properties, key := f.meta.Properties, f.meta.schema(f.meta.CurrentSchemaID).Identifiers
	remaining, err := strconv.Atoi(properties[metricsProperty+"max-inferred-column-defaults"])
	if err != nil {
		remaining = defaultMeasuredColumns
	}
	measured := map[string]measuredField{}
	for _, field := range f.columns.Fields() {
		if arrow.IsNested(field.Type.ID()) {
			continue
		}
		mode := cmp.Or(properties[metricsProperty+"column."+strings.Join(field.Path, ".")],
			properties[metricsProperty+"default"])
		if mode == "" && (remaining > 0 || slices.Contains(key, field.ID)) {
			mode = defaultMetricsMode
		}
		remaining--
		mode = strings.ToLower(strings.TrimSpace(mode))
		length, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(mode, "truncate("), ")"))
		if mode == "full" {
			length = math.MaxInt
		}
		if length > 0 || mode == "counts" {
			path := strings.Join(field.PhysicalPath, "\x00")
			measured[path] = measuredField{int(field.ID), f.types()[field.ID], length}
		}
	}
	return measured
}

func (f fileFormat) metricsOf(summary parquet.Summary) (m manifest.Metrics) {
	for _, column := range summary.Columns {
		field, ok := f.measured()[strings.Join(column.Path, "\x00")]
		if !ok {
			continue
		}
		m.Values = m.Values.With(field.id, summary.Rows)
		if column.Nulls >= 0 {
			m.Nulls = m.Nulls.With(field.id, column.Nulls)
		}
		if field.of.IsFloat() {
			if !column.Bounds.NoNaN { // readers differ in where NaN sorts
				continue
			}
			m.NaNs = m.NaNs.With(field.id, 0)
		}
		if lower := field.encodeBound(column.Bounds.Min, false); lower != nil {
			m.Lower = m.Lower.With(field.id, lower)
		}
		if upper := field.encodeBound(column.Bounds.Max, true); upper != nil {
			m.Upper = m.Upper.With(field.id, upper)
		}
	}
	return m
}

// encodeBound returns nil if the manifest is to have none.
func (f measuredField) encodeBound(bound value.Value, isUpper bool) []byte {
	ok := bound != nil && f.boundLength > 0
	switch text, _ := bound.(string); {
	case !ok:
	case f.of == "string":
		bound, ok = value.CutText(text, f.boundLength, isUpper)
	case f.of == "binary":
		bound, ok = value.CutBytes(text, f.boundLength, isUpper)
	case f.of == "uuid":
		ok = len(text) == 16
	case bound == 0.0 && isUpper:
		bound = 0.0
	case bound == 0.0:
		bound = math.Copysign(0, -1)
	}
	if !ok {
		return nil
	}
	return f.of.Encode(bound)
}

func (f fileFormat) FieldBounds(file *table.File) func(schema.Field) value.Bounds {
	metrics := metricsIn(file)
	return func(field schema.Field) value.Bounds {
		if arrow.IsNested(field.Type.ID()) {
			return value.Bounds{}
		}
		of := f.types()[field.ID]
		bounds := boundsOf(&metrics, int(field.ID), of, file)
		if of.IsFloat() && len(field.Path) > 1 { // some writers do not count the nulls of its struct
			bounds.NoNulls = false
		}
		return bounds
	}
}

// metricsIn returns no metrics if they cannot be read.
func metricsIn(file *table.File) manifest.Metrics {
	details, _ := file.Details()
	return manifest.UnpackMetrics(details.Stats)
}

func boundsOf(m *manifest.Metrics, id int, of manifest.Type, file *table.File) value.Bounds {
	nulls := m.Nulls.Of(id)
	bounds := value.Bounds{
		NoNulls: nulls == 0, AllNulls: nulls > 0 && nulls == file.Rows(),
		NoNaN: !of.IsFloat() || m.NaNs.Of(id) == 0,
	}
	lower, hasLower := m.Lower.Of(id)
	upper, hasUpper := m.Upper.Of(id)
	if hasLower {
		bounds.Min = of.Decode(lower)
	}
	if hasUpper {
		bounds.Max = of.Decode(upper)
	}
	// A bound that is NaN has spoilt the other one too.
	if hasLower && bounds.Min == nil || hasUpper && bounds.Max == nil ||
		hasLower && hasUpper && value.Compare(bounds.Min, bounds.Max) > 0 {
		bounds.Min, bounds.Max = nil, nil
	}
	if of == "uuid" && !table.IsOurFile(file.Path) {
		bounds.Min, bounds.Max = unsignedUUID(bounds.Min, 0), unsignedUUID(bounds.Max, 0xff)
	}
	return bounds
}

// unsignedUUID keeps what holds of a bound that Java may have chosen, among those of the row groups, by comparing its
// halves as signed numbers. fill is the byte that widens the bound.
func unsignedUUID(bound value.Value, fill byte) value.Value {
	const half = 8
	id, _ := bound.(string)
	if len(id) != 2*half || (id[0]^fill)&0x80 != 0 {
		return nil
	}
	return id[:half] + strings.Repeat(string([]byte{fill}), half)
}
