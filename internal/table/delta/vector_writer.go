package delta

import (
	"path"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/vector"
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
	stored, err := w.write(deleted)
	if err != nil {
		return nil, err
	}
	return withVector(file, stored, rows), nil
}

// write stores one vector. It may rearrange the bitmap, but does not change its rows.
func (w *vectorWriter) write(deleted *roaring64.Bitmap) (*DeletionVector, error) {
	framed, err := vector.Framed(deleted)
	if err != nil {
		return nil, err
	}
	stored := &DeletionVector{
		SizeInBytes: int32(len(framed) - vector.FrameBytes), Cardinality: int64(deleted.GetCardinality()),
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil || w.fileBytes > largestVectorFile {
		if err := w.startFile(); err != nil {
			return nil, err
		}
	}
	stored.StorageType, stored.PathOrInlineDv = vectorRelative, vectorsFolder+encodeZ85(w.fileID[:])
	stored.Offset = new(int32(w.fileBytes))
	n, err := w.file.Write(framed)
	w.fileBytes += n
	return stored, err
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
