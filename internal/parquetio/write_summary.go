package parquetio

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/value"
)

// Summary describes a finished file.
type Summary struct {
	Rows, Bytes int64
	// Columns has an entry for each primitive column and struct field outside lists and maps, in schema order.
	Columns []ColumnSummary
}

// ColumnSummary is the statistics of one column of a file.
type ColumnSummary struct {
	Path   []string
	Bounds value.Bounds
	Nulls  int64 // -1 if unknown
}

func (w *Writer) summarize() Summary {
	summary := Summary{Rows: w.footer.meta.NumRows, Bytes: w.out.sink.offset}
	for i := range w.leaves {
		leaf := w.leaves[i].leafLayout
		if leaf.maxRep > 0 {
			continue
		}
		var total valueStats
		for _, group := range w.footer.meta.RowGroups {
			stats := &group.Columns[i].MetaData.Statistics
			leaf.widen(&total, valueStats{
				min: stats.MinValue, max: stats.MaxValue, nulls: stats.NullCount,
				unbounded: stats.MinValue == nil && stats.NullCount < group.NumRows,
			})
		}
		summary.Columns = append(summary.Columns, ColumnSummary{Path: leaf.path, Nulls: total.nulls, Bounds: value.Bounds{
			Min: leaf.valueOf(total.min), Max: leaf.valueOf(total.max),
			NoNulls: total.nulls == 0, AllNulls: total.nulls == summary.Rows, NoNaN: !total.unbounded,
		}})
	}
	return summary
}

func (l *leafLayout) valueOf(bound []byte) value.Value {
	if bound == nil {
		return nil
	}
	var integer int64
	switch l.physical {
	case format.Boolean:
		return bound[0] != 0
	case format.Float:
		return float64(arrow.GetData[float32](bound)[0])
	case format.Double:
		return arrow.GetData[float64](bound)[0]
	case format.ByteArray:
		return string(bound)
	case format.FixedLenByteArray:
		high, low := int64(int8(bound[0])>>7), uint64(int8(bound[0])>>7)
		for _, b := range bound {
			high, low = high<<8|int64(low>>56), low<<8|uint64(b)
		}
		return decimal128.New(high, low)
	case format.Int32:
		integer = int64(arrow.GetData[int32](bound)[0])
	default:
		integer = arrow.GetData[int64](bound)[0]
	}
	if l.stored.ID() == arrow.DECIMAL128 {
		return decimal128.FromI64(integer)
	}
	return integer
}
