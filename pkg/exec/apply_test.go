package exec_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/tombstones"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/progresstest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// replayTest is a dataset beside the model of it.
type replayTest struct {
	*testing.T
	dataset *storage.Dataset
	heard   progresstest.Recorder
	model   replayModel
}

var replayModels = map[string]replayModel{
	"latest": {}, "soft": {soft: true}, "history": {history: true}, "tracked": {history: true, tracked: "a"},
}

func newReplayTest(t *testing.T, model replayModel, settings storage.Settings, limits memlimit.Limits) *replayTest {
	r := &replayTest{T: t, model: model}
	r.model.current = map[int]*modelRow{}
	r.dataset = openStore(t, blobtest.NewMemory(), storage.Options{Limits: limits, Observer: &r.heard})
	merge(t, r.dataset, plan.Request{
		On: []string{"id"}, Source: rowsOf(t, "id int64, a int64, b string, lsn string", ""),
		Settings: settings,
	})
	return r
}

func (r *replayTest) request(events string) plan.Request {
	request := plan.Request{
		Source: plan.Source{Paths: []string{"-"}, Stdin: strings.NewReader(events), Format: "jsonl"},
		Log:    &plan.ChangeLog{OpColumn: "op", SequenceBy: []string{"lsn"}},
		Retry:  &plan.Retry{Retries: 1000, Timeout: time.Minute},
	}
	if r.model.soft {
		request.Log.SoftDelete = "gone"
	}
	if r.model.history {
		request.SCD2, request.Track = true, strings.Fields(r.model.tracked)
		request.SCD2Columns = []string{"valid_from", "valid_to", "is_current"}
	}
	return request
}

func (r *replayTest) apply(events string) *exec.Result {
	r.Helper()
	result, err := exec.Apply(r.Context(), r.dataset, r.request(events))
	if err != nil {
		r.Fatal(err)
	}
	return result
}

func (r *replayTest) isWarned() bool {
	return strings.Contains(strings.Join(r.heard.Warnings(), "\n"), "could not be placed exactly")
}

func (r *replayTest) expectReplayOf(log []change) {
	r.Helper()
	for _, c := range log {
		r.model.apply(c)
	}
	rows, err := r.dataset.Scan(r.Context(), storage.ScanOptions{Columns: r.model.columns()})
	arrowtest.EqualUnordered(r, drain(r, rows, err), r.model.rows())
	if report, err := r.dataset.Verify(r.Context()); err != nil {
		r.Fatal(report, err)
	}
}

func TestApplyEqualsAReplayInAnyOrder(t *testing.T) {
	for name, model := range replayModels {
		for seed := range uint64(24) {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 13))
				shape := logShape{partial: seed%4 != 0, moves: seed%3 == 0, truncates: random.IntN(2) == 0}
				limits := memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize, BatchSize: 1 + random.IntN(12)}
				settings := storage.Settings{TableFormat: formatOf(seed / 4), WriteMode: writeModes[random.IntN(2)]}
				r := newReplayTest(t, model, settings, limits)
				log, inOrder := randomLog(random, shape, 2+random.IntN(8), 10+random.IntN(60)), random.IntN(3) == 0
				batches := deliver(random, log, 1+random.IntN(10), inOrder)
				for _, events := range batches {
					r.apply(events)
				}
				if r.isWarned() {
					if inOrder || !shape.moves || !shape.partial {
						t.Fatal("a warning without a cause:", r.heard.Warnings())
					}
					return
				}
				r.expectReplayOf(log)
				if again := r.apply(batches[random.IntN(len(batches))]); again.Changed() || r.isWarned() {
					t.Errorf("a batch that came again did %+v, and warned of %v", again, r.heard.Warnings())
				}
			})
		}
	}
}

// The log is long enough for the sort to spill and to be divided between workers.
func TestApplySpills(t *testing.T) {
	for name, shape := range map[string]logShape{"latest": {}, "tracked": {partial: true, moves: true}} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 13))
			limits := memlimit.Limits{MemPoolSize: 12 << 20, Threads: 2}
			r := newReplayTest(t, replayModels[name], storage.Settings{WriteMode: storage.Rewrite}, limits)
			log := randomLog(random, shape, 5000, 115_000)
			r.apply(deliver(random, log[:5000], 1, true)[0])
			if result := r.apply(deliver(random, log[5000:], 1, true)[0]); result.SpillBytes == 0 {
				t.Error("nothing was spilled")
			}
			r.expectReplayOf(log)
		})
	}
}

func TestRacingAppliesEqualAReplay(t *testing.T) {
	racingFormats := map[string]storage.TableFormat{"soft": storage.Iceberg, "tracked": storage.IcebergV3}
	for name, model := range replayModels {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(2, 13))
			settings := storage.Settings{TableFormat: racingFormats[name], WriteMode: storage.DeletionVectors}
			r := newReplayTest(t, model, settings, memlimit.Limits{})
			log := randomLog(random, logShape{partial: true, truncates: true}, 12, 60)
			var writers sync.WaitGroup
			for _, events := range deliver(random, log, 12, false) {
				writers.Go(func() {
					if _, err := exec.Apply(t.Context(), r.dataset, r.request(events)); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			r.expectReplayOf(log)
		})
	}
}

// beforeCommit runs a rival once, when a merge is about to commit.
type beforeCommit struct {
	progresstest.Recorder
	once  sync.Once
	rival func()
}

