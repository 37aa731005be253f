package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/internal/table/turns"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// mostRaces bounds how often a commit moves on top of others that do not clash with it.
const mostRaces = 200

// Publish adds a snapshot even for a commit without files. So that gets a version too, and its rivals notice it.
func (l *Log) Publish(
	ctx context.Context, pool *memlimit.Pool, base *table.Snapshot, described table.Definition, commit *table.Commit,
	clashes table.Clashes,
) (*table.Snapshot, error) {
	p := publisher{log: l, definition: definitionOf(described), commit: commit, clashes: clashes}
	if err := p.definition.checkCommittable(); err != nil {
		return nil, err
	}
	if base == nil {
		files, err := readFiles(ctx, p.definition, pool, nil)
		if err != nil {
			return nil, err
		}
		p.base = &version{head: &head{metadata: p.definition.meta}, definition: p.definition, files: files}
	} else {
		p.base = base.VersionLog.(*version)
	}
	published, err := p.publish(ctx)
	if err != nil {
		if base == nil {
			p.base.Close()
		}
		return nil, err
	}
	return published.describe(), nil
}

type publisher struct {
	log        *Log
	base       *version
	definition definition
	commit     *table.Commit
	clashes    table.Clashes
}

func (p *publisher) publish(ctx context.Context) (*version, error) {
	for race := range mostRaces {
		// A catalog may answer a commit with metadata that has a later one already.
		if p.base.snapshot == p.base.head.current() {
			published, err := p.attempt(ctx)
			if !errors.Is(err, catalog.ErrLost) && !errors.Is(err, fs.ErrNotExist) {
				return published, err
			}
			if err := p.checkLoss(ctx, err); err != nil {
				return nil, err
			}
		}
		if race > 0 { // writers that lost together should not come back together
			turns.Backoff(ctx, race)
		}
		if err := p.catchUp(ctx); err != nil {
			return nil, err
		}
	}
	return nil, table.Conflict(p.base.number(), "was the last of too many that came first")
}

// checkLoss returns nil if an attempt failed only because others have committed. A manifest that it could not find may
// have gone with an expired snapshot.
func (p *publisher) checkLoss(ctx context.Context, failure error) error {
	lost := errors.Is(failure, catalog.ErrLost)
	switch {
	case errs.KindOf(failure) == errs.UnknownOutcome:
		return failure
	case lost && p.base.head.recorded == nil:
		return table.Conflict(1, "created the dataset")
	case lost:
		return nil
	}
	latest, err := p.log.refresh(ctx)
	if err != nil || sameID(latest.CurrentID, p.base.head.CurrentID) {
		return failure
	}
	return table.Conflict(p.base.number(), "has expired")
}

// attempt writes the manifests and the metadata on top of the base.
func (p *publisher) attempt(ctx context.Context) (_ *version, err error) {
	before := p.base.head
	next := before.successor()
	next.takeDefinition(p.definition.meta)
	writeMarks(next.Properties, p.commit)
	d := p.definition
	d.meta = next
	s := next.newSnapshot()
	written, err := p.base.files.write(ctx, d, p.commit, s)
	defer func() {
		if err != nil && errs.KindOf(err) != errs.UnknownOutcome {
			for _, name := range written.Created {
				_ = p.log.Store.Delete(context.WithoutCancel(ctx), name) // vacuum finds what is left
			}
		}
	}()
	if err != nil {
		return nil, err
	}
	summary := map[string]string{
		operationKey: operationOf(p.commit), "engine-name": "mergeinsert",
		noteKey: newNote(p.commit, before.metadata, next).String(),
	}
	maps.Copy(summary, written.Counts)
	s.ManifestList = written.ManifestList
	if s.FirstRowID != nil {
		s.AddedRows = &written.AddedRows
	}
	s.seal(summary)
	next.addSnapshot(s)
	next.trimSnapshots()
	if err := p.log.Store.Sync(ctx); err != nil {
		return nil, err
	}
	landed, err := p.log.swap(ctx, before, next)
	if err != nil {
		return nil, err
	}
	published := &version{head: landed, definition: d, snapshot: s, files: written.After}
	if sameID(landed.CurrentID, &s.ID) {
		// The catalog may have given the schema or the spec another id, or have taken in another change of properties.
		if recorded, err := p.log.define(landed.metadata); err == nil {
			published.definition, published.snapshot = recorded, landed.current()
		}
	}
	return published, nil
}

