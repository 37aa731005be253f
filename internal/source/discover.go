package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// finder turns arguments into inputs, in source order.
type finder struct {
	opener  stores.Opener
	skipped []string
	inputs  []*input
}

func discover(ctx context.Context, opener stores.Opener, spec plan.Source, skipped []string) ([]*input, error) {
	f := &finder{opener: opener.As(stores.Source), skipped: skipped}
	for i, path := range spec.Paths {
		var err error
		before := len(f.inputs)
		switch path := stores.LocalPath(path); {
		case path == "":
			err = errs.Usage.Errorf("the name of a source is empty")
		case path == "-" && slices.Contains(spec.Paths[:i], "-"):
			err = errs.Usage.Errorf("standard input (-) can be a source only once")
		case path == "-":
			f.addStdin(spec.Stdin)
		case stores.IsURL(path):
			err = f.addURL(ctx, path)
		default:
			err = f.addLocal(ctx, path)
		}
		if err != nil {
			return nil, err
		}
		if len(f.inputs) == before {
			return nil, emptyError{error: errs.IO.Errorf(
				"source %s has no files (names that start with _ or . are skipped)", stores.Redact(path))}
		}
	}
	return f.inputs, nil
}

func (f *finder) addStdin(stdin io.Reader) {
	if stdin == nil {
		stdin = os.Stdin
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
	f.inputs = append(f.inputs, &input{name: "standard input", stream: open})
}

func (f *finder) addLocal(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil && isPattern(path):
		root, pattern, err := splitPattern(filepath.ToSlash(path))
		if err != nil {
			return err
		}
		return f.addTree(ctx, path, filepath.FromSlash(root), pattern)
	case err != nil && strings.Contains(path, "://"):
		return errs.Usage.Errorf("source %s is neither a file nor a well-formed URL", path)
	case err != nil:
		return unreadable(path, err)
	case info.IsDir():
		return f.addTree(ctx, path, path, nil)
	case info.Mode().IsRegular():
		f.inputs = append(f.inputs, &input{name: path, file: newLocalFile(path, info)})
	default:
		open := func() (io.ReadCloser, error) { return os.Open(path) }
		f.inputs = append(f.inputs, &input{name: path, stream: open})
	}
	return nil
}

// addTree adds what a pattern, which may be empty, selects under a local directory.
func (f *finder) addTree(ctx context.Context, argument, root string, pattern pattern) error {
	walk := &walk{ctx: ctx, root: root, pattern: pattern}
	for _, location := range f.skipped {
		if info, err := os.Stat(location); err == nil {
			walk.skipped = append(walk.skipped, info)
		}
	}
	if err := walk.directory(nil, nil); err != nil {
		return err
	}
	if len(walk.found) == 0 && len(pattern) > 0 {
		return emptyError{error: errs.IO.Errorf("no file matches source %s", argument)}
	}
	slices.SortFunc(walk.found, func(a, b *input) int {
		return strings.Compare(filepath.ToSlash(a.name), filepath.ToSlash(b.name))
	})
	f.inputs = append(f.inputs, walk.found...)
	return nil
}

type walk struct {
	ctx     context.Context
	root    string
	pattern pattern
	skipped []fs.FileInfo
	found   []*input
}

// directory visits the directory at these segments under the root. above has those that lead to it, to stop a loop
// of links.
func (w *walk) directory(segments []string, above []fs.FileInfo) error {
	path := filepath.Clean(filepath.Join(w.root, filepath.Join(segments...)))
	self, err := os.Stat(path)
	if err != nil {
		return unreadable(path, err)
	}
	isSelf := func(other fs.FileInfo) bool { return os.SameFile(self, other) }
	if slices.ContainsFunc(above, isSelf) || len(segments) > 0 && slices.ContainsFunc(w.skipped, isSelf) {
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return unreadable(path, err)
	}
	folders := hive.Parse(segments)
	isLog := func(entry fs.DirEntry) bool { return formats.IsLogFolder(entry.Name()) }
	if w.pattern.match(segments) == selected && slices.ContainsFunc(entries, isLog) {
		w.found = append(w.found, &input{name: path, dataset: path, folders: folders})
		return nil
	}
	for _, entry := range entries {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		below := append(slices.Clip(segments), entry.Name())
		verdict := w.pattern.match(below)
		if verdict == rejected {
			continue
		}
		name := filepath.Join(path, entry.Name())
		switch info, err := os.Stat(name); {
		case errors.Is(err, fs.ErrNotExist) && verdict != selected:
		case err != nil:
			return unreadable(name, err)
		case info.IsDir():
			if err := w.directory(below, append(slices.Clip(above), self)); err != nil {
				return err
			}
		case verdict == selected && info.Mode().IsRegular():
			w.found = append(w.found, &input{name: name, folders: folders, file: newLocalFile(name, info)})
		case verdict == selected:
			return errs.Data.Errorf("%s is not a regular file; name a pipe as a source of its own", name)
		}
	}
	return nil
}
