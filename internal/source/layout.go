package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// layout is the columns of an input. Inputs that have the same columns share one, so that many files take little
// memory.
type layout struct {
	fields []field
	// open says that a column which the input lacks is null, as in JSON Lines.
	open bool
	// first is the first input that has this layout, for messages.
	first *input
	// fieldOf has, for each column of the source, its field or -1.
	fieldOf []int
}

type field struct {
	name string
	// read is the type that the content's cursor gives. declared is nil for text.
	read, declared arrow.DataType
	// logical is the logical type of declared.
	logical arrow.DataType
	// needsRetyping says that the cursor gives plain integers where read has durations.
	needsRetyping bool
	// slot is the column in the spool, or else the position among the input's folders.
	slot     int
	isFolder bool
	// isIndex says that the values are those of the input's rangeIndex.
	isIndex bool
	// refusal says why the field cannot be read.
	refusal error
	// traits describes the values of text, in all the inputs of the layout.
	traits text.Traits
}

func (f *field) isText() bool { return f.declared == nil }

// isStored reports whether the content's cursor has the field.
func (f *field) isStored() bool { return !f.isFolder && !f.isIndex }

// fieldIndex returns the field that fills a column, or -1. No layout knows the columns that Bind adds.
func (l *layout) fieldIndex(column int) int {
	if column >= len(l.fieldOf) {
		return -1
	}
	return l.fieldOf[column]
}

// column is a column of the source, with the fields of every layout that fill it.
type column struct {
	name    string
	origins []origin
}

type origin struct {
	*field
	layout *layout
}

// describe completes an input: it adds the folders to the columns of the content, which win over them.
func (s *Source) describe(in *input, rows content, own *layout) error {
	in.content = rows
	if s.reading.Labeller != nil {
		if err := s.label(in, own); err != nil {
			return err
		}
	}
	seen := make(map[string]bool, len(own.fields))
	for i, field := range own.fields {
		if !field.isText() {
			logical, _ := cast.Logical(field.declared)
			own.fields[i].logical = cmp.Or(logical, field.read)
		}
		if seen[field.name] {
			return errs.Data.Errorf("%s has two columns named %q; give each column a name of its own", in.name,
				field.name)
		}
		seen[field.name] = true
	}
	for i, folder := range in.folders {
		sameName := func(other field) bool { return strings.EqualFold(other.name, folder.Key) }
		if !slices.ContainsFunc(own.fields, sameName) {
			own.fields = append(own.fields, folderField(i, folder))
		}
	}
	key := own.fingerprint()
	s.mu.Lock()
	defer s.mu.Unlock()
	in.layout = s.layouts[key]
	if in.layout == nil {
		in.layout, s.layouts[key] = own, own
	}
	for i, field := range own.fields {
		in.layout.fields[i].traits |= field.traits
	}
	return nil
}

func (l *layout) fingerprint() string {
	key := fmt.Append(nil, l.open)
	for _, f := range l.fields {
		key = fmt.Appendf(key, "%q %q %q %d %t %t %v,", f.name, f.read, f.declared, f.slot, f.isFolder, f.isIndex,
			f.refusal)
	}
	return string(key)
}

// uniteColumns matches the fields of all layouts by name.
func (s *Source) uniteColumns() {
	s.columns = s.schemaColumns()
	var layouts []*layout
	for _, in := range s.inputs {
		if in.layout.first == nil {
			in.layout.first = in
			layouts = append(layouts, in.layout)
			s.addColumns(in.layout)
		}
	}
	for _, l := range layouts {
		for len(l.fieldOf) < len(s.columns) {
			l.fieldOf = append(l.fieldOf, -1)
		}
	}
}

func (s *Source) addColumns(l *layout) {
	known, own := make([]string, len(s.columns)), make([]string, len(l.fields))
	for i, column := range s.columns {
		known[i] = column.name
	}
	for i, field := range l.fields {
		own[i] = field.name
	}
	l.fieldOf = slices.Repeat([]int{-1}, len(known))
	for i, at := range names.Match(known, own) {
		if at < 0 {
			at = len(s.columns)
			s.columns, l.fieldOf = append(s.columns, &column{name: own[i]}), append(l.fieldOf, -1)
		}
		l.fieldOf[at] = i
		s.columns[at].origins = append(s.columns[at].origins, origin{&l.fields[i], l})
	}
}
