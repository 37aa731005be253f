package delta

import (
	"context"
	"strings"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/memlimit"
)

// serveOtherEngines follows the commit of this version on top of base. It updates what other engines read besides
// the log, and warns of what they will not see or accept.
func (s *Snapshot) serveOtherEngines(
	ctx context.Context, store blob.Store, pool *memlimit.Pool, base *Snapshot, commit *Commit,
) {
	if commit.Metadata != nil {
		s.warnOfNames(ctx, base)
	}
	if commit.Metadata == nil && len(commit.Adds)+len(commit.Removes) == 0 {
		return
	}
	if formats := s.Metadata.Configuration["delta.universalFormat.enabledFormats"]; formats != "" {
		progress.Warnf(ctx, "the table's UniForm metadata (%q) is not updated, so its readers do not see version %d "+
			"until Spark next writes to the table", formats, s.Version)
	}
	if !s.Metadata.Enabled(propertyManifests) {
		return
	}
	if err := s.updateManifests(ctx, store, pool, commit); err != nil {
		progress.Warnf(ctx, "version %d is committed, but its symlink manifests are not updated: %v", s.Version, err)
	}
}

// warnOfNames points out the new columns and fields that Spark allows only with column mapping. We do not turn that
// on unasked, since it shuts out other readers.
func (s *Snapshot) warnOfNames(ctx context.Context, base *Snapshot) {
	if s.Schema.Mapping() != schema.MappingNone {
		return
	}
	var found []string
	for _, field := range s.Schema.Fields() {
		if strings.ContainsAny(field.Path[len(field.Path)-1], " ,;{}()\n\t=") && !base.hasField(field.Path) {
			found = append(found, strings.Join(field.Path, "."))
		}
	}
	if found != nil {
		progress.Warnf(ctx, "Spark needs column mapping for names with a space or any of ,;{}()= and may refuse to "+
			"change a table with %s; use --rename, or run: mergeinsert set DATASET --enable columnMapping",
			names.List(found))
	}
}

func (s *Snapshot) hasField(path []string) bool {
	if s.Schema == nil {
		return false
	}
	_, found := s.Schema.Field(path)
	return found
}
