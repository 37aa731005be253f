package source

import (
	"bufio"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// Labeller knows what the files of some program do not say themselves. It is safe for concurrent use.
type Labeller interface {
	// Wants reports whether an input is to be read.
	Wants(name string) (bool, error)
	// HasHeader reports whether text that starts with these bytes has a header. given is --header, or nil.
	HasHeader(name string, head []byte, given []string) (bool, error)
	// Label is told the columns of an input. For text without a header they are numbered, and it gets the first row.
	Label(name string, columns, firstRow, given []string) (Labels, error)
}

// Labels is what a Labeller adds to an input.
type Labels struct {
	// Names replace those of its columns.
	Names []string
	// Constants are columns that have one value, as a key=value folder gives.
	Constants []hive.Folder
	// RowNumber names a column that counts its rows from 1.
	RowNumber string
}

// dropUnwanted leaves out the inputs that the labeller does not want.
func (s *Source) dropUnwanted() error {
	var wanted []*input
	for _, in := range s.inputs {
		ok, err := s.reading.Labeller.Wants(in.name)
		if err != nil {
			return err
		}
		if ok {
			wanted = append(wanted, in)
		}
	}
	s.inputs = wanted
	if len(wanted) == 0 {
		return emptyError{error: errs.Data.Errorf("the source has no files that are wanted"), all: true}
	}
	return nil
}

// askForHeader has the labeller say whether text has a header.
func (s *Source) askForHeader(in *input, stream *bufio.Reader, options *text.Options) error {
	head, err := stream.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	hasHeader, err := s.reading.Labeller.HasHeader(in.name, head, options.Header)
	options.Header, options.NoHeader = nil, !hasHeader
	return err
}

func (s *Source) label(in *input, own *layout) error {
	var firstRow []string
	if content, ok := in.content.(textContent); ok {
		firstRow, content.file.FirstRow = content.file.FirstRow, nil
	}
	labels, err := s.reading.Labeller.Label(in.name, namesOf(own.fields), firstRow, s.options.text.Header)
	if err != nil {
		return errs.Location{File: in.name}.Wrap(err)
	}
	for i, name := range labels.Names {
		own.fields[i].name = name
	}
	in.folders, in.index = slices.Clip(labels.Constants), &rangeIndex{Name: labels.RowNumber, Start: 1, Step: 1}
	for i, constant := range in.folders {
		own.fields = append(own.fields, folderField(i, constant))
	}
	integer := arrow.PrimitiveTypes.Int64
	own.fields = append(own.fields, field{name: labels.RowNumber, read: integer, declared: integer, isIndex: true})
	return nil
}
