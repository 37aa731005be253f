package object

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"mergeinsert/internal/blob"
)

func (s *store) List(ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error) error {
	if folder != "" {
		if err := blob.CheckName(folder); err != nil {
			return err
		}
	}
	list := s.listSorted
	if options.AnyOrder {
		list = s.listPages
	}
	if err := list(ctx, asFolder(folder), options, visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// listSorted trusts no server's order: a directory bucket has none, and a server that keeps real folders puts "a/b"
// before "a-b".
func (s *store) listSorted(
	ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error,
) error {
	var files []blob.Info
	err := s.listPages(ctx, folder, options, func(file blob.Info) error {
		files = append(files, file)
		return nil
	})
	slices.SortFunc(files, func(a, b blob.Info) int { return strings.Compare(a.Name, b.Name) })
	for i := 0; err == nil && i < len(files); i++ {
		err = visit(files[i])
	}
	return err
}

func (s *store) listPages(
	ctx context.Context, folder string, options blob.ListOptions, visit func(blob.Info) error,
) error {
	query := Query{Folder: s.key(folder), Prefix: s.key(folder), Recursive: options.Recursive}
	if strings.HasPrefix(options.Prefix, folder) {
		query.Prefix = s.key(options.Prefix)
	}
	if options.After != "" {
		query.After = s.key(options.After)
	}
	var stopped error
	filter := func(found Object) error {
		name, inside := strings.CutPrefix(found.Key, s.prefix)
		// Consoles mark a folder with an empty object whose name ends in a slash.
		isFile := !strings.HasSuffix(name, "/") && !strings.HasSuffix("/"+name, "/"+probeName)
		if inside && isFile && options.Admits(folder, name) {
			stopped = visit(found.info(name))
		}
		if stopped != nil {
			return fs.SkipAll
		}
		return nil
	}
	for {
		var next string
		err := s.retry(ctx, func() (err error) {
			next, err = s.Bucket.List(ctx, query, filter)
			return err
		})
		switch {
		case stopped != nil:
			return stopped
		case err != nil || next == "":
			return s.fail("list", folder, err)
		case next == query.Page:
			return s.fail("list", folder, ErrListingCut)
		}
		query.Page = next
	}
}

// ErrListingCut is the failure of a listing whose next page cannot be asked for.
var ErrListingCut = errors.New("the server cut the listing short, and gave no way to go on")
