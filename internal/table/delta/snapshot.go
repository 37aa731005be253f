// Package delta is the Delta Lake table format: it reads and writes the _delta_log of a table, by the Delta protocol.
package delta

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Snapshot is one version of a table. It is immutable and safe for concurrent use.
type Snapshot struct {
	Version int64
	definition
	// Files are the live files that come after the spilled ones, oldest first.
	Files   []*table.File
	spilled *table.FileList
	// Txns has the last version of the txn action of each application and state.
	Txns map[string]int64

	// parsedSchema is the text that Schema was parsed from.
	parsedSchema string
	txnTimes     map[string]int64
	domains      map[string]domain
	// inCommitTimestamp is that of this version; zero if it has none or its commit was not read.
	inCommitTimestamp int64
	segment           segment
	// checkpointActions is the size of the segment's checkpoint.
	checkpointActions int64
	// seen is a time at which this version was the latest, if it ever was for us.
	seen  time.Time
	arena *table.FileArena
}

func emptySnapshot() *Snapshot {
	return &Snapshot{
		Version: -1, segment: segment{checkpoint: checkpoint{version: -1}},
		Txns: map[string]int64{}, txnTimes: map[string]int64{}, domains: map[string]domain{}, arena: &table.FileArena{},
	}
}

// Load reads a version. It refuses a reader feature that we lack with errs.Unsupported, and damage or a gap with
// errs.Data and the file's name. A damaged checkpoint is only a warning while the log has what came before it.
func Load(ctx context.Context, store blob.Store, pool *memlimit.Pool, at table.At) (*Snapshot, error) {
	seen := time.Now()
	files, err := findSegment(ctx, store, pool, at)
	if err != nil {
		return nil, err
	}
	if files.checkpoint.mayBeUnfinished(ctx, store) {
		if s, err := loadAround(ctx, store, pool, files, errStop); err == nil {
			s.seen = seen
			return s, nil
		}
	}
	s, err := loadSegment(ctx, store, pool, files)
	if err != nil && at == (table.At{}) && files.isSuperseded(ctx, store) {
		return Load(ctx, store, pool, at)
	}
	if isCheckpointDamage(err) {
		s, err = loadAround(ctx, store, pool, files, err)
		if err == nil {
			progress.Warnf(ctx, "the checkpoint %s is incomplete or damaged, so the log before it is read instead",
				files.checkpoint.parts[0].name)
		}
	}
	if err != nil {
		return nil, err
	}
	s.seen = seen
	return s, nil
}

func loadSegment(ctx context.Context, store blob.Store, pool *memlimit.Pool, files segment) (_ *Snapshot, err error) {
	s := emptySnapshot()
	s.segment, s.arena = files, table.NewFileArena(pool)
	s.Version = s.segment.version()
	if newest := s.segment.newest(); newest.modified.IsZero() && !store.Traits().Slow() { // see checkStillThere
		info, _ := store.Stat(ctx, newest.name) // reading it reports any trouble
		newest.modified = info.Modified
	}
	err = s.replay(ctx, store)
	if err == nil {
		err = files.checkpoint.checkSize(ctx, store)
	}
	if err == nil {
		err = s.bind()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) live() *table.FileList { return s.spilled.Then(s.Files) }

// Close frees what the snapshot, and those advanced from it, hold of the pool.
func (s *Snapshot) Close() { s.arena.Close() }

// bind checks the protocol and the metadata, and derives the schema from them.
func (s *Snapshot) bind() (err error) {
	if s.Protocol.MinReaderVersion == 0 || s.Metadata.ID == "" {
		files := s.segment.newestFirst()
		return damaged(files[len(files)-1].name, errors.New("it lacks the protocol or the metadata"))
	}
	if err := s.Protocol.checkReadable(); err != nil {
		return err
	}
	if provider := s.Metadata.provider; provider != "" && !strings.EqualFold(provider, "parquet") {
		return errs.Unsupported.Errorf("the dataset's files have the format %q; only parquet is supported", provider)
	}
	mapping := schema.MappingNone
	if s.Protocol.MinReaderVersion == 2 || slices.Contains(s.Protocol.ReaderFeatures, FeatureColumnMapping) {
		mapping = s.Metadata.mapping()
	}
	if s.Schema == nil || s.parsedSchema != s.Metadata.SchemaString || s.Schema.Mapping() != mapping {
		s.Schema, err = ParseSchema(s.Metadata.SchemaString, mapping)
		if err != nil {
			return err
		}
		s.parsedSchema = s.Metadata.SchemaString
	}
	for _, column := range s.Metadata.PartitionColumns {
		if names.Find(names.Of(s.Schema.Arrow().Fields()), column) < 0 {
			return errs.Data.Errorf("the log is damaged: the partition column %q is not in the schema", column)
		}
	}
	s.Metadata.clustering = nil
	for column := range elements(lookup(parseOrNil(s.domains[clusteringDomain].Configuration), "clusteringColumns")) {
		path := textsOf(column)
		if path == nil {
			path = []string{textOf(column)}
		}
		s.Metadata.clustering = append(s.Metadata.clustering, path)
	}
	return nil
}

// Advance returns the next version, given its commit. A nil snapshot stands before version 0.
func (s *Snapshot) Advance(commit *Commit) (*Snapshot, error) {
	if s == nil {
		s = emptySnapshot()
	}
	next := *s
	next.Version, next.inCommitTimestamp = commit.Version, commit.inCommitTimestamp
	next.segment.commits = append(slices.Clip(s.segment.commits),
		logFile{name: commitName(commit.Version), version: commit.Version})
	next.spilled, next.Files = commit.applyTo(s.spilled, s.Files)
	if commit.Protocol != nil {
		next.Protocol = *commit.Protocol
	}
	if commit.Metadata != nil {
		next.Metadata = *commit.Metadata
	}
	next.Txns, next.txnTimes, next.domains = maps.Clone(s.Txns), maps.Clone(s.txnTimes), maps.Clone(s.domains)
	for app, version := range commit.txnActions() {
		next.Txns[app], next.txnTimes[app] = version, txnTime(app, time.Now())
	}
	for _, changed := range commit.domains {
		next.domains[changed.Name] = changed
	}
	if err := next.bind(); err != nil {
		return nil, err
	}
	return &next, nil
}

func (c *Commit) applyTo(spilled *table.FileList, files []*table.File) (*table.FileList, []*table.File) {
	// An add replaces any file at its path, and a remove only the one with its deletion vector.
	added, removed := make(map[string]bool, len(c.Adds)), make(map[string]bool, len(c.Removes))
	for _, change := range c.Adds {
		added[change.Path] = true
	}
	for _, change := range c.Removes {
		removed[change.ID()] = true
	}
	isGone := func(file *table.File) bool { return added[file.Path] || removed[file.ID()] }
	live := make([]*table.File, 0, len(files)+len(c.Adds))
	for _, file := range files {
		if !isGone(file) {
			live = append(live, file)
		}
	}
	for _, change := range c.Adds {
		live = append(live, change.File)
	}
	return spilled.Without(isGone), live
}
