package source

import (
	"context"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/format/arrowipc"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/pkg/errs"
)

// parquetContent reads a Parquet file in place; a part is a row group.
type parquetContent struct {
	source *Source
	name   string
	reopen func() (blob.Reader, error)
	rows   []int64
}

// loadParquet takes over the reader.
func (s *Source) loadParquet(ctx context.Context, in *input, reader blob.Reader) error {
	content := &parquetContent{source: s, name: in.name, reopen: func() (blob.Reader, error) { return reader, nil }}
	err := content.describe(in)
	content.reopen = func() (blob.Reader, error) {
		if err := in.file.checkUnchanged(ctx); err != nil {
			return nil, err
		}
		return in.file.open(ctx, s.meter)
	}
	return err
}

func (s *Source) loadKeptParquet(in *input, kept blob.Reader) error {
	reopen := func() (blob.Reader, error) { return unclosed{kept}, nil }
	return (&parquetContent{source: s, name: in.name, reopen: reopen}).describe(in)
}

// unclosed leaves a reader for the spool to close.
type unclosed struct{ blob.Reader }

func (unclosed) Close() error { return nil }

func (p *parquetContent) describe(in *input) error {
	file, release, err := p.file()
	if err != nil {
		return err
	}
	defer release()
	for _, group := range file.Groups() {
		p.rows = append(p.rows, group.Rows)
	}
	declared := file.DeclaredSchema(arrowipc.ParseSchema)
	fields := make([]field, declared.NumFields())
	for i, read := range file.Schema().Fields() {
		fields[i] = field{name: read.Name, read: read.Type, declared: cast.WithUUIDs(declared.Field(i))}
		if meant := withDurations(read.Type, fields[i].declared); meant.Fingerprint() != read.Type.Fingerprint() {
			fields[i].read, fields[i].needsRetyping = meant, true
		}
	}
	fields = in.withRangeIndex(fields, file.PandasMetadata(), file.Rows())
	return p.source.describe(in, p, &layout{fields: fields})
}

func (p *parquetContent) file() (*parquet.File, func(), error) {
	file, release, err := p.source.handles.use(p, func() (*handle, error) {
		reader, err := p.reopen()
		if err != nil {
			return nil, err
		}
		closeReader := func() { _ = reader.Close() } // it was only read
		file, err := parquet.Open(reader, p.name)
		if err != nil {
			closeReader()
			return nil, err
		}
		return &handle{value: file, chunks: len(file.Groups()) * file.Schema().NumFields(), close: closeReader}, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return file.(*parquet.File), release, nil
}

func (p *parquetContent) parts() []int64 { return p.rows }

func (p *parquetContent) cursor(_ context.Context, part int, fields []int, reuse bool) (batch.Cursor, int64, error) {
	file, release, err := p.file()
	if err != nil {
		return nil, 0, err
	}
	pool := p.source.pool
	rows, err := file.Cursor(fields, parquet.ReadOptions{
		BatchRows: pool.BatchRows(), BatchBytes: pool.BatchBytes(), Pool: pool, Reuse: reuse,
		ValidateText: true, ExactTimestamps: !p.source.options.cast.TruncateTimestamps,
	})
	if err != nil {
		release()
		return nil, 0, err
	}
	return releasingCursor{rows, release}, file.Groups()[part].Start, nil
}

func (p *parquetContent) locate(part int, row int64) errs.Location {
	return locateRow(p.rows, part, row)
}

func (p *parquetContent) close() {}

func locateRow(parts []int64, part int, row int64) errs.Location {
	for _, rows := range parts[:part] {
		row += rows
	}
	return errs.Location{Row: row + 1}
}

type releasingCursor struct {
	batch.Cursor
	release func()
}

func (c releasingCursor) Close() {
	c.Cursor.Close()
	c.release()
}
