package exec

import (
	"cmp"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/pkg/plan"
)

// sampler keeps the first few changes of each kind, by position, so that threads cannot change which. It is safe
// for concurrent use.
type sampler struct {
	merge *planner.Merge
	limit int

	mu   sync.Mutex
	kept map[plan.Action][]placedSample
}

type placedSample struct {
	at uint64
	Sample
}

func newSampler(m *planner.Merge, limit int) *sampler {
	return &sampler{merge: m, limit: limit, kept: map[plan.Action][]placedSample{}}
}

// orNil returns the sampler, or nil if it is to keep nothing.
func (s *sampler) orNil() stage.Sampler {
	if s.limit <= 0 {
		return nil
	}
	return s
}

func (s *sampler) Add(action plan.Action, old, updated []arrow.Array, positionOf func(row int) uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keyed := old
	if keyed == nil {
		keyed = updated
	}
	kept := s.kept[action]
	for row := range keyed[0].Len() {
		at := positionOf(row)
		i, _ := slices.BinarySearchFunc(kept, at, func(p placedSample, at uint64) int { return cmp.Compare(p.at, at) })
		if i == s.limit {
			break
		}
		sample := Sample{action, s.keyOf(keyed, row), s.columns(old, updated, row)}
		kept = slices.Insert(kept[:min(len(kept), s.limit-1)], i, placedSample{at, sample})
	}
	s.kept[action] = kept
}

// keyOf names a row by the key of the merge, or else by that of the table, or else by its first column.
func (s *sampler) keyOf(columns []arrow.Array, row int) string {
	key := s.merge.TargetKey
	if len(key) == 0 {
		key = s.merge.TableKey()
	}
	if len(key) == 0 {
		key = []int{0}
	}
	return stage.FormatNamed(planner.Names(s.merge.Columns, key), batch.Pick(columns, key), row)
}

func (s *sampler) columns(old, updated []arrow.Array, row int) []SampleColumn {
	columns := []SampleColumn{}
	for i, field := range s.merge.Columns.Fields() {
		before, after := textOf(old, i, row), textOf(updated, i, row)
		if old != nil && updated != nil && (before == after || before != nil && after != nil && *before == *after) {
			continue
		}
		for _, text := range []*string{before, after} {
			if text != nil {
				*text = stage.Shorten(*text)
			}
		}
		columns = append(columns, SampleColumn{field.Name, before, after})
	}
	return columns
}

func textOf(columns []arrow.Array, column, row int) *string {
	if columns == nil || columns[column].IsNull(row) {
		return nil
	}
	return new(batch.Format(columns[column], row))
}

// sorted returns up to the limit of samples, shared as evenly as can be between the kinds of change.
func (s *sampler) sorted() (samples []Sample) {
	actions := []plan.Action{plan.Update, plan.Insert, plan.Delete}
	for i := 0; i < s.limit && len(samples) < s.limit; i++ {
		before := len(samples)
		for _, action := range actions {
			if i < len(s.kept[action]) && len(samples) < s.limit {
				samples = append(samples, s.kept[action][i].Sample)
			}
		}
		if len(samples) == before {
			break
		}
	}
	slices.SortStableFunc(samples, func(a, b Sample) int {
		return slices.Index(actions, a.Action) - slices.Index(actions, b.Action)
	})
	return samples
}
