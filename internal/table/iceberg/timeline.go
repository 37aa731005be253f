package iceberg

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// timeline is the snapshots that are, or once were, on the main branch, in the order of their sequence numbers.
//
// A version is a sequence number, so it means the same rows for ever. Version 0 is the table before its first snapshot,
// or as it was upgraded from format version 1. Numbers that went to other branches are commits that change nothing. A
// rollback makes an earlier version the latest, and the next commit tells its changes from the highest one before it.
type timeline struct {
	*metadata
	byID map[int64]*snapshot
	main []*snapshot
}

func newTimeline(m *metadata) *timeline {
	line := &timeline{metadata: m, byID: make(map[int64]*snapshot, len(m.Snapshots))}
	for _, s := range m.Snapshots {
		line.byID[s.ID] = s
	}
	taken := map[*snapshot]bool{}
	takeFrom := func(s *snapshot) {
		for ; s != nil && !taken[s]; s = line.parent(s) {
			taken[s] = true
		}
	}
	takeFrom(m.current())
	for _, event := range m.SnapshotLog {
		takeFrom(line.byID[event.snapshotID])
	}
	line.main = slices.DeleteFunc(slices.Clone(m.Snapshots), func(s *snapshot) bool { return !taken[s] })
	slices.SortStableFunc(line.main, func(a, b *snapshot) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Timestamp, b.Timestamp))
	})
	return line
}

// parent returns nil if a snapshot has none, or if that has expired.
func (line *timeline) parent(s *snapshot) *snapshot {
	if s.ParentID == nil {
		return nil
	}
	return line.byID[*s.ParentID]
}

// ancestry returns a snapshot and its ancestors, the newest first.
func (line *timeline) ancestry(s *snapshot) (ancestry []*snapshot) {
	for ; s != nil && len(ancestry) < len(line.byID); s = line.parent(s) { // damaged metadata may have a cycle
		ancestry = append(ancestry, s)
	}
	return ancestry
}

// versionOf numbers a snapshot, which may be nil.
func (m *metadata) versionOf(s *snapshot) int64 {
	switch {
	case s == nil:
		return 0
	case m.FormatVersion > 1:
		return s.Sequence
	}
	// Format version 1 has no sequence numbers, so these move when snapshots expire.
	return int64(slices.Index(m.Snapshots, s)) + 1
}

func (m *metadata) timeOf(s *snapshot) time.Time {
	if s == nil {
		return time.UnixMilli(m.LastUpdated).UTC()
	}
	return s.time()
}

// numbered returns the snapshot of a version on the timeline, or nil.
func (line *timeline) numbered(version int64) *snapshot {
	if current := line.current(); line.versionOf(current) == version {
		return current
	}
	for _, s := range slices.Backward(line.main) {
		if line.versionOf(s) == version {
			return s
		}
	}
	return nil
}

// isElsewhere reports whether a version that is not on the timeline is a snapshot of another branch, or a staged one.
func (line *timeline) isElsewhere(version int64) bool {
	return slices.ContainsFunc(line.Snapshots, func(s *snapshot) bool { return line.versionOf(s) == version })
}

// startsEmpty reports whether version 0 is still known to be the table without a snapshot.
func (line *timeline) startsEmpty() bool {
	if len(line.main) == 0 {
		return true
	}
	first := line.main[0]
	return first.ParentID == nil && line.versionOf(first) == 1
}

// before returns the snapshot that a version changes, which is nil for the empty table, if it has not expired.
func (line *timeline) before(version int64) (_ *snapshot, known bool) {
	for version--; version >= 0; version-- {
		if s := line.numbered(version); s != nil {
			return s, true
		}
		if version > 0 && !line.isElsewhere(version) {
			return nil, false
		}
	}
	return nil, line.main[0].ParentID == nil
}

// find returns the snapshot that a user chose, which is nil for the empty table.
func (line *timeline) find(at table.At) (*snapshot, error) {
	if at.Time != nil {
		return line.currentAt(*at.Time)
	}
	wanted := *at.Version
	if s := line.numbered(wanted); s != nil || wanted == 0 && line.startsEmpty() {
		return s, nil
	}
	if line.isElsewhere(wanted) { // the main branch stayed as it was
		if s, known := line.before(wanted); known {
			return s, nil
		}
	}
	earliest := int64(0)
	if !line.startsEmpty() {
		earliest = line.versionOf(line.main[0])
	}
	return nil, errs.Usage.Errorf("the dataset has no version %d; its log has versions %d to %d", wanted, earliest,
		line.versionOf(line.current()))
}

func (line *timeline) currentAt(t time.Time) (*snapshot, error) {
	events := line.SnapshotLog
	if len(events) == 0 { // the log is optional
		for _, s := range slices.Backward(line.ancestry(line.current())) {
			events = append(events, snapshotEvent{s.Timestamp, s.ID})
		}
	}
	for _, event := range slices.Backward(events) {
		if event.time > t.UnixMilli() {
			continue
		}
		if s := line.byID[event.snapshotID]; s != nil {
			return s, nil
		}
		break
	}
	if line.CurrentID == nil && t.UnixMilli() >= line.LastUpdated {
		return nil, nil
	}
	return nil, errs.Usage.Errorf("the dataset has no version as early as %s; history lists the ones that it has",
		t.UTC().Format(time.RFC3339Nano))
}

// metadataAt returns the metadata with the schema of a snapshot, and without what we have changed since. Iceberg does
// not say which properties or partitioning an old snapshot had, so the changes of other engines stay.
func (line *timeline) metadataAt(s *snapshot) *metadata {
	then := *line.metadata
	then.Properties = maps.Clone(then.Properties)
	for _, later := range slices.Backward(line.main) {
		if later == s {
			break
		}
		noteOf(later).undo(&then)
	}
	if s == nil && len(line.main) > 0 {
		s = line.main[0]
	}
	if s != nil && s.SchemaID != nil && then.schema(int(*s.SchemaID)) != nil {
		then.CurrentSchemaID = int(*s.SchemaID)
	}
	return &then
}
