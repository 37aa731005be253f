// Package stage has what the stages of a merge have in common: their reports, their workers and their errors.
package stage

import (
	"time"

	"mergeinsert/internal/base/spill"
	"mergeinsert/pkg/plan"
)

// Report is what a worker, a stage or a whole merge did. Reports add up.
type Report struct {
	SourceRows, Duplicates     int64
	Inserted, Updated, Deleted int64
	// Taken counts the source rows that changed something, and Ignored those that no clause took.
	Taken, Ignored int64
	// ByCondition counts, for each when-matched clause, the rows that it changed after a condition was checked.
	ByCondition []int64
	// TooOld counts the events that the table had already, or had something newer for.
	TooOld int64
	// Covered counts the target rows that a by-source clause would change if they were unmatched.
	Covered int64
	// InWholeFiles counts the changed rows of the files in planner.Access.Whole.
	InWholeFiles int64
	// RewrittenRows counts all the rows of the files that were rewritten.
	RewrittenRows                          int64
	FilesScanned, FilesAdded, FilesRemoved int
	Costs                                  []Cost
}

// Cost is part of what an operator of the plan did, for explain --analyze.
type Cost struct {
	Operator string
	Rows     int64
	Time     time.Duration
	spill.Usage
}

// Add adds another report to this one.
func (r *Report) Add(other Report) {
	r.SourceRows += other.SourceRows
	r.Duplicates += other.Duplicates
	r.Inserted += other.Inserted
	r.Updated += other.Updated
	r.Deleted += other.Deleted
	r.Taken += other.Taken
	r.Ignored += other.Ignored
	r.TooOld += other.TooOld
	r.Covered += other.Covered
	r.InWholeFiles += other.InWholeFiles
	r.RewrittenRows += other.RewrittenRows
	r.FilesScanned += other.FilesScanned
	r.FilesAdded += other.FilesAdded
	r.FilesRemoved += other.FilesRemoved
	r.Spent(other.Costs...)
	for clause, rows := range other.ByCondition {
		r.CountClause(clause, rows)
	}
}

// CountClause adds rows to ByCondition.
func (r *Report) CountClause(clause int, rows int64) {
	counts := make([]int64, max(len(r.ByCondition), clause+1)) // a copy of the report must not change too
	copy(counts, r.ByCondition)
	counts[clause] += rows
	r.ByCondition = counts
}

// Spent adds costs.
func (r *Report) Spent(costs ...Cost) { r.Costs = append(r.Costs, costs...) }

// Count adds rows to the count of an action.
func (r *Report) Count(action plan.Action, rows int) {
	switch action {
	case plan.Insert:
		r.Inserted += int64(rows)
	case plan.Update:
		r.Updated += int64(rows)
	case plan.Delete:
		r.Deleted += int64(rows)
	}
}

// Changes returns how many rows were inserted, updated or deleted.
func (r *Report) Changes() int64 { return r.Inserted + r.Updated + r.Deleted }
