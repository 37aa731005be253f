package text

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mergeinsert/pkg/errs"
)

const (
	sampleRecords  = 100
	maxSampleBytes = 256 << 10
	maxTitleLines  = 30
)

// detect finds the format and the dialect from the start of the input, and passes over all that is not data.
func detect(input *splitter, options Options) (syntax, error) {
	err := input.peek(hasSample)
	if err := refuseBinary(input.name, input.pending); err != nil {
		return nil, err
	}
	first := lineEnd(input.pending, 0)
	if pastLineEnd(input.pending, first) == first+1 && input.pending[first] == '\r' {
		input.newline = '\r'
	}
	for i := 0; options.SkipRows != nil && i < *options.SkipRows && err == nil && len(input.pending) > 0; i++ {
		err = input.dropLine()
	}
	if err := cmp.Or(err, input.peek(hasSample)); err != nil {
		return nil, err
	}
	start := bytes.TrimLeft(input.pending, " \t\r\n")
	switch {
	case options.Format == JSONL || options.Format == "" && looksLikeJSON(start):
		return newJSON(input, options), nil
	case options.Format == "" && (isBinary(start, options.Delimiter) || isMarkup(start)):
		return nil, notData(input.name)
	case len(start) == 0 && options.Named != JSONL:
		return nil, noHeader(input.name)
	}
	table, err := detectTable(input, options)
	switch {
	case options.Format != "" || options.Delimiter != 0 || options.isHeadless() || table.clear():
	case options.Named == JSONL:
		return newJSON(input, options), nil
	case options.Foreign:
		return nil, notData(input.name)
	}
	if err != nil {
		return nil, err
	}
	return newCSV(input, table, options)
}

func hasSample(pending []byte) bool {
	lines := max(bytes.Count(pending, []byte{'\n'}), bytes.Count(pending, []byte{'\r'}))
	if len(pending) < maxSampleBytes {
		return lines > sampleRecords
	}
	return lines > 1 || lines > 0 && len(pending) >= 8*maxSampleBytes ||
		looksLikeJSON(bytes.TrimSpace(pending)) || isBinary(pending, 0)
}

func looksLikeJSON(start []byte) bool {
	if len(start) == 0 {
		return false
	}
	rest := bytes.TrimLeft(start[1:], " \t\r\n")
	switch start[0] {
	case '{':
		return len(rest) == 0 || rest[0] == '"' || rest[0] == '}'
	case '[':
		return len(rest) == 0 || rest[0] == '{' || rest[0] == ']'
	}
	return false
}

// isBinary looks for control characters: any in the first line, or several among bytes that are not UTF-8.
func isBinary(start []byte, delimiter byte) bool {
	start = start[:min(len(start), 1<<10)]
	controls, firstLine := 0, lineEnd(start, 0)
	for i, c := range start {
		if c < ' ' && c != '\t' && c != delimiter && !isLineEnd(c) {
			if i < firstLine {
				return true
			}
			controls++
		}
	}
	return controls > 2 && bytes.ContainsRune(start[:len(start)-2], utf8.RuneError)
}

func isMarkup(start []byte) bool {
	start = bytes.ToLower(start[:min(len(start), 16)])
	return bytes.HasPrefix(start, []byte("<?xml")) || bytes.HasPrefix(start, []byte("<!doctype")) ||
		bytes.HasPrefix(start, []byte("<html"))
}

func notData(name string) error {
	return errs.Data.Errorf(
		"%s is not Parquet, Arrow, Avro, Excel, CSV, TSV or JSON Lines; if it is, say which with --source-format", name)
}

