package delta

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/vector"
	"mergeinsert/pkg/errs"
)

// The storage types of a deletion vector.
const (
	vectorInline   = "i"
	vectorRelative = "u"
	vectorAbsolute = "p"
)

const (
	vectorFileVersion = 1
	encodedUUID       = 20
	vectorsFolder     = reserved.DeletionVectors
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
	if name == "" {
		data, _ := decodeZ85(v.PathOrInlineDv)
		return vector.Decode(data[:min(len(data), max(int(v.SizeInBytes), 0))], "in the log", v.Cardinality)
	}
	file, err := store.Open(ctx, name, blob.UnknownSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.Data.Errorf("the log names the deletion vector %s, but that %w", name, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	defer closeReader(file)
	frame := blob.Range{Offset: 1, Length: int64(v.SizeInBytes) + vector.FrameBytes} // the format's version comes first
	if v.Offset != nil {
		frame.Offset = max(frame.Offset, int64(*v.Offset))
	}
	return vector.Read(file, name, frame, v.Cardinality)
}

// vectorCodec is the table.DeletesCodec for vectors: four numbers, then the storage type and the path.
type vectorCodec struct{}

func (vectorCodec) Append(to []byte, deletes table.Deletes) []byte {
	v, offset := deletes.(*DeletionVector), int32(-1)
	if v.Offset != nil {
		offset = *v.Offset
	}
	to = binary.LittleEndian.AppendUint32(to, uint32(offset))
	to = binary.LittleEndian.AppendUint32(to, uint32(v.SizeInBytes))
	to = binary.LittleEndian.AppendUint64(to, uint64(v.Cardinality))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(v.StorageType)))
	return append(append(to, v.StorageType...), v.PathOrInlineDv...)
}

func (vectorCodec) Decode(text string) table.Deletes {
	numbers, texts := []byte(text[:20]), strings.Clone(text[20:])
	typeEnd := binary.LittleEndian.Uint32(numbers[16:])
	v := &DeletionVector{
		StorageType: texts[:typeEnd], PathOrInlineDv: texts[typeEnd:],
		SizeInBytes: int32(binary.LittleEndian.Uint32(numbers[4:])),
		Cardinality: int64(binary.LittleEndian.Uint64(numbers[8:])),
	}
	if offset := int32(binary.LittleEndian.Uint32(numbers)); offset >= 0 {
		v.Offset = &offset
	}
	return v
}
