package parquet

import "mergeinsert/internal/column/value"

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

// Summarize returns the statistics that the footer of a file holds.
func (f *File) Summarize() Summary {
	summary := Summary{Rows: f.rows, Bytes: f.dataEnd + int64(len(f.footer)) + trailerBytes}
	for _, leaf := range f.leaves {
		if leaf.maxRep == 0 {
			summary.Columns = append(summary.Columns, f.summarizeLeaf(leaf))
		}
	}
	return summary
}

func (f *File) summarizeLeaf(leaf *leafColumn) ColumnSummary {
	column := ColumnSummary{Path: leaf.node.path(), Bounds: value.Bounds{NoNulls: true, AllNulls: true, NoNaN: true}}
	for group := range f.groups {
		chunk, err := f.chunk(group, leaf)
		if err != nil { // reading the chunk reports it
			return ColumnSummary{Path: column.Path, Nulls: -1}
		}
		bounds := leaf.bounds(chunk.stats, chunk.rows)
		column.Bounds = uniteBounds(column.Bounds, bounds)
		switch nulls := chunk.stats.nulls; {
		case bounds.NoNulls:
		case column.Nulls < 0 || nulls < 0 || nulls > chunk.rows || leaf.miscountsNulls:
			column.Nulls = -1
		default:
			column.Nulls += nulls
		}
	}
	return column
}

func uniteBounds(a, b value.Bounds) value.Bounds {
	both := value.Bounds{NoNulls: a.NoNulls && b.NoNulls, AllNulls: a.AllNulls && b.AllNulls, NoNaN: a.NoNaN && b.NoNaN}
	switch {
	case a.AllNulls:
		both.Min, both.Max = b.Min, b.Max
	case b.AllNulls:
		both.Min, both.Max = a.Min, a.Max
	default:
		both.Min, both.Max = outerBound(a.Min, b.Min, -1), outerBound(a.Max, b.Max, 1)
	}
	return both
}

// outerBound returns the bound that lies further in a direction, or nil if either is unknown.
func outerBound(a, b value.Value, direction int) value.Value {
	switch {
	case a == nil || b == nil:
		return nil
	case value.Compare(a, b)*direction > 0:
		return a
	}
	return b
}
