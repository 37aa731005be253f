package iceberg

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

// The column "tag" was dropped, and another has its name. Spec 0 has no partitions, and 1 and 2 are by "part".
const filesMetadata = `{"format-version":%d,"location":%q,"next-row-id":0,"current-schema-id":1,"default-spec-id":1,
	"schemas":[
		{"schema-id":0,"fields":[{"id":1,"name":"id","type":"int"},{"id":2,"name":"tag","type":"string"}]},
		{"schema-id":1,"fields":[{"id":1,"name":"id","type":"long"},{"id":3,"name":"part","type":"string"},
			{"id":4,"name":"s","type":{"type":"struct","fields":[{"id":5,"name":"n","type":"long"}]}},
			{"id":6,"name":"tag","type":"long"}]}],
	"partition-specs":[{"spec-id":0,"fields":[]},
		{"spec-id":1,"fields":[{"name":"part","transform":"identity","source-id":3,"field-id":1000}]},
		{"spec-id":2,"fields":[{"name":"part","transform":"truncate[9]","source-id":3,"field-id":1001}]}]}`

// filesFixture makes snapshots without a catalog, as we do and as other writers do.
type filesFixture struct {
	*testing.T
	definition
	store     *blobtest.Memory
	pool      *memlimit.Pool
	current   *snapshot
	set       *fileSet
	names     int
	nextRowID int64
}

func newFilesFixture(t *testing.T, formatVersion int, poolBytes int64) *filesFixture {
	f := &filesFixture{T: t, store: blobtest.NewMemory()}
	f.pool = must.Get(memlimit.NewPool(memlimit.Limits{MemPoolSize: poolBytes, TempDir: t.TempDir()}))
	text := fmt.Sprintf(filesMetadata, formatVersion, f.store.URLs()[0])
	f.definition = must.Get((&Log{Store: f.store}).define(must.Get(parseMetadata([]byte(text), "test"))))
	f.set = must.Get(readFiles(t.Context(), f.definition, f.pool, nil))
	t.Cleanup(func() {
		f.set.Close()
		if f.pool.Used() != 0 {
			t.Errorf("%d bytes of the pool are still taken", f.pool.Used())
		}
	})
	return f
}

func (f *filesFixture) newName(suffix string) string {
	f.names++
	return fmt.Sprintf("data/%06d%s", f.names, suffix)
}

// place is a partition: the value counts unless the spec is 0.
type place struct {
	spec int
	part string
}

// writeParquet returns the entry of a new file.
func (f *filesFixture) writeParquet(at place, fields []arrow.Field, columns ...arrow.Array) manifest.Entry {
	name := f.newName(".parquet")
	out := must.Get(f.store.Create(f.Context(), name))
	w := must.Get(parquet.NewWriter(out, arrow.NewSchema(fields, nil), parquet.WriteOptions{}))
	defer w.Close()
	must.Succeed(w.Write(columns))
	summary := must.Get(w.Finish())
	must.Succeed(out.Close())
	e := manifest.NewEntry()
	e.Path, e.Format, e.Rows, e.Size = f.uriOf(name), "parquet", summary.Rows, summary.Bytes
	if at.spec != 0 {
		e.Partition = []value.Value{at.part}
	}
	summary.Columns = slices.DeleteFunc(summary.Columns, func(c parquet.ColumnSummary) bool {
		return c.Path[0] != "id"
	})
	e.Metrics = f.fileFormat().(fileFormat).metricsOf(summary)
	return e
}

// keyed returns the columns with these ids, from the JSON of each.
func (f *filesFixture) keyed(ids []int64, values map[int64]string) (fields []arrow.Field, columns []arrow.Array) {
	for _, id := range ids {
		field := reservedField("id", 1, arrow.PrimitiveTypes.Int64, true)
		column := func(typeName string) { columns = append(columns, arrowtest.Array(f, typeName, values[id])) }
		switch id {
		case 1:
			column("int64")
		case 2:
			field = reservedField("tag", 2, arrow.BinaryTypes.String, true)
			column("string")
		case 5:
			field = reservedField("s", 4, arrow.StructOf(reservedField("n", 5, arrow.PrimitiveTypes.Int64, true)), true)
			column("struct<n:int64>")
		}
		fields = append(fields, field)
	}
	return fields, columns
}

