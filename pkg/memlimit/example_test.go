package memlimit_test

import (
	"fmt"
	"log"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// A consumer keeps what the pool allows, and spills the rest, up to the temp limit.
func ExamplePool() {
	pool, err := memlimit.NewPool(memlimit.Limits{MemPoolSize: 256 << 10, MaxTempDirSize: 300 << 10})
	if err != nil {
		log.Fatal(err)
	}
	memory := pool.Reserve("blocks")
	defer memory.Release()
	file, err := pool.CreateSpill("blocks")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = file.Close() }()

	block := make([]byte, 200<<10)
	for range 3 {
		if memory.TryGrow(int64(len(block))) {
			fmt.Println("kept")
		} else if _, err := file.Append(block); err == nil {
			fmt.Println("spilled")
		} else {
			fmt.Println("refused:", errs.KindOf(err))
		}
	}
	// Output:
	// kept
	// spilled
	// refused: limit
}