// swap makes metadata the current one. Nothing fails once it has landed.
func (l *Log) swap(ctx context.Context, before *head, next *metadata) (*head, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	text := next.encode()
	recorded, err := l.Catalog.Commit(ctx, before.recorded, text)
	if err != nil {
		return nil, err
	}
	if string(recorded.JSON) != string(text) {
		if m, err := parseMetadata(recorded.JSON, recorded.Location); err == nil {
			next = m
		}
	}
	return l.remember(next, recorded), nil
}

// operationOf returns Iceberg's word for a commit.
func operationOf(c *table.Commit) string {
	changesRows := func(change table.Change) bool { return change.DataChange }
	removed := make(map[string]bool, len(c.Removes))
	for _, change := range c.Removes {
		removed[change.Path] = true
	}
	addsRows := slices.ContainsFunc(c.Adds, func(change table.Change) bool {
		return !removed[change.Path] || c.Operation == "RESTORE" // only a restore takes deletes back
	})
	switch {
	case len(c.Adds)+len(c.Removes) == 0:
		return appendOperation // the only operation that no streaming reader minds
	case !slices.ContainsFunc(c.Adds, changesRows) && !slices.ContainsFunc(c.Removes, changesRows):
		return replaceOperation
	case !addsRows:
		return deleteOperation
	case len(c.Removes) == 0 && !slices.ContainsFunc(c.Adds, hasDeletes):
		return appendOperation
	}
	return overwriteOperation
}

func hasDeletes(change table.Change) bool { return change.Deletes != nil }

// successor returns a copy of the metadata to be changed and committed next. Its maps are its own.
func (h *head) successor() *metadata {
	next := *h.metadata
	next.Properties, next.Refs = maps.Clone(next.Properties), maps.Clone(next.Refs)
	next.LastUpdated = max(time.Now().UnixMilli(), next.LastUpdated)
	if h.recorded != nil && h.recorded.Location != "" {
		events := append(slices.Clip(next.MetadataLog), metadataEvent{h.LastUpdated, h.recorded.Location})
		kept := int(max(next.number(previousVersionsProperty, defaultPreviousVersions), 1))
		next.MetadataLog = events[max(len(events)-kept, 0):]
	}
	return &next
}

// takeDefinition copies all that a definition stands for, apart from the marks among its properties.
func (m *metadata) takeDefinition(from *metadata) {
	m.UUID = from.UUID
	m.upgrade(from.FormatVersion)
	m.LastColumnID, m.CurrentSchemaID, m.Schemas = from.LastColumnID, from.CurrentSchemaID, from.Schemas
	m.LastPartitionID, m.DefaultSpecID, m.Specs = from.LastPartitionID, from.DefaultSpecID, from.Specs
	m.DefaultOrderID, m.Orders = from.DefaultOrderID, from.Orders
	maps.DeleteFunc(m.Properties, func(property, _ string) bool { return !isMark(property) })
	maps.Copy(m.Properties, withoutMarks(from.Properties))
}

// newSnapshot starts the next snapshot of the main branch.
func (m *metadata) newSnapshot() *snapshot {
	s := &snapshot{
		ID: 1 + rand.Int64N(math.MaxInt64), ParentID: m.CurrentID, Sequence: m.LastSequence + 1,
		Timestamp: m.LastUpdated, SchemaID: new(int64(m.CurrentSchemaID)),
	}
	if m.FormatVersion >= 3 {
		s.FirstRowID = m.NextRowID
	}
	return s
}

func (m *metadata) addSnapshot(s *snapshot) {
	m.Snapshots = append(slices.Clip(m.Snapshots), s)
	m.SnapshotLog = append(slices.Clip(m.SnapshotLog), snapshotEvent{s.Timestamp, s.ID})
	main := m.Refs[mainBranch]
	main.SnapshotID, main.Type = s.ID, branchType
	m.Refs[mainBranch], m.CurrentID, m.LastSequence = main, &s.ID, s.Sequence
	if s.FirstRowID != nil {
		m.NextRowID = new(*s.FirstRowID + *s.AddedRows)
	}
}
