package delta

import (
	"slices"
	"strings"

	"mergeinsert/internal/blob"
)

const (
	featureCheckpointProtection = "checkpointProtection"
	propertyProtectedBefore     = "delta.requireCheckpointProtectionBeforeVersion"
)

// protectedBefore returns the version before which the log may only be deleted all at once, or 0. Dropping a feature
// leaves checkpoints there that hide the commits which used it.
func (d definition) protectedBefore() int64 {
	if !d.Protocol.Has(featureCheckpointProtection) {
		return 0
	}
	return d.Metadata.number(propertyProtectedBefore, 0)
}

// protectedLast moves the protected checkpoints to the end of some files that are to be deleted, so that they outlast
// the commits that they hide.
func (d definition) protectedLast(files []blob.Info) []blob.Info {
	var others, protected []blob.Info
	boundary := d.protectedBefore()
	for _, file := range files {
		version, _, numbered := splitLogName(file.Name)
		if numbered && version < boundary && strings.Contains(file.Name, ".checkpoint.") {
			protected = append(protected, file)
		} else {
			others = append(others, file)
		}
	}
	return slices.Concat(others, protected)
}
