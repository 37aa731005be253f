package parquet

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/value"
)

// GroupBounds returns the bounds of a column or struct field in a row group, as values of the column's stored type
// (cast.StoredType). Statistics that cannot be trusted give unknown bounds.
func (f *File) GroupBounds(group int, path []string) value.Bounds {
	leaf := f.leafAt(path)
	if leaf == nil {
		return value.Bounds{}
	}
	chunk, err := f.chunk(group, leaf)
	if err != nil {
		return value.Bounds{} // reading the chunk reports it
	}
	return leaf.bounds(chunk.stats, chunk.rows)
}

// Page is some rows of a column, with their bounds. Start counts from the start of the file.
type Page struct {
	Start, Rows int64
	Bounds      value.Bounds
}

// Pages returns the pages of a column or struct field in a row group, or nil if the file has no page index.
func (f *File) Pages(group int, path []string) ([]Page, error) {
	leaf := f.leafAt(path)
	if leaf == nil {
		return nil, nil
	}
	pages, err := f.boundedPages(group, leaf)
	if err != nil {
		return nil, f.failure(leaf, err)
	}
	return pages, nil
}

func (f *File) boundedPages(group int, leaf *leafColumn) ([]Page, error) {
	chunk, err := f.chunk(group, leaf)
	if err != nil || !chunk.hasColumnIndex() {
		return nil, err
	}
	locations, err := f.pageLocations(chunk)
	if err != nil {
		return nil, err
	}
	stats, err := f.pageStats(chunk, len(locations))
	if err != nil || stats == nil {
		return nil, err
	}
	pages := make([]Page, 0, len(stats))
	for i, page := range stats {
		if page.allNulls {
			page.min, page.max = nil, nil
		}
		if rows := chunk.pageRows(locations, i); rows > 0 {
			start := f.groups[group].Start + locations[i].FirstRowIndex
			pages = append(pages, Page{start, rows, leaf.bounds(page.rawStats, rows)})
		}
	}
	return pages, nil
}

// markWriterQuirks marks the statistics that say more than the format promises, which are ours, and those that old
// versions of Arrow's C++ library got wrong.
func (f *File) markWriterQuirks() {
	for _, leaf := range f.leaves {
		leaf.boundsMeanNoNaN = f.isOurs()
	}
	major := 0
	if version, ok := strings.CutPrefix(f.createdBy, "parquet-cpp-arrow version "); ok {
		version, _, _ = strings.Cut(version, ".")
		major, _ = strconv.Atoi(version)
	} else if !strings.HasPrefix(f.createdBy, "parquet-cpp") {
		return
	}
	for _, leaf := range f.leaves {
		if major < 4 && arrow.IsDecimal(leaf.typeID()) {
			leaf.order = orderAbsent // it compared their bytes wrongly
		}
		leaf.miscountsNulls = major < 6 && leaf.node.parent != f.root
	}
}

func (l *leafColumn) typeID() arrow.Type {
	if l.dataType == nil {
		return arrow.NULL
	}
	return l.dataType.ID()
}

// bounds returns what statistics prove of so many rows of a leaf outside lists.
func (l *leafColumn) bounds(stats rawStats, rows int64) value.Bounds {
	if l.miscountsNulls {
		stats.nulls = -1
	}
	bounds := value.Bounds{NoNulls: l.maxDef == 0 || stats.nulls == 0}
	bounds.AllNulls = !bounds.NoNulls && stats.nulls == rows && len(stats.max) == 0 && len(stats.legacyMax) == 0
	bounds.NoNaN = !arrow.IsFloating(l.typeID()) || stats.nans == 0 || bounds.AllNulls
	if bounds.AllNulls {
		return bounds
	}
	least, greatest := l.trusted(stats)
	bounds.NoNaN = bounds.NoNaN || l.boundsMeanNoNaN && least != nil && greatest != nil
	bounds.Min, bounds.Max = l.boundValue(least, false), l.boundValue(greatest, true)
	if bounds.Min != nil && bounds.Max != nil && value.Compare(bounds.Min, bounds.Max) > 0 {
		bounds.Min, bounds.Max = nil, nil
	}
	return bounds
}

