package scan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
)

// Past these, a scan is no slower than a lookup, and needs no memory for what it found.
const (
	mostLookupKeys = 16 << 10
	mostLookupRows = 64 << 10
)

var errManyRows = errors.New("too many rows for a lookup")

// hits is the rows that an index found. The zero value covers no file.
type hits struct {
	covered []bool
	rows    map[int]*roaring64.Bitmap
}

// of reports whether the index covers a file, and if so returns its rows, or nil if it has none.
func (h hits) of(file int) (rows *roaring64.Bitmap, covered bool) {
	if h.covered == nil || !h.covered[file] {
		return nil, false
	}
	return h.rows[file], true
}

// lookUp asks an index for the rows that may meet a condition, if the condition fixes the key of one.
func lookUp(ctx context.Context, t *table.Table, where *expr.Expr) (hits, error) {
	if where == nil {
		return hits{}, nil
	}
	fixed := where.Equalities()
	index := openIndex(ctx, t, fixed)
	if index == nil {
		return hits{}, nil
	}
	defer index.Close()
	wanted := encodeKeys(t, index.Columns, fixed)
	found := hits{covered: make([]bool, len(t.Files())), rows: map[int]*roaring64.Bitmap{}}
	count := 0
	keyAt := func(i int) []byte { return []byte(wanted[i]) }
	err := index.Lookup(ctx, len(wanted), keyAt, func(_, file int, row int64) error {
		count++
		if count > mostLookupRows {
			return errManyRows
		}
		if found.rows[file] == nil {
			found.rows[file] = roaring64.New()
		}
		found.rows[file].Add(uint64(row))
		return nil
	})
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, errManyRows) {
			progress.Warnf(ctx, "scanning without the index: %v", err)
		}
		return hits{}, ctx.Err()
	}
	for file := range found.covered {
		found.covered[file] = index.Covers(file)
	}
	return found, nil
}

// openIndex returns an index on some of the fixed columns, trying the widest keys first, or nil.
func openIndex(ctx context.Context, t *table.Table, fixed map[int][]value.Value) *keyindex.Index {
	if len(fixed) == 0 {
		return nil
	}
	const mostColumns = 8 // every subset is tried
	columns := slices.Sorted(maps.Keys(fixed))
	columns = columns[:min(len(columns), mostColumns)]
	var candidates [][]int
	for subset := 1; subset < 1<<len(columns); subset++ {
		var key []int
		count := 1
		for i, column := range columns {
			if subset>>i&1 == 1 {
				key, count = append(key, column), min(count*len(fixed[column]), mostLookupKeys+1)
			}
		}
		if count <= mostLookupKeys {
			candidates = append(candidates, key)
		}
	}
	slices.SortStableFunc(candidates, func(a, b []int) int { return len(b) - len(a) })
	catalog := keyindex.Load(ctx, t)
	for _, key := range candidates {
		if index := catalog.Open(ctx, key); index != nil {
			return index
		}
	}
	return nil
}

// encodeKeys returns every combination of the values of the columns, once each.
func encodeKeys(t *table.Table, columns []int, fixed map[int][]value.Value) []string {
	types := make([]arrow.DataType, len(columns))
	combinations := [][]any{nil}
	for i, column := range columns {
		types[i] = t.Schema.Arrow().Field(column).Type
		var longer [][]any
		for _, start := range combinations {
			for _, v := range fixed[column] {
				longer = append(longer, append(slices.Clip(start), v))
			}
		}
		combinations = longer
	}
	encoded := make([]string, len(combinations))
	for i, values := range combinations {
		encoded[i] = string(keys.AppendValues(nil, types, values))
	}
	slices.Sort(encoded)
	return slices.Compact(encoded)
}
