package exec_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// trackedRow is a row as the protocol has a reader see it.
type trackedRow struct{ v, rowID, version int64 }

// trackedTable is a table (id, v, p, seq) with row tracking, and a model of it.
type trackedTable struct {
	*testing.T
	random  *rand.Rand
	dataset *storage.Dataset
	mode    storage.WriteMode
	// rows is the model, by id. A row that is new has the row id -1 until it has been seen.
	rows    map[int64]trackedRow
	history map[int64]map[int64]trackedRow
	seen    map[int64]bool
	// clock gives each write its own value of v, and its place in the change log.
	clock int64
}

const trackedKeys = 60

func TestRowIDsEqualTheModel(t *testing.T) {
	for seed := range 6 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newTrackedTable(t, seed)
			steps := []func(){
				w.upsert, w.upsert, w.applyLog, w.update, w.delete, w.append, w.race, w.compact, w.restore, w.purge,
				w.alter, w.zOrder,
			}
			w.upsert()
			for range 30 {
				w.check()
				steps[w.random.IntN(len(steps))]()
			}
			w.check()
		})
	}
}

func newTrackedTable(t *testing.T, seed int) *trackedTable {
	foreign := foreignTable{
		features: []string{"rowTracking", "changeDataFeed"},
		fields:   []string{longField("id", ""), longField("v", ""), longField("p", ""), longField("seq", "")},
		properties: map[string]string{
			"delta.enableRowTracking": "true", "delta.enableDeletionVectors": "true", "delta.checkpointInterval": "4",
			"delta.rowTracking.materializedRowIdColumnName":            "_id",
			"delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
			"delta.enableChangeDataFeed":                               fmt.Sprint(seed >= 3),
		},
	}
	switch seed % 3 {
	case 1:
		foreign.partitionBy = []string{"p"}
	case 2:
		foreign.clusterBy, foreign.features = `[["v"]]`, append(foreign.features, "clustering")
	}
	return &trackedTable{
		T: t, random: rand.New(rand.NewPCG(uint64(seed), 16)), mode: writeModes[seed%2],
		dataset: limited(t, foreign.create(t, onDisk(t, t.TempDir())), memlimit.Limits{BatchSize: 7}),
		rows:    map[int64]trackedRow{}, history: map[int64]map[int64]trackedRow{}, seen: map[int64]bool{},
	}
}

// write runs a request that inserts or updates some ids, and does the same to the model.
func (w *trackedTable) write(dataset *storage.Dataset, request plan.Request, ids []int64, v int64) {
	request.Settings.WriteMode = w.mode
	version := merge(w, dataset, request).Version
	for _, id := range ids {
		row, exists := w.rows[id]
		if !exists {
			row.rowID = -1
		}
		w.rows[id] = trackedRow{v, row.rowID, version}
	}
}

func (w *trackedTable) source(ids []int64) (_ plan.Source, v int64) {
	w.clock++
	partitions := make([]int64, len(ids))
	for i := range partitions {
		partitions[i] = w.random.Int64N(2)
	}
	values := slices.Repeat([]int64{w.clock}, len(ids))
	return from(int64Rows(w, "id int64, v int64, p int64, seq int64", ids, values, partitions, values)), w.clock
}

func (w *trackedTable) someIDs() (ids []int64) {
	for _, id := range w.random.Perm(trackedKeys)[:1+w.random.IntN(trackedKeys/2)] {
		ids = append(ids, int64(id))
	}
	return ids
}

func (w *trackedTable) upsertInto(dataset *storage.Dataset) {
	ids := w.someIDs()
	source, v := w.source(ids)
	w.write(dataset, plan.Request{Source: source, On: []string{"id"}}, ids, v)
}

func (w *trackedTable) upsert() { w.upsertInto(w.dataset) }

func (w *trackedTable) applyLog() {
	ids := w.someIDs()
	w.clock++
	var events []string
	for _, id := range ids {
		events = append(events, fmt.Sprintf(`[%d,%d,%d,%[2]d,"u"]`, id, w.clock, w.random.IntN(2)))
	}
	source := from(arrowtest.Batch(w, "id int64, v int64, p int64, seq int64, op string", events...))
	log := &plan.ChangeLog{OpColumn: "op", SequenceBy: []string{"seq"}}
	w.write(w.dataset, plan.Request{Source: source, On: []string{"id"}, Log: log}, ids, w.clock)
}

