package delta

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"path"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

const largestVectorFile = 256 << 20

// vectorWriter stores the deletion vectors of one commit in files under _dv/. Even the smallest are not put inline in
// the log, since Spark's VACUUM fails on a table that has one there. It is safe for concurrent use.
type vectorWriter struct {
	create func(name string) (blob.Writer, error)

	mu        sync.Mutex
	file      blob.Writer
	fileID    uuid.UUID
	fileBytes int
}

func (definition) NewDeleteWriter(create func(name string) (blob.Writer, error)) table.DeleteWriter {
	return &vectorWriter{create: create}
}

func (definition) IsOurDeleteFile(name string) bool {
	id, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(path.Base(name), "deletion_vector_"), ".bin"))
	return err == nil && name == vectorFileName(vectorsFolder, id)
}

func (w *vectorWriter) Mark(file *table.File, rows int64, deleted *roaring64.Bitmap) (*table.File, error) {
	vector, err := w.write(deleted)
	if err != nil {
		return nil, err
	}
	return withVector(file, vector, rows), nil
}

// write stores one vector. It may rearrange the bitmap, but does not change its rows.
func (w *vectorWriter) write(deleted *roaring64.Bitmap) (*DeletionVector, error) {
	deleted.RunOptimize()
	buffer := bytes.NewBuffer(make([]byte, 8, deleted.GetSerializedSizeInBytes()+4+vectorFrame))
	if _, err := deleted.WriteTo(buffer); err != nil {
		return nil, err
	}
	framed := buffer.Bytes()
	data := framed[4:]
	binary.BigEndian.PutUint32(framed, uint32(len(data)))
	binary.LittleEndian.PutUint32(data, vectorMagic)
	vector := &DeletionVector{SizeInBytes: int32(len(data)), Cardinality: int64(deleted.GetCardinality())}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil || w.fileBytes > largestVectorFile {
		if err := w.startFile(); err != nil {
			return nil, err
		}
	}
	vector.StorageType, vector.PathOrInlineDv = vectorRelative, vectorsFolder+encodeZ85(w.fileID[:])
	vector.Offset = new(int32(w.fileBytes))
	n, err := w.file.Write(binary.BigEndian.AppendUint32(framed, crc32.ChecksumIEEE(data)))
	w.fileBytes += n
	return vector, err
}

func (w *vectorWriter) startFile() (err error) {
	if err := w.finishFile(); err != nil {
		return err
	}
	w.fileID = uuid.New()
	w.file, err = w.create(vectorFileName(vectorsFolder, w.fileID))
	if err != nil {
		w.file = nil
		return err
	}
	w.fileBytes, err = w.file.Write([]byte{vectorFileVersion})
	return err
}

func (w *vectorWriter) finishFile() error {
	file := w.file
	w.file = nil
	if file == nil {
		return nil
	}
	return file.Close()
}

// Close finishes the open file, if any.
func (w *vectorWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.finishFile()
}
