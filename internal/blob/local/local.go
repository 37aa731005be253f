// Package local is the store on a file system.
package local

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

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// store is a directory. Reads follow links; whatever changes the disk goes through an os.Root, which refuses those
// that lead out.
type store struct {
	location string
	root     string // absolute
	madeRoot atomic.Bool
	syncer   *syncer
}

// Open returns the store in a directory, which need not exist yet.
func Open(location string) (blob.Store, error) {
	root, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	return &store{location: location, root: root, syncer: newSyncer()}, nil
}

func (s *store) Location() string { return s.location }

func (s *store) Traits() blob.Traits { return blob.Traits{} }

func (s *store) URLs() []string {
	if resolved, err := filepath.EvalSymlinks(s.root); err == nil && resolved != s.root {
		return []string{URL(s.root), URL(resolved)}
	}
	return []string{URL(s.root)}
}

// URL returns the file URL of a path as Hadoop writes it, with one slash and no escapes.
func URL(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return "file:/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

func (s *store) Parent() blob.Store {
	resolved, err := filepath.EvalSymlinks(s.root)
	parent := filepath.Dir(resolved)
	if err != nil || parent == resolved {
		return nil
	}
	return &store{location: parent, root: parent, syncer: newSyncer()}
}

// path returns where a name is on disk.
func (s *store) path(name string) (string, error) {
	if blob.CheckName(name) != nil || !filepath.IsLocal(name) {
		return "", blob.ErrOutside(name)
	}
	return filepath.Join(s.root, name), nil
}

// begin is path for the start of an operation.
func (s *store) begin(ctx context.Context, name string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return s.path(name)
}

// fail names the file as the user knows it.
func (s *store) fail(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	} else if cause, ok := errors.AsType[*os.LinkError](err); ok {
		err = cause.Err
	}
	if err.Error() == "path escapes from parent" { // of an os.Root, which does not export it
		err = errors.New("a symbolic link on the way leads out of the dataset, " +
			"and nothing is changed through such a link")
	}
	return &fs.PathError{Op: operation, Path: filepath.Join(s.location, name), Err: err}
}

func (s *store) Open(ctx context.Context, name string, _ int64) (blob.Reader, error) {
	where, err := s.begin(ctx, name)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, a named pipe in place of a file would hang us.
	file, err := os.OpenFile(where, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, s.fail("open", name, err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errs.Data.Errorf("not a regular file")
	}
	if err != nil {
		_ = file.Close()
		return nil, s.fail("open", name, err)
	}
	return &fileReader{ctx: ctx, file: file, size: info.Size()}, nil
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

func (s *store) Stat(ctx context.Context, name string) (blob.Info, error) {
	where, err := s.begin(ctx, name)
	if err != nil {
		return blob.Info{}, err
	}
	info, err := os.Stat(where)
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%w: it is a directory", fs.ErrNotExist)
	}
	if err != nil {
		return blob.Info{}, s.fail("stat", name, err)
	}
	return blob.Info{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil
}

func (s *store) Delete(ctx context.Context, name string) error {
	if _, err := s.begin(ctx, name); err != nil {
		return err
	}
	s.syncer.Forget(name)
	if err := s.remove(name); !errors.Is(err, fs.ErrNotExist) {
		return s.fail("delete", name, err)
	}
	return nil
}

// remove deletes a file and the folders that it leaves empty; the root too, if this store made it.
func (s *store) remove(name string) error {
	folder := path.Dir(name)
	err := s.inRoot(func(root *os.Root) error {
		removeChecksum(root, name)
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
	if err == nil && folder == "." && s.madeRoot.Load() {
		_ = syscall.Rmdir(s.root)
	}
	return err
}

func (s *store) List(ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error) error {
	if folder != "" {
		if _, err := s.path(folder); err != nil {
			return err
		}
		folder = strings.TrimPrefix(path.Clean(folder)+"/", "./")
	}
	if err := s.walk(ctx, folder, options, visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// walk lists a folder whose name is empty or ends in a slash.
func (s *store) walk(ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error) error {
	entries, err := s.entries(folder, options)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s.fail("list", folder, err)
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if strings.HasSuffix(entry.name, "/") {
			err = s.walk(ctx, entry.name, options, visit)
		} else {
			err = s.visitFile(entry, options, visit)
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

func (s *store) entries(folder string, options blob.ListOptions) ([]entry, error) {
	directory, err := os.OpenFile(filepath.Join(s.root, folder), os.O_RDONLY|syscall.O_NONBLOCK, 0)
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
			name += "/"
			if name > options.After || strings.HasPrefix(options.After, name) {
				entries = append(entries, entry{name: name})
			}
		case (each.Type().IsRegular() || link) && options.Admits(folder, name):
			entries = append(entries, entry{name, link})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

func (s *store) visitFile(file entry, options blob.ListOptions, visit func(blob.Info) error) error {
	info := blob.Info{Name: file.name, Link: file.link}
	if !options.NamesOnly {
		found, err := os.Lstat(filepath.Join(s.root, file.name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil // deleted since the folder was read
		} else if err != nil {
			return s.fail("stat", file.name, err)
		}
		info.Size, info.Modified = found.Size(), found.ModTime()
	}
	return visit(info)
}
