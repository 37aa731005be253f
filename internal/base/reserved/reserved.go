// Package reserved spells the folders that a table keeps beside its data files, and says which names are hidden.
package reserved

import (
	"slices"
	"strings"
)

// The folders at the top of a table that are not partitions.
const (
	DeltaLog        = "_delta_log"
	ChangeData      = "_change_data"
	DeletionVectors = "_dv"
	// Private holds what only mergeinsert reads, such as key indexes. A table's rows are whole without it.
	Private = "_mergeinsert"
	// SparkStaging holds a source while a Spark server merges it.
	SparkStaging = "_spark"
)

// IsHidden reports whether a file or folder holds no rows for a reader of directories. That is so if its name starts
// with a dot, or with an underscore unless it is a partition such as _day=1, which is Spark's rule. It is so too for
// the markers that Hadoop's S3 clients and desktop systems leave among files.
func IsHidden(name string) bool {
	switch {
	case strings.HasPrefix(name, "."), strings.HasPrefix(name, "~$"):
		return true
	case strings.HasSuffix(name, "_$folder$"), strings.HasSuffix(name, "._COPYING_"):
		return true
	case strings.HasPrefix(name, "_"):
		return !strings.Contains(name, "=")
	}
	return name == "Thumbs.db" || name == "desktop.ini"
}

// HasHidden reports whether any part of a path with forward slashes is hidden.
func HasHidden(path string) bool { return slices.ContainsFunc(strings.Split(path, "/"), IsHidden) }
