package inbox

import (
	"path"
	"slices"
	"strings"

	"mergeinsert/internal/source"
)

// isUnfinished reports whether a file or a folder has one of the names that programs use while they write it. Hidden
// names never get here.
func isUnfinished(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".download", ".inprogress", "._copying_":
		return true
	}
	return strings.HasPrefix(name, "~$") // the lock file of an open workbook
}

// filter is --include.
type filter []source.Glob

func newFilter(globs []string) (f filter, _ error) {
	for _, text := range globs {
		glob, err := source.ParseGlob(text)
		if err != nil {
			return nil, err
		}
		f = append(f, glob)
	}
	return f, nil
}

// admits reports whether the name of a file lets it be taken.
func (f filter) admits(file *source.Listed) bool {
	matches := func(glob source.Glob) bool { return glob.Matches(file.Below) }
	return !slices.ContainsFunc(file.Below, isUnfinished) && (len(f) == 0 || slices.ContainsFunc(f, matches))
}
