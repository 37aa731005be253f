package source

import (
	"bufio"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// LineSlot is the column of the spool in which a Decoder puts the line of each row, as an int64.
const LineSlot = 0

// Decoder makes rows of text that is not rows as it stands, such as the envelopes of a change log. Open finds, opens
// and decompresses the inputs for it.
type Decoder interface {
	// InOrder reports whether the inputs must be decoded one after another. Otherwise Decode is called concurrently.
	InOrder() bool
	// Decode reads one input into the spool. blocks is called after Finish.
	Decode(ctx context.Context, name string, input *text.Splitter, into *spool.Spool, workers int) (
		blocks func() []spool.Block, err error)
	// Finish returns the columns of all the inputs.
	Finish(ctx context.Context) ([]DecodedColumn, error)
}

// DecodedColumn is a column that a Decoder has spooled.
type DecodedColumn struct {
	Name string
	Slot int
	// Spooled is the type in the spool. If that is text, Declared may be any type that the text spells.
	Spooled, Declared arrow.DataType
	// Rewrite, if set, turns the values in the spool into those of the column. It is called concurrently.
	Rewrite func(arrow.Array) arrow.Array
}

// decodedContent is the rows that a Decoder has made of an input.
type decodedContent struct {
	*spooledContent
	finalBlocks func() []spool.Block
	decoded     []DecodedColumn
}

func (s *Source) loadDecoded(ctx context.Context, in *input, stream *bufio.Reader, workers int) error {
	input, err := text.NewSplitter(in.name, stream, s.options.text)
	if err != nil {
		return err
	}
	blocks, err := s.reading.Decoder.Decode(ctx, in.name, input, s.spool, workers)
	in.content = &decodedContent{spooledContent: newSpooledContent(s.spool, in, nil), finalBlocks: blocks}
	return err
}

// finishDecoding gives all inputs one layout, now that the decoder knows the columns.
func (s *Source) finishDecoding(ctx context.Context) error {
	columns, err := s.reading.Decoder.Finish(ctx)
	if err != nil {
		return err
	}
	s.options.cast.DecimalMark = '.'
	var shared *layout
	for _, in := range s.inputs {
		content, ok := in.content.(*decodedContent)
		switch {
		case in.isEmpty:
			continue
		case !ok:
			return errs.Location{File: in.name}.Attach(errs.Data.Errorf(
				"%s is not JSON, which this --log-format needs; for rows with an operation, use --op-column", in.name))
		}
		content.spooledContent, content.decoded = newSpooledContent(s.spool, in, content.finalBlocks()), columns
		in.folders, in.layout = nil, shared // a sink's folders, such as partition=0, are not columns of the rows
		if shared != nil {
			continue
		}
		shared = &layout{open: true}
		for _, c := range columns {
			shared.fields = append(shared.fields,
				field{name: c.Name, read: c.Spooled, declared: c.Declared, slot: c.Slot})
		}
		if err := s.describe(in, content, shared); err != nil {
			return err
		}
	}
	return nil
}

func (c *decodedContent) cursor(ctx context.Context, part int, fields []int, reuse bool) (batch.Cursor, int64, error) {
	rows, base, err := c.spooledContent.cursor(ctx, part, fields, reuse)
	return rewritingCursor{rows, batch.Pick(c.decoded, fields)}, base, err
}

func (c *decodedContent) locate(part int, row int64) errs.Location {
	block, inBlock := c.blockOf(part, row)
	return errs.Location{Line: c.lines(block)(int(inBlock))}
}

// lines returns a function for the line of each row of a block, or for 0 if that is lost.
func (c *decodedContent) lines(block int) func(row int) int64 { return c.numbers(block, LineSlot) }

type rewritingCursor struct {
	batch.Cursor
	columns []DecodedColumn
}

func (c rewritingCursor) Next(limit int) (arrow.RecordBatch, error) {
	return c.rewrite(c.Cursor.Next(limit))
}

func (c rewritingCursor) Take(rows []int64) (arrow.RecordBatch, error) {
	return c.rewrite(c.Cursor.Take(rows))
}

func (c rewritingCursor) rewrite(spooled arrow.RecordBatch, err error) (arrow.RecordBatch, error) {
	for i, column := range c.columns {
		if err == nil && column.Rewrite != nil {
			spooled, err = spooled.SetColumn(i, column.Rewrite(spooled.Column(i)))
		}
	}
	return spooled, err
}
