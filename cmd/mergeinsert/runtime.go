package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"

	"mergeinsert/pkg/memlimit"
)

const (
	// heapHeadroom is what the Go runtime may hold beyond the pool. The rest of the allowance of 100 MiB is for the
	// program's own pages, and for what is allocated while a collection runs.
	heapHeadroom = 60 << 20
	// More is allocated during a collection when more than two workers run, so each of the next few lowers the limit.
	workerOvershoot, mostOvershoot = 6 << 20, 18 << 20
	// The first collection comes at 4 MiB times gcPercent/100, which a small merge never reaches. Later ones are
	// paced by the limit, unless the pool is far larger than the work needs.
	gcPercent = 800
)

// limitMemory tunes the collector for a pool, where the environment has not. Each of the runtime's processors keeps
// memory of its own, so it gets no more of them than the pool can have workers.
func limitMemory(limits memlimit.Limits) {
	const leastProcessors, lightWorkerBytes = 4, 5 << 20
	pool, err := memlimit.NewPool(limits)
	if err != nil {
		return // the command reports it
	}
	if useful := max(pool.WorkersOf(lightWorkerBytes), leastProcessors); useful < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(useful)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		overshoot := min(int64(max(pool.Workers()-2, 0))*workerOvershoot, mostOvershoot)
		debug.SetMemoryLimit(pool.Limits().MemPoolSize + heapHeadroom - overshoot)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// startProfile writes a CPU profile to the file that MERGEINSERT_CPUPROFILE names, if any.
func startProfile() (stop func()) {
	path := os.Getenv("MERGEINSERT_CPUPROFILE")
	if path == "" {
		return func() {}
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	return func() {
		if err == nil {
			pprof.StopCPUProfile()
			err = file.Close()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "warning: no CPU profile:", err)
		}
	}
}
