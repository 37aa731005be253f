// Package keyrange summarises the keys of a source as a bounded set of ranges for each key column, for pruning. One
// old key among many new ones stays a range of its own.
package keyrange

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/value"
)

// mostRanges is shared by the columns of a key. Up to its share of distinct values, a column is known exactly.
const mostRanges = 8192

// Builder gathers keys. It belongs to one goroutine.
type Builder struct {
	columns []columnBuilder
	ints    []int64
	encoded keys.Encoded
}

type columnBuilder struct {
	dataType arrow.DataType
	hasNull  bool
	ints     *intCells
	texts    *textCells
	buckets  bucketSets
}

// NewBuilder returns a builder for a key of these types.
func NewBuilder(types []arrow.DataType) *Builder {
	b := &Builder{columns: make([]columnBuilder, len(types))}
	limit := max(mostRanges/len(types), 256)
	for i, dataType := range types {
		b.columns[i].dataType = dataType
		if keys.IsInt(types[i : i+1]) {
			b.columns[i].ints = newIntCells(limit)
		} else {
			b.columns[i].texts = newTextCells(limit)
		}
	}
	return b
}

// Add takes in the keys of a batch.
func (b *Builder) Add(columns []arrow.Array) {
	for i, column := range columns {
		into, nulls := &b.columns[i], column.NullN() > 0
		into.hasNull = into.hasNull || nulls
		into.buckets.add(column)
		if into.ints != nil {
			values := keys.Ints(column, &b.ints)
			for row := 0; nulls && row < len(values); row++ {
				if column.IsValid(row) {
					into.ints.add(values[row : row+1])
				}
			}
			if !nulls {
				into.ints.add(values)
			}
			continue
		}
		b.encoded.Encode(columns[i : i+1])
		for row := range b.encoded.Len() {
			if !nulls || column.IsValid(row) {
				into.texts.add(cut(b.encoded.Key(row)))
			}
		}
	}
}

// Summary says which values the keys may have. It is safe for concurrent use. A nil Summary rules nothing out.
type Summary struct{ columns []columnSummary }

type columnSummary struct {
	types     []arrow.DataType
	nullMatch bool
	isInt     bool
	ints      ranges[int64]
	texts     ranges[string]
	buckets   bucketSets
}

// Summarize joins one or more builders. Unless nullsMatch, a null can match nothing.
func Summarize(builders []*Builder, nullsMatch bool) *Summary {
	s := &Summary{make([]columnSummary, len(builders[0].columns))}
	for i := range s.columns {
		into := &s.columns[i]
		for _, builder := range builders {
			from := builder.columns[i]
			into.types, into.isInt = []arrow.DataType{from.dataType}, from.ints != nil
			into.nullMatch = into.nullMatch || nullsMatch && from.hasNull
			into.buckets = into.buckets.union(from.buckets)
			if into.isInt {
				into.ints = append(into.ints, from.ints.spans...)
			} else {
				into.texts = append(into.texts, from.texts.spans...)
			}
		}
		into.ints, into.texts = into.ints.normalized(), into.texts.normalized()
	}
	return s
}

// MayHold reports whether rows within these bounds, on one column of the key, may hold a key of the source.
func (s *Summary) MayHold(column int, bounds value.Bounds) bool {
	if s == nil {
		return true
	}
	c := &s.columns[column]
	switch {
	case c.nullMatch && !bounds.NoNulls:
		return true
	case bounds.AllNulls, !c.buckets.mayHold(bounds.Bucket):
		return false
	case c.isInt:
		return c.ints.overlap(bound[int64](bounds.Min), bound[int64](bounds.Max))
	case arrow.IsFloating(c.types[0].ID()) && !bounds.NoNaN && c.texts.overlap(c.encode(math.NaN()), nil):
		return true
	}
	return c.texts.overlap(c.encode(bounds.Min), c.encode(bounds.Max))
}

func bound[T any](v value.Value) *T {
	if typed, ok := v.(T); ok {
		return &typed
	}
	return nil
}

func (c *columnSummary) encode(v value.Value) *string {
	if v == nil {
		return nil
	}
	return new(string(cut(keys.AppendValues(nil, c.types, []any{v}))))
}

// longestText is where encoded values are cut. Cutting keeps their order, so it only loosens the ranges.
const longestText = 64

func cut(key []byte) []byte { return key[:min(len(key), longestText)] }
