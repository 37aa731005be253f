package parquet

import (
	"io"
	"math"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
)

func openWritten(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := Open(blob.FromBytes(data), "written.parquet")
	orFatal(t, err)
	return f
}

func cellsByCursor(f *File) ([][]any, error) {
	columns := make([][]any, f.Schema().NumFields())
	return columns, eachBatch(f, func(rows arrow.RecordBatch) {
		for i, column := range rows.Columns() {
			columns[i] = append(columns[i], cellsOfArray(column, 0, rows.NumRows())...)
		}
	})
}

// eachBatch decodes every column of a file, whatever its types.
func eachBatch(f *File, visit func(arrow.RecordBatch)) error {
	all := make([]int, f.Schema().NumFields())
	for i := range all {
		all[i] = i
	}
	cursor, err := f.Cursor(all, ReadOptions{})
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		rows, err := cursor.Next(4096)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		visit(rows)
	}
}

// requireFile checks the rows of a file, by two readers, and all its statistics.
func requireFile(t testing.TB, data []byte, summary Summary, want [][]any) {
	t.Helper()
	f := openWritten(t, data)
	got, err := cellsByCursor(f)
	orFatal(t, err)
	requireCells(t, "the cursor", got, want)
	requireCells(t, "Arrow", cellsByArrow(t, data), want)
	if summary.Rows != int64(len(want[0])) || summary.Bytes != int64(len(data)) ||
		!reflect.DeepEqual(summary, f.Summarize()) {
		t.Fatalf("the summary of %d rows in %d bytes is %.60v", len(want[0]), len(data), summary)
	}
	for _, column := range summary.Columns {
		cells := leafCells(f.Schema(), want, column.Path)
		if nulls := requireBounds(t, column.Bounds, cells); column.Nulls != nulls {
			t.Fatalf("%v has %d nulls, and its summary %d", column.Path, nulls, column.Nulls)
		}
		for i, group := range f.Groups() {
			requireBounds(t, f.GroupBounds(i, column.Path), cells[group.Start:][:group.Rows])
			pages, err := f.Pages(i, column.Path)
			orFatal(t, err)
			for _, page := range pages {
				requireBounds(t, page.Bounds, cells[page.Start:][:page.Rows])
			}
		}
	}
	for group := range f.Groups() {
		for _, leaf := range f.leaves {
			dataPagesOf(t, f, group, leaf)
		}
	}
}

func leafCells(schema *arrow.Schema, columns [][]any, path []string) []any {
	column := schema.FieldIndices(path[0])[0]
	cells, dataType := columns[column], schema.Field(column).Type
	for _, name := range path[1:] {
		member, _ := dataType.(*arrow.StructType).FieldIdx(name)
		members := make([]any, len(cells))
		for row, cell := range cells {
			if cell != nil {
				members[row] = cell.([]any)[member]
			}
		}
		cells, dataType = members, dataType.(*arrow.StructType).Field(member).Type
	}
	return cells
}

// requireBounds checks that bounds are exact, but for long strings and NaN, and returns the number of nulls.
func requireBounds(t testing.TB, bounds value.Bounds, cells []any) (nulls int64) {
	t.Helper()
	var low, high value.Value
	for _, cell := range cells {
		if cell == nil {
			nulls++
			continue
		}
		if low == nil || value.Compare(cell, low) < 0 {
			low = cell
		}
		if high == nil || value.Compare(cell, high) > 0 {
			high = cell
		}
	}
	encloses := func(bound, extreme value.Value, direction int) bool {
		if text, ok := extreme.(string); ok && len(text) > maxBoundBytes && bound != nil {
			return value.Compare(bound, extreme)*direction >= 0
		}
		return bound == nil && extreme == nil || bound != nil && extreme != nil && value.Compare(bound, extreme) == 0
	}
	if number, ok := high.(float64); ok && math.IsNaN(number) {
		if low, high = nil, nil; bounds.NoNaN {
			t.Fatal("the bounds deny a NaN")
		}
	}
	if !encloses(bounds.Min, low, -1) || !encloses(bounds.Max, high, 1) ||
		len(cells) > 0 && (bounds.NoNulls != (nulls == 0) || bounds.AllNulls != (nulls == int64(len(cells)))) {
		t.Fatalf("%d cells from %.70v to %.70v with %d nulls have the bounds %+.70v", len(cells), low, high, nulls,
			bounds)
	}
	return nulls
}

// dataPagesOf checks that the pages of a chunk agree with its metadata, and returns them.
func dataPagesOf(t testing.TB, f *File, group int, leaf *leafColumn) (pages []pageInfo) {
	t.Helper()
	chunk, err := f.chunk(group, leaf)
	orFatal(t, err)
	locations, err := f.pageLocations(chunk)
	orFatal(t, err)
	if leaf.typeID() == arrow.STRING && (!utf8.Valid(chunk.stats.min) || !utf8.Valid(chunk.stats.max)) {
		t.Fatalf("the bounds %q and %q are not text", chunk.stats.min, chunk.stats.max)
	}
	var reader pageReader
	defer reader.release()
	reader.reset(f, chunk)
	var entries, size int64
	for page, err := reader.next(); err != io.EOF; page, err = reader.next() {
		orFatal(t, err)
		size += int64(page.headerSize + page.uncompressedSize)
		if !page.isData() {
			continue
		}
		if n := len(pages); n > 0 && page.usesDictionary() && !pages[n-1].usesDictionary() {
			t.Fatal("a chunk returns to its dictionary")
		} else if locations != nil && (locations[n].Offset != page.offset ||
			int64(locations[n].CompressedPageSize) != page.end()-page.offset) {
			t.Fatalf("page %d is indexed as %v, and lies from %d to %d", n, locations[n], page.offset, page.end())
		}
		entries += int64(page.entries)
		pages = append(pages, *page)
	}
	if entries != chunk.entries || size != chunk.uncompressedSize || pages[0].offset != chunk.dataOffset {
		t.Fatalf("the pages have %d entries in %d bytes from %d, and the chunk %+.40v", entries, size, pages[0].offset,
			chunk)
	}
	return pages
}