func (w *trackedTable) appendTo(dataset *storage.Dataset) {
	ids := []int64{1000 + 2*w.clock, 1001 + 2*w.clock}
	source, v := w.source(ids)
	w.write(dataset, appending(source), ids, v)
}

func (w *trackedTable) append() { w.appendTo(w.dataset) }

// race has a writer lose to one that takes the same row ids.
func (w *trackedTable) race() {
	raced := openStore(w, storeOf(w.dataset), storage.Options{Observer: &rival{times: 1, write: w.append}})
	if w.random.IntN(2) == 0 {
		w.upsertInto(raced)
	} else {
		w.appendTo(raced)
	}
}

func (w *trackedTable) someRange() (where string, ids []int64) {
	low := w.random.Int64N(trackedKeys)
	high := low + w.random.Int64N(10)
	for id := range w.rows {
		if low <= id && id <= high {
			ids = append(ids, id)
		}
	}
	return fmt.Sprintf("id between %d and %d", low, high), ids
}

func (w *trackedTable) update() {
	where, ids := w.someRange()
	w.clock++
	set := must.Get(plan.ParseAssignments(fmt.Sprint("v = ", w.clock, oneOf(w.random, "", ", p = id % 2"))))
	w.write(w.dataset, plan.Request{Edit: &plan.Edit{Action: plan.Update, Set: set, Where: where}}, ids, w.clock)
}

func (w *trackedTable) remove(purge bool) {
	where, ids := w.someRange()
	edit := &plan.Edit{Action: plan.Delete, Where: where, Purge: purge, Force: purge}
	w.write(w.dataset, plan.Request{Edit: edit}, nil, 0)
	maps.DeleteFunc(w.rows, func(id int64, _ trackedRow) bool { return slices.Contains(ids, id) })
}

func (w *trackedTable) delete() { w.remove(false) }

func (w *trackedTable) purge() {
	w.remove(true)
	clear(w.history)
}

func (w *trackedTable) compact() {
	must.Get(w.dataset.Compact(w.Context(), storage.CompactOptions{SortBy: oneOf(w.random, nil, []string{"id"})}))
}

func (w *trackedTable) zOrder() {
	must.Get(w.dataset.Compact(w.Context(), storage.CompactOptions{ZOrderBy: []string{"id", "v"}}))
}

func (w *trackedTable) alter() {
	retype := []storage.NamedValue{{Name: "v", Value: oneOf(w.random, "int32", "int64")}}
	options := storage.AlterOptions{Type: retype, Rewrite: true}
	if len(latestOf(w.T, w.dataset).Clustering) == 0 {
		options.PartitionBy = oneOf(w.random, nil, []string{}, []string{"p"})
	}
	must.Get(w.dataset.Alter(w.Context(), options))
}

func (w *trackedTable) restore() {
	version := oneOf(w.random, slices.Sorted(maps.Keys(w.history))...)
	must.Get(w.dataset.Restore(w.Context(), storage.At{Version: &version}))
	w.rows = maps.Clone(w.history[version])
}

func (w *trackedTable) check() {
	latest := latestOf(w.T, w.dataset)
	got := readTracked(w.T, latest)
	for id, row := range w.rows {
		if row.rowID >= 0 {
			continue
		}
		row.rowID = got[id].rowID
		if w.seen[row.rowID] {
			w.Fatalf("the new row %d has the row id %d, which was given before", id, row.rowID)
		}
		w.rows[id], w.seen[row.rowID] = row, true
	}
	if !maps.Equal(got, w.rows) {
		w.Fatalf("version %d has\n%v, want\n%v", latest.Snapshot.Version, got, w.rows)
	}
	w.history[latest.Snapshot.Version] = got
}

