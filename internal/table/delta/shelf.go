package delta

import (
	"encoding/binary"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"mergeinsert/pkg/memlimit"
)

// What a shelf takes outside the pool. Details past plainBytes are compressed, and past packedBytes spilled; files
// past freeFileBytes, some 150,000 of them, are charged to the pool.
const (
	blockBytes    = 16 << 10
	plainBytes    = 1 << 20
	packedBytes   = 3 << 20
	freeFileBytes = 30 << 20
	// internedPartitions bounds the map that finds equal partition values.
	internedPartitions = 8 << 10
)

// Shelf holds many files in little memory. One goroutine fills it; once it is sealed, its files may be used
// concurrently until it is closed.
type Shelf struct {
	// pool is nil for a shelf that neither spills nor is charged.
	pool        *memlimit.Pool
	reservation *memlimit.Reservation
	spill       *memlimit.SpillFile

	fileBytes, plainBytes, packedBytes int64
	partitions                         map[string]string
	open                               *block
	pending                            []byte

	mu sync.Mutex
	// unpacked has the blocks that were used last, the newest first.
	unpacked [4]unpackedBlock
}

// block is the details of some files: in plain, or compressed in packed, or compressed in the shelf's spill file.
type block struct {
	plain          string
	packed         []byte
	shelf          *Shelf
	offset, length int64
}

type unpackedBlock struct {
	block *block
	plain string
}

// NewShelf returns an empty shelf.
func NewShelf(pool *memlimit.Pool) *Shelf {
	return &Shelf{pool: pool, reservation: pool.Reserve("the list of the dataset's files")}
}

// Keep returns a copy of a file whose statistics lie on the shelf.
func (s *Shelf) Keep(file *File) (*File, error) {
	bulk, err := file.details()
	if err != nil {
		return nil, err
	}
	return s.keep(&fileAction{File: *file, details: bulk})
}

// keep copies what an action shares with the buffer that it was read from.
func (s *Shelf) keep(action *fileAction) (*File, error) {
	file := action.File
	file.Path, file.partition = strings.Clone(file.Path), s.intern(file.partition)
	size := int(unsafe.Sizeof(file)+unsafe.Sizeof(&file)) + len(file.Path)
	if vector := file.DeletionVector; vector != nil {
		size += int(unsafe.Sizeof(*vector)) + len(vector.PathOrInlineDv)
	}
	if err := s.charge(int64(size)); err != nil {
		return nil, err
	}
	if action.details == (details{}) {
		return &file, nil
	}
	if s.open == nil {
		s.open = &block{shelf: s}
	}
	file.block, file.offset = s.open, len(s.pending)
	if s.pending = appendDetails(s.pending, action.details); len(s.pending) < blockBytes {
		return &file, nil
	}
	return &file, s.Seal()
}

func (s *Shelf) intern(partition string) string {
	if known, ok := s.partitions[partition]; ok || partition == "" {
		return known
	}
	if s.partitions == nil || len(s.partitions) == internedPartitions {
		s.partitions = map[string]string{}
	}
	partition = strings.Clone(partition)
	s.partitions[partition] = partition
	s.fileBytes += int64(len(partition))
	return partition
}

// charge accounts for memory that cannot spill.
func (s *Shelf) charge(size int64) error {
	if s.fileBytes += size; s.fileBytes <= freeFileBytes || s.pool == nil {
		return nil
	}
	return s.reservation.Grow(max(s.fileBytes-freeFileBytes-s.reservation.Size(), 0))
}

// Seal makes the statistics of the files kept so far readable.
func (s *Shelf) Seal() (err error) {
	full, plain := s.open, s.pending
	if full == nil {
		return nil
	}
	s.open, s.pending = nil, s.pending[:0]
	if s.plainBytes < plainBytes {
		s.plainBytes += int64(len(plain))
		full.plain = string(plain)
		return nil
	}
	packed := s2.EncodeSnappy(nil, plain)
	if s.packedBytes < packedBytes || s.pool == nil {
		s.packedBytes += int64(len(packed))
		full.packed = append([]byte(nil), packed...)
		return nil
	}
	if s.spill == nil {
		if s.spill, err = s.pool.CreateSpill("the statistics of the dataset's files"); err != nil {
			return err
		}
	}
	full.length = int64(len(packed))
	full.offset, err = s.spill.Append(packed)
	return err
}

// Close frees what the shelf holds of the pool and the temp limit.
func (s *Shelf) Close() {
	if s.reservation != nil {
		s.reservation.Release()
	}
	if s.spill != nil {
		_ = s.spill.Close() // nothing is lost with a spill file
	}
}

func (s *Shelf) unpack(b *block) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cached := range s.unpacked {
		if cached.block == b {
			return cached.plain, nil
		}
	}
	packed := b.packed
	if packed == nil {
		packed = make([]byte, b.length)
		if _, err := s.spill.ReadAt(packed, b.offset); err != nil {
			return "", err
		}
	}
	plain, err := s2.Decode(nil, packed)
	if err != nil {
		return "", err
	}
	copy(s.unpacked[1:], s.unpacked[:])
	s.unpacked[0] = unpackedBlock{b, string(plain)}
	return s.unpacked[0].plain, nil
}

// blockOf returns a block for one file alone.
func blockOf(bulk details) *block { return &block{plain: string(appendDetails(nil, bulk))} }

func appendDetails(to []byte, bulk details) []byte {
	to = binary.LittleEndian.AppendUint32(to, uint32(len(bulk.stats)))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(bulk.rest)))
	return append(append(to, bulk.stats...), bulk.rest...)
}

func (b *block) detailsAt(offset int) (bulk details, err error) {
	plain := b.plain
	if plain == "" {
		if plain, err = b.shelf.unpack(b); err != nil {
			return details{}, err
		}
	}
	lengths, text := []byte(plain[offset:offset+8]), plain[offset+8:]
	stats, rest := binary.LittleEndian.Uint32(lengths), binary.LittleEndian.Uint32(lengths[4:])
	return details{text[:stats], text[stats : stats+rest]}, nil
}
