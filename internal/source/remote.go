package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
)

// remoteFinder finds the inputs of one URL.
type remoteFinder struct {
	*finder
	// bucket opens the URLs of the same bucket, with any secret that the URL had.
	bucket stores.Opener
}

func (f *finder) addURL(ctx context.Context, url string) error {
	bucket, plain, err := f.opener.For(ctx, url)
	if err != nil {
		return err
	}
	return remoteFinder{f, bucket}.add(ctx, plain)
}

// add adds the object at a URL, or else the objects under it, or else those that it matches as a glob.
func (f remoteFinder) add(ctx context.Context, url string) error {
	store, err := f.bucket.Open(ctx, url)
	if err != nil {
		return err
	}
	// Credentials that may list only some prefixes are refused a missing object, rather than told that it is missing.
	found, refused := f.addObject(ctx, store, url)
	if found || refused != nil && !errors.Is(refused, fs.ErrPermission) {
		return refused
	}
	if store.Traits().Unlisted {
		return cmp.Or(refused, unreadable(url, fs.ErrNotExist))
	}
	before := len(f.inputs)
	if err := f.addPrefix(ctx, strings.TrimSuffix(url, "/"), nil); err != nil || len(f.inputs) > before {
		return err
	}
	if !isPattern(url) && f.lister != nil {
		return nil // an object store has no empty folders
	}
	if !isPattern(url) {
		return cmp.Or(refused, unreadable(url, fs.ErrNotExist))
	}
	root, pattern, err := splitPattern(url)
	if err != nil {
		return err
	}
	if err := f.addPrefix(ctx, strings.TrimSuffix(root, "/"), pattern); err != nil {
		return err
	}
	if len(f.inputs) == before && f.lister == nil {
		return errs.IO.Errorf("no file matches source %s", url)
	}
	return nil
}

// addObject adds the object whose name is that of a store's root, if there is one.
func (f remoteFinder) addObject(ctx context.Context, root blob.Store, url string) (found bool, err error) {
	store, key := root.Parent(), url[strings.LastIndexByte(url, '/')+1:]
	if store == nil || key == "" {
		return false, nil
	}
	info, err := store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	in := &input{name: url}
	if streamer, ok := store.(blob.Streamer); ok && info.Size == blob.UnknownSize {
		in.stream = func() (io.ReadCloser, error) { return streamer.Stream(ctx, key) }
	} else {
		in.file = newRemoteFile(url, store, key, info)
	}
	return true, f.addNamed(ctx, in)
}

// addPrefix adds what a pattern, which may be empty, selects under a URL, in the order of the names.
func (f remoteFinder) addPrefix(ctx context.Context, root string, pattern pattern) error {
	store, err := f.bucket.Open(ctx, root)
	if err != nil {
		return err
	}
	skipped := f.skippedIn(ctx, store)
	var objects []*input
	datasets := map[string]bool{} // by their folders, of which the root is ""
	// Only the names that start as the glob does are listed, which matters in a large bucket.
	options := blob.ListOptions{Recursive: true, AnyOrder: true, Prefix: pattern.literalStart()}
	err = store.List(ctx, "", options, func(info blob.Info) error {
		segments := strings.Split(info.Name, "/")
		switch log, isLog := formats.TableDepth(segments); {
		case skipped[info.Name] || liesIn(skipped, info.Name):
		case isLog && pattern.match(segments[:log]) == selected:
			datasets[strings.Join(segments[:log], "/")] = true
		case pattern.match(segments) == selected:
			url := root + "/" + info.Name
			in := &input{name: url, file: newRemoteFile(url, store, info.Name, info)}
			in.folders = hive.Parse(segments[:len(segments)-1])
			return f.addTo(ctx, &objects, in, segments)
		}
		if datasets[""] {
			return fs.SkipAll
		}
		return nil
	})
	if err != nil {
		return err
	}
	if datasets[""] {
		return f.addNamed(ctx, &input{name: root, dataset: root, opener: f.bucket})
	}
	found := slices.DeleteFunc(objects, func(in *input) bool { return liesIn(datasets, in.file.key) })
	for folder := range datasets {
		if liesIn(datasets, folder) {
			continue
		}
		url, segments := root+"/"+folder, strings.Split(folder, "/")
		in := &input{name: url, dataset: url, opener: f.bucket, folders: hive.Parse(segments)}
		if err := f.addTo(ctx, &found, in, segments); err != nil {
			return err
		}
	}
	slices.SortFunc(found, func(a, b *input) int { return strings.Compare(a.name, b.name) })
	f.inputs = append(f.inputs, found...)
	return checkNotOfTable(ctx, f.bucket, found)
}

// skippedIn returns the folders of a store that are skipped locations, however their URLs are spelt.
func (f *finder) skippedIn(ctx context.Context, store blob.Store) map[string]bool {
	folders := map[string]bool{}
	for _, location := range f.skipped {
		if other, err := f.opener.Open(ctx, location); err == nil {
			if folder, below := strings.CutPrefix(other.URLs()[0], store.URLs()[0]+"/"); below {
				folders[folder] = true
			}
		}
	}
	return folders
}

// liesIn reports whether a name is below one of these folders.
func liesIn(folders map[string]bool, name string) bool {
	for i := range len(name) {
		if name[i] == '/' && folders[name[:i]] {
			return true
		}
	}
	return false
}

// literalStart returns what every name that a pattern selects begins with.
func (p pattern) literalStart() string {
	if len(p) == 0 {
		return ""
	}
	if wild := strings.IndexAny(p[0], `*?[\`); wild >= 0 {
		return p[0][:wild]
	}
	return p[0]
}
