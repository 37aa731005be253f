package local

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"mergeinsert/internal/blob"
)

// syncsAtOnce bounds the descriptors that wait for the disk. Syncs that overlap share a commit of the journal.
const syncsAtOnce = 16

// syncer makes files and their names durable.
type syncer struct {
	*blob.Background

	// flushing is held while folders are synced, so that nobody takes an empty dirty set for a clean disk.
	flushing sync.Mutex
	dirtyMu  sync.Mutex
	dirty    map[string]struct{}
}

func newSyncer() *syncer {
	return &syncer{Background: blob.NewBackground(syncsAtOnce), dirty: map[string]struct{}{}}
}

// start syncs and closes a file in the background.
func (s *syncer) start(ctx context.Context, name string, file *os.File) {
	s.Run(ctx, name, func() error { return errors.Join(file.Sync(), file.Close()) }, nil)
}

// markParents notes the directories above a path, up to and including top, for syncFolders.
func (s *syncer) markParents(path, top string) {
	s.dirtyMu.Lock()
	defer s.dirtyMu.Unlock()
	for len(path) > len(top) {
		path = filepath.Dir(path)
		s.dirty[path] = struct{}{}
	}
}

func (s *syncer) syncFolders() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.dirtyMu.Lock()
	folders := s.dirty
	s.dirty = map[string]struct{}{}
	s.dirtyMu.Unlock()

	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	for folder := range folders {
		group.Go(func() error { return syncFolder(folder) })
	}
	err := group.Wait()
	if err != nil {
		s.dirtyMu.Lock()
		defer s.dirtyMu.Unlock()
		maps.Copy(s.dirty, folders)
	}
	return err
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // directories cannot be synced there; NTFS journals them
	}
	folder, err := os.Open(path)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	// A folder that is gone has nothing to keep, and some network file systems have no such call.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
