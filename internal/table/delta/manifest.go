package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/memlimit"
)

// A symlink manifest lists the live files of one partition, for engines such as Athena and Redshift Spectrum that
// can read a table without its log.
const (
	propertyManifests = "delta.compatibility.symlinkFormatManifest.enabled"
	manifestFolder    = "_symlink_format_manifest"
	manifestBase      = "manifest"
)

// updateManifests rewrites the manifests of the partitions that the commit of this version changed.
func (s *Snapshot) updateManifests(ctx context.Context, store blob.Store, pool *memlimit.Pool, commit *Commit) error {
	outdated, err := s.outdatedManifests(ctx, store, commit)
	if err != nil {
		return err
	}
	// A later writer's manifests may have come before ours, so ours stand only if no commit has followed.
	for range mostRaces {
		if err := s.writeManifests(ctx, store, pool, outdated); err != nil {
			return err
		}
		next, err := ReadCommit(ctx, store, s.Version+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for err == nil {
			s, err = s.Advance(next)
			if err != nil {
				return err
			}
			next, err = ReadCommit(ctx, store, s.Version+1)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.New("other writers kept committing")
}

// outdatedManifests names those that a commit touches. That is all of them if there are none yet, or if the
// partitioning may have changed.
func (s *Snapshot) outdatedManifests(ctx context.Context, store blob.Store, commit *Commit) ([]string, error) {
	outdated, all := map[string]bool{}, commit.Metadata != nil
	for _, change := range slices.Concat(commit.Adds, commit.Removes) {
		outdated[s.manifestOf(change.File)] = true
	}
	found := false
	options := blob.ListOptions{Recursive: true, NamesOnly: true, AnyOrder: true}
	err := store.List(ctx, manifestFolder, options, func(file blob.Info) error {
		if path.Base(file.Name) != manifestBase {
			return nil
		}
		found = true
		if !all {
			return fs.SkipAll
		}
		outdated[file.Name] = true
		return nil
	})
	if err == nil && (all || !found) {
		err = s.live().Each(func(file *table.File) error {
			outdated[s.manifestOf(file)] = true
			return nil
		})
	}
	return slices.Sorted(maps.Keys(outdated)), err
}

func (s *Snapshot) writeManifests(ctx context.Context, store blob.Store, pool *memlimit.Pool, names []string) error {
	if s.Schema.Mapping() != schema.MappingNone {
		return errors.New("they cannot describe a table with column mapping")
	}
	files, err := s.live().All(ctx)
	if err != nil {
		return err
	}
	live := map[string][]*table.File{}
	for _, file := range files {
		if file.Deletes != nil {
			return errors.New("they cannot describe deletion vectors; use --write-mode rewrite, and compact the table")
		}
		name := s.manifestOf(file)
		live[name] = append(live[name], file)
	}
	return parallel.Each(ctx, pool.Workers(), len(names), func(ctx context.Context, _, i int) error {
		name := names[i]
		// A table without partitions keeps its one manifest, even if that is empty.
		if live[name] == nil && (len(s.Metadata.PartitionColumns) > 0 || path.Dir(name) != manifestFolder) {
			return store.Delete(ctx, name)
		}
		return writeManifest(ctx, store, pool, name, live[name])
	})
}

func writeManifest(ctx context.Context, store blob.Store, pool *memlimit.Pool, name string, files []*table.File) error {
	// Not every reader of manifests knows Hadoop's scheme for a store, so a URL stays as the user spelt it.
	root := strings.TrimSuffix(store.Location(), "/")
	if urls := store.URLs(); !slices.Contains(urls, root) {
		root = urls[0]
	}
	staged := &stagedFile{pool: pool}
	defer staged.Abort()
	for _, file := range files {
		address := decodePath(file.Path) // that of a file outside the table is absolute already
		if fileName, outside := resolvePath(store, file.Path); outside == nil {
			address = root + "/" + fileName
		} else if _, _, err := locatePath(ctx, store, file.Path); err != nil {
			return err
		}
		staged.append([]byte(address + "\n"))
	}
	content, err := staged.content()
	if err != nil {
		return err
	}
	return store.Put(ctx, name, content)
}

// manifestOf names the manifest that lists a file. It must be the name that Spark gives it, or a partition would
// have two.
func (s *Snapshot) manifestOf(file *table.File) string {
	name, values := manifestFolder, file.PartitionValues()
	for _, column := range s.Metadata.PartitionColumns {
		text := hive.Null
		if value := values[column]; value != nil && *value != "" {
			text = escapeAsHive(*value)
		}
		name += "/" + escapeAsHive(column) + "=" + text
	}
	return name + "/" + manifestBase
}

func escapeAsHive(text string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
