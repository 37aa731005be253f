package changelog

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/format/text"
	"mergeinsert/internal/source"
	"mergeinsert/pkg/errs"
)

// format is one way to write a log as JSON.
type format interface {
	// inOrder reports whether an input goes on where the one before it ended.
	inOrder() bool
	// newParser returns the parser of one worker.
	newParser(name string, input *text.Splitter, out *writer) parser
	// encodingFor returns the encoding of a value for which the log gives none, from the type that it must get.
	encodingFor(wanted arrow.DataType, doubts *guesses) *encoding
	// finish is called after the last input.
	finish(ctx context.Context)
}

// parser turns chunks into events. The parsers of an input take turns to cut a chunk, and parse side by side.
type parser interface {
	cut(buffer *[]byte) (text.Chunk, error)
	// parse writes the events of the chunk that cut has just returned.
	parse(chunk text.Chunk) error
}

// decoder is the source.Decoder of the JSON formats. It spools the values of each column as text, which the source
// casts once it knows the table.
type decoder struct {
	format  format
	target  *target
	tables  tablePicker
	columns columnSet

	mu    sync.Mutex
	found findings
}

// findings is what the events showed besides their rows.
type findings struct {
	// key is the key that the log declares.
	key       []string
	lacksTime bool
	updates   int64
}

func newDecoder(written format, t *target) *decoder {
	d := &decoder{format: written, target: t, tables: tablePicker{wanted: t.request.Log.Table}}
	d.columns = columnSet{format: written, target: d.target, byName: map[string]*column{}}
	return d
}

func (d *decoder) InOrder() bool { return d.format.inOrder() }

func (d *decoder) Decode(
	ctx context.Context, name string, input *text.Splitter, into *spool.Spool, workers int,
) (func() []spool.Block, error) {
	blocks, err := text.ReadChunks(ctx, workers, func() text.ChunkWorker[block] {
		out := newWriter(d, into)
		return &eventWorker{parser: d.format.newParser(name, input, out), out: out}
	})
	return func() []spool.Block { return committedBlocks(blocks) }, err
}

func (d *decoder) Finish(ctx context.Context) ([]source.DecodedColumn, error) {
	d.format.finish(ctx)
	d.tables.warnOfNoMatch(ctx)
	return d.columns.describe(ctx, !d.found.lacksTime)
}

// eventWorker is the text.ChunkWorker of a log.
type eventWorker struct {
	parser parser
	chunk  text.Chunk
	out    *writer
}

func (w *eventWorker) Cut(buffer *[]byte) (_ int, err error) {
	w.chunk, err = w.parser.cut(buffer)
	return w.chunk.Number, err
}

func (w *eventWorker) Parse(ctx context.Context) ([]block, error) {
	w.out.blocks = nil
	err := w.parser.parse(w.chunk)
	w.chunk = text.Chunk{}
	if err == nil {
		err = w.out.flush()
	}
	for _, b := range w.out.blocks {
		progress.From(ctx).Advance(int64(b.Rows))
	}
	return w.out.blocks, err
}

func (w *eventWorker) Close() { w.out.close() }

func committedBlocks(blocks []block) (committed []spool.Block) {
	for _, b := range blocks {
		if b.awaits == nil || b.awaits.committed {
			committed = append(committed, b.Block)
		}
	}
	return committed
}

// errorAt gives an error about an event its line, and the kind errs.Data unless it has one.
func errorAt(name string, line int64, err error) error {
	if _, isOfSpool := errors.AsType[spoolError](err); isOfSpool {
		return err
	}
	if errs.KindOf(err) == errs.IO {
		err = errs.Data.Errorf("%w", err)
	}
	at := errs.Location{File: name, Line: line}
	if bad, ok := errors.AsType[*columnError](err); ok {
		at.Column = bad.column
	}
	return at.Wrap(err)
}
