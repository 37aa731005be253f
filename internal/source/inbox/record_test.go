package inbox

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/memlimit"
)

// recorded is a table beside a map of what its record should hold.
type recorded struct {
	*testing.T
	table *table.Table
	model map[string]entry
	// written counts the entries in all the segments that were ever written.
	written int64
}

func newRecorded(t *testing.T, poolSize int64) *recorded {
	empty := tabletest.Create(t, blobtest.NewMemory(), tabletest.Pool(t, poolSize), "id int64", table.Settings{})
	return &recorded{T: t, table: empty, model: map[string]entry{}}
}

func (r *recorded) state() table.State { return must.Get(r.table.State(r.Context(), StateName)) }

func (r *recorded) load() *record {
	return must.Get(loadRecord(r.Context(), r.table.Pool, r.table.Store, r.state()))
}

func (r *recorded) add(numbers []int, stamp string) {
	var entries []entry
	for _, number := range numbers {
		url := fmt.Sprint(number)
		r.model[url] = newEntry(url, stamp)
		entries = append(entries, r.model[url])
	}
	before := r.load()
	defer before.close()
	r.table = tabletest.Commit(r, r.table, func(txn *table.Txn) { must.Succeed(before.add(txn, entries)) })
	files := r.state().Files
	r.written += files[len(files)-1].Size / entryBytes
}

func (r *recorded) check(numbers []int) {
	latest := r.load()
	defer latest.close()
	for _, number := range numbers {
		want, wanted := r.model[fmt.Sprint(number)]
		got, found, err := latest.find(newEntry(fmt.Sprint(number), ""))
		if got != want || found != wanted || err != nil {
			r.Fatalf("file %d: %x, %t, %v; want %x, %t", number, got, found, err, want, wanted)
		}
	}
}

func TestTheRecordEqualsAMap(t *testing.T) {
	for seed := range uint64(5) {
		r, random := newRecorded(t, 0), rand.New(rand.NewPCG(seed, 14))
		for commit := range 40 {
			r.add(random.Perm(300)[:1+random.IntN(1<<random.IntN(8))], fmt.Sprint(commit))
			r.check(random.Perm(300))
		}
	}
}

func TestALargeRecordSpillsAndIsNotRewritten(t *testing.T) {
	const files, commits = 100_000, 64
	r, numbers := newRecorded(t, memlimit.MinMemPoolSize), rand.New(rand.NewPCG(1, 14)).Perm(files+commits)
	r.add(numbers[:files], "")
	for one := range slices.Chunk(numbers[files:], 1) {
		r.add(one, "")
	}
	r.check(numbers[files-500:])
	again, segments := float64(r.written-files), float64(len(r.state().Files))
	if steps := math.Log2(commits); again > 2*commits*steps || segments > 2+steps || r.table.Pool.Spilled() == 0 {
		t.Errorf("%v more entries, in %v segments; %d bytes spilled", again, segments, r.table.Pool.Spilled())
	}
}
