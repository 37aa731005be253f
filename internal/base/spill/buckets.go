// Package spill holds data that may outgrow the memory pool.
package spill

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"mergeinsert/pkg/memlimit"
)

// Buckets groups chunks of bytes by a small integer. Chunks stay in memory up to a share of the pool, and go to
// one spill file after that. On disk each chunk points at the one before it in its bucket, so the memory needed
// does not grow with the bytes spilled. It is safe for concurrent use.
type Buckets struct {
	pool   *memlimit.Pool
	name   string
	share  int64
	memory *memlimit.Reservation

	mu      sync.Mutex
	buckets []bucket
	file    *memlimit.SpillFile
	staged  []byte // the tail of the file, not yet written
	spilled int64  // the size of the file with staged
}

type bucket struct {
	resident [][]byte
	last     extent
	bytes    int64
}

// extent is a chunk on disk with its link; the zero extent ends a chain.
type extent struct{ offset, length int64 }

const (
	linkBytes     = 16
	chunkOverhead = 48 // a slice header, with room for the list of them to double
	stageBytes    = 256 << 10
)

// NewBuckets returns buckets that keep at most share bytes in memory. The name appears in errors.
func NewBuckets(pool *memlimit.Pool, name string, share int64) *Buckets {
	return &Buckets{pool: pool, name: name, share: share, memory: pool.Reserve(name)}
}

// Add copies a chunk into a bucket.
func (b *Buckets) Add(id int, chunk []byte) error {
	cost := int64(len(chunk)) + chunkOverhead
	resident := b.memory.Size()+cost <= b.share && b.memory.TryGrow(cost)
	if resident {
		chunk = slices.Clone(chunk)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if id >= len(b.buckets) {
		b.buckets = append(b.buckets, make([]bucket, id+1-len(b.buckets))...)
	}
	target := &b.buckets[id]
	target.bytes += int64(len(chunk))
	if resident {
		target.resident = append(target.resident, chunk)
		return nil
	}
	return b.spill(target, chunk)
}

func (b *Buckets) spill(target *bucket, chunk []byte) (err error) {
	if b.file == nil {
		b.file, err = b.pool.CreateSpill(b.name)
		if err != nil {
			return err
		}
	}
	b.staged = binary.LittleEndian.AppendUint64(b.staged, uint64(target.last.offset))
	b.staged = binary.LittleEndian.AppendUint64(b.staged, uint64(target.last.length))
	target.last = extent{b.spilled, linkBytes + int64(len(chunk))}
	b.spilled += target.last.length
	if len(b.staged)+len(chunk) <= stageBytes && len(chunk) < stageBytes/8 {
		b.staged = append(b.staged, chunk...)
		return nil
	}
	if err := b.flush(); err != nil {
		return err
	}
	_, err = b.file.Append(chunk)
	return err
}

func (b *Buckets) flush() error {
	if len(b.staged) == 0 {
		return nil
	}
	_, err := b.file.Append(b.staged)
	b.staged = b.staged[:0]
	return err
}

// Len returns one more than the highest bucket that was added to.
func (b *Buckets) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.buckets)
}

// Bytes returns the size of the chunks in a bucket.
func (b *Buckets) Bytes(id int) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if id >= len(b.buckets) {
		return 0
	}
	return b.buckets[id].bytes
}

// Each passes the chunks of a bucket to visit, in no stated order. A chunk is valid, and must not be changed,
// until visit returns.
func (b *Buckets) Each(id int, visit func(chunk []byte) error) error {
	contents, err := b.contents(id)
	if err != nil {
		return err
	}
	for _, chunk := range contents.resident {
		if err := visit(chunk); err != nil {
			return err
		}
	}
	var buffer []byte
	for at := contents.last; at.length > 0; {
		buffer = slices.Grow(buffer[:0], int(at.length))[:at.length]
		if _, err := b.file.ReadAt(buffer, at.offset); err != nil {
			return fmt.Errorf("%s cannot read its spill file: %w", b.name, err)
		}
		at = extent{int64(binary.LittleEndian.Uint64(buffer)), int64(binary.LittleEndian.Uint64(buffer[8:]))}
		if err := visit(buffer[linkBytes:]); err != nil {
			return err
		}
	}
	return nil
}

func (b *Buckets) contents(id int) (bucket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if id >= len(b.buckets) {
		return bucket{}, nil
	}
	return b.buckets[id], b.flush()
}

// Drop empties a bucket and frees its memory. Its spilled bytes stay on disk until Close.
func (b *Buckets) Drop(id int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if id >= len(b.buckets) {
		return
	}
	var held int64
	for _, chunk := range b.buckets[id].resident {
		held += int64(len(chunk)) + chunkOverhead
	}
	b.memory.Shrink(held)
	b.buckets[id] = bucket{}
}

// Usage is what an operator took of the limits.
type Usage struct{ PeakBytes, SpillBytes int64 }

// Plus returns the usage of two things held at once.
func (u Usage) Plus(other Usage) Usage {
	return Usage{u.PeakBytes + other.PeakBytes, u.SpillBytes + other.SpillBytes}
}

// Usage stays valid after Close.
func (b *Buckets) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{b.memory.Peak(), b.spilled - int64(len(b.staged))}
}

// Close frees the memory and the spill file. Later calls do nothing.
func (b *Buckets) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spilled -= int64(len(b.staged))
	b.buckets, b.staged = nil, nil
	b.memory.Release()
	if b.file != nil {
		_ = b.file.Close() // nothing in it is needed any more
	}
}
