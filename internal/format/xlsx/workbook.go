// Package xlsx reads the cells of Excel workbooks, as a stream.
//
// It is written on archive/zip and encoding/xml. The libraries for this format hold a workbook or its strings in
// memory, and take a damaged sheet for one that has ended.
package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/compressed"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

const workbookPart = "xl/workbook.xml"

// IsWorkbook reports whether an archive is an Excel workbook.
func IsWorkbook(archive *compressed.Archive) bool { return archive.Find(workbookPart) != nil }

// Workbook is the list of a file's sheets, and what is needed to read them.
type Workbook struct {
	archive *compressed.Archive
	sheets  []sheet
	// stringsPart is the member that has the text of the cells, if any does.
	stringsPart string
	formats     []numberFormat // by style
	from1904    bool
}

type sheet struct {
	Name     string `xml:"name,attr"`
	State    string `xml:"state,attr"`
	Relation string `xml:"id,attr"`
	part     string
}

// Open reads the parts of a workbook that are not cells.
func Open(archive *compressed.Archive) (*Workbook, error) {
	w := &Workbook{archive: archive}
	var book struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheet `xml:"sheets>sheet"`
	}
	var relations struct {
		List []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := cmp.Or(w.decode(workbookPart, &book), w.decode("xl/_rels/workbook.xml.rels", &relations)); err != nil {
		return nil, err
	}
	worksheets := map[string]string{}
	for _, relation := range relations.List {
		part, isAbsolute := strings.CutPrefix(relation.Target, "/")
		if !isAbsolute {
			part = path.Join("xl", part)
		}
		switch path.Base(relation.Type) {
		case "worksheet":
			worksheets[relation.ID] = part
		case "sharedStrings":
			w.stringsPart = part
		case "styles":
			var all styles
			if err := w.decode(part, &all); err != nil {
				return nil, err
			}
			w.formats = all.formats()
		}
	}
	for _, s := range book.Sheets {
		s.part = worksheets[s.Relation]
		if s.part != "" { // not a chart
			w.sheets = append(w.sheets, s)
		}
	}
	w.from1904 = book.Properties.From1904
	return w, nil
}

// Visible returns the names of the sheets that are not hidden.
func (w *Workbook) Visible() (list []string) {
	for _, s := range w.sheets {
		if s.State == "" || s.State == "visible" {
			list = append(list, s.Name)
		}
	}
	return list
}

// find returns the sheet of a name, or else the visible one of a number, counted from 1.
func (w *Workbook) find(name string) (sheet, error) {
	all := make([]string, len(w.sheets))
	for i, s := range w.sheets {
		all[i] = s.Name
	}
	if i := names.Find(all, name); i >= 0 {
		return w.sheets[i], nil
	}
	if n, _ := strconv.Atoi(name); n >= 1 && n <= len(w.Visible()) {
		return w.find(w.Visible()[n-1])
	}
	return sheet{}, errs.Usage.Errorf("--sheet: %s has no sheet %q; %s", w.archive.Name, name, names.Hint(all, name))
}

func (w *Workbook) decode(name string, into any) error {
	p, err := w.open(name)
	if err != nil {
		return err
	}
	if err := p.Decode(into); err != nil {
		return p.explain(err)
	}
	return p.finish()
}

// part is a member that is being read as XML.
type part struct {
	*xml.Decoder
	archive, name string
	content       compressed.WatchedReader
	// limit bounds what is read until the next renewal.
	limit io.LimitedReader
}

func (w *Workbook) open(name string) (*part, error) {
	p := &part{archive: w.archive.Name, name: name}
	member := w.archive.Find(name)
	if member == nil {
		return nil, p.explain(errors.New("it is missing"))
	}
	content, err := w.archive.Open(member)
	p.content.Reader, p.limit.R = content, &p.content
	p.Decoder = xml.NewDecoder(&p.limit)
	p.renew()
	return p, err
}

// renew allows for one more row or string.
func (p *part) renew() { p.limit.N = text.MaxRecordBytes }

// finish reads to the end, where the checksum is.
func (p *part) finish() error {
	_, err := io.Copy(io.Discard, &p.content)
	return err
}

func (p *part) explain(err error) error {
	switch {
	case p.content.Failure != nil:
		return p.content.Failure
	case p.Decoder != nil && p.limit.N == 0:
		err = fmt.Errorf("it has an element larger than the limit of %d MiB", text.MaxRecordBytes>>20)
	}
	return errs.Data.Errorf("%s is a damaged Excel workbook: %s cannot be read (%.200v)", p.archive, p.name, err)
}

// characters appends the text of the <v> and <t> elements within the element that has just started, and reads to its
// end. It leaves out the guides to pronunciation, and reports whether it passed a formula.
func (p *part) characters(dst []byte) (_ []byte, hasFormula bool, err error) {
	inValue, inGuide := false, false
	for depth := 1; depth > 0; {
		token, err := p.RawToken()
		switch token := token.(type) {
		case nil:
			return dst, false, p.explain(err)
		case xml.StartElement:
			name := token.Name.Local
			depth, inValue = depth+1, name == "v" || name == "t"
			inGuide, hasFormula = inGuide || name == "rPh", hasFormula || name == "f"
		case xml.EndElement:
			depth, inValue, inGuide = depth-1, false, inGuide && token.Name.Local != "rPh"
		case xml.CharData:
			if inValue && !inGuide {
				dst = append(dst, token...)
			}
		}
	}
	return dst, hasFormula, nil
}
