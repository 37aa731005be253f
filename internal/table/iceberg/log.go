package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/catalog"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Folder holds the metadata files and the manifests of a table.
const Folder = catalog.Folder

// Log is the table.Log of an Iceberg table. A version is the sequence number of a snapshot; see timeline.
type Log struct {
	// Store is rooted at the table's location.
	Store   blob.Store
	Catalog catalog.Catalog
	// FormatVersion is that of a table which is yet to be created; 0 stands for 2.
	FormatVersion int

	// seen is the last metadata that was read or written, and pool the one that the last version was loaded into.
	seen atomic.Pointer[head]
	pool atomic.Pointer[memlimit.Pool]
}

// head is the metadata that was current at some time.
type head struct {
	*metadata
	recorded *catalog.Metadata
	// moved is set if the metadata is of another location than the store's, as in a copy of a table's directory.
	moved bool
}

func (*Log) Folder() string { return Folder }

// refresh asks the catalog for the current metadata.
func (l *Log) refresh(ctx context.Context) (*head, error) {
	recorded, err := l.Catalog.Load(ctx)
	if err != nil {
		return nil, err
	}
	if h := l.seen.Load(); h != nil && string(h.recorded.JSON) == string(recorded.JSON) {
		return l.remember(h.metadata, recorded), nil
	}
	m, err := parseMetadata(recorded.JSON, recorded.Location)
	if err != nil {
		return nil, err
	}
	return l.remember(m, recorded), nil
}

func (l *Log) remember(m *metadata, recorded *catalog.Metadata) *head {
	h := &head{metadata: m, recorded: recorded, moved: !isRootOf(l.Store, m.Location)}
	l.seen.Store(h)
	return h
}

func (l *Log) Load(ctx context.Context, pool *memlimit.Pool, at table.At) (*table.Snapshot, error) {
	if at.Version != nil && at.Time != nil {
		return nil, errs.Usage.Errorf("give --version or --at, not both")
	}
	l.pool.Store(pool)
	h, err := l.refresh(ctx)
	if err != nil {
		return nil, err
	}
	for {
		loaded, err := l.loadFrom(ctx, pool, h, at)
		if !errors.Is(err, fs.ErrNotExist) {
			return loaded, err
		}
		// The snapshot may have expired since the metadata was read.
		latest, unread := l.refresh(ctx)
		if unread != nil || latest.metadata == h.metadata {
			return nil, err
		}
		h = latest
	}
}

func (l *Log) loadFrom(ctx context.Context, pool *memlimit.Pool, h *head, at table.At) (*table.Snapshot, error) {
	v := &version{head: h, snapshot: h.current()}
	m := h.metadata
	if at.Version != nil || at.Time != nil {
		line := newTimeline(m)
		found, err := line.find(at)
		if err != nil {
			return nil, err
		}
		if found != v.snapshot || at.Time != nil && at.Time.UnixMilli() < m.LastUpdated {
			v.snapshot, m = found, line.metadataAt(found)
		}
	}
	var err error
	v.definition, err = l.define(m)
	if err != nil {
		return nil, err
	}
	v.files, err = readFiles(ctx, v.definition, pool, v.snapshot)
	if err != nil {
		return nil, err
	}
	return v.describe(), nil
}

// version is the table.VersionLog: one snapshot with its files.
type version struct {
	head       *head
	definition definition
	// snapshot is nil for a table without one.
	snapshot *snapshot
	files    *fileSet
}

func (v *version) number() int64 { return v.head.versionOf(v.snapshot) }

func (v *version) describe() *table.Snapshot {
	txns, states := readMarks(v.definition.meta.Properties)
	described := &table.Snapshot{
		Version: v.number(), Definition: v.definition.describe(), Files: v.files.Files, Spilled: v.files.Listed,
		Txns: txns, States: states, VersionLog: v,
	}
	described.Committed = v.head.timeOf(v.snapshot)
	return described
}

func (v *version) Close() { v.files.Close() }
