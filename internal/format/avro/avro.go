// Package avro reads Avro object container files as Arrow batches.
package avro

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"mergeinsert/internal/format/compressed"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// IsFile reports whether a file starts like an Avro container.
func IsFile(head []byte) bool { return bytes.HasPrefix(head, []byte("Obj\x01")) }

// Reader reads one file, a block at a time.
type Reader struct {
	name    string
	pool    *memlimit.Pool
	stream  *compressed.WatchedReader
	records *ocf.Reader
	root    *converter
	schema  *arrow.Schema
	rows    int64
	// record is reused, as decoding spends most of its time on making maps.
	record map[string]any
}

// Open reads the header of a file. The name is for errors.
func Open(pool *memlimit.Pool, name string, stream io.Reader) (*Reader, error) {
	r := &Reader{name: name, pool: pool, stream: &compressed.WatchedReader{Reader: stream}}
	records, err := ocf.NewReader(r.stream, ocf.WithSchemaOpts(avro.WithLaxNames(anyName)),
		ocf.WithCodec(streamCodec{"xz", compressed.NewXZReader}),
		ocf.WithCodec(streamCodec{"bzip2", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }}))
	if err != nil {
		return nil, r.damaged(err)
	}
	r.records = records
	r.root, err = convertRecords(records.Schema().Root())
	if err != nil {
		r.Close()
		return nil, errs.Data.Errorf("%s: %w", name, err)
	}
	r.schema = arrow.NewSchema(r.root.dataType.(*arrow.StructType).Fields(), nil)
	return r, nil
}

// Schema returns the columns.
func (r *Reader) Schema() *arrow.Schema { return r.schema }

// Next returns the next rows, or io.EOF.
func (r *Reader) Next() (arrow.RecordBatch, error) {
	builder := array.NewStructBuilder(memory.DefaultAllocator, r.root.dataType.(*arrow.StructType))
	for size := 0; builder.Len() < r.pool.BatchRows() && size < r.pool.BatchBytes(); r.rows++ {
		err := r.records.Decode(&r.record)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, r.damaged(err)
		}
		added, err := r.root.add(builder, r.record)
		if err != nil {
			return nil, errs.Location{File: r.name, Row: r.rows + 1}.Wrap(errs.Data.Errorf("%w", err))
		}
		size += added
	}
	if builder.Len() == 0 {
		return nil, io.EOF
	}
	return array.RecordFromStructArray(builder.NewStructArray(), r.schema), nil
}

// Close frees the decompressor.
func (r *Reader) Close() { _ = r.records.Close() } // it was only read

func (r *Reader) damaged(err error) error {
	if r.stream.Failure != nil {
		return r.stream.Failure
	}
	return errs.Data.Errorf("%s is damaged or cut short: it cannot be read as Avro (%.200v)", r.name, err)
}

// streamCodec reads blocks in a codec that the specification names and the library lacks.
type streamCodec struct {
	name string
	open func(io.Reader) (io.Reader, error)
}

func (c streamCodec) Name() string                      { return c.name }
func (c streamCodec) Close() error                      { return nil }
func (c streamCodec) Compress([]byte) ([]byte, error)   { return nil, errors.ErrUnsupported }
func (c streamCodec) Decompress([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }

// DecompressBounded is what the library calls in place of Decompress.
func (c streamCodec) DecompressBounded(src []byte, limit int64) ([]byte, error) {
	content, err := c.open(bytes.NewReader(src))
	if err != nil {
		return nil, err
	}
	block, err := io.ReadAll(io.LimitReader(content, limit+1))
	if int64(len(block)) > limit {
		return nil, errors.New("a block is larger than the limit of 64 MiB")
	}
	return block, err
}