// trusted returns the plainly encoded bounds that are known to follow the order of the leaf's type, or nil.
func (l *leafColumn) trusted(stats rawStats) (least, greatest []byte) {
	// Without a column order, and in the legacy fields, writers compared everything as signed.
	signed := l.physical != format.ByteArray && l.physical != format.FixedLenByteArray &&
		!arrow.IsUnsignedInteger(l.typeID())
	floating := arrow.IsFloating(l.typeID())
	switch {
	case l.physical == format.Int96 || l.hasNoOrder():
	case stats.min == nil && stats.max == nil:
		if signed {
			least, greatest = stats.legacyMin, stats.legacyMax
		}
	case l.order == orderOfType, l.order == orderIEEE754 && floating, l.order == orderAbsent && signed:
		least, greatest = stats.min, stats.max
	}
	least, greatest = l.ifWhole(least), l.ifWhole(greatest)
	if l.hybrid != nil && !l.isModern(least) {
		least = nil
	}
	if l.hybrid != nil && !l.isModern(greatest) {
		greatest = nil
	}
	// A NaN may have upset every comparison that followed it.
	if floating && (least != nil && math.IsNaN(plainFloat(least)) ||
		greatest != nil && math.IsNaN(plainFloat(greatest))) {
		return nil, nil
	}
	return least, greatest
}

func (l *leafColumn) hasNoOrder() bool {
	element := &l.node.element
	switch logicalTypeOf(element).(type) {
	case *format.GeometryType, *format.GeographyType, *format.VariantType:
		return true
	case nil:
		return element.ConvertedType.Valid || l.node.unknownType // an interval, BSON, or something newer
	}
	return false
}

// ifWhole drops a bound of the wrong size. Only text and binary are still bounds when they are truncated.
func (l *leafColumn) ifWhole(bound []byte) []byte {
	if l.width > 0 && len(bound) != l.width && l.typeID() != arrow.FIXED_SIZE_BINARY {
		return nil
	}
	return bound
}

func plainFloat(stored []byte) float64 {
	switch len(stored) {
	case 2:
		return float64(float16.FromLEBytes(stored).Float32())
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(stored))
}

// boundValue turns a trusted bound into a value of the stored type, or nil.
func (l *leafColumn) boundValue(bound []byte, upper bool) value.Value {
	if bound == nil {
		return nil
	}
	if l.keepsUnit && (l.typeID() == arrow.TIME64 || l.typeID() == arrow.TIMESTAMP) {
		return littleEndianInt(bound)
	}
	switch l.typeID() {
	case arrow.BOOL:
		return bound[0] != 0
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.DATE32:
		return littleEndianInt(bound)
	case arrow.UINT8, arrow.UINT16, arrow.UINT32:
		return int64(binary.LittleEndian.Uint32(bound))
	case arrow.UINT64:
		return decimal128.FromU64(binary.LittleEndian.Uint64(bound))
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64:
		return plainFloat(bound)
	case arrow.STRING, arrow.BINARY, arrow.FIXED_SIZE_BINARY:
		return string(bound)
	case arrow.TIMESTAMP:
		return boundInMicros(littleEndianInt(bound), l.dataType.(*arrow.TimestampType).Unit, upper)
	case arrow.DECIMAL128:
		if l.physical == format.Int32 || l.physical == format.Int64 {
			return decimal128.FromI64(littleEndianInt(bound))
		}
		if number, ok := bigEndianDecimal(bound); ok {
			return number
		}
	}
	return nil
}

func boundInMicros(bound int64, unit arrow.TimeUnit, upper bool) value.Value {
	switch {
	case unit == arrow.Microsecond:
		return bound
	case unit == arrow.Nanosecond && upper && bound%1000 != 0:
		return value.FloorDiv(bound, 1000) + 1
	case unit == arrow.Nanosecond:
		return value.FloorDiv(bound, 1000)
	case bound > math.MaxInt64/1000 || bound < math.MinInt64/1000:
		return nil
	}
	return bound * 1000
}
