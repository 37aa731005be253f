package guarantees

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// Every value of the person who is to be erased has this in it, and no other value has. It sorts last, so that it is
// in the statistics.
const secret = "zzsecret"

const people = "id string, city string, email string, note string"

// person returns a row. Its note is from a few, and so is kept in a dictionary.
func person(number int, city string) string {
	return fmt.Sprintf(`["p%03d",%q,"p%03[1]d@example.com","note %[3]d"]`, number, city, number%3)
}

func victim(city, email string) string {
	return fmt.Sprintf(`["%s",%q,"%[1]s@%[3]s","%[1]s note"]`, secret, city, email)
}

func upsertPeople(settings storage.Settings, rows ...string) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		request := d.Request(people, rows...)
		request.Settings = settings
		_, err := exec.Merge(ctx, d.Dataset, request)
		return err
	}
}

// town makes a table in which the victim has moved twice and changed address, and nothing was ever vacuumed.
func town(t *testing.T, l layout) *blobtest.Memory {
	settings := l.settings("city")
	rows := []string{victim("a", "old")}
	for number := range 60 {
		rows = append(rows, person(number, []string{"a", "b", "c"}[number/20]))
	}
	disk := after(t, blobtest.NewMemory(), upsertPeople(settings, rows...), createIndex,
		upsertPeople(settings, victim(secret+"ville", "old")),
		upsertPeople(settings, victim("b", "new"), person(21, "b"), person(22, "b")),
		upsertPeople(settings, person(41, "c")),
		edit(plan.Edit{Action: plan.Update, Set: []plan.Assignment{{Column: "id", Value: "id"}}, Where: byEmail}, ""))
	for _, leftover := range byFormat(l.format, []string{
		"city=a/part-00000-8d3c1f0a-52be-4c11-9d6e-000000000001-mi.parquet",
		"city=a/part-00000-8d3c1f0a-52be-4c11-9d6e-000000000002-c000.snappy.parquet",
		"_delta_log/_commit_8d3c1f0a-52be-4c11-9d6e-000000000003.json.tmp",
		"_delta_log/00000000000000000001.crc",
	}, []string{
		"data/city=a/part-00000-8d3c1f0a-52be-4c11-9d6e-000000000001-mi.parquet",
		"data/city=a/00000-0-8d3c1f0a-52be-4c11-9d6e-000000000002-0-00001.parquet",
		"metadata/8d3c1f0a-52be-4c11-9d6e-000000000003-m0.avro",
	}) {
		must.Succeed(disk.Put(t.Context(), leftover, strings.NewReader(secret)))
	}
	return disk
}

const byEmail = "email = '" + secret + "@new'"

// holders returns the files that have the secret in their names, their bytes or their decompressed pages or blocks.
// Pages are read by another library.
func holders(t *testing.T, disk *blobtest.Memory) (found []string) {
	for _, name := range disk.Names() {
		data := must.Get(blob.ReadFile(t.Context(), disk, name, 1<<30))
		text := slices.Concat([]byte(name), data)
		if bytes.HasSuffix(data, []byte("PAR1")) {
			text = append(text, pagesOf(data)...)
		}
		if bytes.HasPrefix(data, []byte("Obj\x01")) {
			text = append(text, blocksOf(data)...)
		}
		if bytes.Contains(text, []byte(secret)) {
			found = append(found, name)
		}
	}
	return found
}

func pagesOf(data []byte) (contents []byte) {
	reader := must.Get(file.NewParquetReader(bytes.NewReader(data)))
	for group := range reader.NumRowGroups() {
		for column := range reader.RowGroup(group).NumColumns() {
			pages := must.Get(reader.RowGroup(group).GetColumnPageReader(column))
			for pages.Next() {
				contents = append(contents, pages.Page().Data()...)
			}
			must.Succeed(pages.Err())
		}
	}
	return contents
}

// blocksOf inflates the blocks of an Avro file. Each follows the file's marker, a count of records and its own size.
func blocksOf(data []byte) (contents []byte) {
	const markerSize = 16
	blocks := bytes.Split(data, data[len(data)-markerSize:])
	for _, block := range blocks[1 : len(blocks)-1] {
		rest := bytes.NewReader(block)
		must.Get(binary.ReadVarint(rest))
		must.Get(binary.ReadVarint(rest))
		contents = append(contents, must.Get(io.ReadAll(flate.NewReader(rest)))...)
	}
	return contents
}

func checkErased(t *testing.T, disk *blobtest.Memory, rows string) error {
	if left := holders(t, disk); left != nil {
		return fmt.Errorf("the values are still in %q", left)
	}
	if got := contents(t, disk); got != rows {
		return fmt.Errorf("the rows are %s, want %s", got, rows)
	}
	return verify(t.Context(), datasettest.On(t, disk))
}

func purgeKeys(column, value string) command {
	return func(ctx context.Context, d *datasettest.Dataset) error {
		request := d.Request(column+" string", fmt.Sprintf("[%q]", value))
		request.On, request.Edit = []string{column}, &plan.Edit{Action: plan.Delete, Purge: true, Force: true}
		_, err := exec.Merge(ctx, d.Dataset, request)
		return err
	}
}

var bothModes = []storage.WriteMode{storage.Rewrite, storage.DeletionVectors}

var purgedLayouts = []layout{
	{storage.Delta, storage.Rewrite}, {storage.Delta, storage.DeletionVectors},
	{storage.Iceberg, storage.DeletionVectors}, {storage.IcebergV3, storage.Rewrite},
}

