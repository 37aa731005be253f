package xlsx

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"strconv"
	"strings"

	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// Sheet reads the rows of one sheet.
type Sheet struct {
	book    *Workbook
	part    *part
	strings *sharedStrings
	line    int64
	value   []byte
}

// Sheet opens the sheet of a name or a number. The workbook's shared strings go into the spool until Close.
func (w *Workbook) Sheet(ctx context.Context, name string, into *spool.Spool) (*Sheet, error) {
	found, err := w.find(name)
	if err != nil {
		return nil, err
	}
	p, err := w.open(found.part)
	if err != nil {
		return nil, err
	}
	shared, err := w.readStrings(ctx, into)
	return &Sheet{book: w, part: p, strings: shared}, err
}

// Close frees the shared strings.
func (s *Sheet) Close() { s.strings.close() }

// Next returns the next row that has a value, or io.EOF.
func (s *Sheet) Next() (text.Row, error) {
	var cells []text.Cell
	for column := 0; ; {
		token, err := s.part.RawToken()
		switch token := token.(type) {
		case nil:
			return text.Row{}, s.part.explain(err)
		case xml.StartElement:
			switch token.Name.Local {
			case "row":
				s.part.renew()
				stated, _ := strconv.ParseInt(attribute(token, "r"), 10, 64)
				s.line, column, cells = max(s.line+1, stated), 0, nil
			case "c":
				column = max(column+1, columnOf(attribute(token, "r")))
				cell, err := s.cell(token, column)
				if err != nil {
					return text.Row{}, err
				}
				if cell.Text != "" {
					cells = append(append(cells, make([]text.Cell, column-1-len(cells))...), cell)
				}
			}
		case xml.EndElement:
			switch {
			case token.Name.Local == "row" && len(cells) > 0:
				return text.Row{Line: s.line, Cells: cells}, nil
			case token.Name.Local == "sheetData":
				return text.Row{}, cmp.Or(s.part.finish(), io.EOF)
			}
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}

// columnOf returns the column of a reference such as AB12, counted from 1.
func columnOf(reference string) (column int) {
	for i := 0; i < min(len(reference), 4) && reference[i] >= 'A' && reference[i] <= 'Z'; i++ {
		column = column*26 + int(reference[i]-'A') + 1
	}
	return column
}

// cell reads the cell that has just started. A formula gives the value that was saved with it.
func (s *Sheet) cell(start xml.StartElement, column int) (text.Cell, error) {
	kind, reference := attribute(start, "t"), attribute(start, "r")
	style, _ := strconv.Atoi(attribute(start, "s"))
	raw, hasFormula, err := s.part.characters(s.value[:0])
	s.value = raw
	value, at := string(raw), errs.Location{File: s.book.archive.Name, Line: s.line}
	switch {
	case err != nil:
		return text.Cell{}, err
	case value == "" && hasFormula && kind != "str":
		return text.Cell{}, at.Wrap(errs.Data.Errorf("the formula in cell %.12s was saved without its value; "+
			"open the workbook in a spreadsheet program and save it again", reference))
	case value == "" || kind == "e" && value == "#N/A":
		return text.Cell{}, nil
	case column > text.MaxColumns:
		return text.Cell{}, at.Wrap(errs.Data.Errorf("the row has more than the limit of %d columns", text.MaxColumns))
	}
	switch kind {
	case "s":
		number, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || number < 0 || number >= s.strings.count {
			return text.Cell{}, s.part.explain(fmt.Errorf("cell %.12s names a string that is not there", reference))
		}
		value, err = s.strings.at(number)
		return text.Cell{Text: unescape(value)}, err
	case "b":
		return text.Cell{Text: strconv.FormatBool(value == "1" || value == "true"), Kind: text.Boolean}, nil
	case "", "n":
		var format numberFormat
		if style >= 0 && style < len(s.book.formats) {
			format = s.book.formats[style]
		}
		return s.book.number(strings.TrimSpace(value), format), nil
	}
	return text.Cell{Text: unescape(value)}, nil
}
