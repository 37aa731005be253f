package arrowipc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"mergeinsert/internal/base/large"
	"mergeinsert/pkg/memlimit"
)

const (
	mostInMemory  = 6 << 20
	copyBytes     = 256 << 10
	maxZstdWindow = 128 << 20
)

// span is some bytes, in memory or in a file.
type span struct {
	memory       []byte
	from         io.ReaderAt
	offset, size int64
}

func (s span) slice(offset, size int64) span {
	require(offset >= 0 && size >= 0 && offset <= s.size && size <= s.size-offset, "a buffer lies outside its message")
	s.offset, s.size = s.offset+offset, size
	return s
}

func (s span) reader() io.Reader {
	if s.from == nil {
		return bytes.NewReader(s.memory[s.offset : s.offset+s.size])
	}
	return io.NewSectionReader(s.from, s.offset, s.size)
}

// read returns a copy, which is aligned for any type and may be changed.
func (s span) read(offset, size int64) []byte {
	s = s.slice(offset, size)
	data := large.Make(int(size), int(size+15)&^15)
	readFull(s.reader(), data)
	return data
}

// bufferStore keeps bytes that came from a stream or a decompressor: a few megabytes in memory, and the rest on disk.
// So a size that a header merely claims never takes memory.
type bufferStore struct {
	ctx      context.Context
	pool     *memlimit.Pool
	inMemory int64
	file     *memlimit.SpillFile
	buffer   []byte
}

func (s *bufferStore) keep(from io.Reader, size int64) span {
	require(size >= 0, "a buffer has a negative size")
	if size <= mostInMemory-s.inMemory {
		s.inMemory += size
		data := make([]byte, size)
		readFull(from, data)
		return span{memory: data, size: size}
	}
	if s.file == nil {
		var err error
		s.file, err = s.pool.CreateSpill("a large Arrow batch")
		check(err)
	}
	if s.buffer == nil {
		s.buffer = make([]byte, copyBytes)
	}
	kept := span{from: s.file, offset: s.file.Size(), size: size}
	for ; size > 0; size -= copyBytes {
		check(s.ctx.Err())
		piece := s.buffer[:min(size, copyBytes)]
		readFull(from, piece)
		_, err := s.file.Append(piece)
		check(err)
	}
	return kept
}

func (s *bufferStore) clear() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed any more
	}
	s.inMemory, s.file = 0, nil
}

// codecs holds the decompressors, which are costly to make.
type codecs struct {
	input *bufio.Reader
	lz4   *lz4.Reader
	zstd  *zstd.Decoder
}

func (c *codecs) open(codec int64, compressed io.Reader) io.Reader {
	if c.input == nil {
		c.input, c.lz4 = bufio.NewReaderSize(nil, 64<<10), lz4.NewReader(nil)
	}
	c.input.Reset(compressed)
	if codec == codecLZ4 {
		c.lz4.Reset(c.input)
		return decompressed{c.lz4}
	}
	require(codec == codecZstd, "it uses an unknown compression")
	if c.zstd == nil {
		var err error
		c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		check(err)
	}
	check(c.zstd.Reset(c.input))
	return decompressed{c.zstd}
}

func (c *codecs) close() {
	if c.zstd != nil {
		c.zstd.Close()
	}
}

type decompressed struct{ io.Reader }

func (d decompressed) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	require(err == nil || errors.Is(err, io.EOF), "a buffer cannot be decompressed")
	return n, err
}

// node is an array of a batch whose buffers have not been read.
type node struct {
	*schemaField
	length, nulls int64
	validity      span
	buffers       []span
	children      []*node
}

// nodeReader hands the flattened nodes and buffers of a batch to the fields that they belong to.
type nodeReader struct {
	nodes, buffers, variadicCounts []byte
	body                           span
	compression                    table
	oldUnions                      bool
	store                          *bufferStore
	codecs                         *codecs
}

func (r *Reader) readNodes(message, batch table, body span, fields []*schemaField) []*node {
	n := &nodeReader{
		nodes: batch.structs(batchNodes, 16), buffers: batch.structs(batchBuffers, 16),
		variadicCounts: batch.structs(batchVariadicCounts, 8), compression: batch.table(batchCompression),
		oldUnions: message.integer(messageVersion, 2) < int64(ipc.MetadataV5),
		body:      body, store: r.storeFor(message), codecs: &r.codecs,
	}
	rows := batch.integer(batchLength, 8)
	require(rows >= 0 && rows <= maxBatchRows, "a batch claims an absurd number of rows")
	nodes := n.all(fields)
	for _, column := range nodes {
		require(column.length == rows, "the columns of a batch differ in length")
	}
	return nodes
}

func (r *nodeReader) all(fields []*schemaField) []*node {
	nodes := make([]*node, len(fields))
	for i, s := range fields {
		nodes[i] = r.node(s)
	}
	return nodes
}

func (r *nodeReader) node(s *schemaField) *node {
	if s.dataType.ID() == arrow.EXTENSION {
		storage := r.node(s.children[0])
		return &node{schemaField: s, length: storage.length, children: []*node{storage}}
	}
	require(len(r.nodes) > 0, "a batch has fewer columns than its schema")
	n := &node{schemaField: s, length: signed(r.nodes, 8, 0), nulls: signed(r.nodes, 8, 1)}
	r.nodes = r.nodes[16:]
	require(n.length >= 0 && n.length <= 1<<48, "an array claims an absurd length")
	hasValidity, buffers := r.bufferCount(s.dataType)
	if hasValidity {
		n.validity = r.buffer()
	}
	for range buffers {
		n.buffers = append(n.buffers, r.buffer())
	}
	n.children = r.all(s.children)
	return n
}

func (r *nodeReader) bufferCount(dataType arrow.DataType) (hasValidity bool, others int64) {
	switch dataType.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
		return false, 0
	case arrow.SPARSE_UNION:
		return r.oldUnions, 1
	case arrow.DENSE_UNION:
		return r.oldUnions, 2
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST:
		return true, 0
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return true, 2
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		count := signed(r.variadicCounts, 8, 0)
		r.variadicCounts = r.variadicCounts[8:]
		return true, 1 + count
	}
	return true, 1
}

func (r *nodeReader) buffer() span {
	const sizeBytes, notCompressed = 8, -1
	require(len(r.buffers) > 0, "a batch has fewer buffers than its schema needs")
	raw := r.body.slice(signed(r.buffers, 8, 0), signed(r.buffers, 8, 1))
	r.buffers = r.buffers[16:]
	if r.compression.Bytes == nil || raw.size == 0 {
		return raw
	}
	size := signed(raw.read(0, sizeBytes), sizeBytes, 0)
	raw = raw.slice(sizeBytes, raw.size-sizeBytes)
	if size == notCompressed {
		return raw
	}
	return r.store.keep(r.codecs.open(r.compression.integer(compressionCodec, 1), raw.reader()), size)
}