func (f *filesFixture) nextSnapshot() *snapshot {
	s := &snapshot{ID: 101, Sequence: 1}
	if f.current != nil {
		s.ID, s.Sequence, s.ParentID = f.current.ID+1, f.current.Sequence+1, &f.current.ID
	}
	if f.meta.FormatVersion >= 3 {
		s.FirstRowID = new(f.nextRowID)
	}
	return s
}

// commitTheirs adds a manifest for each entry, all in one partition, and returns what changed.
func (f *filesFixture) commitTheirs(spec int, entries ...manifest.Entry) (adds, removes []*table.File, err error) {
	s, refs := f.nextSnapshot(), must.Get(manifestsOf(f.Context(), f.definition, f.current))
	var file bytes.Buffer
	put := func(name string) {
		must.Succeed(f.store.Put(f.Context(), name, bytes.NewReader(file.Bytes())))
		file = bytes.Buffer{}
	}
	for _, e := range entries {
		name, header := f.newName(".avro"), manifest.Header{
			FormatVersion: f.meta.FormatVersion, SpecID: spec, Partition: must.Get(f.partitionType(spec)).fields,
			HoldsDeletes: e.Content != manifest.Data,
		}
		w := must.Get(manifest.NewWriter(&file, header, f.uriOf(name), s.ID, s.Sequence))
		must.Succeed(w.Add(&e))
		refs = slices.Insert(refs, 0, must.Get(w.Finish()))
		if s.FirstRowID != nil && !header.HoldsDeletes {
			refs[0].FirstRowID, f.nextRowID = f.nextRowID, f.nextRowID+e.Rows
		}
		put(name)
	}
	name := f.newName(".avro")
	must.Succeed(manifest.WriteList(&file, manifest.ListHeader{FormatVersion: f.meta.FormatVersion}, refs))
	put(name)
	s.ManifestList = f.uriOf(name)
	after, adds, removes, err := f.set.changesTo(f.Context(), f.definition, s)
	if err == nil {
		f.current, f.set = s, after
	}
	return adds, removes, err
}

// commitOurs also checks that the set which the commit derives is the one that a reader finds.
func (f *filesFixture) commitOurs(adds, removes []*table.File) written {
	f.Helper()
	s := f.nextSnapshot()
	c := &table.Commit{Adds: changesOf(adds, true), Removes: changesOf(removes, true)}
	result := must.Get(f.set.write(f.Context(), f.definition, c, s))
	s.ManifestList, f.nextRowID = result.ManifestList, f.nextRowID+result.AddedRows
	f.current, f.set = s, result.After
	fresh := must.Get(readFiles(f.Context(), f.definition, f.pool, s))
	defer fresh.Close()
	arrowtest.Equal(f, describeFiles(f.set), describeFiles(fresh))
	return result
}

func allFilesOf(set *fileSet) (files []*table.File) {
	must.Succeed(set.Listed.Then(set.Files).Each(func(file *table.File) error {
		files = append(files, file)
		return nil
	}))
	return files
}

func (f *filesFixture) newDeleteWriter() table.DeleteWriter {
	return f.fileFormat().NewDeleteWriter(func(name string) (blob.Writer, error) {
		return f.store.Create(f.Context(), name)
	})
}

func describeFiles(set *fileSet) (described []string) {
	for _, file := range allFilesOf(set) {
		described = append(described, fmt.Sprintf("%q %d %d %d %s %d %q", file.ID(), file.Size, file.Rows(), file.Spec,
			file.Partition, file.DeletedRows(), must.Get(file.Details())))
	}
	return described
}

// ourFile describes an entry as a commit of ours would get it.
func (f *filesFixture) ourFile(spec int, e manifest.Entry) *table.File {
	file := must.Get(f.partitionType(spec)).fileOf(&e)
	file.SetDetails(table.Details{Stats: e.Pack()})
	return &file
}

func (f *filesFixture) deletedIn(file *table.File) []uint64 {
	if file.Deletes == nil {
		return nil
	}
	return must.Get(file.Deletes.Read(f.Context(), f.store)).ToArray()
}
