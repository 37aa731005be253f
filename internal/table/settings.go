package table

import (
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// Settings is what the table's properties say, with the defaults filled in.
type Settings struct {
	// Key is in logical names; nil if the table has none.
	Key         []string
	PartitionBy []string
	// DeletionVectors is the write mode.
	DeletionVectors bool
	ChangeFeed      bool
	AppendOnly      bool
	Compression     string
	TargetFileSize  int64
}

// The settings of a table that names none.
const (
	DefaultCompression    = "snappy"
	DefaultTargetFileSize = 128 << 20
)

// ParseCompression returns our name for a codec; empty is the default.
func ParseCompression(name string) (string, error) {
	known := []string{"snappy", "zstd", "gzip", "lz4", "none"}
	switch lower := strings.ToLower(name); {
	case lower == "":
		return DefaultCompression, nil
	case lower == "uncompressed":
		return "none", nil
	case lower == "lz4_raw":
		return "lz4", nil
	case slices.Contains(known, lower):
		return lower, nil
	}
	return "", errs.Usage.Errorf("--compression %q is not known; %s", name, names.Hint(known, name))
}
