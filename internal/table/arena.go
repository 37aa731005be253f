package table

import (
	"encoding/binary"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/s2"

	"mergeinsert/pkg/memlimit"
)

// What an arena takes outside the pool. Details past plainBytes are compressed, and past packedBytes spilled; files
// past freeFileBytes, some 150,000 of them, are charged to the pool.
const (
	detailBlockBytes = 16 << 10
	plainBytes       = 1 << 20
	packedBytes      = 3 << 20
	freeFileBytes    = 30 << 20
	// internedPartitions bounds the map that finds equal partition values.
	internedPartitions = 8 << 10
)

// FileArena holds many files in little memory. One goroutine fills it; once it is sealed, its files may be used
// concurrently until it is closed. The zero arena neither spills nor is charged to a pool.
type FileArena struct {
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

// block is the details of some files. They are in plain, or compressed in packed, or in the arena's spill file.
type block struct {
	plain          string
	packed         []byte
	arena          *FileArena
	offset, length int64
	// unpack, if set, takes the place of the rest.
	unpack func() (string, error)
}

type unpackedBlock struct {
	block *block
	plain string
}

// NewFileArena returns an empty arena.
func NewFileArena(pool *memlimit.Pool) *FileArena {
	return &FileArena{pool: pool, reservation: pool.Reserve("the list of the dataset's files")}
}

// Keep returns a copy of a file with these details. It shares no text with the buffer that they were read from.
func (a *FileArena) Keep(file File, details Details) (*File, error) {
	file.block = nil
	file.Path, file.Partition = strings.Clone(file.Path), a.intern(file.Partition)
	if err := a.Charge(sizeOf(&file)); err != nil {
		return nil, err
	}
	if details == (Details{}) {
		return &file, nil
	}
	if a.open == nil {
		a.open = &block{arena: a}
	}
	file.block, file.offset = a.open, len(a.pending)
	a.pending = appendDetails(a.pending, details)
	if len(a.pending) < detailBlockBytes {
		return &file, nil
	}
	return &file, a.endBlock()
}

// sizeOf returns the memory of a file, without its partition values and its details.
func sizeOf(file *File) int64 {
	const deletesBytes = 56
	size := int(unsafe.Sizeof(*file)+unsafe.Sizeof(file)) + len(file.Path)
	if file.Deletes != nil {
		size += deletesBytes + len(file.Deletes.ID())
	}
	return int64(size)
}

func (a *FileArena) intern(partition string) string {
	if known, ok := a.partitions[partition]; ok || partition == "" {
		return known
	}
	if a.partitions == nil || len(a.partitions) == internedPartitions {
		a.partitions = map[string]string{}
	}
	partition = strings.Clone(partition)
	a.partitions[partition] = partition
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fileBytes += int64(len(partition))
	return partition
}

// Charge accounts for memory that grows with the files and cannot spill. A negative size gives it back.
func (a *FileArena) Charge(size int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pool != nil && max(a.fileBytes, a.fileBytes+size) > freeFileBytes {
		more := max(a.fileBytes+size-freeFileBytes, 0) - a.reservation.Size()
		if more < 0 {
			a.reservation.Shrink(-more)
		} else if err := a.reservation.Grow(more); err != nil {
			return err
		}
	}
	a.fileBytes += size
	return nil
}

func (a *FileArena) charged() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.fileBytes
}

// Seal makes the details of the files kept so far readable.
func (a *FileArena) Seal() error {
	a.partitions = nil
	return a.endBlock()
}

func (a *FileArena) endBlock() (err error) {
	full, plain := a.open, a.pending
	if full == nil {
		return nil
	}
	a.open, a.pending = nil, a.pending[:0]
	if a.plainBytes < plainBytes {
		a.plainBytes += int64(len(plain))
		full.plain = string(plain)
		return nil
	}
	packed := s2.EncodeSnappy(nil, plain)
	if a.packedBytes < packedBytes || a.pool == nil {
		a.packedBytes += int64(len(packed))
		full.packed = append([]byte(nil), packed...)
		return nil
	}
	if err := a.openSpill(); err != nil {
		return err
	}
	full.length = int64(len(packed))
	full.offset, err = a.spill.Append(packed)
	return err
}

func (a *FileArena) openSpill() (err error) {
	if a.spill == nil {
		a.spill, err = a.pool.CreateSpill("the list of the dataset's files")
	}
	return err
}

// Close frees what the arena holds of the pool and the temp limit.
func (a *FileArena) Close() {
	if a.reservation != nil {
		a.reservation.Release()
	}
	if a.spill != nil {
		_ = a.spill.Close() // nothing is lost with a spill file
	}
}

func (a *FileArena) unpack(b *block) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, cached := range a.unpacked {
		if cached.block == b {
			return cached.plain, nil
		}
	}
	plain, err := b.load()
	if err != nil {
		return "", err
	}
	copy(a.unpacked[1:], a.unpacked[:])
	a.unpacked[0] = unpackedBlock{b, plain}
	return plain, nil
}

// load returns the text of a block that is compressed or spilled.
func (b *block) load() (string, error) {
	packed := b.packed
	if packed == nil {
		packed = make([]byte, b.length)
		if _, err := b.arena.spill.ReadAt(packed, b.offset); err != nil {
			return "", err
		}
	}
	plain, err := s2.Decode(nil, packed)
	return unsafe.String(unsafe.SliceData(plain), len(plain)), err
}

func appendDetails(to []byte, details Details) []byte {
	to = binary.LittleEndian.AppendUint32(to, uint32(len(details.Stats)))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(details.Rest)))
	return append(append(to, details.Stats...), details.Rest...)
}

func (b *block) detailsAt(offset int) (_ Details, err error) {
	plain := b.plain
	if b.unpack != nil {
		plain, err = b.unpack()
	} else if plain == "" {
		plain, err = b.arena.unpack(b)
	}
	if err != nil {
		return Details{}, err
	}
	lengths, text := []byte(plain[offset:offset+8]), plain[offset+8:]
	stats, rest := binary.LittleEndian.Uint32(lengths), binary.LittleEndian.Uint32(lengths[4:])
	return Details{text[:stats], text[stats : stats+rest]}, nil
}
