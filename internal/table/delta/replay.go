package delta

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// walk passes the actions of a segment to visit, the newest file first, and calls endFile, if set, after each. Of a
// Parquet checkpoint it reads only some kinds. It returns how many actions the checkpoint has.
func (s segment) walk(ctx context.Context, store blob.Store, kinds []string,
	visit func(a action, inCheckpoint bool) error, endFile func() error,
) (checkpointActions int64, err error) {
	var sidecars []logFile
	if endFile == nil {
		endFile = func() error { return nil }
	}
	finished := 0
	readEach := func(files []logFile, commits int) error {
		return fetchEach(ctx, store, files, func(i int, reader blob.Reader) error {
			take := func(a action) error {
				if a.sidecar != nil && i >= commits {
					sidecars = append(sidecars, *a.sidecar)
				}
				return visit(a, i >= commits)
			}
			var rows int64
			var err error
			if strings.HasSuffix(files[i].name, ".json") {
				err = readJSON(ctx, reader, files[i].name, take)
			} else {
				rows, err = readParquet(ctx, reader, files[i].name, append(slices.Clip(kinds), actionSidecar), take)
			}
			if err == nil {
				checkpointActions += rows
				finished++
				err = endFile()
			}
			return err
		})
	}
	err = readEach(s.newestFirst(), len(s.commits))
	if err == nil {
		err = readEach(sidecars, 0)
	}
	if err != nil && finished >= len(s.commits) && errs.KindOf(err) == errs.Data {
		err = checkpointError{err}
	}
	return checkpointActions, err
}

// replayer reconciles actions from the newest to the oldest, so that it never holds a file that is no longer live.
type replayer struct {
	*Snapshot
	// added has the paths, and removed the identities, that newer commits have settled.
	added, removed hashSet
	// removing are those of the commit at hand, which do not undo its own adds.
	removing  []xxh3.Uint128
	charged   int64
	live      *table.FileListBuilder
	filesRead int
	// A checkpoint without these two actions is not whole.
	checkpointHasProtocol, checkpointHasMetadata bool
}

func (s *Snapshot) replay(ctx context.Context, store blob.Store) (err error) {
	r := replayer{Snapshot: s, live: table.NewFileListBuilder(s.arena, vectorCodec{})}
	defer func() { err = cmp.Or(err, r.live.Close(), s.arena.Charge(-r.charged)) }()
	kinds := []string{actionAdd, actionMetadata, actionProtocol, actionTxn, actionDomain}
	s.checkpointActions, err = s.segment.walk(ctx, store, kinds, r.take, r.endFile)
	if err != nil {
		return err
	}
	if parts := s.segment.checkpoint.parts; len(parts) > 0 && (!r.checkpointHasProtocol || !r.checkpointHasMetadata) {
		return checkpointError{damaged(parts[0].name, errors.New("it lacks the protocol or the metadata"))}
	}
	s.spilled, s.Files, err = r.live.Finish()
	return err
}

func (r *replayer) take(a action, inCheckpoint bool) error {
	if inCheckpoint {
		r.checkpointHasProtocol = r.checkpointHasProtocol || a.protocol != nil
		r.checkpointHasMetadata = r.checkpointHasMetadata || a.metadata != nil
	} else if err := r.chargeSets(); err != nil {
		return err
	}
	switch {
	case a.kind == actionAdd:
		return r.takeAdd(a.file, inCheckpoint)
	case a.kind == actionRemove && !inCheckpoint:
		r.removing = append(r.removing, xxh3.HashString128(a.file.ID()))
	case a.metadata != nil && r.Metadata.ID == "":
		r.Metadata = *a.metadata
	case a.protocol != nil && r.Protocol.MinReaderVersion == 0:
		r.Protocol = *a.protocol
		return r.Protocol.checkReadable() // what follows may be in a form that we do not know
	case a.txn != nil:
		if _, settled := r.Txns[a.txn.AppID]; !settled {
			r.Txns[a.txn.AppID], r.txnTimes[a.txn.AppID] = a.txn.Version, a.txn.LastUpdated
		}
	case a.domain != nil:
		if _, settled := r.domains[a.domain.Name]; !settled {
			r.domains[a.domain.Name] = *a.domain
		}
	case a.info != nil && r.filesRead == 0:
		r.inCommitTimestamp, _ = integerOf(lookup(a.info, "inCommitTimestamp"))
	}
	return nil
}

func (r *replayer) takeAdd(add *fileAction, inCheckpoint bool) error {
	if inCheckpoint && r.added.has(add.Path) || !inCheckpoint && !r.added.add(add.Path) {
		return nil
	}
	if r.removed.count > 0 && r.removed.has(add.ID()) {
		return nil
	}
	return r.live.Add(&add.File, add.details)
}

func (r *replayer) endFile() error {
	for _, id := range r.removing {
		r.removed.addHash(id)
	}
	r.removing, r.filesRead = r.removing[:0], r.filesRead+1
	if r.filesRead > len(r.segment.commits) { // the parts of a checkpoint are one run
		return nil
	}
	return r.live.EndRun()
}

// chargeSets has the arena pay for what the sets have grown by.
func (r *replayer) chargeSets() error {
	size := r.added.bytes + r.removed.bytes + int64(cap(r.removing))*hashBytes
	if size == r.charged {
		return nil
	}
	err := r.arena.Charge(size - r.charged)
	if err == nil {
		r.charged = size
	}
	return err
}
