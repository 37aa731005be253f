package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"mergeinsert/internal/blob"
)

const (
	// writeBackBytes is how much is written before the disk is told to start on it, so that little is left to sync.
	writeBackBytes = 2 << 20
	// copyStepBytes bounds one copy in the kernel, so that cancellation and write-back get their turns.
	copyStepBytes  = 8 << 20
	folderAttempts = 100
)

// fileWriter writes a file at draft, which is its name or a temporary one.
type fileWriter struct {
	ctx         context.Context
	store       *store
	file        *os.File // nil once closed
	name, draft string
	volatile    bool
	// size bytes are written, and the disk was told to start on the first flushed of them.
	size, flushed int64
}

func (s *store) Create(ctx context.Context, name string) (blob.Writer, error) {
	w, err := s.create(ctx, name, name)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (s *store) CreateVolatile(ctx context.Context, name string) (blob.Writer, error) {
	w, err := s.create(ctx, name, blob.TemporaryBeside(name))
	if err != nil {
		return nil, err
	}
	w.volatile = true
	return w, nil
}

func (s *store) create(ctx context.Context, name, draft string) (*fileWriter, error) {
	if _, err := s.begin(ctx, name); err != nil {
		return nil, err
	}
	w := &fileWriter{ctx: ctx, store: s, name: name, draft: draft}
	open := func(root *os.Root) (err error) {
		w.file, err = root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	}
	err := s.inRoot(open)
	// A delete may remove the folder again, while it is still empty.
	for attempt := 0; errors.Is(err, fs.ErrNotExist) && attempt < folderAttempts; attempt++ {
		err = s.makeFolder(path.Dir(name))
		if err == nil {
			err = s.inRoot(open)
		}
	}
	return w, s.fail("create", name, err)
}

func (s *store) inRoot(do func(root *os.Root) error) error {
	root, err := os.OpenRoot(s.root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return do(root)
}

// makeFolder makes a folder, and the root if need be, and notes the directories that gain an entry.
func (s *store) makeFolder(folder string) error {
	existing := s.root
	for ; existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		if _, err := os.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if existing != s.root {
		if err := os.MkdirAll(s.root, 0o777); err != nil {
			return err
		}
		s.madeRoot.Store(true)
	}
	if err := s.inRoot(func(root *os.Root) error { return root.MkdirAll(folder, 0o777) }); err != nil {
		return err
	}
	s.syncer.markParents(filepath.Join(s.root, folder), existing)
	return nil
}

func (w *fileWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.file.Write(p)
	w.advance(int64(n))
	return n, w.store.fail("write", w.name, err)
}

func (w *fileWriter) advance(n int64) {
	w.size += n
	// Whole steps only: a page that is being written back may block the next write to it.
	if end := w.size &^ (writeBackBytes - 1); end > w.flushed && !w.volatile {
		startWriteBack(w.file, blob.Range{Offset: w.flushed, Length: end - w.flushed})
		w.flushed = end
	}
}

func (w *fileWriter) CopyFrom(from blob.Reader, span blob.Range) error {
	for source, ok := from.(*fileReader); ok && span.Length > 0; {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		n := copyInKernel(w.file, source.file, blob.Range{Offset: span.Offset, Length: min(span.Length, copyStepBytes)})
		if n == 0 {
			break // the plain copy either works or says what is wrong
		}
		w.advance(n)
		span = blob.Range{Offset: span.Offset + n, Length: span.Length - n}
	}
	return blob.CopyRange(w, from, span)
}

func (w *fileWriter) Close() error {
	if w.file == nil {
		return w.store.fail("close", w.name, fs.ErrClosed)
	}
	if w.volatile {
		return w.publish(replace)
	}
	w.store.syncer.markParents(filepath.Join(w.store.root, w.name), w.store.root)
	w.store.syncer.start(w.ctx, w.name, w.file)
	w.file = nil
	return nil
}

func (w *fileWriter) Abort() {
	if w.file != nil {
		_ = w.file.Close()
		w.file = nil
		_ = w.store.remove(w.draft)
	}
}

// publish closes the file and moves it from its temporary name to its own.
func (w *fileWriter) publish(move mover) error {
	err := errors.Join(w.file.Close(), w.ctx.Err())
	w.file = nil
	if err == nil {
		err = w.store.inRoot(func(root *os.Root) error {
			removeChecksum(root, w.name)
			return move(root, w.draft, w.name)
		})
	}
	if err != nil {
		_ = w.store.remove(w.draft)
	}
	return w.store.fail("create", w.name, err)
}

// mover gives a finished file its name.
type mover func(root *os.Root, from, to string) error

func replace(root *os.Root, from, to string) error { return root.Rename(from, to) }

// claim moves a file to a name only if that is free.
func claim(root *os.Root, from, to string) error {
	err := root.Link(from, to)
	switch {
	case err == nil, errors.Is(err, fs.ErrExist) && sameFile(root, from, to): // NFS may repeat a link that worked
		_ = root.Remove(from)
		return nil
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.EPERM):
		return claimWithoutLinks(root, from, to)
	}
	return err
}

func claimWithoutLinks(root *os.Root, from, to string) error {
	folder, err := root.Open(path.Dir(to))
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	err = renameIfAbsent(folder, path.Base(from), path.Base(to))
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return errors.New("this file system has neither hard links nor a rename that refuses to overwrite, " +
			"so a commit could replace another writer's; keep the dataset on another file system")
	}
	return err
}

func sameFile(root *os.Root, a, b string) bool {
	first, firstErr := root.Lstat(a)
	second, secondErr := root.Lstat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (s *store) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if err := s.put(ctx, name, data, claim); err != nil {
		return err
	}
	s.syncer.markParents(filepath.Join(s.root, name), filepath.Join(s.root, path.Dir(name)))
	return s.syncer.syncFolders()
}

func (s *store) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	return s.put(ctx, name, data, replace)
}

func (s *store) put(ctx context.Context, name string, data io.ReadSeeker, move mover) error {
	if _, err := data.Seek(0, io.SeekStart); err != nil {
		return err
	}
	w, err := s.create(ctx, name, blob.TemporaryBeside(name))
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := io.Copy(w, data); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return s.fail("sync", name, err)
	}
	return w.publish(move)
}

func (s *store) Sync(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return errors.Join(s.syncer.syncFolders(), s.syncer.Wait(ctx))
}
