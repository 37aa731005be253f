package delta

import (
	"path/filepath"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

func TestTablesOfOtherWriters(t *testing.T) {
	archives := must.Get(filepath.Glob("../../../../shared/public/delta/*.tar.gz"))
	if len(archives) == 0 {
		t.Skip("the Delta project's test tables are not in ../shared/public/delta")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			f, want := unpack(t, archive)
			f.head = must.Get(f.load(table.At{}))
			var rows int64
			for _, file := range f.head.Files {
				rows += f.checkFile(file)
			}
			if err := f.head.checkWritable(); rows != want || err != nil {
				t.Errorf("%d rows, want %d; %v", rows, want, err)
			}
			var replayed *Snapshot
			for version := range f.head.Version + 1 {
				replayed = must.Get(replayed.Advance(must.Get(ReadCommit(t.Context(), f.store, version))))
			}
			arrowtest.EqualUnordered(t, identities(f.head), identities(replayed))
			f.commit(&Commit{})
			f.checkpoint()
			arrowtest.Equal(t, identities(must.Get(f.load(table.At{}))), identities(f.head))
		})
	}
}

func identities(s *Snapshot) (ids []string) {
	for _, file := range s.Files {
		ids = append(ids, file.ID()+table.EncodePartition(file.PartitionValues())+must.Get(file.Details()).Stats)
	}
	return ids
}

// checkFile holds the log against the footer of a file, and returns its live rows.
func (f *fixture) checkFile(file *table.File) int64 {
	name := must.Get(resolvePath(f.store, file.Path))
	summary := must.Get(parquet.Open(blob.FromBytes([]byte(f.read(name))), name)).Summarize()
	for _, field := range f.head.Schema.Fields() {
		must.Get(definition{}.ParsePartitionValue(file.PartitionValues()[field.PhysicalPath[0]], field.Type))
		for _, column := range summary.Columns {
			if strings.Join(column.Path, ".") != strings.Join(field.PhysicalPath, ".") {
				continue
			}
			for _, v := range []value.Value{column.Bounds.Min, column.Bounds.Max} {
				if bounds := statsOf(file).Bounds(field); v != nil && !encloses(bounds, v) {
					f.Errorf("%s: %s has %v, outside %v", name, field.Path, v, bounds)
				}
			}
		}
	}
	if file.Deletes != nil {
		return summary.Rows - int64(must.Get(file.Deletes.Read(f.Context(), f.store)).GetCardinality())
	}
	return summary.Rows
}

// unpack returns the table in an archive, and how many rows are listed for it.
func unpack(t *testing.T, archive string) (f *fixture, rows int64) {
	listed := blobtest.Unpack(t, archive, "expected")
	for _, name := range listed.Names() {
		if strings.HasSuffix(name, ".parquet") {
			rows += must.Get(parquet.Open(must.Get(listed.Open(t.Context(), name, blob.UnknownSize)), name)).Rows()
		}
	}
	return &fixture{
		TB: t, store: blobtest.Unpack(t, archive, "table"), pool: must.Get(memlimit.NewPool(memlimit.Limits{})),
	}, rows
}
