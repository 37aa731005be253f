package iceberg

import (
	"context"
	"sync"
	"sync/atomic"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
)

// listedManifest is a manifest with its live entries, once those are loaded. Several snapshots may share it.
type listedManifest struct {
	manifestRef

	loading sync.Mutex
	loaded  atomic.Bool
	// files are the data files, without their deletes. Both lists are in the order of the manifest.
	files   *table.FileList
	deletes []*deleteFile
	// mostMarked is how many copies of its files, with their deletes, the memory was charged for.
	mostMarked int
}

func (m *listedManifest) isLoaded() bool { return m.loaded.Load() }

func (m *listedManifest) load(ctx context.Context, d definition, memory *fileMemory) error {
	m.loading.Lock()
	defer m.loading.Unlock()
	if m.isLoaded() {
		return nil
	}
	keeper := memory.newKeeper()
	defer keeper.close()
	if err := d.readLive(ctx, &m.manifestRef, keeper.add); err != nil {
		return err
	}
	return keeper.finish(m)
}

// dataFile is a data file with its sequence number.
type dataFile struct {
	*table.File
	sequence int64
}

func withSequence(file *table.File) (dataFile, error) {
	details, err := file.Details()
	return dataFile{file, unpackFreshRows(details.Rest).Version}, err
}

// manifestGroup is a data manifest with the deletes of one snapshot. It is safe for concurrent use.
type manifestGroup struct {
	*listedManifest
	index     *deleteIndex
	partition *partitionType
	// bounds has those of each partition field, or is nil.
	bounds []value.Bounds

	reading sync.Mutex
	// withDeletes is nil until the group is read. marked has, by path, those of its files that have any.
	withDeletes *table.FileList
	marked      map[string]*table.File
}

func newManifestGroup(m *listedManifest, index *deleteIndex) (*manifestGroup, error) {
	partition, err := index.partitionType(m.SpecID)
	if err != nil {
		return nil, err
	}
	g := &manifestGroup{listedManifest: m, index: index, partition: partition}
	if len(m.Partitions) == len(partition.fields) {
		for i, summary := range m.Partitions {
			g.bounds = append(g.bounds, summaryBounds(summary, partition.fields[i].Type))
		}
	}
	return g, nil
}

func summaryBounds(summary manifest.Summary, of manifest.Type) value.Bounds {
	bounds := value.Bounds{NoNulls: !summary.HasNull, NoNaN: !of.IsFloat() || !summary.MayHaveNaN}
	if summary.Lower == nil || summary.Upper == nil || of == "uuid" { // writers disagree on the order of UUIDs
		return bounds
	}
	least, greatest := of.Decode(summary.Lower), of.Decode(summary.Upper)
	if least != nil && greatest != nil && value.Compare(least, greatest) <= 0 {
		bounds.Min, bounds.Max = least, greatest
	}
	return bounds
}

func (g *manifestGroup) describe(ctx context.Context) *table.FileGroup {
	described := &table.FileGroup{
		Files: int(g.LiveFiles()), Rows: g.LiveRows(), Spec: int32(g.SpecID), Partitions: map[string]value.Bounds{},
		Read: func() (*table.FileList, error) { return g.read(ctx) }, IsRead: g.isLoaded,
	}
	for i, bounds := range g.bounds {
		described.Partitions[g.partition.fields[i].Name] = bounds
	}
	return described
}

// mayHold reports whether the manifest list allows the group a file in a scope.
func (g *manifestGroup) mayHold(in scope) bool {
	if in == wholeTable || int(in.spec) != g.SpecID {
		return in == wholeTable
	}
	values, err := g.partition.valuesOf(&table.File{Partition: in.partition})
	if err != nil {
		return true
	}
	for i, bounds := range g.bounds {
		if bounds.IsDisjoint(value.Exactly(values[i])) {
			return false
		}
	}
	return true
}

// read returns the files with their deletes. Those that have any come last.
func (g *manifestGroup) read(ctx context.Context) (*table.FileList, error) {
	g.reading.Lock()
	defer g.reading.Unlock()
	if g.withDeletes != nil {
		return g.withDeletes, nil
	}
	memory := g.index.resolver.memory
	if err := g.load(ctx, g.index.resolver.definition, memory); err != nil {
		return nil, err
	}
	copies, err := g.index.mark(ctx, g.files)
	if err == nil {
		err = memory.chargeMarked(g.listedManifest, len(copies))
	}
	if err != nil {
		return nil, err
	}
	g.withDeletes, g.marked = g.files, make(map[string]*table.File, len(copies))
	for _, file := range copies {
		g.marked[file.Path] = file
	}
	if len(copies) > 0 {
		g.withDeletes = g.files.Without(func(file *table.File) bool { return g.marked[file.Path] != nil }).Then(copies)
	}
	return g.withDeletes, nil
}
