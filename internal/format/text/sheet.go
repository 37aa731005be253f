package text

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/spool"
	"mergeinsert/pkg/errs"
)

// Kind is what a spreadsheet knows of a cell. Dates and times are strings, in ISO 8601.
type Kind int

// The kinds.
const (
	String Kind = iota
	Number
	Boolean
)

// Cell is a cell of a spreadsheet. One without text is null.
type Cell struct {
	Text string
	Kind Kind
}

// Row is a row of a spreadsheet, up to its last value.
type Row struct {
	Line  int64
	Cells []Cell
}

// ReadSheet reads the rows that next returns until io.EOF. The header is found as in a CSV file.
func ReadSheet(
	ctx context.Context, name string, next func() (Row, error), options Options, into *spool.Spool,
) (*File, error) {
	var sample []Row
	row, err := next()
	for ; err == nil && len(sample) < sampleRecords; row, err = next() {
		if options.SkipRows == nil || row.Line > int64(*options.SkipRows) {
			sample = append(sample, row)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(sample) == 0 {
		return nil, noHeader(name)
	}
	s := &sheetReader{name: name, options: options, out: &blockBuilder{writer: into.NewWriter()}}
	for _, sampled := range s.findHeader(sample) {
		if err := s.add(sampled); err != nil {
			return nil, err
		}
	}
	for ; err == nil; row, err = next() {
		if err := cmp.Or(s.add(row), ctx.Err()); err != nil {
			return nil, err
		}
		progress.From(ctx).Advance(1)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return s.finish(ctx)
}

type sheetReader struct {
	name    string
	options Options
	out     *blockBuilder
	file    File
	names   []string
}

func (r Row) texts() []string {
	texts := make([]string, len(r.Cells))
	for i, cell := range r.Cells {
		texts[i] = strings.TrimSpace(cell.Text)
	}
	return texts
}

// findHeader sets the names, and returns the rows below them.
func (s *sheetReader) findHeader(sample []Row) []Row {
	if s.options.isHeadless() {
		s.names = s.options.Header
		if s.options.NoHeader {
			s.file.FirstRow = sample[0].texts()
		}
		return sample
	}
	titles := 0
	if s.options.SkipRows == nil {
		// The records are as a CSV export of the sheet would have them, less the empty columns on the left.
		left, width := MaxColumns, 0
		for _, row := range sample {
			left = min(left, slices.IndexFunc(row.Cells, func(cell Cell) bool { return cell.Text != "" }))
			width = max(width, len(row.Cells))
		}
		records := make([]record, len(sample))
		for i, row := range sample {
			records[i].cells = grown(row.texts(), width)[left:]
			records[i].afterBlank = i > 0 && row.Line > sample[i-1].Line+1
		}
		titles = countTitles(records)
	}
	s.names = sample[titles].texts()
	return sample[titles+1:]
}

func (s *sheetReader) add(row Row) error {
	if s.options.Header != nil && len(row.Cells) > len(s.names) {
		return errs.Location{File: s.name, Line: row.Line}.Wrap(errs.Data.Errorf(
			"the row has %d cells, but --header names %d", len(row.Cells), len(s.names)))
	}
	startsLikeHeader := len(row.Cells) == len(s.names) && strings.TrimSpace(row.Cells[0].Text) == s.names[0]
	if startsLikeHeader && slices.Equal(row.texts(), s.names) && s.options.RepeatedHeader != Keep {
		if s.options.RepeatedHeader == "" {
			s.file.RepeatedHeaders.add(Skipped{1, row.Line})
		}
		return nil
	}
	s.out.grow(1 + len(row.Cells))
	for i, cell := range row.Cells {
		if cell.Text != "" && !isOneOf(cell.Text, s.options.NullText) {
			s.out.put(i+1, cell.Text)
			if s.options.NullText != nil || spellingOf(cell.Text) == 0 {
				s.out.traits[i+1] |= [...]Traits{String: hasString, Number: hasNumber, Boolean: hasBoolean}[cell.Kind]
			}
		}
	}
	return s.out.endRow(row.Line)
}

func (s *sheetReader) finish(ctx context.Context) (*File, error) {
	if err := s.out.flushRows(); err != nil {
		return nil, err
	}
	s.file.addBlocks(s.out.blocks)
	s.file.Traits = s.out.traits
	s.file.nameColumns(ctx, s.name, grown(slices.Clone(s.names), len(s.file.Traits)-1), s.options)
	return &s.file, nil
}
