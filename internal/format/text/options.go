package text

import (
	"strings"

	"golang.org/x/text/encoding"

	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// Format is a text format.
type Format string

// The formats.
const (
	CSV   Format = "csv"
	TSV   Format = "tsv"
	JSONL Format = "jsonl"
)

// Options settles what a file leaves open. What is left out is detected.
type Options struct {
	// Format is what the user asked for, and Named is what the file's extension says; either may be empty.
	Format, Named Format
	// Foreign says that the extension is not one of text, so that only a clear table is taken for one.
	Foreign bool

	delimiter byte
	encoding  encoding.Encoding
	skipRows  *int
	nullText  []string
}

// NewOptions checks the flags about text.
func NewOptions(spec plan.Source) (o Options, err error) {
	if o.skipRows = spec.SkipRows; len(spec.NullText) > 0 {
		o.nullText = spec.NullText
	}
	if o.skipRows != nil && *o.skipRows < 0 {
		return o, errs.Usage.Errorf("--skip-rows must not be negative")
	}
	if o.delimiter, err = parseDelimiter(spec.Delimiter); err != nil {
		return o, err
	}
	o.encoding, err = parseEncoding(spec.Encoding)
	return o, err
}

func parseDelimiter(name string) (byte, error) {
	switch strings.ToLower(name) {
	case "":
		return 0, nil
	case "tab", `\t`:
		return '\t', nil
	case "comma":
		return ',', nil
	case "semicolon":
		return ';', nil
	case "pipe":
		return '|', nil
	case "space":
		return ' ', nil
	}
	if len(name) != 1 || !canDelimit(name[0]) {
		return 0, errs.Usage.Errorf("--delimiter must be one ASCII character other than a quote or a line end, or the word tab, and not %q", name)
	}
	return name[0], nil
}

func canDelimit(c byte) bool { return c > 0 && c < 0x80 && c != '"' && !isLineEnd(c) }

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }
