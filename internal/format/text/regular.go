package text

import (
	"bytes"
	"slices"
)

const (
	// Regular rows are read in windows that stay in the processor's cache, but have several rows of a wide file.
	leastWindowBytes, windowBytesPerColumn = 16 << 10, 256
	// shortBytes is the longest value that is copied without a call.
	shortBytes = 32
)

func (c *csvSyntax) windowBytes() int {
	return max(leastWindowBytes, windowBytesPerColumn*len(c.names))
}

// readsRegularRows is false for a file of quoted names with nameless columns, whose quotes are counted by row.
func (c *csvSyntax) readsRegularRows() bool {
	return c.mayBeRegular() && (!c.quotedHeader || c.named == len(c.names))
}

// regularRows reads the regular rows that follow a position, at most a window of them, and returns where they end.
// It fills one column after another, which is much quicker than going through all columns for each row.
func (c *csvSyntax) regularRows(in chunk, at int, out *blockBuilder, seen *csvFindings) int {
	scan := c.newSeparatorScan(in.newline)
	if c.mayNotQuote {
		scan.singleLine = ^uint64(0)
	}
	out.index.fill(&scan, in.data[:min(at+c.windowBytes(), len(in.data))], at)
	width, ends, rows := len(c.names), out.index.fieldEnds, 0
	for _, last := range out.index.lineEnds {
		next := int(ends[last]) + 1
		if int(last) != (rows+1)*width || in.data[next-1] == '\r' && next < len(in.data) && in.data[next] == '\n' ||
			c.unusual[in.data[at]] && c.passOver(in, at, new(csvFindings)) > 0 {
			break
		}
		out.starts, at, rows = append(out.starts, int32(at)), next, rows+1
	}
	for i := 0; i < width && rows > 0; i++ {
		cells := cells{data: in.data[:len(in.data)+paddingBytes], ends: ends[i : rows*width+1], stride: width}
		cells.endsLine, cells.mayDouble = i == width-1, scan.doubled != 0
		quoted := c.fillColumn(&out.columns[i+1], &out.traits[i+1], cells, rows)
		seen.hasBare = seen.hasBare || quoted < rows
	}
	return at
}

// cells is the fields of one column in some regular rows. Each lies between two neighbours in ends, and those of the
// next row come stride places later.
type cells struct {
	data                []byte
	ends                []int32
	stride              int
	endsLine, mayDouble bool
}

// fillColumn appends the cells, and returns how many were quoted.
func (c *csvSyntax) fillColumn(column *textBuilder, traits *Traits, from cells, rows int) (quoted int) {
	first := column.rows()
	column.offsets = slices.Grow(grown(column.offsets, 1), rows)[:first+1+rows]
	offsets := column.offsets[first+1:]
	for row := 0; ; row++ {
		if c.options.NullText == nil {
			var more int
			column.data, row, more = from.copyUsual(column.data, offsets, row, c.quote)
			quoted += more
		}
		if row == rows {
			return quoted
		}
		field := from.at(row)
		switch before := len(column.data); {
		case len(field) > 0 && c.quote != 0 && field[0] == c.quote:
			column.data, _, _ = c.quotedField(column.data, field, 0) // the scan has checked it
			*traits |= c.traitsOfQuoted(column.data[before:])
			quoted++
		case len(field) == 0 || isOneOf(field, c.options.NullText):
			column.nulls = append(column.nulls, int32(first+row))
		default:
			column.data = append(column.data, field...)
		}
		offsets[row] = int32(len(column.data))
	}
}

func (from *cells) at(row int) []byte {
	field := from.data[from.ends[row*from.stride]+1 : from.ends[row*from.stride+1]]
	if from.endsLine && len(field) > 0 && field[len(field)-1] == '\r' {
		return field[:len(field)-1]
	}
	return field
}

// copyUsual appends cells from a row on, until one is null, needs a closer look, or does not fit in dst.
func (from *cells) copyUsual(dst []byte, offsets []int32, row int, quote byte) (_ []byte, next, quoted int) {
	data, ends, size := from.data, from.ends, len(dst)
	dst = dst[:cap(dst)]
	for i := row * from.stride; row < len(offsets); row, i = row+1, i+from.stride {
		start, end := int(ends[i])+1, int(ends[i+1])
		if from.endsLine && end > start && data[end-1] == '\r' {
			end--
		}
		if end == start || size+end-start+shortBytes > len(dst) {
			break
		}
		if data[start] == quote {
			start, end = start+1, end-1
			if quote == 0 || maySpellNull(data[start:end]) ||
				from.mayDouble && bytes.IndexByte(data[start:end], quote) >= 0 {
				break
			}
			quoted++
		}
		if end-start <= shortBytes {
			*(*[shortBytes]byte)(dst[size:]) = [shortBytes]byte(data[start:])
		} else {
			copy(dst[size:], data[start:end])
		}
		size += end - start
		offsets[row] = int32(size)
	}
	return dst[:size], row, quoted
}