// readTracked works the ids out from the log's entries and the plain files, whose first columns are id and v.
func readTracked(t *testing.T, of *table.Table) map[int64]trackedRow {
	rows, taken := map[int64]trackedRow{}, map[int64]bool{}
	for _, entry := range of.Files() {
		var logged struct{ BaseRowID, DefaultRowCommitVersion *int64 }
		rest := strings.TrimPrefix(must.Get(entry.Details()).Rest, ",")
		must.Succeed(json.Unmarshal([]byte("{"+rest+"}"), &logged))
		deleted := must.Get(of.Deleted(t.Context(), entry))
		for place, stored := range readPlain(t, of, entry) {
			row := trackedRow{*stored[1], *logged.BaseRowID + int64(place), *logged.DefaultRowCommitVersion}
			if taken[row.rowID] {
				t.Fatalf("two files have the fresh row id %d", row.rowID)
			}
			taken[row.rowID] = true
			if rowID := stored[len(stored)-2]; rowID != nil {
				row.rowID = *rowID
			}
			if version := stored[len(stored)-1]; version != nil {
				row.version = *version
			}
			if !deleted.ContainsInt(place) {
				rows[*stored[0]] = row
			}
		}
	}
	return rows
}

func readPlain(t *testing.T, of *table.Table, entry *table.File) (rows [][]*int64) {
	reader := must.Get(of.Store.Open(t.Context(), must.Get(of.Log.Resolve(entry.Path)), blob.UnknownSize))
	defer func() { must.Succeed(reader.Close()) }()
	file := must.Get(parquet.Open(reader, entry.Path))
	columns := make([]int, file.Schema().NumFields())
	for i := range columns {
		columns[i] = i
	}
	cursor := must.Get(file.Cursor(columns, parquet.Within(of.Pool, false)))
	defer cursor.Close()
	for int64(len(rows)) < file.Rows() {
		for _, text := range arrowtest.Rows(must.Get(cursor.Next(1 << 20))) {
			var row []*int64
			must.Succeed(json.Unmarshal([]byte(text), &row))
			rows = append(rows, row)
		}
	}
	return rows
}

// compact copies large row groups, where it encodes small ones again.
func TestRowIDsSurviveCopiedRowGroups(t *testing.T) {
	const rows = 70_000
	w := newTrackedTable(t, 0)
	w.dataset = limited(t, w.dataset, memlimit.Limits{})
	for part := range int64(2) {
		ids := make([]int64, rows)
		for i := range ids {
			ids[i] = part*rows + int64(i)
		}
		source, v := w.source(ids)
		w.write(w.dataset, appending(source), ids, v)
	}
	w.check()
	w.update()
	w.mode = storage.DeletionVectors
	w.delete()
	must.Get(w.dataset.Compact(t.Context(), storage.CompactOptions{}))
	w.check()
	w.mode = storage.Rewrite
	w.update()
	w.check()
}

// A large row group of a Parquet source is copied, and gets a column with the ids of the rows that it replaces.
func TestRowIDsGoToTheCopiedRowsOfASource(t *testing.T) {
	const groupRows = 140_000 // more than a block
	w := newTrackedTable(t, 0)
	w.dataset, w.mode = limited(t, w.dataset, memlimit.Limits{}), storage.DeletionVectors
	folder := t.TempDir()
	for _, groups := range [][]int{{groupRows}, {20_000, groupRows}, {20_000, 20_000}} {
		w.clock++
		var ids []int64
		for _, id := range w.random.Perm(3 * groupRows) {
			ids = append(ids, int64(id))
		}
		var batches []arrow.RecordBatch
		taken := 0
		for _, rows := range groups {
			values := slices.Repeat([]int64{w.clock}, rows)
			columns := [][]int64{ids[taken : taken+rows], values, values, values}
			batches = append(batches, int64Rows(t, "id int64, v int64, p int64, seq int64", columns...))
			taken += rows
		}
		name := fmt.Sprint(w.clock, ".parquet")
		tabletest.WriteParquet(t, storeOf(onDisk(t, folder)), name, batches[0].Schema(), batches...)
		source := plan.Source{Paths: []string{filepath.Join(folder, name)}}
		w.write(w.dataset, plan.Request{Source: source, On: []string{"id"}}, ids[:taken], w.clock)
		w.check()
	}
}
