package iceberg

import (
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/internal/table/iceberg/puffin"
	"mergeinsert/internal/table/vector"
)

// Our delete files are named deletes-<uuid>-mi.parquet or -mi.puffin, and lie in the folder of the data files.
const (
	deletesPrefix   = "deletes-"
	positionsSuffix = "-mi.parquet"
	vectorsSuffix   = "-mi.puffin"
)

// deleteWriter gives each data file one delete file with all its deleted rows: a vector from format version 3 on, and
// a position delete file before. It is safe for concurrent use.
type deleteWriter struct {
	definition
	create func(name string) (blob.Writer, error)
}

func (f fileFormat) NewDeleteWriter(create func(name string) (blob.Writer, error)) table.DeleteWriter {
	return &deleteWriter{definition: f.definition, create: create}
}

func (fileFormat) IsOurDeleteFile(name string) bool { return isOurDeleteFile(name) }

// isOurDeleteFile takes a name or a logged path.
func isOurDeleteFile(name string) bool {
	id, ok := strings.CutPrefix(path.Base(name), deletesPrefix)
	bare := strings.TrimSuffix(strings.TrimSuffix(id, positionsSuffix), vectorsSuffix)
	return ok && bare != id && uuid.Validate(bare) == nil
}

func (d definition) inDataFolder(name string) string {
	folder, _ := d.dataFolder() // the error is among the refusals
	return folder + name
}

func (w *deleteWriter) Mark(file *table.File, rows int64, deleted *roaring64.Bitmap) (*table.File, error) {
	written := &deleteFile{
		File: &table.File{Partition: file.Partition, Spec: file.Spec}, content: manifest.PositionDeletes,
		sequence: manifest.Absent, dataFile: file.Path, isVector: w.meta.FormatVersion >= 3,
	}
	written.SetRows(int64(deleted.GetCardinality()))
	write := w.writePositions
	if written.isVector {
		write = w.writeVector
	}
	if err := write(written, deleted); err != nil {
		return nil, err
	}
	marked := new(*file)
	marked.SetRows(rows)
	marked.Deletes = &deletes{
		file: dataFile{File: marked}, own: []*deleteFile{written}, resolver: &resolver{definition: w.definition},
	}
	return marked, nil
}

// uncommittedDeletes returns the delete file that Mark gave a file, or nil.
func uncommittedDeletes(file *table.File) *deleteFile {
	if d, ok := file.Deletes.(*deletes); ok && len(d.own) == 1 && d.own[0].sequence == manifest.Absent {
		return d.own[0]
	}
	return nil
}

func (w *deleteWriter) writePositions(written *deleteFile, deleted *roaring64.Bitmap) error {
	const batchRows, groupBytes = 2048, 4 << 20
	name := w.inDataFolder(deletesPrefix + uuid.NewString() + positionsSuffix)
	out, err := w.create(name)
	if err != nil {
		return err
	}
	defer out.Abort()
	columns := arrow.NewSchema(positionColumns(), nil)
	file, err := parquet.NewWriter(out, columns, parquet.WriteOptions{GroupBytes: groupBytes})
	if err != nil {
		return err
	}
	defer file.Close()
	positions := make([]uint64, min(batchRows, written.Rows()))
	paths := []arrow.Array{batch.Repeat(arrow.BinaryTypes.String, written.dataFile, len(positions))}
	remaining := deleted.ManyIterator()
	for n := remaining.NextMany(positions); n > 0; n = remaining.NextMany(positions) {
		numbers := batch.Int64s(arrow.GetData[int64](arrow.GetBytes(positions[:n])))
		if err := file.Write(append(batch.SliceColumns(paths, 0, n), numbers)); err != nil {
			return err
		}
	}
	summary, err := file.Finish()
	if err != nil {
		return err
	}
	written.Path, written.Size = w.uriOf(name), summary.Bytes
	return out.Close()
}

func (w *deleteWriter) writeVector(written *deleteFile, deleted *roaring64.Bitmap) error {
	framed, err := vector.Framed(deleted)
	if err != nil {
		return err
	}
	name := w.inDataFolder(deletesPrefix + uuid.NewString() + vectorsSuffix)
	out, err := w.create(name)
	if err != nil {
		return err
	}
	defer out.Abort()
	file, frame := puffin.File(framed, written.dataFile, written.Rows())
	if _, err := out.Write(file); err != nil {
		return err
	}
	written.Path, written.Size, written.frame = w.uriOf(name), int64(len(file)), frame
	return out.Close()
}

// Close has nothing left to do, since Mark finishes each file.
func (*deleteWriter) Close() error { return nil }