// refuseBinary names the formats that users are likely to try.
func refuseBinary(name string, head []byte) error {
	for _, known := range [...]struct{ magic, advice string }{
		{"\xd0\xcf\x11\xe0", "an Excel workbook in the old format or with a password; save it as a plain .xlsx"},
		{"\x04\x22\x4d\x18", "compressed with lz4; pipe it through lz4 -dc"},
		{"FEA1\x00", "Feather version 1; write it again as Feather 2"},
		{"SQLite format 3\x00", "an SQLite database; export a table as CSV"},
		{"%PDF-", "a PDF document, not a table"},
		{"version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
	} {
		if bytes.HasPrefix(head, []byte(known.magic)) {
			return errs.Data.Errorf("%s is %s", name, known.advice)
		}
	}
	return nil
}

// table is one way to read the sample.
type table struct {
	dialect
	// titles is the number of records above the header, and misfits the number of rows that do not fit under it.
	titles, misfits int
	header          record
	rows            []record
}

// clear reports whether the sample is plainly a table.
func (t table) clear() bool {
	return len(t.header.cells) > 1 && t.header.err == nil && len(t.rows) > 0 && t.misfits == 0
}

func detectTable(input *splitter, options Options) (table, error) {
	delimiter := options.Delimiter
	if declared, ok := declaredDelimiter(input.pending); ok {
		delimiter = cmp.Or(delimiter, declared)
		if err := cmp.Or(input.dropLine(), input.peek(hasSample)); err != nil {
			return table{}, err
		}
	}
	if options.Format == TSV {
		delimiter = cmp.Or(delimiter, '\t')
	}
	sample := sampler{data: input.pending, whole: input.ended, options: options}
	if delimiter != 0 {
		return sample.best(delimiter), nil
	}
	var tables []table
	for _, delimiter := range []byte("\t,;|") {
		if bytes.IndexByte(sample.data, delimiter) < 0 {
			continue
		}
		t := sample.best(delimiter)
		given := len(options.Header)
		fitsNames := given == 0 || len(t.header.cells) >= given && t.header.width() <= given
		if len(t.header.cells) > 1 && t.header.err == nil && fitsNames {
			tables = append(tables, t)
		}
	}
	switch {
	case len(tables) > 0:
		return choose(input.name, tables)
	case options.Named == TSV:
		return sample.best('\t'), nil
	}
	return sample.best(','), nil
}

// declaredDelimiter reads the line that tells Excel the delimiter.
func declaredDelimiter(data []byte) (byte, bool) {
	line := strings.Trim(string(data[:min(lineEnd(data, 0), 64)]), `"`)
	if len(line) < 5 || !strings.EqualFold(line[:4], "sep=") {
		return 0, false
	}
	isMark := IsSyntax(line[4]) && line[4] != '"' && !unicode.IsLetter(rune(line[4]))
	return line[4], isMark && strings.Trim(line[5:], ",; ") == ""
}

// choose picks among delimiters that each cut a header into several names.
func choose(name string, tables []table) (table, error) {
	fit := func(a, b table) int {
		misfits := a.misfits*max(len(b.rows), 1) - b.misfits*max(len(a.rows), 1)
		return cmp.Or(misfits, a.titles-b.titles, cmp.Compare(b.quote, a.quote)) // stray quotes count against it
	}
	// A delimiter that only a last line holds makes a table of no rows, which nothing can misfit.
	rowless := func(t table) int { return min(t.titles, 1) - min(t.titles, len(t.rows), 1) }
	slices.SortStableFunc(tables, func(a, b table) int {
		return cmp.Or(rowless(a)-rowless(b), fit(a, b), len(b.header.cells)-len(a.header.cells))
	})
	best := tables[0]
	for _, other := range tables[1:] {
		switch {
		case best.misfits > 0 || fit(best, other) != 0 || best.delimiter == '\t':
		case other.delimiter == '\t':
			return other, nil
		case len(other.header.cells) == len(best.header.cells) || best.delimiter == '|':
			return best, errs.Data.Errorf("%s can be cut at %q or at %q; choose with --delimiter",
				name, best.delimiter, other.delimiter)
		}
	}
	return best, nil
}

// sampler reads the start of a file in several ways.
type sampler struct {
	data    []byte
	whole   bool
	options Options
}

// best reads the sample with a delimiter, and the quoting and padding that suit it.
func (s sampler) best(delimiter byte) table {
	d := dialect{delimiter: delimiter, quote: '"', escape: s.options.Escape}
	if s.options.Quote != nil {
		d.quote = *s.options.Quote
	} else if d.escape != 0 && delimiter == '\t' && !s.escapesQuotes() {
		d.quote = 0
	}
	t := s.read(d)
	if !d.isDump() && !s.options.isHeadless() && t.paddedAfterDelimiters(s.data) {
		d.spaced, d.aligned = true, t.paddedBeforeDelimiters()
		t = s.read(d)
	}
	if delimiter == '\t' && s.options.Quote == nil && d.escape == 0 && t.hasStrayQuote() {
		if plain := s.read(dialect{delimiter: delimiter}); plain.misfits == 0 && !s.escapesQuotes() {
			return plain
		}
	}
	return t
}

// escapesQuotes reports whether the sample has an escaped quote, which Spark writes and a dump never does.
func (s sampler) escapesQuotes() bool {
	escape := cmp.Or(s.options.Escape, '\\')
	return bytes.Contains(bytes.ReplaceAll(s.data, []byte{escape, escape}, nil), []byte{escape, '"'})
}

func (t table) hasStrayQuote() bool {
	stray := func(r record) bool { return errors.Is(r.err, errAfterQuote) }
	return t.header.err != nil || slices.ContainsFunc(t.rows, stray)
}

// paddedAfterDelimiters reports whether a space follows each delimiter of the header, and starts no fewer values.
func (t table) paddedAfterDelimiters(data []byte) bool {
	bare := func(cell string) bool { return cell != "" && cell[0] != ' ' }
	if t.delimiter == ' ' || t.header.width() < 2 || slices.ContainsFunc(t.header.cells[1:], bare) {
		return false
	}
	return !slices.ContainsFunc(t.rows, func(r record) bool {
		return len(r.cells) > 1 && bare(r.cells[1]) && !bytes.Contains(data[r.start:r.end], []byte{'"'})
	})
}

func (t table) paddedBeforeDelimiters() bool {
	lines := append([]record{t.header}, t.rows...)
	padded := func(r record) bool { return len(r.cells) > 0 && strings.HasSuffix(r.cells[0], " ") }
	ragged := func(r record) bool {
		return len(r.cells) == 0 || len([]rune(r.cells[0])) != len([]rune(t.header.cells[0]))
	}
	return !slices.ContainsFunc(lines, func(r record) bool { return !padded(r) }) ||
		slices.ContainsFunc(lines, padded) && !slices.ContainsFunc(lines, ragged)
}

func (s sampler) read(d dialect) table {
	data := s.data
	if end := d.cut(data); !s.whole && end > 0 {
		data = data[:end]
	}
	records := d.records(data, sampleRecords)
	if len(records) == 0 {
		return table{dialect: d}
	}
	t := table{dialect: d}
	if s.options.SkipRows == nil && !s.options.isHeadless() {
		t.titles = countTitles(records)
	}
	t.header, t.rows = records[t.titles], records[t.titles+1:]
	for _, row := range t.rows {
		if row.err != nil || len(row.cells) < t.header.width() || row.width() > len(t.header.cells) {
			t.misfits++
		}
	}
	return t
}

// countTitles returns the number of records above the header. A line is passed over only if it cannot be the header
// itself, and a line that plainly is one follows.
func countTitles(records []record) int {
	width := usualWidth(records)
	for i, r := range records[:min(len(records), maxTitleLines+1)] {
		switch {
		case width < 2:
			return 0
		case isHeader(r, width) && (i+1 < len(records) || r.afterBlank):
			mayBeHeader := func(above record) bool { return !isTitle(above, width, r.afterBlank) }
			if slices.ContainsFunc(records[:i], mayBeHeader) {
				return 0
			}
			return i
		}
	}
	return 0
}

// usualWidth returns the most common number of cells, and of two such the greater.
func usualWidth(records []record) (width int) {
	counts := map[int]int{}
	for _, r := range records[len(records)/2:] {
		n := len(r.cells)
		counts[n]++
		if counts[n] > counts[width] || counts[n] == counts[width] && n > width {
			width = n
		}
	}
	return width
}

// isHeader reports whether a record names most of the columns, with words.
func isHeader(r record, width int) bool {
	isValue := func(cell string) bool {
		cell = strings.TrimSpace(cell)
		return cell != "" && !strings.ContainsFunc(cell, unicode.IsLetter)
	}
	if r.err != nil || r.width() > width || r.filled() < max(2, width-1) {
		return false
	}
	return !isValue(r.cells[0]) && (r.afterBlank || !slices.ContainsFunc(r.cells, isValue))
}

func isTitle(r record, width int, blankFollows bool) bool {
	narrow := r.filled() < width
	switch {
	case r.err != nil || r.filled() <= 1 && (len(r.cells) < width || r.width() == 1):
		return true
	case len(r.cells) == width && !blankFollows:
		return false // a header may leave names out
	}
	isComment := r.quoted == 0 && strings.HasPrefix(r.cells[0], "#")
	return narrow && (blankFollows || r.filled() <= width/2) || isComment
}
