package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"mergeinsert/pkg/errs"
)

// local is a directory. Reads follow links; whatever changes the disk goes through an os.Root, which refuses those
// that lead out.
type local struct {
	location string
	root     string // absolute
	madeRoot atomic.Bool
	syncer   *syncer
}

func openLocal(location string) (Store, error) {
	root, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	return &local{location: location, root: root, syncer: newSyncer()}, nil
}

func (l *local) Location() string { return l.location }

// path returns where a name is on disk.
func (l *local) path(name string) (string, error) {
	if CheckName(name) != nil || !filepath.IsLocal(name) {
		return "", errOutside(name)
	}
	return filepath.Join(l.root, name), nil
}

// begin is path for the start of an operation.
func (l *local) begin(ctx context.Context, name string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return l.path(name)
}

// fail names the file as the user knows it.
func (l *local) fail(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	} else if cause, ok := errors.AsType[*os.LinkError](err); ok {
		err = cause.Err
	}
	if err.Error() == "path escapes from parent" { // of an os.Root, which does not export it
		err = errors.New("a symbolic link on the way leads out of the dataset, and nothing is changed through such a link")
	}
	return &fs.PathError{Op: operation, Path: filepath.Join(l.location, name), Err: err}
}

func (l *local) Open(ctx context.Context, name string, _ int64) (Reader, error) {
	where, err := l.begin(ctx, name)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, a named pipe in place of a file would hang us.
	file, err := os.OpenFile(where, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, l.fail("open", name, err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errs.Data.Errorf("not a regular file")
	}
	if err != nil {
		_ = file.Close()
		return nil, l.fail("open", name, err)
	}
	return FromFile(ctx, file, info.Size()), nil
}

// FromFile returns a Reader over an open regular file, which it closes when it is closed.
func FromFile(ctx context.Context, file *os.File, size int64) Reader {
	return &fileReader{ctx: ctx, file: file, size: size}
}

type fileReader struct {
	ctx  context.Context
	file *os.File
	size int64
}

func (r *fileReader) Size() int64  { return r.size }
func (r *fileReader) Close() error { return r.file.Close() }

func (r *fileReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.ReadAt(p, offset)
}

func (l *local) Stat(ctx context.Context, name string) (Info, error) {
	where, err := l.begin(ctx, name)
	if err != nil {
		return Info{}, err
	}
	info, err := os.Stat(where)
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%w: it is a directory", fs.ErrNotExist)
	}
	if err != nil {
		return Info{}, l.fail("stat", name, err)
	}
	return Info{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (l *local) Delete(ctx context.Context, name string) error {
	if _, err := l.begin(ctx, name); err != nil {
		return err
	}
	l.syncer.forget(name)
	if err := l.remove(name); !errors.Is(err, fs.ErrNotExist) {
		return l.fail("delete", name, err)
	}
	return nil
}

// remove deletes a file and the folders that it leaves empty; the root too, if this store made it.
func (l *local) remove(name string) error {
	folder := path.Dir(name)
	err := l.inRoot(func(root *os.Root) error {
		if err := root.Remove(name); err != nil {
			return err
		}
		for ; folder != "."; folder = path.Dir(folder) {
			if info, err := root.Lstat(folder); err != nil || !info.IsDir() || root.Remove(folder) != nil {
				break
			}
		}
		return nil
	})
	if err == nil && folder == "." && l.madeRoot.Load() {
		_ = syscall.Rmdir(l.root)
	}
	return err
}

func (l *local) List(ctx context.Context, folder string, options ListOptions, visit func(Info) error) error {
	if folder != "" {
		if _, err := l.path(folder); err != nil {
			return err
		}
		folder = strings.TrimPrefix(path.Clean(folder)+"/", "./")
	}
	if err := l.walk(ctx, folder, options, visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// walk lists a folder whose name is empty or ends in a slash.
func (l *local) walk(ctx context.Context, folder string, options ListOptions, visit func(Info) error) error {
	entries, err := l.entries(folder, options)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return l.fail("list", folder, err)
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if strings.HasSuffix(entry.name, "/") {
			err = l.walk(ctx, entry.name, options, visit)
		} else {
			err = l.visitFile(entry, options, visit)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// entry is a file, or a folder if its name ends in a slash, so that entries sort as the names under them do.
type entry struct {
	name string
	link bool
}

func (l *local) entries(folder string, options ListOptions) ([]entry, error) {
	directory, err := os.OpenFile(filepath.Join(l.root, folder), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = directory.Close() }()
	found, err := directory.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, each := range found {
		name, link := folder+each.Name(), each.Type()&fs.ModeSymlink != 0
		switch {
		case each.IsDir() && options.Recursive:
			if name += "/"; name > options.After || strings.HasPrefix(options.After, name) {
				entries = append(entries, entry{name: name})
			}
		case (each.Type().IsRegular() || link) && name > options.After:
			entries = append(entries, entry{name, link})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

func (l *local) visitFile(file entry, options ListOptions, visit func(Info) error) error {
	info := Info{Name: file.name, Link: file.link}
	if !options.NamesOnly {
		found, err := os.Lstat(filepath.Join(l.root, file.name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil // deleted since the folder was read
		} else if err != nil {
			return l.fail("stat", file.name, err)
		}
		info.Size, info.Modified = found.Size(), found.ModTime()
	}
	return visit(info)
}
