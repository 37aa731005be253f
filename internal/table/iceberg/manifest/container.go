package manifest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro/ocf"

	"mergeinsert/internal/format/compressed"
	"mergeinsert/pkg/errs"
)

const (
	magic = "Obj\x01"
	// largestBlock bounds what a reader holds. Writers end a block at about blockBytes, but some write just one.
	largestBlock = 64 << 20
	blockBytes   = 64 << 10
)

// readContainer reads an Avro file a block at a time. It has bind turn the file's metadata into the binding of a
// record, and calls visit after each. An error of the stream, or of visit, is returned as it is.
func readContainer(name string, stream io.Reader, bind func(map[string]string) binding, visit func() error) error {
	watched := &compressed.WatchedReader{Reader: stream}
	var stopped error
	err := (&container{in: bufio.NewReaderSize(watched, blockBytes/2)}).read(bind, func() error {
		stopped = visit()
		return stopped
	})
	switch {
	case err == nil || stopped != nil:
		return err
	case watched.Failure != nil:
		return fmt.Errorf("reading %s: %w", name, watched.Failure)
	}
	return Damaged(name, err)
}

// Damaged returns the error for a manifest or a manifest list that makes no sense.
func Damaged(name string, why error) error {
	return errs.Data.Errorf("%s is damaged: %.200v; restore it from a backup", name, why)
}

type container struct {
	in            *bufio.Reader
	packed, plain bytes.Buffer
}

func (c *container) read(bind func(map[string]string) binding, visit func() error) error {
	metadata, marker, err := c.readHeader()
	if err != nil {
		return err
	}
	schema, err := parseSchema(metadata["avro.schema"])
	if err != nil {
		return err
	}
	readRecord := bind(metadata).bind(schema)
	for {
		count, err := binary.ReadVarint(c.in)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		block, err := c.readBlock(metadata["avro.codec"], marker)
		if err != nil {
			return err
		}
		if count < 0 || count > int64(len(block)) {
			return fmt.Errorf("a block of %d bytes claims %d records", len(block), count)
		}
		d := &decoder{data: block}
		for range count {
			readRecord(d)
			if d.err != nil {
				return d.err
			}
			if err := visit(); err != nil {
				return err
			}
		}
		if len(d.data) > 0 {
			return errors.New("a block is longer than its records")
		}
	}
}

func (c *container) readHeader() (metadata map[string]string, marker [16]byte, _ error) {
	if head, _ := c.in.Peek(len(magic)); string(head) != magic {
		return nil, marker, errors.New("it is not an Avro file")
	}
	_, _ = c.in.Discard(len(magic)) // it is buffered
	metadata = map[string]string{}
	for total := 0; ; {
		count, err := binary.ReadVarint(c.in)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(c.in) // the size of the block
		}
		if err != nil {
			return nil, marker, io.ErrUnexpectedEOF
		}
		if count == 0 {
			_, err := io.ReadFull(c.in, marker[:])
			return metadata, marker, err
		}
		for range count {
			var pair [2]string
			for i := range pair {
				if err := c.readBytes(); err != nil {
					return nil, marker, err
				}
				pair[i], total = c.packed.String(), total+c.packed.Len()+1
			}
			if total > largestBlock {
				return nil, marker, errors.New("its header is larger than 64 MiB")
			}
			metadata[pair[0]] = pair[1]
		}
	}
}

// readBytes fills packed, which grows only by what the file really has.
func (c *container) readBytes() error {
	size, err := binary.ReadVarint(c.in)
	if err == nil && (size < 0 || size > largestBlock) {
		return fmt.Errorf("a block claims %d bytes, where the limit is 64 MiB", size)
	}
	if err == nil {
		c.packed.Reset()
		_, err = io.CopyN(&c.packed, c.in, size)
	}
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (c *container) readBlock(codec string, marker [16]byte) ([]byte, error) {
	if err := c.readBytes(); err != nil {
		return nil, err
	}
	var end [16]byte
	if _, err := io.ReadFull(c.in, end[:]); err != nil || end != marker {
		return nil, errors.New("a block does not end in the file's marker")
	}
	var other ocf.Codec
	switch codec {
	case "", "null":
		return c.packed.Bytes(), nil
	case "deflate":
		return c.inflate()
	case "snappy":
		other = ocf.SnappyCodec()
	case "zstandard":
		other = zstandard()
	default:
		return nil, fmt.Errorf("its codec is %q", codec)
	}
	return other.(ocf.BoundedDecompressor).DecompressBounded(c.packed.Bytes(), largestBlock)
}

var (
	zstandard = sync.OnceValue(func() ocf.Codec { return ocf.MustZstdCodec(nil, nil) })
	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
	deflaters = sync.Pool{New: func() any {
		deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
		return deflater
	}}
)

func (c *container) inflate() ([]byte, error) {
	inflater := inflaters.Get().(io.Reader)
	defer inflaters.Put(inflater)
	if err := inflater.(flate.Resetter).Reset(&c.packed, nil); err != nil {
		return nil, err
	}
	c.plain.Reset()
	size, err := c.plain.ReadFrom(io.LimitReader(inflater, largestBlock+1))
	if size > largestBlock {
		return nil, errors.New("a block is larger than the limit of 64 MiB")
	}
	return c.plain.Bytes(), err
}

// containerWriter writes an Avro file. A small one takes a single write.
type containerWriter struct {
	out    io.Writer
	marker uuid.UUID
	// records are those of the open block, and pending is what waits to be written.
	records, pending []byte
	count, written   int64
}

func newContainerWriter(out io.Writer, schema string, metadata map[string]string) *containerWriter {
	metadata["avro.schema"], metadata["avro.codec"] = schema, "deflate"
	w := &containerWriter{out: out, marker: uuid.New(), pending: appendLongs([]byte(magic), int64(len(metadata)))}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		w.pending = appendBytes(appendBytes(w.pending, key), metadata[key])
	}
	w.pending = append(append(w.pending, 0), w.marker[:]...)
	return w
}

// endRecord counts what was appended to records.
func (w *containerWriter) endRecord() error {
	w.count++
	if len(w.records) < blockBytes {
		return nil
	}
	return w.flush()
}

func (w *containerWriter) flush() error {
	if w.count > 0 {
		var packed bytes.Buffer
		deflater := deflaters.Get().(*flate.Writer)
		defer deflaters.Put(deflater)
		deflater.Reset(&packed)
		_, err := deflater.Write(w.records)
		if err := errors.Join(err, deflater.Close()); err != nil {
			return err
		}
		w.pending = append(appendBytes(appendLongs(w.pending, w.count), packed.Bytes()), w.marker[:]...)
	}
	n, err := w.out.Write(w.pending)
	w.records, w.pending, w.count, w.written = w.records[:0], w.pending[:0], 0, w.written+int64(n)
	return err
}
