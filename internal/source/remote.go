package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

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

func (f *finder) addPrefix(ctx context.Context, root string, pattern pattern) error {
	store, err := f.opener.Open(ctx, root)
	if err != nil {
		return err
	}
	var found []*input
	dataset := "" // the URL of the latest one, with a slash
	// Only the names that start as the glob does are listed, which matters in a large bucket.
	start := pattern.literalStart()
	_, lastRune := utf8.DecodeLastRuneInString(start)
	err = store.List(ctx, "", blob.ListOptions{Recursive: true, After: start[:len(start)-lastRune]}, func(info blob.Info) error {
		url, segments := root+"/"+info.Name, strings.Split(info.Name, "/")
		parents := segments[:len(segments)-1]
		switch log := slices.IndexFunc(parents, formats.IsLogFolder); {
		case segments[0] > start && !strings.HasPrefix(segments[0], start):
			return fs.SkipAll
		case dataset != "" && strings.HasPrefix(url, dataset):
		case slices.ContainsFunc(f.skipped, func(skipped string) bool { return isBelow(skipped, root) && isBelow(url, skipped) }):
		case log >= 0 && pattern.match(parents[:log]) == selected:
			location := strings.Join(append([]string{root}, parents[:log]...), "/")
			dataset = location + "/"
			found = slices.DeleteFunc(found, func(in *input) bool { return strings.HasPrefix(in.name, dataset) })
			found = append(found, &input{name: location, dataset: location, folders: hive.Parse(parents[:log])})
			if log == 0 {
				return fs.SkipAll
			}
		case !strings.HasSuffix(url, "/") && pattern.match(segments) == selected:
			object := &file{url, store, info.Name, remoteVersion(info)}
			found = append(found, &input{name: url, folders: hive.Parse(parents), file: object})
		}
		return nil
	})
	f.inputs = append(f.inputs, found...)
	return err
}

// isBelow reports whether a URL lies strictly under another. s3:// and s3a:// name the same objects.
func isBelow(url, folder string) bool {
	_, inner, _ := strings.Cut(url, "://")
	_, outer, isURL := strings.Cut(folder, "://")
	return isURL && strings.HasPrefix(inner, outer+"/")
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
