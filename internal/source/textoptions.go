package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode/utf32"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

func parseTextOptions(spec plan.Source, schema []arrow.Field) (text.Options, error) {
	o := text.Options{SkipRows: spec.SkipRows}
	if o.SkipRows != nil && *o.SkipRows < 0 {
		return o, errs.Usage.Errorf("--skip-rows must not be negative")
	}
	if len(spec.NullText) > 0 {
		o.NullText = spec.NullText
	}
	var errEncoding, errBlank, errHeader error
	o.Encoding, errEncoding = parseEncoding(spec.Encoding)
	o.BlankRows, errBlank = parsePolicy("--blank-rows", spec.BlankRows)
	o.RepeatedHeader, errHeader = parsePolicy("--repeated-header", spec.RepeatedHeader)
	err := cmp.Or(parseSyntax(spec, &o), parseHeader(spec, schema, &o), errEncoding, errBlank, errHeader)
	return o, err
}

// parseHeader sets the names for files without a header. Those of the table are not known yet.
func parseHeader(spec plan.Source, schema []arrow.Field, o *text.Options) error {
	switch {
	case len(spec.Header) > 0:
		o.Header = spec.Header
	case spec.NoHeader && schema != nil:
		o.Header = names.Of(schema)
	default:
		o.NoHeader = spec.NoHeader
	}
	if len(o.Header) > text.MaxColumns {
		return errs.Usage.Errorf("--header has more than the limit of %d names", text.MaxColumns)
	}
	for i, name := range o.Header {
		if slices.Contains(o.Header[:i], name) {
			return errs.Usage.Errorf("--header names column %q twice", name)
		}
	}
	return nil
}

// parseSyntax sets the delimiter, the quote and the escape.
func parseSyntax(spec plan.Source, o *text.Options) error {
	delimiter, errDelimiter := parseCharacter("--delimiter", spec.Delimiter,
		map[string]byte{"tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' '})
	quote, errQuote := parseCharacter("--quote", cmp.Or(spec.Quote, `"`), map[string]byte{"none": 0})
	escape, errEscape := parseCharacter("--escape", spec.Escape,
		map[string]byte{"none": 0, "backslash": '\\', `\\`: '\\'})
	if err := cmp.Or(errDelimiter, errQuote, errEscape); err != nil {
		return err
	}
	if delimiter != 0 && (delimiter == quote || delimiter == escape) {
		return errs.Usage.Errorf("--delimiter %q must differ from --quote and --escape", spec.Delimiter)
	}
	o.Delimiter = delimiter
	if spec.Quote != "" {
		o.Quote = &quote
	}
	if escape != quote { // a doubled quote is always read as one
		o.Escape = escape
	}
	return nil
}

// parseCharacter reads a character or a word for one. It returns 0 if the flag is not given.
func parseCharacter(flag, value string, words map[string]byte) (byte, error) {
	if c, ok := words[strings.ToLower(value)]; ok || value == "" {
		return c, nil
	}
	if len(value) != 1 || !text.IsSyntax(value[0]) {
		return 0, errs.Usage.Errorf("%s must be one ASCII character other than a line end, and not %q", flag, value)
	}
	return value[0], nil
}

func parsePolicy(flag, value string) (text.Policy, error) {
	policy := text.Policy(value)
	if policy != "" && policy != text.Skip && policy != text.Keep {
		return "", errs.Usage.Errorf("%s must be skip or keep, and not %q", flag, value)
	}
	return policy, nil
}

// parseEncoding knows the names of the WHATWG standard, and a few more that Python has.
func parseEncoding(name string) (encoding.Encoding, error) {
	short := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
	switch short {
	case "":
		return nil, nil
	case "utf8", "utf8sig":
		return encoding.Nop, nil // the reader checks UTF-8, and can name the line
	case "utf32", "utf32le":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), nil
	case "utf32be":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), nil
	}
	aliases := map[string]string{
		"utf16": "utf-16", "utf16le": "utf-16le", "utf16be": "utf-16be", "latin1": "latin1", "cp932": "shift_jis",
	}
	found, err := htmlindex.Get(cmp.Or(aliases[short], name))
	if err != nil || found == encoding.Replacement {
		return nil, errs.Usage.Errorf(
			"--encoding %q is not known; try utf-8, utf-16le, windows-1252, iso-8859-2, shift_jis or gbk", name)
	}
	return found, nil
}
