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
	// lister is nil unless the source is an inbox, which may be empty, and whose files come and go.
	lister *lister
	inputs []*input
}

func discover(ctx context.Context, opener stores.Opener, spec plan.Source, skipped []string) ([]*input, error) {
	return (&finder{opener: opener.As(stores.Source), skipped: skipped}).find(ctx, spec)
}

func (f *finder) find(ctx context.Context, spec plan.Source) ([]*input, error) {
	if err := f.skipRejects(ctx, spec); err != nil {
		return nil, err
	}
	for i, path := range spec.Paths {
		var err error
		before := len(f.inputs)
		switch path := stores.LocalPath(path); {
		case path == "":
			err = errs.Usage.Errorf("the name of a source is empty")
		case path == "-" && slices.Contains(spec.Paths[:i], "-"):
			err = errs.Usage.Errorf("standard input (-) can be a source only once")
		case path == "-":
			err = f.addStdin(ctx, spec.Stdin)
		case stores.IsInCatalog(path):
			err = f.addNamed(ctx, &input{name: stores.Redact(path), dataset: path, opener: f.opener})
		case stores.IsURL(path):
			err = f.addURL(ctx, path)
		default:
			err = f.addLocal(ctx, path)
		}
		if err != nil {
			return nil, err
		}
		if len(f.inputs) == before && f.lister == nil {
			return nil, emptyError{error: errs.IO.Errorf(
				"source %s has no files (names that start with _ or . are skipped)", stores.Redact(path))}
		}
	}
	return f.inputs, nil
}

// addNamed adds an input that an argument names itself.
func (f *finder) addNamed(ctx context.Context, in *input) error {
	return f.addTo(ctx, &f.inputs, in, nil)
}

// addTo adds an input, which lies at these segments below an argument, to a list, unless the lister leaves it out.
func (f *finder) addTo(ctx context.Context, list *[]*input, in *input, below []string) error {
	admitted, err := f.lister.admits(ctx, in, below)
	if admitted {
		*list = append(*list, in)
	}
	return err
}

// skipRejects keeps the file or the folder of --rejects out of the source.
func (f *finder) skipRejects(ctx context.Context, spec plan.Source) error {
	if spec.Rejects == "" {
		return nil
	}
	rejects := stores.LocalPath(spec.Rejects)
	f.skipped = append(slices.Clip(f.skipped), rejects)
	for _, path := range spec.Paths {
		if f.isSamePlace(ctx, stores.LocalPath(path), rejects) {
			return errs.Usage.Errorf("%s is both a source and the place of --rejects; put the rejects somewhere else",
				stores.Redact(path))
		}
	}
	return nil
}

func (f *finder) isSamePlace(ctx context.Context, a, b string) bool {
	if stores.IsURL(a) && stores.IsURL(b) {
		first, errA := f.opener.Open(ctx, a)
		second, errB := f.opener.Open(ctx, b)
		return errA == nil && errB == nil && first.URLs()[0] == second.URLs()[0]
	}
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (f *finder) addStdin(ctx context.Context, stdin io.Reader) error {
	if stdin == nil {
		stdin = os.Stdin
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }
	return f.addNamed(ctx, &input{name: "standard input", stream: open})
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
		return f.addNamed(ctx, &input{name: path, file: newLocalFile(path, info)})
	}
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	return f.addNamed(ctx, &input{name: path, stream: open})
}

// addTree adds what a pattern, which may be empty, selects under a local directory.
func (f *finder) addTree(ctx context.Context, argument, root string, pattern pattern) error {
	walk := &walk{finder: f, ctx: ctx, root: root, pattern: pattern}
	for _, location := range f.skipped {
		if info, err := os.Stat(location); err == nil {
			walk.skipped = append(walk.skipped, info)
		}
	}
	if err := walk.directory(nil, nil); err != nil {
		return err
	}
	if len(walk.found) == 0 && len(pattern) > 0 && f.lister == nil {
		return emptyError{error: errs.IO.Errorf("no file matches source %s", argument)}
	}
	slices.SortFunc(walk.found, func(a, b *input) int {
		return strings.Compare(filepath.ToSlash(a.name), filepath.ToSlash(b.name))
	})
	f.inputs = append(f.inputs, walk.found...)
	return checkNotOfTable(ctx, f.opener, walk.found)
}

type walk struct {
	finder  *finder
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
	if w.pattern.match(segments) == selected && formats.IsLocalTable(w.ctx, path, entries) {
		return w.finder.addTo(w.ctx, &w.found, &input{name: path, dataset: path, folders: folders}, segments)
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
		info, err := os.Stat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist) && verdict != selected:
			continue
		case err != nil:
			err = unreadable(name, err)
		case info.IsDir():
			err = w.directory(below, append(slices.Clip(above), self))
		case slices.ContainsFunc(w.skipped, func(skipped fs.FileInfo) bool { return os.SameFile(skipped, info) }):
		case verdict == selected && info.Mode().IsRegular():
			in := &input{name: name, folders: folders, file: newLocalFile(name, info)}
			err = w.finder.addTo(w.ctx, &w.found, in, below)
		case verdict == selected:
			err = errs.Data.Errorf("%s is not a regular file; name a pipe as a source of its own", name)
		}
		hasLeftInbox := w.finder.lister != nil && errors.Is(err, fs.ErrNotExist)
		if err != nil && !hasLeftInbox {
			return err
		}
	}
	return nil
}
