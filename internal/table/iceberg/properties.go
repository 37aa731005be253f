package iceberg

import (
	"maps"
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// knownProperties are those whose values we check, because we or other engines would fail on a bad one.
func knownProperties() map[string]table.PropertyForm {
	flag, mode := table.OneOf("true", "false"), table.OneOf(copyOnWrite, mergeOnRead)
	count, size := table.NumberFrom(1, 32), table.NumberFrom(1, 64)
	return map[string]table.PropertyForm{
		mergeModeProperty: mode, "write.update.mode": mode, "write.delete.mode": mode,

		codecProperty: table.OneOf("snappy", "zstd", "gzip", "lz4", "lz4_raw", "brotli", "uncompressed"),

		fileSizeProperty: size, snapshotAgeProperty: size, "history.expire.max-ref-age-ms": size,
		"commit.manifest.target-size-bytes": size,

		previousVersionsProperty: count, minSnapshotsProperty: count, "commit.manifest.min-count-to-merge": count,

		deleteAfterCommitProperty: flag, gcProperty: flag, "commit.manifest-merge.enabled": flag, trimProperty: flag,
	}
}

// checkProperty refuses a name that is not the user's to change.
func checkProperty(flag, name string) error {
	reserved := []string{
		"uuid", "snapshot-count", "current-snapshot-summary", "current-snapshot-id", "current-snapshot-timestamp-ms",
		"current-schema", "default-partition-spec", "default-sort-order",
	}
	switch {
	case strings.TrimSpace(name) == "":
		return errs.Usage.Errorf("%s needs the name of a property", flag)
	case name == "format-version":
		return errs.Usage.Errorf("%s: the format version is raised with --enable v2 or --enable v3", flag)
	case name == keyProperty:
		return errs.Usage.Errorf("%s: the key is changed with --on", flag)
	case strings.HasPrefix(name, "mergeinsert.") && name != trimProperty || slices.Contains(reserved, name):
		return errs.Usage.Errorf("%s: %s is kept by the writers of the table", flag, name)
	case strings.HasPrefix(name, "delta."):
		return errs.Usage.Errorf("%s: %s is a property of Delta tables, and this is an Iceberg table", flag, name)
	}
	return nil
}

func (d definition) WithProperties(set map[string]string, unset []string) (table.Definition, error) {
	next, known := d.draft(), knownProperties()
	for _, name := range unset {
		if err := checkProperty("--unset", name); err != nil && name != keyProperty {
			return table.Definition{}, err
		}
		delete(next.meta.Properties, name)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if err := checkProperty("--property", name); err != nil {
			return table.Definition{}, err
		}
		if slices.Contains(unset, name) {
			return table.Definition{}, errs.Usage.Errorf("--property and --unset both name %q", name)
		}
		if form, checked := known[name]; checked && !form.Accepts(set[name]) {
			return table.Definition{}, errs.Usage.Errorf("--property: %s cannot be %q; give %s", name, set[name],
				form.Description)
		}
		next.meta.Properties[name] = set[name]
	}
	return next.finish()
}

// WithFeatures raises the format version. Iceberg has no other features, and no way back.
func (d definition) WithFeatures(written []string) (table.Definition, error) {
	next, offered := d.draft(), []string{"v2", "v3"}
	for _, name := range written {
		at := names.Find(offered, name)
		if at < 0 {
			return table.Definition{}, errs.Usage.Errorf("--enable %q is not a feature of an Iceberg table; give v2 "+
				"or v3, to raise its format version", name)
		}
		next.meta.upgrade(2 + at)
	}
	return next.finish()
}
