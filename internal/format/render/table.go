package render

import (
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/rivo/uniseg"

	"mergeinsert/internal/column/batch"
)

const (
	// The first measuredCells cells set the widths of the columns, so that the rest can stream.
	measuredCells = 20_000
	widestCell    = 64
	gap           = "  "
)

// grid lays cells out in columns.
type grid struct {
	widths     []int
	alignRight []bool
}

func (g *grid) measure(rows [][]string) {
	for _, cells := range rows {
		for i, cell := range cells {
			if i == len(g.widths) {
				g.widths = append(g.widths, 0)
			}
			g.widths[i] = max(g.widths[i], uniseg.StringWidth(cell))
		}
	}
}

func (g *grid) draw(rows [][]string) string {
	var text, line strings.Builder
	for _, cells := range rows {
		line.Reset()
		for i, cell := range cells {
			padding := strings.Repeat(" ", max(g.widths[i]-uniseg.StringWidth(cell), 0))
			if i < len(g.alignRight) && g.alignRight[i] {
				line.WriteString(padding + cell + gap)
			} else {
				line.WriteString(cell + padding + gap)
			}
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

// Columns lays out a short listing, safe for a terminal. It changes the cells.
func Columns(rows [][]string) string {
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = Safe(cell)
		}
	}
	var g grid
	g.measure(rows)
	return g.draw(rows)
}

// Cell returns a value for a table: safe for a terminal, and cut if it is long.
func Cell(text string) string {
	const mostBytes = 16 * widestCell
	cut := len(text) > mostBytes
	text = Safe(text[:min(len(text), mostBytes)])
	if !cut && uniseg.StringWidth(text) <= widestCell {
		return text
	}
	rest := text
	for width := 0; width < widestCell-1 && rest != ""; {
		var clusterWidth int
		_, rest, clusterWidth, _ = uniseg.FirstGraphemeClusterInString(rest, -1)
		width += clusterWidth
	}
	return text[:len(text)-len(rest)] + "…"
}

type table struct {
	grid
	out     io.Writer
	header  []string // nil once it is written
	pending [][]string
}

func newTable(out io.Writer, schema *arrow.Schema) *table {
	t := &table{out: out, header: []string{}}
	for _, field := range schema.Fields() {
		id := field.Type.ID()
		t.header = append(t.header, Cell(field.Name))
		t.alignRight = append(t.alignRight, arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id))
	}
	return t
}

func (t *table) write(rows arrow.RecordBatch) error {
	for row := range int(rows.NumRows()) {
		cells := make([]string, rows.NumCols())
		for i, column := range rows.Columns() {
			cells[i] = "NULL"
			if !batch.IsNull(column, row) {
				cells[i] = Cell(batch.Format(column, row))
			}
		}
		t.pending = append(t.pending, cells)
		if len(t.pending)*len(cells) >= measuredCells {
			if err := t.finish(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) finish() error {
	if t.header != nil {
		t.measure(append(t.pending, t.header))
		rule := make([]string, len(t.widths))
		for i, width := range t.widths {
			rule[i] = strings.Repeat("-", width)
		}
		t.pending, t.header = append([][]string{t.header, rule}, t.pending...), nil
	}
	_, err := io.WriteString(t.out, t.draw(t.pending))
	t.pending = t.pending[:0]
	return err
}
