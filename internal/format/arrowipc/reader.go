// Package arrowipc reads Arrow IPC files and streams in windows of bounded size.
//
// Arrow's own reader loads each record batch whole, which may be gigabytes, and trusts its offsets. This one leaves
// a large batch on disk, and checks everything that it hands out.
package arrowipc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

const (
	fileMagic    = "ARROW1"
	continuation = "\xff\xff\xff\xff"

	maxMetadataBytes = 32 << 20
	maxWindowRows    = 32 << 10
	// maxBatchRows stops a batch of columns without buffers from claiming rows without end.
	maxBatchRows = 1 << 32
	blockBytes   = 24
	cutShort     = "it is cut short"
)

// IsFile reports whether these first bytes start the file format, which Feather 2 is too.
func IsFile(head []byte) bool { return bytes.HasPrefix(head, []byte(fileMagic+"\x00\x00")) }

// IsStream reports whether these first bytes start the stream format.
func IsStream(head []byte) bool { return bytes.HasPrefix(head, []byte(continuation)) }

// Reader reads the rows of a file or a stream. It belongs to one goroutine.
type Reader struct {
	ctx  context.Context
	name string
	// nextMessage returns a message and its body; the message has no bytes at the end.
	nextMessage  func() (table, span)
	unterminated bool

	schema       *arrow.Schema
	fields       []*schemaField
	dictionaries map[int64]*dictionary
	codecs       codecs
	// The buffers of the current batch are in one store, and those of all dictionaries in another.
	batchStore, dictionaryStore bufferStore

	columns     []*node
	row, rows   int64
	windowRows  int64
	windowBytes int64
}

func newReader(ctx context.Context, pool *memlimit.Pool, name string) *Reader {
	return &Reader{
		ctx: ctx, name: name, dictionaries: map[int64]*dictionary{},
		batchStore: bufferStore{ctx: ctx, pool: pool}, dictionaryStore: bufferStore{ctx: ctx, pool: pool},
		windowRows: maxWindowRows, windowBytes: int64(pool.BatchBytes()),
	}
}

// OpenFile reads the footer of a file. The name is for errors.
func OpenFile(ctx context.Context, pool *memlimit.Pool, name string, file blob.Reader) (_ *Reader, err error) {
	r := newReader(ctx, pool, name)
	defer r.recover(&err)
	whole := span{from: file, size: file.Size()}
	const tailBytes = int64(4 + len(fileMagic))
	require(whole.size > tailBytes, cutShort)
	tail := whole.read(whole.size-tailBytes, tailBytes)
	require(string(tail[4:]) == fileMagic, cutShort)
	footerBytes := signed(tail, 4, 0)
	require(footerBytes <= maxMetadataBytes, "its footer claims an absurd size")
	footer := rootTable(whole.read(whole.size-tailBytes-footerBytes, footerBytes))
	r.readSchema(footer.table(footerSchema))

	blocks := append(footer.structs(footerDictionaries, blockBytes), footer.structs(footerBatches, blockBytes)...)
	r.nextMessage = func() (table, span) {
		if len(blocks) == 0 {
			return table{}, span{}
		}
		offset, metadataBytes := signed(blocks, 8, 0), signed(blocks, 4, 2)
		blocks = blocks[blockBytes:]
		message := readMetadata(whole.slice(offset, metadataBytes).reader())
		require(message.Bytes != nil, "its footer names a batch that is not there")
		return message, whole.slice(offset+metadataBytes, message.integer(messageBodyLength, 8))
	}
	return r, nil
}

// OpenStream reads the schema of a stream. The name is for errors.
func OpenStream(ctx context.Context, pool *memlimit.Pool, name string, from io.Reader) (_ *Reader, err error) {
	r := newReader(ctx, pool, name)
	defer r.recover(&err)
	stream := bufio.NewReaderSize(from, 64<<10)
	r.readSchemaMessage(stream)
	r.nextMessage = func() (table, span) {
		if atEnd(stream) {
			r.unterminated = true
			return table{}, span{}
		}
		message := readMetadata(stream)
		if message.Bytes == nil {
			require(atEnd(stream), "more bytes follow its end; give each stream as a source of its own")
			return table{}, span{}
		}
		return message, r.storeFor(message).keep(stream, message.integer(messageBodyLength, 8))
	}
	return r, nil
}

