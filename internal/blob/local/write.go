package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	temporaryPrefix, temporarySuffix = ".mergeinsert-", ".tmp"
	// writeBackBytes is how much is written before the disk is told to start on it, so that little is left to sync.
	writeBackBytes = 2 << 20
	// copyStepBytes bounds one copy in the kernel, so that cancellation and write-back get their turns.
	copyStepBytes  = 8 << 20
	folderAttempts = 100
)

// IsTemporary reports whether a file is one that a store writes before giving it its name. An old one was left by
// a process that died.
func IsTemporary(name string) bool {
	return strings.HasPrefix(path.Base(name), temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}

func temporaryBeside(name string) string {
	return path.Join(path.Dir(name), fmt.Sprintf("%s%016x%s", temporaryPrefix, rand.Uint64(), temporarySuffix))
}

// fileWriter writes a file at draft, which is its name or a temporary one.
type fileWriter struct {
	ctx         context.Context
	store       *local
	file        *os.File // nil once closed
	name, draft string
	volatile    bool
	// size bytes are written, and the disk was told to start on the first flushed of them.
	size, flushed int64
}

func (l *local) Create(ctx context.Context, name string) (Writer, error) {
	w, err := l.create(ctx, name, name)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (l *local) CreateVolatile(ctx context.Context, name string) (Writer, error) {
	w, err := l.create(ctx, name, temporaryBeside(name))
	if err != nil {
		return nil, err
	}
	w.volatile = true
	return w, nil
}

func (l *local) create(ctx context.Context, name, draft string) (*fileWriter, error) {
	if _, err := l.begin(ctx, name); err != nil {
		return nil, err
	}
	w := &fileWriter{ctx: ctx, store: l, name: name, draft: draft}
	open := func(root *os.Root) (err error) {
		w.file, err = root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	}
	err := l.inRoot(open)
	// A delete may remove the folder again, while it is still empty.
	for attempt := 0; errors.Is(err, fs.ErrNotExist) && attempt < folderAttempts; attempt++ {
		if err = l.makeFolder(path.Dir(name)); err == nil {
			err = l.inRoot(open)
		}
	}
	return w, l.fail("create", name, err)
}

func (l *local) inRoot(do func(root *os.Root) error) error {
	root, err := os.OpenRoot(l.root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return do(root)
}

// makeFolder makes a folder, and the root if need be, and notes the directories that gain an entry.
func (l *local) makeFolder(folder string) error {
	existing := l.root
	for ; existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		if _, err := os.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if existing != l.root {
		if err := os.MkdirAll(l.root, 0o777); err != nil {
			return err
		}
		l.madeRoot.Store(true)
	}
	if err := l.inRoot(func(root *os.Root) error { return root.MkdirAll(folder, 0o777) }); err != nil {
		return err
	}
	l.syncer.markParents(filepath.Join(l.root, folder), existing)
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
		startWriteBack(w.file, Range{w.flushed, end - w.flushed})
		w.flushed = end
	}
}

func (w *fileWriter) CopyFrom(from Reader, span Range) error {
	for source, ok := from.(*fileReader); ok && span.Length > 0; {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		n := copyInKernel(w.file, source.file, Range{span.Offset, min(span.Length, copyStepBytes)})
		if n == 0 {
			break // the plain copy either works or says what is wrong
		}
		w.advance(n)
		span = Range{span.Offset + n, span.Length - n}
	}
	return CopyRange(w, from, span)
}

func (w *fileWriter) Close() error {
	if w.file == nil {
		return w.store.fail("close", w.name, fs.ErrClosed)
	}
	if w.volatile {
		return w.publish(replace)
	}
	w.store.syncer.markParents(filepath.Join(w.store.root, w.name), w.store.root)
	w.store.syncer.start(w.name, w.file)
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
func (w *fileWriter) publish(move func(root *os.Root, from, to string) error) error {
	err := errors.Join(w.file.Close(), w.ctx.Err())
	w.file = nil
	if err == nil {
		err = w.store.inRoot(func(root *os.Root) error { return move(root, w.draft, w.name) })
	}
	if err != nil {
		_ = w.store.remove(w.draft)
	}
	return w.store.fail("create", w.name, err)
}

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

func (l *local) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if err := l.put(ctx, name, data, claim); err != nil {
		return err
	}
	l.syncer.markParents(filepath.Join(l.root, name), filepath.Join(l.root, path.Dir(name)))
	return l.syncer.syncFolders()
}

func (l *local) Put(ctx context.Context, name string, data io.ReadSeeker) error {
	return l.put(ctx, name, data, replace)
}

func (l *local) put(ctx context.Context, name string, data io.ReadSeeker, move func(root *os.Root, from, to string) error) error {
	if _, err := data.Seek(0, io.SeekStart); err != nil {
		return err
	}
	w, err := l.create(ctx, name, temporaryBeside(name))
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := io.Copy(w, data); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return l.fail("sync", name, err)
	}
	return w.publish(move)
}

func (l *local) Sync(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return errors.Join(l.syncer.syncFolders(), l.syncer.wait(ctx))
}
