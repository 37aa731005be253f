package exec_test

import (
	"fmt"
	"slices"

	"mergeinsert/pkg/plan"
)

// The model keeps each value as a small number, and merges a row at a time.

const null = -1

// The columns of the model.
const (
	colKey = iota
	colKey2
	colTime
	colCount
	colValue
	colPart
	modelColumns
)

type row [modelColumns]int

// modelClause is a clause as text, and as code. apply is nil for a clause that writes nothing.
type modelClause struct {
	text   string
	action plan.Action
	holds  func(m *modelMerge, source, target row) bool
	apply  func(m *modelMerge, source, target row) row
	// needs is a column that the source must have.
	needs int
}

func always(*modelMerge, row, row) bool { return true }

func overlay(m *modelMerge, source, target row) row {
	for _, column := range m.sourceColumns {
		target[column] = source[column]
	}
	return target
}

func setting(column int, value func(source, target row) int) func(*modelMerge, row, row) row {
	return func(_ *modelMerge, source, target row) row {
		target[column] = value(source, target)
		return target
	}
}

func sum(a, b int) int {
	if a == null || b == null {
		return null
	}
	return a + b
}

func greater(a, b int) bool { return a != null && b != null && a > b }

var conditionalMatched = []modelClause{
	{"update if source.ts > target.ts", plan.Update,
		func(_ *modelMerge, s, t row) bool { return greater(s[colTime], t[colTime]) }, overlay, colTime},
	{"update if changed", plan.Update, func(m *modelMerge, s, t row) bool { return overlay(m, s, t) != t }, overlay,
		colKey},
	{"delete if source.ts < 2", plan.Delete, func(_ *modelMerge, s, _ row) bool { return greater(2, s[colTime]) }, nil,
		colTime},
	{"ignore if target.n is null", plan.Ignore, func(_ *modelMerge, _, t row) bool { return t[colCount] == null }, nil,
		colKey},
	{
		"update set v = source.v if target.ts > 6", plan.Update,
		func(_ *modelMerge, _, t row) bool { return greater(t[colTime], 6) },
		setting(colValue, func(s, _ row) int { return s[colValue] }), colValue,
	},
}

var finalMatched = []modelClause{
	{"update", plan.Update, always, overlay, colKey},
	{"update", plan.Update, always, overlay, colKey},
	{"delete", plan.Delete, always, nil, colKey},
	{"ignore", plan.Ignore, always, nil, colKey},
	{"update set n = target.n + source.n", plan.Update, always,
		setting(colCount, func(s, t row) int { return sum(s[colCount], t[colCount]) }), colCount},
	{"update set *, n = 7", plan.Update, always, func(m *modelMerge, s, t row) row {
		t = overlay(m, s, t)
		t[colCount] = 7
		return t
	}, colKey},
}

var conditionalNotMatched = []modelClause{
	{"ignore if ts = 3", plan.Ignore, func(_ *modelMerge, s, _ row) bool { return s[colTime] == 3 }, nil, colTime},
	{"insert set *, n = 0 if ts > 7", plan.Insert, func(_ *modelMerge, s, _ row) bool { return greater(s[colTime], 7) },
		func(m *modelMerge, s, t row) row {
			t = overlay(m, s, t)
			t[colCount] = 0
			return t
		}, colTime},
}

var finalNotMatched = []modelClause{
	{"insert", plan.Insert, always, overlay, colKey},
	{"insert", plan.Insert, always, overlay, colKey},
	{"ignore", plan.Ignore, always, nil, colKey},
}

var conditionalBySource = []modelClause{
	{"delete if ts > 7", plan.Delete, func(_ *modelMerge, _, t row) bool { return greater(t[colTime], 7) }, nil,
		colKey},
	{"ignore if n > 4", plan.Ignore, func(_ *modelMerge, _, t row) bool { return greater(t[colCount], 4) }, nil,
		colKey},
	{"update set p = null if ts = 1", plan.Update, func(_ *modelMerge, _, t row) bool { return t[colTime] == 1 },
		setting(colPart, func(row, row) int { return null }), colKey},
}

var finalBySource = []modelClause{
	{"ignore", plan.Ignore, always, nil, colKey},
	{"delete", plan.Delete, always, nil, colKey},
	{"update set n = n + 1", plan.Update, always, setting(colCount, func(_, t row) int { return sum(t[colCount], 1) }),
		colKey},
}

type modelMerge struct {
	keyColumns, sourceColumns     []int
	matched, notMatched, bySource []modelClause
	nullsMatch, keepFirst, byTime bool
	// hidesOld is --target-where "ts > 2".
	hidesOld bool

	inserted, updated, deleted, skipped int
}

func (m *modelMerge) keyOf(r row) (key [2]int, joins bool) {
	joins = true
	for i, column := range m.keyColumns {
		key[i], joins = r[column], joins && (m.nullsMatch || r[column] != null)
	}
	return key, joins
}

func (m *modelMerge) run(table, source []row) (result []row) {
	winners := map[[2]int]int{}
	for i, r := range source {
		key, joins := m.keyOf(r)
		held, repeated := winners[key]
		if repeated && joins {
			m.skipped++
		}
		switch {
		case !joins:
		case repeated && m.byTime && r[colTime] != source[held][colTime]:
			if r[colTime] > source[held][colTime] {
				winners[key] = i
			}
		case !repeated || !m.keepFirst:
			winners[key] = i
		}
	}
	matched := map[int]bool{}
	for _, target := range table {
		key, joins := m.keyOf(target)
		winner, found := winners[key]
		switch {
		case m.hidesOld && !greater(target[colTime], 2):
			result = append(result, target)
		case found && joins:
			matched[winner] = true
			result = append(result, m.applyFirst(m.matched, source[winner], target, true)...)
		default:
			result = append(result, m.applyFirst(m.bySource, row{}, target, true)...)
		}
	}
	for i, r := range source {
		if key, joins := m.keyOf(r); !joins || winners[key] == i && !matched[i] {
			result = append(result, m.applyFirst(m.notMatched, r, row{null, null, null, null, null, null}, false)...)
		}
	}
	return result
}

func (m *modelMerge) applyFirst(clauses []modelClause, source, target row, exists bool) []row {
	action := plan.Ignore
	i := slices.IndexFunc(clauses, func(c modelClause) bool { return c.holds(m, source, target) })
	if i >= 0 {
		action = clauses[i].action
	}
	switch {
	case action == plan.Insert:
		m.inserted++
	case action == plan.Update:
		m.updated++
	case action == plan.Delete:
		m.deleted++
		return nil
	case exists:
		return []row{target}
	default:
		return nil
	}
	return []row{clauses[i].apply(m, source, target)}
}

func (m *modelMerge) counts() string { return fmt.Sprint(m.inserted, m.updated, m.deleted, m.skipped) }
