package table_test

import (
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/pkg/memlimit"
)

func TestThePoolPaysForTheUploadsOfFurtherWorkers(t *testing.T) {
	for _, c := range []struct {
		threads          int
		poolMiB, wantMiB int64
	}{
		{64, 16, 0},
		{2, 116, 20},
		{3, 140, 20},
		{5, 150, 3 * 5},
		{64, 4096, 62*5 + 128},
	} {
		limits := memlimit.Limits{Threads: c.threads, MemPoolSize: c.poolMiB << 20}
		place := table.Place{Store: blobtest.AsRemote(blobtest.NewMemory()), Limits: limits}
		_, pool, err := place.Begin(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if pool.Used() != c.wantMiB<<20 {
			t.Errorf("%+v: %d bytes are reserved", c, pool.Used())
		}
	}
}
