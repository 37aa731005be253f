// Package memlimit holds the two limits of a command: a memory pool, and a quota on the bytes spilled to disk.
//
// To use the other packages, a program needs only [Limits]: each call makes its own pool from them.
//
// Whatever grows with the data reserves from the [Pool] first, and spills when refused. What does not grow (a few
// pages, a batch and a row group for each worker) is sized from the pool, and fits in 100 MiB beside it.
package memlimit

import (
	"cmp"
	"os"
	"runtime"

	"github.com/dustin/go-humanize"

	"mergeinsert/pkg/errs"
)

const (
	// DefaultMemPoolSize is the pool of a command that names none.
	DefaultMemPoolSize = 150 << 20
	// MinMemPoolSize is the smallest pool accepted.
	MinMemPoolSize = 256 << 10
)

// Limits bounds the resources of one command. A zero field means its default. None of them changes a result.
type Limits struct {
	MemPoolSize int64 `json:"mem_pool_size"`
	// MaxTempDirSize caps the bytes in spill files at one time; 100 GB by default.
	MaxTempDirSize int64  `json:"max_temp_dir_size"`
	TempDir        string `json:"temp_dir"`
	// Threads is the most workers to run. A small pool runs fewer, above all where rows are written.
	Threads int `json:"threads"`
	// BatchSize is the most rows in a batch; batches are bounded in bytes too.
	BatchSize int `json:"batch_size"`
}

const (
	defaultMaxTempDirSize = 100_000_000_000
	defaultBatchRows      = 16 << 10
	// The 100 MiB beside the pool cover the buffers of freeWorkers workers.
	// Each further one takes workerBytes of the pool.
	freeWorkers = 2
	workerBytes = 24 << 20
)

func (l Limits) resolve() (Limits, error) {
	l.MemPoolSize = cmp.Or(l.MemPoolSize, DefaultMemPoolSize)
	l.MaxTempDirSize = cmp.Or(l.MaxTempDirSize, defaultMaxTempDirSize)
	l.TempDir = cmp.Or(l.TempDir, os.TempDir())
	l.Threads = cmp.Or(l.Threads, runtime.GOMAXPROCS(0))
	l.BatchSize = cmp.Or(l.BatchSize, defaultBatchRows)
	switch {
	case l.MemPoolSize < MinMemPoolSize:
		return l, errs.Usage.Errorf("--mem-pool-size must be at least %s", formatBytes(MinMemPoolSize))
	case l.MaxTempDirSize < 0:
		return l, errs.Usage.Errorf("--max-temp-dir-size must not be negative")
	case l.Threads < 0:
		return l, errs.Usage.Errorf("--threads must be at least 1")
	case l.BatchSize < 0:
		return l, errs.Usage.Errorf("--batch-size must be at least 1")
	}
	return l, nil
}

func formatBytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }
