package delta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// The storage types of a deletion vector.
const (
	vectorInline   = "i"
	vectorRelative = "u"
	vectorAbsolute = "p"
)

const (
	vectorMagic       = 1681511377
	vectorFileVersion = 1
	// vectorFrame is the size before a vector in a file, and the checksum after it.
	vectorFrame   = 8
	encodedUUID   = 20
	vectorsFolder = reserved.DeletionVectors
)

// DeletionVector says where the deleted rows of a file are.
type DeletionVector struct {
	StorageType    string
	PathOrInlineDv string
	Offset         *int32
	SizeInBytes    int32
	Cardinality    int64
}

// ID is the unique id that the protocol derives.
func (v *DeletionVector) ID() string {
	if v.Offset == nil {
		return v.StorageType + v.PathOrInlineDv
	}
	return v.StorageType + v.PathOrInlineDv + "@" + strconv.Itoa(int(*v.Offset))
}

// Rows returns how many rows are deleted.
func (v *DeletionVector) Rows() int64 { return v.Cardinality }

// Bytes returns the size of the bitmap.
func (v *DeletionVector) Bytes() int64 { return int64(v.SizeInBytes) }

// Paths returns the file that holds the vector; none for an inline vector, or for one that is not valid.
func (v *DeletionVector) Paths() []string {
	if v.StorageType == vectorAbsolute {
		return []string{v.PathOrInlineDv}
	}
	if prefix := len(v.PathOrInlineDv) - encodedUUID; v.StorageType == vectorRelative && prefix >= 0 {
		if id, ok := decodeZ85(v.PathOrInlineDv[prefix:]); ok {
			return []string{encodePath(vectorFileName(v.PathOrInlineDv[:prefix], uuid.UUID(id)))}
		}
	}
	return nil
}

// locate finds the file that holds the vector. An inline vector has no name.
func (v *DeletionVector) locate(ctx context.Context, store blob.Store) (_ blob.Store, name string, _ error) {
	if v.StorageType == vectorInline {
		return store, "", nil
	}
	if paths := v.Paths(); paths != nil {
		return locatePath(ctx, store, paths[0])
	}
	return nil, "", errs.Data.Errorf("the log names a deletion vector in a way that is not valid: %.60q", v.ID())
}

func vectorFileName(prefix string, id uuid.UUID) string {
	return path.Join(prefix, "deletion_vector_"+id.String()+".bin")
}

// Read returns the deleted rows. A missing or damaged file is errs.Data; a missing one wraps fs.ErrNotExist.
func (v *DeletionVector) Read(ctx context.Context, store blob.Store) (*roaring64.Bitmap, error) {
	store, name, err := v.locate(ctx, store)
	if err != nil {
		return nil, err
	}
	var data []byte
	if name == "" {
		name = "in the log"
		data, _ = decodeZ85(v.PathOrInlineDv)
		data = data[:min(len(data), max(int(v.SizeInBytes), 0))]
	} else if data, err = v.readFile(ctx, store, name); err != nil {
		return nil, err
	}
	deleted, err := decodeBitmap(data)
	if err == nil && deleted.GetCardinality() != uint64(v.Cardinality) {
		err = fmt.Errorf("it has %d rows, but the log says %d", deleted.GetCardinality(), v.Cardinality)
	}
	if err != nil {
		return nil, errs.Data.Errorf("deletion vector %s is damaged: %w", name, err)
	}
	return deleted, nil
}

func (v *DeletionVector) readFile(ctx context.Context, store blob.Store, name string) ([]byte, error) {
	file, err := store.Open(ctx, name, blob.UnknownSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.Data.Errorf("the log names the deletion vector %s, but that %w", name, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	defer closeReader(file)
	offset, size := int64(1), int64(v.SizeInBytes) // the first byte is the version of the format
	if v.Offset != nil {
		offset = max(offset, int64(*v.Offset))
	}
	if size < 0 || offset+size+vectorFrame > file.Size() {
		return nil, errs.Data.Errorf("deletion vector %s is damaged: it is shorter than the log says", name)
	}
	framed := make([]byte, size+vectorFrame)
	if _, err := io.ReadFull(io.NewSectionReader(file, offset, size+vectorFrame), framed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	data := framed[4 : 4+size]
	if binary.BigEndian.Uint32(framed) != uint32(size) ||
		binary.BigEndian.Uint32(framed[4+size:]) != crc32.ChecksumIEEE(data) {
		return nil, errs.Data.Errorf("deletion vector %s is damaged: its size or checksum is wrong", name)
	}
	return data, nil
}

func decodeBitmap(data []byte) (deleted *roaring64.Bitmap, err error) {
	const header, smallestBucket = 12, 12
	if len(data) < header || binary.LittleEndian.Uint32(data) != vectorMagic {
		return nil, errors.New("it is not a portable roaring bitmap")
	}
	if buckets := binary.LittleEndian.Uint64(data[4:]); buckets > uint64(len(data)/smallestBucket) {
		return nil, fmt.Errorf("it claims %d buckets", buckets)
	}
	defer func() {
		if cause := recover(); cause != nil { // the library trusts its input
			deleted, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	deleted = roaring64.New()
	if _, err := deleted.ReadFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, err
	}
	return deleted, validateBitmap(deleted)
}

func validateBitmap(deleted *roaring64.Bitmap) error {
	deleted.RunOptimize() // Validate refuses runs that another container would hold in less space
	return deleted.Validate()
}