func atEnd(stream *bufio.Reader) bool {
	_, err := stream.Peek(1)
	if errors.Is(err, io.EOF) {
		return true
	}
	check(err)
	return false
}

// readMetadata reads the head of a message; it has no bytes if it is the end-of-stream marker.
func readMetadata(from io.Reader) table {
	word := make([]byte, 4)
	readFull(from, word)
	if string(word) == continuation {
		readFull(from, word)
	}
	size := signed(word, 4, 0)
	if size == 0 {
		return table{}
	}
	require(size > 0 && size <= maxMetadataBytes, "a message claims an absurd size")
	metadata, err := io.ReadAll(io.LimitReader(from, size))
	check(err)
	require(int64(len(metadata)) == size, cutShort)
	return rootTable(metadata[:size:size])
}

func (r *Reader) storeFor(message table) *bufferStore {
	if kindOf(message) == ipc.MessageDictionaryBatch {
		return &r.dictionaryStore
	}
	return &r.batchStore
}

// Schema returns the columns, in the types that the writer gave them.
func (r *Reader) Schema() *arrow.Schema { return r.schema }

// Unterminated reports whether Next has met the end of a stream, and no end-of-stream marker.
func (r *Reader) Unterminated() bool { return r.unterminated }

// Next returns the next rows, or io.EOF. They are valid until the next call.
func (r *Reader) Next() (_ arrow.RecordBatch, err error) {
	defer r.recover(&err)
	for r.row == r.rows {
		check(r.ctx.Err())
		r.batchStore.clear()
		message, body := r.nextMessage()
		header := message.table(messageHeader)
		switch kind := kindOf(message); {
		case message.Bytes == nil:
			return nil, io.EOF
		case kind == ipc.MessageDictionaryBatch:
			r.addDictionary(message, body)
		default:
			require(kind == ipc.MessageRecordBatch, "it holds a message that is not a record batch")
			r.columns = r.readNodes(message, header, body, r.fields)
			r.row, r.rows = 0, header.integer(batchLength, 8)
		}
	}
	return r.nextWindow(), nil
}

// nextWindow loads as many rows as fit the window, and at least one.
func (r *Reader) nextWindow() arrow.RecordBatch {
	for ; ; r.windowRows = max(min(r.windowRows, r.rows-r.row)/2, 1) {
		n := min(r.windowRows, r.rows-r.row)
		w := &window{left: r.windowBytes, single: n == 1}
		columns, fits := w.loadAll(r.columns, r.row, n)
		if !fits {
			continue
		}
		r.row += n
		if w.left > r.windowBytes*6/10 {
			r.windowRows = min(2*r.windowRows, maxWindowRows)
		}
		return array.NewRecordBatch(r.schema, columns, n)
	}
}

// Close frees the temporary files.
func (r *Reader) Close() {
	r.batchStore.clear()
	r.dictionaryStore.clear()
	r.codecs.close()
}

// The decoder is deeply recursive, so it unwinds with these panics, which never leave the package.
type (
	damage  string
	failure struct{ error }
)

func require(condition bool, otherwise damage) {
	if !condition {
		panic(otherwise)
	}
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func readFull(from io.Reader, into []byte) {
	_, err := io.ReadFull(from, into)
	require(!errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF), cutShort)
	check(err)
}

func (r *Reader) recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	case runtime.Error:
		*err = errs.Data.Errorf("%s is not valid Arrow data: an offset in it is out of range", r.name)
	default:
		*err = errs.Data.Errorf("%s is not valid Arrow data: %v", r.name, cause)
	}
}
