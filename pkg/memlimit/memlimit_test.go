package memlimit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

func ExampleReservation_Grow() {
	pool, _ := memlimit.NewPool(memlimit.Limits{MemPoolSize: 1 << 20})
	sorter := pool.Reserve("the sort")
	defer sorter.Release()
	fmt.Println(sorter.TryGrow(768 << 10))
	fmt.Println(pool.Reserve("the join").Grow(512 << 10))
	// Output:
	// true
	// the join needs 512 KiB, which is not free in the pool of 1.0 MiB (the sort holds 768 KiB); raise --mem-pool-size
}

func TestLimitsAreChecked(t *testing.T) {
	for flag, limits := range map[string]memlimit.Limits{
		"--mem-pool-size": {MemPoolSize: memlimit.MinMemPoolSize - 1}, "--max-temp-dir-size": {MaxTempDirSize: -1},
		"--threads": {Threads: -1}, "--batch-size": {BatchSize: -1},
	} {
		if _, err := memlimit.NewPool(limits); err == nil || errs.KindOf(err) != errs.Usage ||
			!strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestWorkersArePaidForByThePool(t *testing.T) {
	for size, workers := range map[int64]int{memlimit.MinMemPoolSize: 2, memlimit.DefaultMemPoolSize: 5, 64 << 30: 64} {
		pool, err := memlimit.NewPool(memlimit.Limits{MemPoolSize: size, Threads: 64})
		if err != nil || pool.Workers() != workers || pool.Size() < size/2 || (pool.Size() < size) != (workers > 2) {
			t.Errorf("a pool of %d has %d workers and %d bytes to reserve, with the error %v", size, pool.Workers(),
				pool.Size(), err)
		}
	}
}

func TestLightWorkersAreMore(t *testing.T) {
	pool, _ := memlimit.NewPool(memlimit.Limits{Threads: 32})
	for bytesEach, workers := range map[int64]int{0: 32, 6 << 20: 16, 1 << 30: 5} {
		if got := pool.WorkersOf(bytesEach); got != workers {
			t.Errorf("%d workers of %d bytes", got, bytesEach)
		}
	}
	for less, workers := range []int{32, 31} {
		larger, _ := memlimit.NewPool(memlimit.Limits{Threads: 32, MemPoolSize: pool.SizeForAllThreads() - int64(less)})
		if larger.Workers() != workers {
			t.Errorf("a pool of %d bytes has %d workers", larger.Limits().MemPoolSize, larger.Workers())
		}
	}
}

func TestTheQuotaCountsLiveBytes(t *testing.T) {
	dir := t.TempDir()
	pool, _ := memlimit.NewPool(memlimit.Limits{MaxTempDirSize: 10, TempDir: dir})
	for range 3 {
		file, err := pool.CreateSpill("the test")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.Append([]byte("12345678")); err != nil {
			t.Fatal(err)
		}
		if _, err := file.Append([]byte("901")); err == nil || errs.KindOf(err) != errs.Limit {
			t.Fatalf("past the quota the error is %v", err)
		}
		if err := file.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 || pool.Spilled() != 24 {
		t.Fatalf("%v is left, after %d bytes", left, pool.Spilled())
	}
}
