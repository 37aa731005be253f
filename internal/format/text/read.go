// Package text reads CSV, TSV, JSON Lines and cells. It cuts them into columns of text in a spool, without knowing any
// type; a Survey then finds out what a column holds, and Parse gives it a type.
package text

import (
	"bufio"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/spool"
)

// The limits on what is read.
const (
	MaxRecordBytes = 64 << 20
	MaxColumns     = 10_000
	MaxNesting     = 64
)

// FailureMarker is the last line of an export that failed. As its quote stays open, it is neither CSV nor JSON.
const FailureMarker = "\"mergeinsert: this export failed here, so rows are missing\n"

// AtomicPipeBytes is the most that a pipe takes all at once or not at all.
const AtomicPipeBytes = 4096

// lineSlot is the column of the spool that has the line of each row, in blocks whose rows are not consecutive lines.
const lineSlot = 0

// ShapeSlot is the column of the spool that says which keys each JSON object has; see File.Has.
const ShapeSlot = 1

// File is a text file that was read into a spool.
type File struct {
	Columns []Column
	Blocks  []spool.Block
	// Traits has those of each slot.
	Traits []Traits
	// JSON says that the file is JSON, where a column that is absent is null.
	JSON bool
	// HasShapes says that the rows have a ShapeSlot.
	HasShapes bool
	// Unterminated says that the file may be cut short: it is too long to have gone through a pipe in one piece, and
	// its last field is not followed by a line end.
	Unterminated bool

	BlankRows, RepeatedHeaders Skipped
	// FirstRow is set if the option NoHeader applied, so that a header which is there after all can be told.
	FirstRow []string

	// delimiter is 0 unless the file is CSV.
	delimiter  byte
	firstLines []int64
	nullText   []string
	// quotedNulls are spellings of null that the spool has as text.
	quotedNulls []string
	// otherCases has, for the slot of a JSON key, the slots of that key in other cases.
	otherCases map[int][]int
}

// Column is a column of a file.
type Column struct {
	Name string
	// Slot is its column in the spool.
	Slot int
}

// Lines returns a function for the line on which each row of a block starts.
func (f *File) Lines(from *spool.Spool, block int) func(row int) int64 {
	lines, err := from.Read(f.Blocks[block], []int{lineSlot}, []arrow.Field{{Type: arrow.PrimitiveTypes.Int64}})
	if err != nil || lines[0].IsNull(0) {
		return func(row int) int64 { return f.firstLines[block] + int64(row) }
	}
	return lines[0].(*array.Int64).Value
}

func (f *File) addBlocks(blocks []spooledBlock) {
	for _, block := range blocks {
		f.Blocks, f.firstLines = append(f.Blocks, block.Block), append(f.firstLines, block.firstLine)
	}
}

// nameColumns gives the slots from 1 on the names of a header. It drops the columns that have neither a name nor a
// value, and numbers those that have only values.
func (f *File) nameColumns(ctx context.Context, file string, names []string, options Options) {
	f.Traits, f.nullText = grown(f.Traits, 1+len(names)), options.NullText
	nameless := 0
	for i, name := range names {
		slot := i + 1
		if name == "" && f.Traits[slot]&hasText == 0 && !options.NoHeader {
			continue
		}
		if name == "" {
			name, nameless = fmt.Sprintf("column%d", slot), nameless+1
		}
		if options.NullText != nil { // the flag names all the spellings that there are
			f.Traits[slot] &= firstSpelling - 1
		}
		f.Columns = append(f.Columns, Column{name, slot})
	}
	if nameless > 1 && !options.NoHeader { // one is usual: the index of a data frame
		progress.Warnf(ctx, "%s: %d columns have no name; if the header is on a later line, pass --skip-rows",
			file, nameless)
	}
}

// Has reports whether a JSON object of a shape has the key of a slot, even if its value is null. A shape is a bitmap.
func (f *File) Has(shape string, slot int) bool { return f.hasBit(shape, slot, presentBit) }

// A shape has two bits for each slot: whether the object has the key, and whether its value is a string.
func presentBit(slot int) int { return 2 * slot }
func quotedBit(slot int) int  { return 2*slot + 1 }

func (f *File) hasBit(shape string, slot int, bitOf func(slot int) int) bool {
	isSet := func(slot int) bool {
		bit := bitOf(slot)
		return bit/8 < len(shape) && shape[bit/8]&(1<<(bit%8)) != 0
	}
	return isSet(slot) || slices.ContainsFunc(f.otherCases[slot], isSet)
}

// syntax is what differs between the formats.
type syntax interface {
	// cut returns the length of the whole records at the start of data, which starts with a record.
	cut(data []byte) int
	// parse adds the records of a chunk to out. It is called concurrently.
	parse(in chunk, out *blockBuilder) error
	// finish names the columns.
	finish(ctx context.Context, file *File) error
}

// Read reads a stream to its end. The name is for errors.
func Read(
	ctx context.Context, name string, stream *bufio.Reader, options Options, into *spool.Spool, workers int,
) (*File, error) {
	decoded, err := decode(name, stream, options.Encoding)
	if err != nil {
		return nil, err
	}
	input := &splitter{name: name, stream: decoded, line: 1, newline: '\n'}
	syntax, err := detect(input, options)
	if err != nil {
		return nil, err
	}
	if input.ended {
		workers = 1
	}
	file := &File{}
	blocks, err := ReadChunks(ctx, workers, func() ChunkWorker[spooledBlock] {
		out := &blockBuilder{writer: into.NewWriter()}
		return &rowWorker{syntax: syntax, input: input, malformed: options.Malformed, out: out, file: file}
	})
	if err != nil {
		return nil, err
	}
	file.Unterminated = input.unterminated && input.size >= AtomicPipeBytes
	file.addBlocks(blocks)
	return file, syntax.finish(ctx, file)
}

// rowWorker is the ChunkWorker of a file of rows.
type rowWorker struct {
	syntax    syntax
	input     *splitter
	malformed func(record []byte, err error) error
	in        chunk
	out       *blockBuilder
	file      *File
}

func (w *rowWorker) Cut(buffer *[]byte) (_ int, err error) {
	w.in, err = w.input.next(buffer, w.syntax.cut)
	return w.in.number, err
}

func (w *rowWorker) Parse(ctx context.Context) ([]spooledBlock, error) {
	err := w.in.checkEncoding()
	if err != nil && w.malformed == nil {
		return nil, err
	}
	w.in.malformed, w.in.isGarbled, w.out.blocks = w.malformed, err != nil, nil
	err = w.syntax.parse(w.in, w.out)
	w.in = chunk{}
	for _, block := range w.out.blocks {
		progress.From(ctx).Advance(int64(block.Rows))
	}
	return w.out.blocks, err
}

func (w *rowWorker) Close() {
	w.file.Traits = grown(w.file.Traits, len(w.out.traits))
	for slot, traits := range w.out.traits {
		w.file.Traits[slot] |= traits
	}
}

// grown returns a list of at least n elements.
func grown[T any](list []T, n int) []T { return append(list, make([]T, max(n-len(list), 0))...) }
