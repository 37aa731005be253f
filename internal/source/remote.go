package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
)

// addRemote adds the object at a URL, or else the objects under it, or else those that it matches as a glob.
func (f *finder) addRemote(ctx context.Context, url string) error {
	// Credentials that may list only some prefixes are refused a missing object, rather than told that it is missing.
	found, refused := f.addObject(ctx, url)
	if found || refused != nil && !errors.Is(refused, fs.ErrPermission) {
		return refused
	}
	before := len(f.inputs)
	if err := f.addPrefix(ctx, strings.TrimSuffix(url, "/"), nil); err != nil || len(f.inputs) > before {
		return err
	}
	if !isPattern(url) {
		return cmp.Or(refused, unreadable(url, fs.ErrNotExist))
	}
	root, pattern, err := splitPattern(url)
	if err != nil {
		return err
	}
	if strings.HasSuffix(root, "://") {
		return errs.Usage.Errorf("source %s: the name of a bucket cannot be a glob", url)
	}
	if err := f.addPrefix(ctx, strings.TrimSuffix(root, "/"), pattern); err != nil || len(f.inputs) > before {
		return err
	}
	return errs.IO.Errorf("no file matches source %s", url)
}

func (f *finder) addObject(ctx context.Context, url string) (found bool, err error) {
	slash := strings.LastIndexByte(url, '/')
	parent, key := url[:slash], url[slash+1:]
	if key == "" || strings.HasSuffix(parent, ":/") {
		return false, nil
	}
	store, err := f.opener.Open(ctx, parent)
	if err != nil {
		return false, err
	}
	info, err := store.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		f.inputs = append(f.inputs, &input{name: url, file: &file{url, store, key, remoteVersion(info)}})
	}
	return err == nil, err
}

// addPrefix adds what a pattern, which may be empty, selects under a URL, in the order of the names.
func (f *finder) addPrefix(ctx context.Context, root string, pattern pattern) error {
	store, err := f.opener.Open(ctx, root)
	if err != nil {
		return err
	}
	skipped := f.skippedIn(ctx, store)
	var objects []blob.Info
	datasets := map[string]bool{} // by their folders, of which the root is ""
	// Only the names that start as the glob does are listed, which matters in a large bucket.
	options := blob.ListOptions{Recursive: true, AnyOrder: true, Prefix: pattern.literalStart()}
	err = store.List(ctx, "", options, func(info blob.Info) error {
		segments := strings.Split(info.Name, "/")
		switch log := slices.IndexFunc(segments[:len(segments)-1], formats.IsLogFolder); {
		case liesIn(skipped, info.Name):
		case log >= 0 && pattern.match(segments[:log]) == selected:
			datasets[strings.Join(segments[:log], "/")] = true
		case pattern.match(segments) == selected:
			objects = append(objects, info)
		}
		if datasets[""] {
			return fs.SkipAll
		}
		return nil
	})
	if datasets[""] {
		f.inputs = append(f.inputs, &input{name: root, dataset: root})
		return err
	}
	var found []*input
	for folder := range datasets {
		if url := root + "/" + folder; !liesIn(datasets, folder) {
			found = append(found, &input{name: url, dataset: url, folders: hive.Parse(strings.Split(folder, "/"))})
		}
	}
	for _, info := range objects {
		if url, segments := root+"/"+info.Name, strings.Split(info.Name, "/"); !liesIn(datasets, info.Name) {
			object := &file{path: url, store: store, key: info.Name, version: remoteVersion(info)}
			found = append(found, &input{name: url, folders: hive.Parse(segments[:len(segments)-1]), file: object})
		}
	}
	slices.SortFunc(found, func(a, b *input) int { return strings.Compare(a.name, b.name) })
	f.inputs = append(f.inputs, found...)
	return err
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
