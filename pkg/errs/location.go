package errs

import (
	"errors"
	"fmt"
)

// Location is the place in a source that an error blames. A field that is not known has its zero value.
type Location struct {
	File string `json:"file,omitempty"`
	// Line is set for text, and Row for the other formats. Both count from 1.
	Line int64 `json:"line,omitempty"`
	Row  int64 `json:"row,omitempty"`
	// Column is the name of the column.
	Column string `json:"column,omitempty"`
}

// String returns the location as messages spell it, such as `day1.csv line 8: column "total"`.
func (l Location) String() string {
	text := l.File
	if l.Line > 0 {
		text += fmt.Sprintf(" line %d", l.Line)
	} else if l.Row > 0 {
		text += fmt.Sprintf(" row %d", l.Row)
	}
	if l.Column == "" {
		return text
	}
	if text != "" {
		text += ": "
	}
	return fmt.Sprintf("%scolumn %q", text, l.Column)
}

// Wrap returns err with the location, which goes before its message too. The kind stays as it is.
func (l Location) Wrap(err error) error { return l.Attach(fmt.Errorf("%s: %w", l, err)) }

// Attach is Wrap for an error whose message names the location already.
func (l Location) Attach(err error) error { return &locatedError{l, err} }

type locatedError struct {
	location Location
	error
}

func (e *locatedError) Unwrap() error { return e.error }

// LocationOf returns all that a chain of errors says of its location, which may be nothing.
func LocationOf(err error) Location {
	located, ok := errors.AsType[*locatedError](err)
	if !ok {
		return Location{}
	}
	outer, inner := located.location, LocationOf(located.error)
	if outer.File == "" {
		outer.File, outer.Line, outer.Row = inner.File, inner.Line, inner.Row
	}
	if outer.Column == "" {
		outer.Column = inner.Column
	}
	return outer
}
