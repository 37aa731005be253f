package text

import "golang.org/x/text/encoding"

// Format is a text format.
type Format string

// The formats.
const (
	CSV   Format = "csv"
	TSV   Format = "tsv"
	JSONL Format = "jsonl"
)

// Policy says what becomes of a line that may be a row or may be part of a file's layout. Without one, such lines
// are skipped and counted in the File.
type Policy string

// The policies.
const (
	Skip Policy = "skip"
	Keep Policy = "keep"
)

// Options settles what a file leaves open. What is left out is detected.
type Options struct {
	// Format is what the user asked for, and Named is what the file's extension says; either may be empty.
	Format, Named Format
	// Foreign says that the extension is not one of text, so that only a clear table is taken for one.
	Foreign bool

	Encoding          encoding.Encoding
	Delimiter, Escape byte
	// Quote points to 0 for a file that does not quote.
	Quote    *byte
	SkipRows *int
	NullText []string

	BlankRows, RepeatedHeader Policy

	// Header has the names for a file that has no header. With NoHeader instead, its columns are numbered.
	Header   []string
	NoHeader bool

	// Malformed, if set, takes each record that cannot be parsed, and the reading goes on. It is called concurrently.
	// Input that may be cut short is an error all the same.
	Malformed func(record []byte, err error) error
}

func (o Options) isHeadless() bool { return o.Header != nil || o.NoHeader }

// IsSyntax reports whether a character can be a delimiter, a quote or an escape.
func IsSyntax(c byte) bool { return c > 0 && c < 0x80 && !isLineEnd(c) }

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }
