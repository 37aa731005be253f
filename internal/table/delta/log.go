package delta

import (
	"context"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/memlimit"
)

// Log is the table.Log of a Delta table.
type Log struct{ Store blob.Store }

func (Log) Folder() string { return Folder }

func (l Log) Resolve(path string) (string, error) { return resolvePath(l.Store, path) }

func (l Log) Locate(ctx context.Context, path string) (blob.Store, string, error) {
	return locatePath(ctx, l.Store, path)
}

func (l Log) Load(ctx context.Context, pool *memlimit.Pool, at table.At) (*table.Snapshot, error) {
	s, err := Load(ctx, l.Store, pool, at)
	if err != nil {
		return nil, err
	}
	return s.describe(l.Store.Location()), nil
}

func (l Log) ReadCommit(ctx context.Context, version int64) (*table.Commit, error) {
	commit, err := ReadCommit(ctx, l.Store, version)
	if err != nil {
		return nil, err
	}
	return &commit.Commit, nil
}

func (l Log) Define(columns *schema.Schema, partitionBy []string) table.Definition {
	metadata := NewMetadata(columns, partitionBy, map[string]string{writeModeProperty: rewriteMode})
	return definition{Metadata: metadata, Schema: columns, location: l.Store.Location()}.describe()
}

func (l Log) Publish(
	ctx context.Context, pool *memlimit.Pool, base *table.Snapshot, described table.Definition, about *table.Commit,
	clashes table.Clashes,
) (*table.Snapshot, error) {
	if err := checkTxnNames(about.Txns); err != nil {
		return nil, err
	}
	var before *Snapshot
	if base != nil {
		before = base.VersionLog.(*Snapshot)
	}
	commit, next := &Commit{Commit: *about}, definitionOf(described)
	if before == nil || !next.Protocol.equal(before.Protocol) {
		commit.Protocol = &next.Protocol
	}
	if before == nil || !next.Metadata.equal(before.Metadata) {
		commit.Metadata = &next.Metadata
	}
	after, err := Publish(ctx, l.Store, pool, before, commit, clashes)
	if err != nil {
		return nil, err
	}
	return after.describe(l.Store.Location()), nil
}

// describe returns the snapshot in the words of no format.
func (s *Snapshot) describe(location string) *table.Snapshot {
	d := s.definition
	d.location = location
	txns, states := splitTxns(s.Txns)
	return &table.Snapshot{
		Version: s.Version, Definition: d.describe(), Files: s.Files, Spilled: s.spilled, Txns: txns, States: states,
		VersionLog: s,
	}
}