func TestAPurgeLeavesNoByteOfTheRows(t *testing.T) {
	for _, l := range purgedLayouts {
		before := town(t, l)
		all := strings.Join(holders(t, before), " ")
		ofLog := byFormat(l.format, []string{"_change_data/", "02.json", "04.json"}, []string{"-mi.avro"})
		for _, kind := range append(ofLog, ".seg", "city=a/", "ville/") {
			if !strings.Contains(all, kind) {
				t.Fatalf("the search finds nothing in %s, only in %s", kind, all)
			}
		}
		rows := contents(t, after(t, before, deleteRows(byEmail)))
		for name, erase := range map[string]command{
			"by condition":            purge(byEmail),
			"by key":                  purgeKeys("id", secret),
			"by another column":       purgeKeys("email", secret+"@new"),
			"after a delete":          inTurn(deleteRows(byEmail), purge(byEmail)),
			"after a delete, by key":  inTurn(deleteRows(byEmail), vacuum, purgeKeys("id", secret)),
			"after a compact":         inTurn(compact(), purge(byEmail)),
			"after a checkpoint":      inTurn(append(slices.Repeat([]command{touch}, 8), purge(byEmail))...),
			"followed by other edits": inTurn(purge(byEmail), touch, compact(), vacuum),
		} {
			t.Run(name+"/"+l.String(), func(t *testing.T) {
				t.Parallel()
				if err := checkErased(t, after(t, before, erase), rows); err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}

// touch makes a version with the same rows.
var touch = upsertPeople(storage.Settings{}, person(42, "c"))

func TestAPurgeRewritesOnlyTheFilesThatHeldTheRows(t *testing.T) {
	for _, l := range purgedLayouts {
		before := after(t, town(t, l), vacuum)
		purged := after(t, before, purge(byEmail))
		ofOthers := func(disk *blobtest.Memory) []string {
			return slices.DeleteFunc(disk.Names(), func(name string) bool {
				return !table.IsOurFile(name) || !strings.Contains(name, "city=c/")
			})
		}
		if was, is := ofOthers(before), ofOthers(purged); len(was) == 0 || !slices.Equal(was, is) {
			t.Errorf("in %s, %q became %q", l, was, is)
		}
	}
}

func TestAPurgeCanBeRunAgainAfterAMishapAtEveryCall(t *testing.T) {
	// A purge makes many calls, so each layout has one kind of mishap.
	for l, m := range map[layout]mishap{
		{storage.Delta, storage.Rewrite}:           {fault: blobtest.CrashAfter},
		{storage.Delta, storage.DeletionVectors}:   {fault: blobtest.FailOnce},
		{storage.Iceberg, storage.DeletionVectors}: {fault: blobtest.CrashAfter},
	} {
		t.Run(l.String(), func(t *testing.T) {
			t.Parallel()
			before, recovered := town(t, l), map[string]bool{}
			oldRows, newRows := contents(t, before), contents(t, after(t, before, deleteRows(byEmail)))
			for n, reached := 0, true; reached; n++ {
				w := wreck{disk: before.Clone()}
				reached, w.err = m.strike(t, purge(byEmail), w.disk, n)
				if recovered[w.shape()] {
					continue
				}
				recovered[w.shape()] = true
				disk := w.disk
				if w.err != nil {
					disk = disk.CrashClone(rand.New(rand.NewPCG(uint64(n), 0)))
					if rows := contents(t, disk); rows != oldRows && rows != newRows {
						t.Fatalf("call %d left the rows %s", n, rows)
					}
					disk = after(t, disk, purge(byEmail), updateIndex) // segments are not synced
				}
				if err := checkErased(t, disk, newRows); err != nil {
					t.Fatalf("call %d, which gave the error %v: %v", n, w.err, err)
				}
			}
		})
	}
}

func TestARestoreAtAnyCallDoesNotUndoAPurge(t *testing.T) {
	for _, format := range []storage.TableFormat{storage.Delta, storage.Iceberg} {
		before, restore := town(t, layout{format, storage.Rewrite}), restoreTo(firstVersion(format)+2)
		for n, reached := 0, true; reached; n += 3 {
			disk := before.Clone()
			store := blobtest.BeforeCall(disk, n, func() {
				_ = restore(t.Context(), datasettest.On(t, disk)) // it fails once the files are gone
			})
			if err := purge(byEmail)(t.Context(), datasettest.On(t, store)); err != nil || holders(t, disk) != nil {
				t.Fatalf("%s, call %d: the error %v, and the values in %q", format, n, err, holders(t, disk))
			}
			reached = store.Fired()
		}
	}
}

func TestAPurgeTakesOnlyItsOwnTombstones(t *testing.T) {
	apply := func(events ...string) command {
		return func(ctx context.Context, d *datasettest.Dataset) error {
			request := d.Request("op string, lsn int64, id string, email string", events...)
			request.Log = &plan.ChangeLog{OpColumn: "op", SequenceBy: []string{"lsn"}}
			_, err := exec.Merge(ctx, d.Dataset, request)
			return err
		}
	}
	others := apply(`["I",1,"a","a@x"]`, `["I",2,"b","b@x"]`, `["I",3,"`+secret+`","`+secret+`@new"]`)
	for name, deletes := range map[string]command{
		"in one file":  apply(`["D",5,"b",null]`, `["D",6,"`+secret+`",null]`),
		"in two files": inTurn(apply(`["D",5,"b",null]`), apply(`["D",6,"`+secret+`",null]`)),
	} {
		before := after(t, blobtest.NewMemory(), others, deletes)
		if !strings.Contains(strings.Join(holders(t, before), " "), table.StateFolder) {
			t.Fatal("no tombstone has the key")
		}
		for _, erase := range []command{purge(byEmail), purge("id = '" + secret + "'"), purgeKeys("id", secret)} {
			late := apply(`["U",4,"b","late@x"]`)
			if err := checkErased(t, after(t, before, erase, late), contents(t, before)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
