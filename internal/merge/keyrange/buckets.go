package keyrange

import (
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// bucketSets has the buckets to which the values of a key column hash. A set is nil once it rules nothing out, so a
// source that is spread over all buckets costs only the hashes of its first rows.
type bucketSets map[value.Bucketing]map[int64]bool

// Hash makes the summary know the buckets of a key column. It must come before the first keys.
func (b *Builder) Hash(column int, by []value.Bucketing) {
	b.columns[column].buckets = bucketSets{}
	for _, each := range by {
		b.columns[column].buckets[each] = map[int64]bool{}
	}
}

func (s bucketSets) add(column arrow.Array) {
	for by, seen := range s {
		for row := 0; seen != nil && row < column.Len(); row++ {
			v := value.At(column, row)
			if v == nil {
				continue
			}
			if bucket := by.Of(v); bucket >= 0 {
				seen[bucket] = true
			}
			if int64(len(seen)) >= min(by.Count(), mostRanges) {
				seen, s[by] = nil, nil
			}
		}
	}
}

// union may change s, which is nil or has the same bucketings.
func (s bucketSets) union(other bucketSets) bucketSets {
	if s == nil {
		return other
	}
	for by, seen := range s {
		if seen == nil || other[by] == nil {
			s[by] = nil
			continue
		}
		maps.Copy(seen, other[by])
	}
	return s
}

func (s bucketSets) mayHold(bucket *value.Bucket) bool {
	return bucket == nil || s[bucket.By] == nil || s[bucket.By][bucket.Number]
}
