package delta

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/memlimit"
)

// A table that names no interval gets a checkpoint every 10 commits, or up to every 100 if it is large. A checkpoint
// repeats every live file and a week of removed ones, so the interval grows with its actions, and each commit bears
// the same share of it. The longest interval bounds the commits that opening the table reads.
const (
	defaultCheckpointInterval = 10
	longestCheckpointInterval = 100
	actionsPerInterval        = 250
	// In an object store bytes are cheap, and each commit that is read is a request.
	remoteActionsPerInterval = 2500
)

func (s *Snapshot) checkpointDue(remote bool) bool {
	since := s.Version - max(s.segment.checkpoint.version, 0)
	interval, wait := s.Metadata.number("delta.checkpointInterval", 0), int64(1)
	if interval <= 0 {
		interval = defaultCheckpointInterval
		skipped := s.checkpointActions / actionsPerInterval
		if remote {
			skipped = s.checkpointActions / remoteActionsPerInterval
		}
		wait += min(skipped*interval, longestCheckpointInterval-interval)
	}
	overdue := since-wait >= interval // another writer had the turn, and wrote none
	return since >= wait && s.Version%interval == 0 || overdue
}

// checkpointIfDue returns the snapshot, based on its own checkpoint if one was written.
func (s *Snapshot) checkpointIfDue(ctx context.Context, store blob.Store, pool *memlimit.Pool) *Snapshot {
	if !s.checkpointDue(store.Traits().Slow()) {
		return s
	}
	checkpointed, err := s.Checkpoint(ctx, store, pool)
	if err != nil {
		progress.Warnf(ctx, "version %d is committed, but its checkpoint failed: %v", s.Version, err)
		return s
	}
	return checkpointed
}

// Checkpoint writes a checkpoint of this version, and returns the same version based on it.
func (s *Snapshot) Checkpoint(ctx context.Context, store blob.Store, pool *memlimit.Pool) (_ *Snapshot, err error) {
	defer parallel.Recover(&err) // the commit has landed, whatever happens here
	actions, err := s.writeCheckpoint(ctx, store, pool, true)
	if err != nil && !errors.Is(err, fs.ErrExist) { // its writer sets the hint
		return nil, err
	}
	based, file := *s, logFile{name: checkpointName(s.Version), version: s.Version}
	based.segment, based.checkpointActions = segment{checkpoint: checkpoint{s.Version, []logFile{file}}}, actions
	return &based, nil
}

// writeCheckpoint returns the number of actions, also if the error is fs.ErrExist.
func (s *Snapshot) writeCheckpoint(ctx context.Context, store blob.Store, pool *memlimit.Pool, withTombstones bool,
) (int64, error) {
	staged := &stagedFile{pool: pool}
	defer staged.Abort()
	w, err := newCheckpointWriter(staged, s)
	if err != nil {
		return 0, err
	}
	s.writeState(w)
	files, err := s.writeFiles(ctx, w)
	if err != nil {
		return 0, err
	}
	if withTombstones {
		if err := s.writeTombstones(ctx, store, w); err != nil {
			return 0, err
		}
	}
	if err := w.finish(); err != nil {
		return 0, err
	}
	content, err := staged.content()
	if err != nil {
		return 0, err
	}
	if err := store.PutIfAbsent(ctx, checkpointName(s.Version), content); err != nil {
		return w.actions, err
	}
	hint := appendNumber(appendNumber([]byte{'{'}, "version", s.Version), "size", w.actions)
	hint = appendNumber(appendNumber(hint, "sizeInBytes", content.Size()), "numOfAddFiles", files)
	return w.actions, store.Put(ctx, hintName, bytes.NewReader(append(hint, '}')))
}

func (s *Snapshot) writeState(w *checkpointWriter) {
	if s.Protocol.Has(FeatureV2Checkpoint) {
		w.write(actionCheckpoint, append(appendNumber([]byte{'{'}, "version", s.Version), '}'))
	}
	w.write(actionProtocol, appendStruct(nil, s.Protocol))
	w.write(actionMetadata, appendMetadata(nil, &s.Metadata))
	for _, app := range slices.Sorted(maps.Keys(s.Txns)) {
		w.write(actionTxn, appendStruct(nil, txn{app, s.Txns[app], s.txnTimes[app]}))
	}
	for _, name := range slices.Sorted(maps.Keys(s.domains)) {
		if !s.domains[name].Removed {
			w.write(actionDomain, appendStruct(nil, s.domains[name]))
		}
	}
}

// writeFiles and writeTombstones start row groups of their own, so that a reader skips what it does not need.
func (s *Snapshot) writeFiles(ctx context.Context, w *checkpointWriter) (files int64, _ error) {
	if s.spilled != nil || len(s.Files) > checkpointBatchRows {
		w.endGroup()
	}
	parsed := s.Metadata.statsAsStruct()
	var body []byte
	err := s.live().Each(func(file *table.File) error {
		details, err := file.Details()
		// The statistics are most of an add, and so are spared the way through JSON.
		body = appendAddWith(body[:0], file, table.Details{Rest: details.Rest}, false)
		if parsed {
			body = append(appendKey(body[:len(body)-1], "partitionValues_parsed"), parsedPartitionJSON(file)...)
			if parseOrNil(details.Stats) != nil {
				body = append(appendKey(body, "stats_parsed"), details.Stats...)
			}
			body = append(body, '}')
		}
		w.writeWithStats(actionAdd, body, details.Stats)
		files++
		return cmp.Or(err, w.err, ctx.Err())
	})
	return files, err
}

// parsedPartitionJSON has null for the empty values, which stand for it.
func parsedPartitionJSON(f *table.File) string {
	values := f.PartitionValues()
	maps.DeleteFunc(values, func(_ string, text *string) bool { return text == nil || *text == "" })
	return cmp.Or(table.EncodePartition(values), "{}")
}

type tombstone struct {
	table.File
	removedAt int64
	fresh     *table.FreshRows
}

// writeTombstones streams the removes of the log, which a snapshot does not hold.
func (s *Snapshot) writeTombstones(ctx context.Context, store blob.Store, w *checkpointWriter) error {
	w.endGroup()
	expired := time.Now().Add(-s.Metadata.FileRetention()).UnixMilli()
	// The newest action on a file counts. Within one commit that is its add, if it has both.
	settled := hashSet{}
	var removing []tombstone
	var body []byte
	emit := func(remove *tombstone) {
		if remove.removedAt > expired {
			body = appendRemove(body[:0], &remove.File, false, remove.removedAt, remove.fresh)
			w.write(actionRemove, body)
		}
	}
	_, err := s.segment.walk(ctx, store, []string{actionRemove}, func(a action, inCheckpoint bool) error {
		switch {
		case a.kind == actionAdd && !inCheckpoint:
			settled.add(a.file.ID())
		case a.kind != actionRemove:
		case !inCheckpoint:
			// Its texts would keep the whole line in memory.
			file := a.file.File
			file.Path, file.Partition = strings.Clone(file.Path), strings.Clone(file.Partition)
			removing = append(removing, tombstone{file, a.file.removedAt, freshRowsIn(a.file.details.Rest)})
		case a.file.removedAt <= expired || settled.has(a.file.ID()):
		case a.batch == nil || !w.carry(a):
			emit(&tombstone{a.file.File, a.file.removedAt, freshRowsIn(a.file.details.Rest)})
		}
		return w.err
	}, func() error {
		for i := range removing {
			if settled.add(removing[i].ID()) {
				emit(&removing[i])
			}
		}
		removing = removing[:0]
		return w.err
	})
	return err
}
