package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"mergeinsert/internal/table"
)

// catchUp moves the base past all that others have committed, as long as the commit can go on top of it.
func (p *publisher) catchUp(ctx context.Context) error {
	latest, err := p.log.refresh(ctx)
	if errors.Is(err, table.ErrNoTable) {
		return table.Conflict(p.base.number(), "is gone, as the dataset was deleted")
	} else if err != nil {
		return err
	}
	read, number := p.base.definition.meta, latest.versionOf(latest.current())
	if latest.UUID != read.UUID || latest.Location != read.Location {
		return table.Conflict(number, "is of a dataset that has replaced the one that was read")
	}
	if latest.recorded.ReadOnly != nil {
		return latest.recorded.ReadOnly
	}
	if !latest.definesLike(read) || !latest.hasPartsOf(read) {
		return table.Conflict(number, "changed the schema, the settings or the protocol")
	}
	if err := p.commit.CheckRival(marksBetween(read, latest.metadata, number), nil); err != nil {
		return err
	}
	winners, follows := newTimeline(latest.metadata).since(p.base.snapshot)
	if !follows {
		return table.Conflict(p.base.number(), "was rolled back, or the versions after it have expired")
	}
	next := &version{head: latest, definition: p.base.definition, snapshot: latest.current(), files: p.base.files}
	next.definition.meta = latest.metadata
	for _, s := range winners {
		if err := p.checkWinner(ctx, next, s); err != nil {
			return err
		}
	}
	p.base = next
	return nil
}

// checkWinner moves the files of a version on to a snapshot, and holds what that changed against the commit.
func (p *publisher) checkWinner(ctx context.Context, v *version, s *snapshot) error {
	summary := s.summary()
	winner := v.head.commitOf(s, summary)
	files, adds, removes, err := v.files.changesTo(ctx, v.definition, s)
	if errors.Is(err, fs.ErrNotExist) {
		return table.Conflict(winner.Version, "has expired")
	} else if err != nil {
		return err
	}
	dataChange := summary[operationKey] != replaceOperation
	v.files, winner.Adds, winner.Removes = files, changesOf(adds, dataChange), changesOf(removes, dataChange)
	return p.commit.CheckRival(winner, p.clashes)
}

// since returns the snapshots that lead from one, which may be nil, to the current one, if they are all there.
func (line *timeline) since(base *snapshot) (_ []*snapshot, follows bool) {
	var baseID *int64
	if base != nil {
		baseID = &base.ID
	}
	if sameID(line.CurrentID, baseID) {
		return nil, true
	}
	ancestry := line.ancestry(line.current())
	first := slices.IndexFunc(ancestry, func(s *snapshot) bool { return sameID(s.ParentID, baseID) })
	ancestry = ancestry[:first+1]
	slices.Reverse(ancestry)
	return ancestry, first >= 0
}

// marksBetween returns the numbers of applications and states that have changed, as if one version had set them all.
func marksBetween(before, after *metadata, version int64) *table.Commit {
	changed := map[string]string{}
	for property, text := range after.Properties {
		if before.Properties[property] != text {
			changed[property] = text
		}
	}
	txns, states := readMarks(changed)
	return &table.Commit{Version: version, Txns: txns, States: states}
}

// hasPartsOf reports whether no schema, spec or sort order was added or removed, in use or not.
func (m *metadata) hasPartsOf(other *metadata) bool {
	return m.LastColumnID == other.LastColumnID && m.LastPartitionID == other.LastPartitionID &&
		slices.EqualFunc(m.Schemas, other.Schemas, func(a, b *tableSchema) bool { return a.ID == b.ID }) &&
		slices.EqualFunc(m.Specs, other.Specs, func(a, b partitionSpec) bool { return a.ID == b.ID }) &&
		len(m.Orders) == len(other.Orders)
}
