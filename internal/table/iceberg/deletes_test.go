package iceberg

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

// modelFile is a data file with the JSON of each row's fields by id, and the rows that are deleted so far.
type modelFile struct {
	place
	rows    []map[int64]string
	deleted map[uint64]bool
}

// deletesModel applies each delete as it is committed, where a reader must work it out from sequence numbers.
type deletesModel struct {
	*filesFixture
	random *rand.Rand
	files  map[string]*modelFile
}

func (m *deletesModel) somePlace() place {
	if spec := m.random.IntN(3); spec > 0 {
		return place{spec, []string{"", "a"}[m.random.IntN(2)]}
	}
	return place{}
}

func (m *deletesModel) someRows(at place, count int, ids []int64) (rows []map[int64]string, e manifest.Entry) {
	choose := func(choices ...string) string { return choices[m.random.IntN(len(choices))] }
	low, lists := m.random.IntN(3)*4, map[int64]string{}
	for range count {
		row := map[int64]string{1: fmt.Sprint(low + m.random.IntN(5)), 2: "null"}
		row[5] = choose("null", `{"n":1}`, `{"n":2}`)
		if m.random.IntN(12) == 0 {
			row[1] = "null"
		}
		if slices.Contains(ids, 2) {
			row[2] = choose("null", `""`, `"x"`)
		}
		for id, text := range row {
			if id == 5 && text == "null" {
				text = choose("null", `{"n":null}`)
			}
			lists[id] += "," + text
		}
		rows = append(rows, row)
	}
	for id, list := range lists {
		lists[id] = "[" + list[1:] + "]"
	}
	fields, columns := m.keyed(ids, lists)
	return rows, m.writeParquet(at, fields, columns...)
}

func (m *deletesModel) someData(at place) manifest.Entry {
	rows, e := m.someRows(at, 12, [][]int64{{1, 2, 5}, {5, 1}}[m.random.IntN(2)])
	m.files[e.Path] = &modelFile{at, rows, map[uint64]bool{}}
	return e
}

func (m *deletesModel) theirEquality() {
	at, ids := m.somePlace(), [][]int64{{1}, {2, 1}, {1, 2}, {5, 1}}[m.random.IntN(4)]
	keys, e := m.someRows(at, 2, ids)
	e.Content, e.EqualityIDs = manifest.EqualityDeletes, ids
	for _, file := range m.files {
		for position, row := range file.rows {
			isRow := func(key map[int64]string) bool {
				return !slices.ContainsFunc(ids, func(id int64) bool { return key[id] != row[id] })
			}
			if (at.spec == 0 || at == file.place) && slices.ContainsFunc(keys, isRow) {
				file.deleted[uint64(position)] = true
			}
		}
	}
	_, _, err := m.commitTheirs(at.spec, e, m.someData(at)) // it spares the data of its own commit
	must.Succeed(err)
}

func (m *deletesModel) theirPositions() {
	at := m.somePlace()
	data := m.someData(at) // it applies to the data of its own commit
	var paths, positions []string
	for _, path := range slices.Sorted(maps.Keys(m.files)) {
		if file := m.files[path]; file.place == at && (path == data.Path || m.random.IntN(2) == 0) {
			position := m.random.IntN(len(file.rows))
			file.deleted[uint64(position)] = true
			paths = append(paths, fmt.Sprintf("%q,%[1]q", path)) // a position may repeat
			positions = append(positions, fmt.Sprintf("%d,%[1]d", position))
		}
	}
	e := m.writeParquet(at, positionColumns(), arrowtest.Array(m, "string", "["+strings.Join(paths, ",")+"]"),
		arrowtest.Array(m, "int64", "["+strings.Join(positions, ",")+"]"))
	e.Content = manifest.PositionDeletes
	if len(paths) == 1 {
		e.Lower = e.Lower.With(filePathField, []byte(data.Path))
		e.Upper = e.Lower
	}
	_, _, err := m.commitTheirs(at.spec, e, data)
	must.Succeed(err)
}

func (m *deletesModel) ours() {
	var adds, removes []*table.File
	writer := m.newDeleteWriter()
	for _, file := range allFilesOf(m.set) {
		switch m.random.IntN(6) {
		case 0:
			removes = append(removes, file)
			delete(m.files, file.Path)
		case 1, 2:
			deleted := roaring64.BitmapOf(append(m.deletedIn(file), m.random.Uint64N(uint64(file.Rows())))...)
			for _, position := range deleted.ToArray() {
				m.files[file.Path].deleted[position] = true
			}
			adds, removes = append(adds, must.Get(writer.Mark(file, file.Rows(), deleted))), append(removes, file)
		}
	}
	must.Succeed(writer.Close())
	at := m.somePlace()
	m.commitOurs(append(adds, m.ourFile(at.spec, m.someData(at))), removes)
	needed := map[string]bool{}
	for _, file := range allFilesOf(m.set) {
		if file.Deletes == nil {
			continue
		}
		for _, path := range file.Deletes.Paths() {
			needed[path] = true
		}
	}
	for _, loaded := range m.set.manifests {
		for _, file := range loaded.deletes {
			if !needed[file.Path] {
				m.Errorf("%s applies to no file, but is kept", file.Path)
			}
		}
	}
}

