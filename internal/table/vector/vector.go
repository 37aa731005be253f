// Package vector is the encoding of deletion vectors, which Delta Lake and Iceberg share: a magic number and a portable
// roaring bitmap, framed in a file by their size and their checksum.
package vector

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

const magic = 1681511377

// FrameBytes is the size before a vector in a file, and the checksum after it.
const FrameBytes = 8

// Framed returns a vector as a file holds it. It may rearrange the bitmap, but does not change its rows.
func Framed(deleted *roaring64.Bitmap) ([]byte, error) {
	deleted.RunOptimize()
	buffer := bytes.NewBuffer(make([]byte, 8, deleted.GetSerializedSizeInBytes()+4+FrameBytes))
	if _, err := deleted.WriteTo(buffer); err != nil {
		return nil, err
	}
	framed := buffer.Bytes()
	data := framed[4:]
	binary.BigEndian.PutUint32(framed, uint32(len(data)))
	binary.LittleEndian.PutUint32(data, magic)
	return binary.BigEndian.AppendUint32(framed, crc32.ChecksumIEEE(data)), nil
}

// Read returns the vector of so many rows whose frame is a range of a file. A damaged one is errs.Data.
func Read(file blob.Reader, name string, frame blob.Range, rows int64) (*roaring64.Bitmap, error) {
	if frame.Offset < 0 || frame.Length < FrameBytes || frame.Length > file.Size()-frame.Offset {
		return nil, damaged(name, errors.New("it is shorter than the log says"))
	}
	framed := make([]byte, frame.Length)
	if _, err := io.ReadFull(io.NewSectionReader(file, frame.Offset, frame.Length), framed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	data, checksum := framed[4:len(framed)-4], binary.BigEndian.Uint32(framed[len(framed)-4:])
	if binary.BigEndian.Uint32(framed) != uint32(len(data)) || checksum != crc32.ChecksumIEEE(data) {
		return nil, damaged(name, errors.New("its size or checksum is wrong"))
	}
	return Decode(data, name, rows)
}

// Decode is Read for a vector without its frame.
func Decode(data []byte, name string, rows int64) (*roaring64.Bitmap, error) {
	deleted, err := decodeBitmap(data)
	if err == nil && deleted.GetCardinality() != uint64(rows) {
		err = fmt.Errorf("it has %d rows, but the log says %d", deleted.GetCardinality(), rows)
	}
	if err != nil {
		return nil, damaged(name, err)
	}
	return deleted, nil
}

func damaged(name string, why error) error {
	return errs.Data.Errorf("deletion vector %s is damaged: %w", name, why)
}

func decodeBitmap(data []byte) (deleted *roaring64.Bitmap, err error) {
	const header, smallestBucket = 12, 12
	if len(data) < header || binary.LittleEndian.Uint32(data) != magic {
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
