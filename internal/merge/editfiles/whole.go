package editfiles

import (
	"slices"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/merge/position"
	"mergeinsert/internal/table/scan"
	"mergeinsert/pkg/plan"
)

// isWhole reports whether the first clause changes every row of a file. Such a file has no marks.
func (s *Stage) isWhole(item int) bool {
	_, found := slices.BinarySearch(s.access.Whole, item)
	return found
}

// dropUnread removes a file whose rows are all deleted, unless somebody wants to see them.
func (e *editor) dropUnread(item int, observer progress.Observer) bool {
	if !e.isWhole(item) || e.clauses[0].Action != plan.Delete || e.recorder.SeesEachChange() {
		return false
	}
	e.txn.Remove(e.access.Files[item])
	observer.Advance(e.access.Space.Rows(item) - max(e.access.Files[item].DeletedRows(), 0))
	return true
}

// takeMarks returns the marks of a block by rising row, and frees them.
func (e *editor) takeMarks(block int) ([]position.Tag, error) {
	item, start, end := e.access.Space.Span(block)
	if !e.isWhole(item) {
		defer e.in.Marks.Drop(block)
		return e.in.Marks.Sorted(block, &e.sorter)
	}
	deleted, err := e.files.Deleted(item)
	if err != nil {
		return nil, err
	}
	marks := make([]position.Tag, 0, end-start)
	for _, row := range scan.LiveRows(nil, deleted, start, end) {
		marks = append(marks, position.NewTag(uint64(row), 0))
	}
	return marks, nil
}
