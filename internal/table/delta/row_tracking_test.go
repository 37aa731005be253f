package delta

import (
	"strings"
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// trackingLog commits to a table with one column and the feature rowTracking.
type trackingLog struct {
	*testing.T
	store *blobtest.Memory
	pool  *memlimit.Pool
	head  *Snapshot
}

func newTrackingLog(t *testing.T, property string) *trackingLog {
	l := &trackingLog{T: t, store: blobtest.NewMemory(), pool: must.Get(memlimit.NewPool(memlimit.Limits{}))}
	metadata := NewMetadata(must.Get(schema.FromArrow(arrowtest.Schema(t, "id int64"), nil)), nil,
		map[string]string{propertyRowIDColumn: "_id", propertyRowVersionColumn: "_version", property: "true"})
	must.Succeed(l.publish(&Commit{Protocol: new(Protocol{}.With(featureRowTracking)), Metadata: &metadata}))
	return l
}

func (l *trackingLog) publish(c *Commit) error {
	next, err := Publish(l.Context(), l.store, l.pool, l.head, c, nil)
	if err == nil {
		l.head = next
	}
	return err
}

func (l *trackingLog) add(path string, rows int64) *Commit {
	file := &table.File{Path: path}
	file.SetRows(rows)
	c := &Commit{Commit: table.Commit{Adds: []table.Change{{File: file}}}}
	must.Succeed(l.publish(c))
	return c
}

func TestRowIDsAreAssignedUnlessSuspendedAndKeptIfEnabled(t *testing.T) {
	for property, want := range map[string]struct{ assigns, keeps bool }{
		"other": {true, false}, propertyRowTracking: {true, true}, propertyRowTrackingSuspended: {},
	} {
		l := newTrackingLog(t, property)
		l.add("a", 3)
		info := string(appendCommitInfo(nil, l.add("b", 2)))
		fresh, err := l.head.FreshRows(l.head.Files[1])
		assigned := fresh == table.FreshRows{FirstID: 3, Version: 2} && must.Get(l.head.highestRowID()) == 4
		if assigned != want.assigns || strings.Contains(info, preservedTag) != want.keeps {
			t.Errorf("with %s, the file has %+v (%v), and the commit says %s", property, fresh, err, info)
		}
	}
}

func TestTombstonesKeepTheirRowIDs(t *testing.T) {
	l := newTrackingLog(t, propertyRowTracking)
	l.add("a", 3)
	must.Succeed(l.publish(&Commit{Commit: table.Commit{Removes: l.add("b", 2).Adds}}))
	must.Get(l.head.Checkpoint(t.Context(), l.store, l.pool))
	loaded := must.Get(Load(t.Context(), l.store, l.pool, table.At{}))
	var removed []string
	checkpointOnly := segment{checkpoint: loaded.segment.checkpoint}
	must.Get(checkpointOnly.walk(t.Context(), l.store, []string{actionRemove}, func(a action, _ bool) error {
		if a.kind == actionRemove {
			removed = append(removed, a.file.Path+a.file.details.Rest)
		}
		return nil
	}, nil))
	arrowtest.Equal(t, removed, []string{`b,"baseRowId":3,"defaultRowCommitVersion":2`})
}

func TestNoColumnTakesTheNameOfAHiddenOne(t *testing.T) {
	l := newTrackingLog(t, propertyRowTracking)
	wider := definitionOf(must.Get(l.head.Extended(arrowtest.Schema(t, "_ID int64"), nil)))
	must.Fail(t, l.publish(&Commit{Metadata: &wider.Metadata}), errs.Data, propertyRowIDColumn)
}
