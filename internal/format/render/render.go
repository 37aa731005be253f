// Package render writes streams of rows for people and for other programs.
package render

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/pkg/memlimit"
)

// Format is a way to write rows.
type Format string

// The formats. The first four take stored types, and the others any type that can be stored.
const (
	Table   Format = "table"
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	Arrow   Format = "arrow"
)

// IsBinary reports whether the format keeps types, and is not for a terminal.
func (f Format) IsBinary() bool { return f == Parquet || f == Arrow }

// FormatOf returns the format that the extension of a file stands for, or nothing.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv":
		return CSV
	case ".tsv", ".tab":
		return TSV
	case ".jsonl", ".ndjson", ".json":
		return JSONL
	case ".parquet", ".pq", ".parq":
		return Parquet
	case ".arrow", ".arrows", ".feather", ".ipc":
		return Arrow
	}
	return ""
}

// Options shapes the output.
type Options struct {
	Format Format
	// Terminal escapes what a terminal may act on in CSV, TSV and JSON Lines. A table never holds any of it.
	Terminal bool
	// Limits bound what an Arrow file with dictionaries takes, and a Parquet file of many columns.
	Limits memlimit.Limits

	// arrowFile chooses Arrow's file format, which has a footer, over its stream format.
	arrowFile bool
	// isDraft says that the output is a file which gets its name only when it is whole.
	isDraft bool
}

// writer takes the batches of one stream.
type writer interface {
	write(rows arrow.RecordBatch) error
	// finish writes what follows the last row.
	finish() error
}

// Write writes all the rows, and returns how many there were.
func Write(out io.Writer, rows array.RecordReader, options Options) (int64, error) {
	return writeSome(out, rows, options, rows.Next)
}

// writeSome writes one whole file, of the batches up to where next returns false.
func writeSome(out io.Writer, rows array.RecordReader, options Options, next func() bool) (count int64, err error) {
	w, err := newWriter(out, rows.Schema(), options)
	if err != nil {
		return 0, err
	}
	if spooled, ok := w.(interface{ close() }); ok {
		defer spooled.close()
	}
	for next() {
		if err := w.write(rows.RecordBatch()); err != nil {
			return count, err
		}
		count += rows.RecordBatch().NumRows()
	}
	if err := rows.Err(); err != nil {
		if text, ok := w.(*lines); ok {
			text.fail()
		}
		return count, err
	}
	return count, w.finish()
}

func newWriter(out io.Writer, schema *arrow.Schema, options Options) (writer, error) {
	switch options.Format {
	case Table:
		return newTable(out, schema), nil
	case CSV, TSV, JSONL:
		return newLines(out, schema, options), nil
	case Parquet:
		return newParquet(out, schema, options.Limits)
	case Arrow:
		return newArrow(out, schema, options)
	}
	return nil, fmt.Errorf("there is no format %q", options.Format)
}