func (b *beforeCommit) Phase(name string, _ int64) {
	if name == "committing" {
		b.once.Do(b.rival)
	}
}

// A delete of a key that has no row changes no file, so only the tombstones can show the conflict.
func TestAnInsertLosesToARacingTombstone(t *testing.T) {
	r := newReplayTest(t, replayModel{}, storage.Settings{WriteMode: storage.Rewrite}, memlimit.Limits{})
	r.apply(`{"op":"I","id":1,"a":1,"b":"x","lsn":"0/1"}`)
	racing := &beforeCommit{rival: func() { r.apply(`{"op":"D","id":7,"lsn":"0/9"}`) }}
	dataset := openStore(t, storeOf(r.dataset), storage.Options{Observer: racing})
	result := must.Get(exec.Apply(t.Context(), dataset, r.request(`{"op":"I","id":7,"a":1,"b":"x","lsn":"0/5"}`)))
	if result.Attempts != 2 || result.TooOld != 1 {
		t.Errorf("%+v", result)
	}
	expectRows(t, r.dataset, `[1,1,"x","0/1"]`)
}

func TestACutLineIsNotApplied(t *testing.T) {
	r := newReplayTest(t, replayModel{}, storage.Settings{WriteMode: storage.Rewrite}, memlimit.Limits{})
	request := r.request("op,lsn,id,a,b\n" + strings.Repeat("I,0/1,1,1,whole\n", 300) + "I,0/2,2,1,wh")
	request.Source.Format = "csv"
	if _, err := exec.Apply(t.Context(), r.dataset, request); errs.KindOf(err) != errs.Data {
		t.Errorf("the error is %v", err)
	}
	expectRows(t, r.dataset, "")
}

func TestALateEventSetsAColumnThatWasAddedSince(t *testing.T) {
	r := newReplayTest(t, replayModel{}, storage.Settings{WriteMode: storage.Rewrite}, memlimit.Limits{})
	for _, events := range []string{
		`{"op":"U","id":1,"a":3,"lsn":"0/30"} {"op":"U","id":2,"a":3,"b":"x","lsn":"0/31"}`,
		`{"op":"I","id":3,"a":1,"b":"x","c":"first","lsn":"0/5"}`,
		`{"op":"U","id":1,"c":"newer","lsn":"0/20"} {"op":"I","id":2,"a":1,"b":"y","c":"late","lsn":"0/6"}`,
		`{"op":"I","id":1,"a":1,"b":"x","c":"older","lsn":"0/10"} {"op":"U","id":3,"c":"older","lsn":"0/4"}`,
	} {
		request := r.request(events)
		request.NewColumns = plan.NewColumnsAdd
		merge(t, r.dataset, request)
	}
	expectRows(t, r.dataset, `[1,3,"x","0/30","newer"] [2,3,"x","0/31","late"] [3,1,"x","0/5","first"]`)
}

// The table gets the column b from whichever batch first has it, so the rows of the earlier ones never had it.
func TestApplyEqualsAReplayWhenAColumnIsAdded(t *testing.T) {
	for name, model := range replayModels {
		for seed := range uint64(16) {
			t.Run(fmt.Sprintf("%s/seed %d", name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 14))
				r := &replayTest{T: t, model: model}
				r.model.current = map[int]*modelRow{}
				r.dataset = openStore(t, blobtest.NewMemory(), storage.Options{})
				merge(t, r.dataset, plan.Request{
					On: []string{"id"}, Source: rowsOf(t, "id int64, a int64, lsn string", ""),
					Settings: storage.Settings{WriteMode: writeModes[seed%2]},
				})
				log := randomLog(random, logShape{partial: true}, 3, 60)
				var without, with []change
				for _, c := range log {
					if _, has := c.values["b"]; !has && random.IntN(4) > 0 {
						without = append(without, c)
					} else {
						with = append(with, c)
					}
				}
				for _, events := range deliver(random, without, 2, false) {
					r.apply(events)
				}
				for _, events := range deliver(random, with, 6, false) {
					request := r.request(events)
					request.NewColumns = plan.NewColumnsAdd
					request.Source.ColumnTypes = map[string]string{"b": "string"}
					merge(t, r.dataset, request)
				}
				r.expectReplayOf(log)
			})
		}
	}
}

func TestTombstonesStayInFewFiles(t *testing.T) {
	r := newReplayTest(t, replayModel{}, storage.Settings{WriteMode: storage.Rewrite}, memlimit.Limits{})
	var inserts strings.Builder
	for id := range 40 {
		event := fmt.Sprintf(`{"op":"D","id":%d,"lsn":"0/9"}`, id)
		must.Get(exec.Analyze(t.Context(), r.dataset, r.request(event), 0))
		r.apply(event)
		fmt.Fprintf(&inserts, `{"op":"I","id":%d,"a":1,"b":"x","lsn":"0/5"}`+"\n", id)
	}
	if result := r.apply(inserts.String()); result.TooOld != 40 || result.Committed {
		t.Errorf("%+v", result)
	}
	pool := must.Get(memlimit.NewPool(memlimit.Limits{}))
	latest := must.Get(formats.Open(t.Context(), storeOf(r.dataset), pool, table.At{}))
	defer latest.Close()
	if files := must.Get(latest.State(t.Context(), tombstones.StateName)).Files; len(files) > 8 {
		t.Errorf("the tombstones are in %d files", len(files))
	}
}