func (m *deletesModel) check() {
	if len(allFilesOf(m.set)) != len(m.files) {
		m.Fatalf("there are %d files, not %d", len(allFilesOf(m.set)), len(m.files))
	}
	for _, file := range allFilesOf(m.set) {
		got, want := m.deletedIn(file), slices.Sorted(maps.Keys(m.files[file.Path].deleted))
		if !slices.Equal(got, want) || file.DeletedRows() >= 0 && file.DeletedRows() != int64(len(want)) {
			m.Fatalf("%s has lost the %d rows %v, not %v", file.Path, file.DeletedRows(), got, want)
		}
	}
}

func TestDeletesOfEveryKindAgreeWithAModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &deletesModel{newFilesFixture(t, 2, 0), rand.New(rand.NewPCG(seed, 0)), map[string]*modelFile{}}
			m.meta.Properties["commit.manifest-merge.enabled"] = fmt.Sprint(seed%3 > 0) // many are read lazily
			steps := []func(){m.ours, m.theirEquality, m.theirPositions}
			for step := range 24 {
				if step == 12 && seed%2 == 0 {
					m.meta.FormatVersion, steps = 3, steps[:2]
					m.ours()
				}
				steps[m.random.IntN(len(steps))]()
				m.check()
			}
		})
	}
}

func TestEqualityDeletesThatDoNotFitInMemorySpill(t *testing.T) {
	const rows = 100_000
	f := newFilesFixture(t, 2, 8<<20)
	fields := []arrow.Field{reservedField("id", 1, arrow.PrimitiveTypes.Int64, true)}
	multiples := func(of int64, content manifest.Content) manifest.Entry {
		ids := make([]int64, rows)
		for i := range ids {
			ids[i] = int64(i) * of
		}
		e := f.writeParquet(place{}, fields, batch.Int64s(ids))
		e.Content, e.EqualityIDs = content, []int64{1}
		return e
	}
	for _, deleted := range []int64{2, 3} {
		_, _, err := f.commitTheirs(0, multiples(1, manifest.Data))
		must.Succeed(err)
		adds, removes, err := f.commitTheirs(0, multiples(deleted, manifest.EqualityDeletes))
		if err != nil || len(adds) != len(f.set.Files) || len(removes) != len(adds) {
			t.Fatalf("the deletes add %d files and remove %d: %v", len(adds), len(removes), err)
		}
	}
	for i, file := range f.set.Files {
		var want []uint64
		for id := range uint64(rows) {
			if id%3 == 0 || id%2 == 0 && i == 0 {
				want = append(want, id)
			}
		}
		if !slices.Equal(f.deletedIn(file), want) {
			t.Errorf("file %d has lost other rows", i)
		}
	}
	if f.pool.Spilled() == 0 || f.pool.Peak() > f.pool.Size()/4 {
		t.Errorf("%d bytes were spilled, and %d held", f.pool.Spilled(), f.pool.Peak())
	}
}

func TestWhatCannotBeReadIsRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*manifest.Entry){
		"the ORC file":  func(e *manifest.Entry) { e.Format = "orc" },
		"the AVRO file": func(e *manifest.Entry) { e.Format, e.Content = "AVRO", manifest.PositionDeletes },
		"is encrypted":  func(e *manifest.Entry) { e.KeyMetadata = []byte{1} },
	} {
		f, e := newFilesFixture(t, 2, 0), manifest.NewEntry()
		e.Path, e.Format = "/t/file", manifest.Parquet
		change(&e)
		_, _, err := f.commitTheirs(0, e)
		must.Fail(t, err, errs.Unsupported, want, e.Path)
	}
}

func TestDamagedDeletesAreNamed(t *testing.T) {
	for _, formatVersion := range []int{2, 3} {
		f := newFilesFixture(t, formatVersion, 0)
		fields, columns := f.keyed([]int64{1}, map[int64]string{1: "[1,2,3]"})
		f.commitOurs([]*table.File{f.ourFile(0, f.writeParquet(place{}, fields, columns...))}, nil)
		writer := f.newDeleteWriter()
		marked := must.Get(writer.Mark(f.set.Files[0], 3, roaring64.BitmapOf(3)))
		must.Succeed(writer.Close())
		f.commitOurs([]*table.File{marked}, f.set.Files)
		deletes := f.set.Files[0].Deletes
		_, err := deletes.Read(t.Context(), f.store)
		must.Fail(t, err, errs.Data, "position 3", marked.Path)
		name := must.Get(f.log.Resolve(deletes.Paths()[0]))
		if !f.fileFormat().IsOurDeleteFile(name) {
			t.Errorf("%s is not known as ours", name)
		}
		must.Succeed(f.store.Put(t.Context(), name, strings.NewReader(strings.Repeat("?", 500))))
		_, err = deletes.Read(t.Context(), f.store)
		must.Fail(t, err, errs.Data, name)
		must.Succeed(f.store.Delete(t.Context(), name))
		_, err = deletes.Read(t.Context(), f.store)
		must.Fail(t, err, errs.Data, name, "does not exist")
	}
}
