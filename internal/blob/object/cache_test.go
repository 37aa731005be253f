package object

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mergeinsert/internal/blob"
)

// slowFile is a file whose every fetch takes a round trip on the clock of a synctest bubble.
type slowFile struct {
	*cachedReader
	requests, fetched atomic.Int64
	failNext          atomic.Bool
}

const (
	roundTrip              = 30 * time.Millisecond
	aheadBytes, cacheBytes = 16 << 20, 20 << 20
)

var pattern = sync.OnceValue(func() []byte {
	data := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

func contents(span blob.Range) []byte { return pattern()[span.Offset%(3<<20-1):][:span.Length] }

func openSlow(t *testing.T, c *cache, size int64) *slowFile {
	f := &slowFile{}
	f.cachedReader = c.open(t.Context(), size, nil, func(_ context.Context, span blob.Range) ([]byte, error) {
		f.requests.Add(1)
		f.fetched.Add(span.Length)
		if time.Sleep(roundTrip); f.failNext.Swap(false) {
			return nil, io.ErrClosedPipe
		}
		return contents(span), nil
	})
	t.Cleanup(func() { _ = f.Close(); time.Sleep(roundTrip) })
	return f
}

func (f *slowFile) readThrough(t *testing.T, span blob.Range, step int64) {
	buffer := make([]byte, step)
	for at := span.Offset; at < span.End(); at += step {
		if err := blob.ReadFull(f, buffer[:min(step, span.End()-at)], at); err != nil {
			t.Error(err)
			return
		}
		f.cache.mu.Lock()
		if held := f.cache.freshBytes + f.cache.spentBytes; held > cacheBytes+8*pieceBytes {
			t.Errorf("the cache holds %d bytes", held)
		}
		f.cache.mu.Unlock()
	}
}

func tripsSince(start time.Time) int { return int(time.Since(start) / roundTrip) }

func TestAnnouncedRangesAreJoinedAndOverlapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := openSlow(t, &cache{capacity: cacheBytes}, 1<<30), time.Now()
		var ranges []blob.Range
		for i := range int64(200) {
			ranges = append(ranges, blob.Range{Offset: i/10<<24 + i%10<<14, Length: 1000})
		}
		f.Prefetch(ranges)
		for _, span := range ranges {
			f.readThrough(t, span, 300)
		}
		if f.requests.Load() != 20 || tripsSince(start) != 1 {
			t.Errorf("%d requests in %d round trips", f.requests.Load(), tripsSince(start))
		}
	})
}

func TestASmallFileTakesOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openSlow(t, &cache{capacity: cacheBytes}, wholeFileBytes)
		for _, offset := range []int64{wholeFileBytes - 100, 0, wholeFileBytes / 2} {
			f.readThrough(t, blob.Range{Offset: offset, Length: 100}, 100)
		}
		if f.requests.Load() != 1 {
			t.Errorf("%d requests", f.requests.Load())
		}
	})
}

func TestLongReadsKeepManyRequestsInFlight(t *testing.T) {
	for _, announced := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			const size, readers = 100 << 20, 3
			shared, start := &cache{capacity: cacheBytes}, time.Now()
			var group sync.WaitGroup
			for range readers {
				f := openSlow(t, shared, size)
				group.Go(func() {
					if announced {
						f.Prefetch([]blob.Range{{Length: size}})
					}
					if f.readThrough(t, blob.Range{Length: size}, 100_000); f.fetched.Load() != size {
						t.Errorf("fetched %d bytes", f.fetched.Load())
					}
				})
			}
			if group.Wait(); tripsSince(start) > 2*readers*size/aheadBytes {
				t.Errorf("announced %v: %d round trips", announced, tripsSince(start))
			}
		})
	}
}

func TestRangesThatAreNeverReadDoNotClogTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &cache{capacity: cacheBytes}
		openSlow(t, shared, aheadBytes).Prefetch([]blob.Range{{Length: aheadBytes}})
		f, start := openSlow(t, shared, 1<<30), time.Now()
		f.Prefetch([]blob.Range{{Length: 200 << 20}})
		if f.readThrough(t, blob.Range{Length: 200 << 20}, 1<<20); tripsSince(start) > 100 {
			t.Errorf("%d round trips", tripsSince(start))
		}
	})
}

func TestRandomReadsThroughTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 3<<20 - 1
		shared := &cache{capacity: cacheBytes}
		var group sync.WaitGroup
		var files []*slowFile
		for seed := range uint64(24) {
			if seed%2 == 0 {
				files = append(files, openSlow(t, shared, size))
			}
			f, random := files[len(files)-1], rand.New(rand.NewPCG(seed, 1))
			span := func() blob.Range {
				return blob.Range{Offset: random.Int64N(size), Length: random.Int64N(1 << random.IntN(22))}
			}
			group.Go(func() {
				for range 40 {
					f.Prefetch([]blob.Range{span(), span()})
					f.withdraw(span())
					f.failNext.Store(random.IntN(10) == 0)
					read := span()
					got := make([]byte, read.Length)
					n, err := f.ReadAt(got, read.Offset)
					want := contents(blob.Range{Offset: read.Offset, Length: min(read.Length, size-read.Offset)})
					wrong := !bytes.Equal(got[:n], want) || (err == io.EOF) != (n < len(got))
					if wrong && !errors.Is(err, io.ErrClosedPipe) {
						t.Errorf("%+v: %d bytes, %v", read, n, err)
					}
				}
			})
		}
		group.Wait()
		for _, f := range files {
			_ = f.Close()
		}
		time.Sleep(2 * roundTrip)
		synctest.Wait()
		if shared.freshBytes != 0 || shared.spentBytes != 0 || shared.hungry != 0 || shared.fetches != 0 {
			t.Errorf("after closing: %+v", shared)
		}
	})
}
