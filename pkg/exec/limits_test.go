package exec_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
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

var smallestPool = memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize}

// shuffled returns rows whose ids repeat, and whose values say in which order they came.
func shuffled(t *testing.T, rows int, keys int64) arrow.RecordBatch {
	random, ids, values := rand.New(rand.NewPCG(1, 2)), make([]int64, rows), make([]int64, rows)
	for i := range ids {
		ids[i], values[i] = random.Int64N(keys), int64(i)
	}
	return int64Rows(t, idValue, ids, values)
}

func TestSpillingChangesNoRow(t *testing.T) {
	source := shuffled(t, 200_000, 300_000)
	for _, mode := range writeModes {
		for _, request := range []plan.Request{
			{Dedupe: plan.DedupeFirst, UseIndex: plan.UseIndexAlways},
			with(when("update if source.v % 3 = target.v % 3", "", "delete if id % 2 = 0"),
				func(r *plan.Request) { r.DedupeBy = []string{"v"} }),
		} {
			store := blobtest.NewMemory()
			roomy := openStore(t, store, storage.Options{Limits: memlimit.Limits{MemPoolSize: 1 << 30}})
			merge(t, roomy, plan.Request{Source: from(sequence(t, 0, 150_000, 1, 1)), On: []string{"id"},
				Settings: storage.Settings{WriteMode: mode}})
			must.Get(roomy.CreateIndex(t.Context(), nil))
			tight := openStore(t, store.Clone(), storage.Options{Limits: smallestPool})

			request.Source = from(source)
			unlimited := merge(t, roomy, request)
			request.Source = from(source)
			spilled := merge(t, tight, request)
			if unlimited.SpillBytes != 0 || spilled.SpillBytes < 1<<20 ||
				spilled.PeakPoolBytes > memlimit.MinMemPoolSize || countsOf(spilled) != countsOf(unlimited) {
				t.Fatalf("got %+v in the smallest pool, and %+v in a large one", spilled, unlimited)
			}
			arrowtest.EqualUnordered(t, scan(t, tight), scan(t, roomy))
		}
	}
}

func TestOneHotKeyOnEitherSide(t *testing.T) {
	const rows = 300_000
	dataset := limited(t, inMemory(t), smallestPool)
	merge(t, dataset, plan.Request{Source: from(sequence(t, 0, rows, 1, 7)), On: []string{"id"}})
	request := when("update set id = target.id + source.id if source.id > 0", "", "")
	request.Source, request.On, request.Dedupe = from(sequence(t, 0, rows+1, 1, 7)), []string{"v"}, plan.DedupeLast
	if result := merge(t, dataset, request); countsOf(result) != fmt.Sprint(0, rows, 0, rows) {
		t.Fatalf("got %+v", result)
	}
	if n := must.Get(dataset.Count(t.Context(), storage.ScanOptions{Where: fmt.Sprint("id >= ", rows)})); n != rows {
		t.Fatalf("%d rows were updated by the last duplicate", n)
	}
}

func TestWideUpdatesOutgrowTheirWindow(t *testing.T) {
	const rows, width = 100, 200 << 10
	wide := func(letter string) plan.Source {
		ids := shuffled(t, rows*20, rows).Column(0)
		text := batch.Repeat(arrow.BinaryTypes.String, strings.Repeat(letter, width), rows/10)
		var batches []arrow.RecordBatch
		for low := int64(0); low < 3*rows; low += rows / 10 {
			batches = append(batches, array.NewRecordBatch(arrowtest.Schema(t, "id int64, text string"),
				[]arrow.Array{array.NewSlice(ids, low, low+rows/10), text}, rows/10))
		}
		return from(batches...)
	}
	dataset := limited(t, inMemory(t), smallestPool)
	created := merge(t, dataset, plan.Request{Source: wide("a"), On: []string{"id"}, Dedupe: plan.DedupeFirst})
	updated := merge(t, dataset, plan.Request{Source: wide("b"), Dedupe: plan.DedupeLast,
		WhenMatched: clauses("update set text = source.text || 'c' if changed")})
	if n := must.Get(dataset.Count(t.Context(),
		storage.ScanOptions{Where: "text like 'b%c'"})); n != created.Inserted || updated.Updated != n {
		t.Fatalf("%d rows have the new text after %+v and %+v", n, created, updated)
	}
}

func TestThousandsOfPartitions(t *testing.T) {
	const partitions = 2000
	dataset := limited(t, inMemory(t), smallestPool)
	request := plan.Request{Source: from(sequence(t, 0, partitions, 1, 0)), On: []string{"id"},
		Settings: storage.Settings{PartitionBy: []string{"id"}}}
	created := merge(t, dataset, request)
	request.Source = from(sequence(t, 0, partitions, 1, 1))
	if updated := merge(t, dataset, request); created.FilesAdded != partitions || updated.Updated != partitions {
		t.Fatalf("got %+v and %+v", created, updated)
	}
}

func TestPastTheTempLimitNothingIsLeft(t *testing.T) {
	store, temp := blobtest.NewMemory(), t.TempDir()
	merge(t, openStore(t, store, storage.Options{}),
		plan.Request{Source: from(sequence(t, 0, 100_000, 1, 0)), On: []string{"id"}})
	before := store.Names()
	// Rising limits make each stage in turn the one that is refused.
	for limit := int64(1 << 20); ; limit += 1 << 20 {
		dataset := openStore(t, store, storage.Options{Limits: memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize,
			MaxTempDirSize: limit, TempDir: temp}})
		_, err := exec.Merge(t.Context(), dataset, plan.Request{Source: from(sequence(t, 50_000, 150_000, 1, 1))})
		if err == nil && limit > 2<<20 {
			return
		}
		must.Fail(t, err, errs.Limit, "--max-temp-dir-size")
		if left := must.Get(os.ReadDir(temp)); len(left) > 0 || !slices.Equal(store.Names(), before) {
			t.Fatalf("left %v in the temp directory and %q in the dataset", left, store.Names())
		}
	}
}

// cancelAt is an observer that cancels a merge when a phase starts.
type cancelAt struct {
	progresstest.Recorder
	phase  string
	cancel context.CancelFunc
}

func (c *cancelAt) Phase(name string, _ int64) {
	if name == c.phase {
		c.cancel()
	}
}

func TestAnInterruptedMergeLeavesNothing(t *testing.T) {
	store := blobtest.NewMemory()
	merge(t, openStore(t, store, storage.Options{}),
		plan.Request{Source: from(sequence(t, 0, 1000, 1, 0)), On: []string{"id"}})
	before := store.Names()
	for _, phase := range []string{"reading keys", "scanning keys", "joining", "checking conditions", "reading rows",
		"writing", "committing"} {
		ctx, cancel := context.WithCancel(t.Context())
		dataset := openStore(t, store, storage.Options{Observer: &cancelAt{phase: phase, cancel: cancel}})
		_, err := exec.Merge(ctx, dataset,
			plan.Request{Source: from(sequence(t, 500, 1500, 1, 1)), WhenMatched: clauses("update if changed")})
		must.Fail(t, err, errs.Interrupted)
		if !slices.Equal(store.Names(), before) {
			t.Fatalf("an interruption while %s left %q", phase, store.Names())
		}
	}
}
