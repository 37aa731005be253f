package iceberg

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/vector"
	"mergeinsert/pkg/errs"
)

// deletes is the table.Deletes of one data file.
type deletes struct {
	file dataFile
	// own are the delete files of this file alone, and shared those that may apply to others too.
	own    []*deleteFile
	shared []deleteTail
	// number is the place of a file with shared deletes in resolver.affected.
	number   int
	resolver *resolver
}

func (d *deletes) ID() string {
	var sum uint64
	for _, file := range d.own {
		sum += file.hash()
	}
	for _, tail := range d.shared {
		sum += tail.list.hashes[tail.from]
	}
	return strconv.FormatUint(sum, 16)
}

// Rows trusts only a vector and our own files. Delete files may overlap, and that of another writer may repeat a row.
func (d *deletes) Rows() int64 {
	if len(d.own) == 1 && len(d.shared) == 0 && (d.own[0].isVector || isOurDeleteFile(d.own[0].Path)) {
		return d.own[0].Rows()
	}
	return -1
}

func (d *deletes) Bytes() (size int64) {
	for _, file := range d.own {
		size += file.bytes()
	}
	if len(d.shared) > 0 {
		size += d.file.Rows() / 8 // the most that their bitmap takes
	}
	return size
}

func (d *deletes) Paths() (paths []string) {
	for _, file := range d.own {
		paths = append(paths, file.Path)
	}
	for _, tail := range d.shared {
		for _, file := range tail.files() {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func (d *deletes) Read(ctx context.Context, _ blob.Store) (*roaring64.Bitmap, error) {
	deleted := roaring64.New()
	for _, file := range d.own {
		if err := d.readOwn(ctx, file, deleted); err != nil {
			return nil, err
		}
	}
	if len(d.shared) > 0 {
		if err := d.resolver.addShared(ctx, d, deleted); err != nil {
			return nil, err
		}
	}
	if !deleted.IsEmpty() && deleted.Maximum() >= uint64(d.file.Rows()) {
		return nil, errs.Data.Errorf("the deletes of %s are damaged: they name position %d, but it has %d rows",
			d.file.Path, int64(deleted.Maximum()), d.file.Rows())
	}
	if count := int64(deleted.GetCardinality()); d.Rows() >= 0 && count != d.Rows() {
		return nil, errs.Data.Errorf("%s is damaged: it deletes %d rows, but the manifest says %d", d.own[0].Path,
			count, d.Rows())
	}
	return deleted, nil
}

func (d *deletes) readOwn(ctx context.Context, file *deleteFile, into *roaring64.Bitmap) error {
	if !file.isVector {
		return d.resolver.readPositions(ctx, file, func(path string, positions []uint64) error {
			if path == d.file.Path {
				into.AddMany(positions)
			}
			return nil
		})
	}
	return d.resolver.log.withFile(ctx, file.Path, file.Size, func(reader blob.Reader) error {
		deleted, err := vector.Read(reader, file.Path, file.frame, file.Rows())
		if err == nil {
			into.Or(deleted)
		}
		return err
	})
}

// positionColumns are those of a position delete file.
func positionColumns() []arrow.Field {
	return []arrow.Field{
		reservedField("file_path", filePathField, arrow.BinaryTypes.String, false),
		reservedField("pos", positionField, arrow.PrimitiveTypes.Int64, false),
	}
}

// readPositions passes visit each run of positions in one data file. It must keep neither argument.
func (r *resolver) readPositions(
	ctx context.Context, file *deleteFile, visit func(path string, positions []uint64) error,
) error {
	return r.log.withFile(ctx, file.Path, file.Size, func(reader blob.Reader) error {
		cursor, pathless, err := r.openPositions(reader, file)
		if err != nil {
			return err
		}
		defer cursor.Close()
		return eachBatch(ctx, cursor, func(columns []arrow.Array) error {
			if slices.ContainsFunc(columns, func(column arrow.Array) bool { return column.NullN() > 0 }) {
				return errs.Data.Errorf("%s is damaged: a position delete has a null", file.Path)
			}
			positions := arrow.GetValues[uint64](columns[len(columns)-1].Data(), 1)
			if pathless {
				return visit(file.dataFile, positions)
			}
			paths, start := columns[0].(*array.String), 0
			for end := 1; end <= len(positions); end++ {
				if end < len(positions) && paths.Value(end) == paths.Value(start) {
					continue
				}
				if err := visit(paths.Value(start), positions[start:end]); err != nil {
					return err
				}
				start = end
			}
			return nil
		})
	})
}

// openPositions leaves out the paths of a file that is known to have just one.
func (r *resolver) openPositions(reader blob.Reader, file *deleteFile) (_ batch.Cursor, pathless bool, _ error) {
	opened, err := parquet.Open(reader, file.Path)
	if err != nil {
		return nil, false, err
	}
	if opened.Rows() != file.Rows() {
		return nil, false, errs.Data.Errorf("%s is damaged: it has %d rows, but the manifest says %d", file.Path,
			opened.Rows(), file.Rows())
	}
	var columns []int
	for _, wanted := range positionColumns() {
		at := slices.IndexFunc(opened.SchemaWithIDs().Fields(), func(field arrow.Field) bool {
			return sameField(field, wanted) && arrow.TypeEqual(field.Type, wanted.Type)
		})
		if at < 0 {
			return nil, false, errs.Data.Errorf("%s is damaged: it lacks the column %q of position deletes",
				file.Path, wanted.Name)
		}
		columns = append(columns, at)
	}
	if file.dataFile != "" {
		columns = columns[1:]
	}
	options := parquet.ReadOptions{Reuse: true}
	if r.pool != nil {
		options = parquet.Within(r.pool, true)
	}
	cursor, err := opened.Cursor(columns, options)
	return cursor, len(columns) == 1, err
}

// sameField goes by name only for a field without an id.
func sameField(inFile, wanted arrow.Field) bool {
	id, hasID := inFile.Metadata.GetValue(parquet.FieldIDKey)
	wantedID, _ := wanted.Metadata.GetValue(parquet.FieldIDKey)
	return id == wantedID || !hasID && inFile.Name == wanted.Name
}

func eachBatch(ctx context.Context, cursor batch.Cursor, visit func(columns []arrow.Array) error) error {
	const batchRows = 8192
	for ctx.Err() == nil {
		rows, err := cursor.Next(batchRows)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(rows.Columns())
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
