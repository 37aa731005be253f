package source

import (
	"bytes"
	"errors"
	"slices"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
)

// loadEmpty takes an input with no bytes, or none after decompression, as one with no rows. Exports have such
// shards and marker files, and settleEmpty later decides whether this is one.
func (s *Source) loadEmpty(in *input) error {
	if in.file == nil && !in.isMember {
		return emptyError{error: emptyInput(in)}
	}
	in.isEmpty, in.content = true, newSpooledContent(s.spool, in, nil)
	return nil
}

// isBlankShard reports whether the first bytes of one file among several are all of it, and hold no header. pandas
// writes a frame without columns so. Blank JSON needs no such help, as it has no header to miss.
func (s *Source) isBlankShard(in *input, head []byte) bool {
	isAmongOthers := len(s.inputs) > 1 || s.isListed
	return in.file != nil && isAmongOthers && formatsByExtension[extension(in.name)] != formatJSONL &&
		len(head) < headBytes && len(bytes.Trim(head, "\ufeff\r\n\"")) == 0
}

// settleEmpty keeps the inputs without rows from deciding the columns of the others. An empty file is a shard if it
// is text that lies in a folder beside others. Otherwise it is more likely the trace of a failure.
func (s *Source) settleEmpty(paths []string) error {
	allEmpty := !slices.ContainsFunc(s.inputs, func(in *input) bool { return !in.isEmpty })
	hasRows := s.HasRows()
	blank := &layout{open: true}
	for _, in := range s.inputs {
		switch {
		case in.isEmpty:
			isBinary := formatsByExtension[extension(in.name)].isBinary()
			isNamed := slices.ContainsFunc(paths, func(path string) bool { return stores.Redact(path) == in.name })
			if isNamed && isBinary {
				return emptyInput(in)
			}
			if isNamed && allEmpty {
				return emptyError{error: emptyInput(in), all: true}
			}
			if isNamed || isBinary || allEmpty {
				in.doubt = "is empty"
			}
			in.layout = blank
		case hasRows && !in.hasRows() && !in.layout.hasText():
			// Writers guess the columns of a shard without rows. A lone line of text may be a failure, and is checked.
			in.layout = blank
		}
	}
	return nil
}

func (in *input) hasRows() bool { return len(in.content.parts()) > 0 }

func (l *layout) hasText() bool {
	return slices.ContainsFunc(l.fields, func(f field) bool { return f.isText() && f.isStored() })
}

func emptyInput(in *input) error {
	size := ""
	if in.file == nil || in.file.version.size == 0 {
		size = " (0 bytes)"
	}
	return errs.Location{File: in.name}.Attach(
		errs.Data.Errorf("%s is empty%s; check the program that writes it", in.name, size))
}

// emptyError says that an argument has no files, or no bytes. With all, no other argument has any either.
type emptyError struct {
	error
	all bool
}

func (e emptyError) Unwrap() error { return e.error }

// IsEmptyError reports whether Open failed only because the source has nothing in it, as a poll may.
func IsEmptyError(err error, spec plan.Source) bool {
	empty, ok := errors.AsType[emptyError](err)
	return ok && (empty.all || len(spec.Paths) == 1)
}
