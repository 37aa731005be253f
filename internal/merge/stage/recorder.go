package stage

import (
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/plan"
)

// Sampler keeps some of the changes of a merge, for showing. It must be safe for concurrent use.
type Sampler interface {
	// Add offers whole rows, by rising position. One of old and updated is nil for an insert or a delete.
	Add(action plan.Action, old, updated []arrow.Array, positionOf func(row int) uint64)
}

// Recorder passes changed rows to those who want to see them. The zero value passes them to nobody.
type Recorder struct {
	feed    *table.Txn
	sampler Sampler
}

// NewRecorder returns the recorder of a merge whose updates and deletes are counted. sampler may be nil.
func NewRecorder(m *planner.Merge, txn *table.Txn, counted Report, sampler Sampler) Recorder {
	r := Recorder{sampler: sampler}
	// A commit that only inserts rows and drops whole files needs no change files: readers take its changes from the
	// files that it adds and removes.
	if m.Table.Settings.ChangeFeed && (counted.Updated > 0 || counted.Deleted > counted.InWholeFiles) {
		r.feed = txn
	}
	return r
}

// SeesEachChange reports whether each changed row is needed whole, with the kind of its change.
func (r Recorder) SeesEachChange() bool { return r.feed != nil || r.Samples() }

// Samples reports whether there is a sampler, which needs each old row beside the new one.
func (r Recorder) Samples() bool { return r.sampler != nil }

// Sample offers rows to the sampler, if there is one.
func (r Recorder) Sample(action plan.Action, old, updated []arrow.Array, positionOf func(row int) uint64) {
	if r.Samples() {
		r.sampler.Add(action, old, updated, positionOf)
	}
}

// Record writes rows to the change feed, if the commit has one.
func (r Recorder) Record(change table.ChangeType, rows []arrow.Array) error {
	if r.feed == nil {
		return nil
	}
	return r.feed.RecordChanges(change, rows)
}
