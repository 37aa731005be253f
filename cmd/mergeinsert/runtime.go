package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
)

const (
	// heapHeadroom is what the Go runtime may hold beyond the pool. The rest of the allowance of 100 MiB is for the
	// program's own pages, and for what is allocated while a collection runs.
	heapHeadroom = 60 << 20
	// The first collection comes at 4 MiB times gcPercent/100, which a small merge never reaches. Later ones are
	// paced by the limit, unless the pool is far larger than the work needs.
	gcPercent = 800
)

// limitMemory tunes the collector for a pool, where the environment has not.
func limitMemory(pool int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(pool + heapHeadroom)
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
