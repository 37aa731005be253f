package iceberg

import (
	"strings"
	"sync"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// fileMemory holds the files of the sets that derive from one another. It is safe for concurrent use.
type fileMemory struct {
	pool *memlimit.Pool

	mu    sync.Mutex
	arena *table.FileArena
	// extra pays for what the arena does not see, past the first few megabytes.
	extra      *memlimit.Reservation
	extraBytes int64
	resolvers  []*resolver
}

func newFileMemory(pool *memlimit.Pool) *fileMemory {
	return &fileMemory{pool: pool, arena: table.NewFileArena(pool), extra: pool.Reserve("the list of delete files")}
}

// readers returns how many manifests are read at once.
func (m *fileMemory) readers(d definition) int {
	const concurrentRequests = 8
	if d.log.Store.Traits().Slow() {
		return concurrentRequests
	}
	return m.pool.Workers()
}

// charge needs the lock.
func (m *fileMemory) charge(size int) error {
	const freeBytes = 8 << 20
	m.extraBytes += int64(size)
	return m.extra.Grow(max(m.extraBytes-freeBytes-m.extra.Size(), 0))
}

// chargeMarked pays for the most files with deletes that a manifest has had, as older sets are soon dropped.
func (m *fileMemory) chargeMarked(in *listedManifest, files int) error {
	const markedFileBytes = 256
	m.mu.Lock()
	defer m.mu.Unlock()
	more := max(files-in.mostMarked, 0)
	in.mostMarked += more
	return m.charge(more * markedFileBytes)
}

// track has a resolver closed with the memory.
func (m *fileMemory) track(r *resolver) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resolvers = append(m.resolvers, r)
}

func (m *fileMemory) close() {
	m.arena.Close()
	m.extra.Release()
	for _, r := range m.resolvers {
		r.close()
	}
}

// keeper loads one manifest. It hands its entries to the arena in runs, so that their details lie together.
type keeper struct {
	memory  *fileMemory
	files   *table.FileListBuilder
	deletes []*deleteFile
	pending []pendingFile
	bytes   int
}

type pendingFile struct {
	file    table.File
	details table.Details
	// deleting is nil for a data file.
	deleting *deleteFile
}

// newKeeper returns a keeper, which must be closed.
func (m *fileMemory) newKeeper() *keeper {
	return &keeper{memory: m, files: table.NewFileListBuilder(m.arena, nil)}
}

func (k *keeper) add(e *manifest.Entry, partition *partitionType) error {
	const runBytes = 128 << 10
	if err := checkReadable(e); err != nil {
		return err
	}
	next := pendingFile{file: partition.fileOf(e)}
	if e.Content != manifest.PositionDeletes {
		next.details = table.Details{Stats: e.Pack(), Rest: packFreshRows(e)}
	}
	if e.Content != manifest.Data {
		next.deleting = newDeleteFile(e, partition)
		k.deletes = append(k.deletes, next.deleting)
	}
	k.pending, k.bytes = append(k.pending, next), k.bytes+len(e.Path)+len(next.details.Stats)
	if k.bytes < runBytes {
		return nil
	}
	return k.flush()
}

func (k *keeper) flush() (err error) {
	const deleteFileBytes = 192
	k.memory.mu.Lock()
	defer k.memory.mu.Unlock()
	extra := 0
	for i := range k.pending {
		if p := &k.pending[i]; p.deleting == nil {
			err = k.files.Add(&p.file, p.details)
		} else {
			p.deleting.File, err = k.memory.arena.Keep(p.file, p.details)
			extra += deleteFileBytes + len(p.deleting.dataFile)
		}
		if err != nil {
			return err
		}
	}
	k.pending, k.bytes = k.pending[:0], 0
	return k.memory.charge(extra)
}

// finish gives a manifest what was kept.
func (k *keeper) finish(into *listedManifest) error {
	if err := k.flush(); err != nil {
		return err
	}
	k.memory.mu.Lock()
	defer k.memory.mu.Unlock()
	spilled, files, err := k.files.Finish()
	if err != nil {
		return err
	}
	into.files, into.deletes = spilled.Then(files), k.deletes
	into.loaded.Store(true)
	return nil
}

func (k *keeper) close() { _ = k.files.Close() } // finish has reported any error that matters

func checkReadable(e *manifest.Entry) error {
	switch {
	case len(e.KeyMetadata) > 0:
		return refuseEncrypted(e.Path)
	case strings.EqualFold(e.Format, manifest.Parquet):
		return nil
	case !isVector(e):
		return errs.Unsupported.Errorf("the table has the %.20s file %s, and mergeinsert reads only Parquet; "+
			"set write.format.default to parquet and rewrite its files with another engine",
			strings.ToUpper(e.Format), e.Path)
	case e.DataFile == "" || e.Offset < 0 || e.Length < 0:
		return errs.Data.Errorf("a manifest is damaged: it does not say which vector in %s it means", e.Path)
	}
	return nil
}

func isVector(e *manifest.Entry) bool {
	return e.Content == manifest.PositionDeletes && strings.EqualFold(e.Format, manifest.Puffin)
}
