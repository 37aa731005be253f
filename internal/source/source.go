// Package source reads the rows to merge, from files and streams of every format, as often as a merge needs them.
//
// Parquet files and datasets are read in place. Everything else is read once into a spool: Arrow data in its stored
// types, and text as text, to be parsed when a cursor asks for it.
package source

import (
	"context"
	"slices"
	"strings"
	"sync"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/source/rejects"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

const (
	// A spooled input past this size gets all the workers to itself.
	largeFileBytes = 2 << 20
	// remoteWorkers overlaps the latency of requests.
	remoteWorkers = 8
)

// Source is the inputs of a merge, found and ready to be read again and again. Streams are in a spool that holds at
// most an eighth of the pool and spills the rest.
type Source struct {
	pool    *memlimit.Pool
	meter   *blob.Meter
	options options
	reading Reading
	spool   *spool.Spool
	handles handles
	inputs  []*input
	// columns are those of all inputs, in the order of their first appearance.
	columns []*column
	// omissions is the memory of the rows that Filter has left out, if isFiltered.
	omissions  *memlimit.Reservation
	isFiltered bool
	// malformed is nil unless records that cannot be parsed are set aside.
	malformed *rejects.List
	// isListed says that the inputs are only some of those in their folders.
	isListed bool

	mu      sync.Mutex
	layouts map[string]*layout
	warned  sync.Map
}

// input is one file, stream or dataset.
type input struct {
	name    string
	folders []hive.Folder
	// One of these says where the bytes are.
	file    *file
	stream  opener
	dataset string
	opener  stores.Opener // of the dataset
	at      table.At      // its version

	index   *rangeIndex
	layout  *layout
	content content
	// omitted is nil, or has an entry for each part of the content.
	omitted []*omission
	// members are the files of an archive, which take its place. They share its file.
	members  []*input
	isMember bool
	// isEmpty says that the input has no bytes, or only blank lines.
	isEmpty bool
	// doubt, which follows the name in a message, says why the input may lack rows that its writer meant it to have.
	doubt string
}

// content is the rows of an input, cut into parts.
type content interface {
	// parts returns the number of rows in each part.
	parts() []int64
	// cursor reads fields of the layout. The part starts at row base of the cursor, which may run past its end.
	cursor(ctx context.Context, part int, fields []int, reuse bool) (rows batch.Cursor, base int64, err error)
	// locate returns the line or the number of a row within the input.
	locate(part int, row int64) errs.Location
	close()
}

// Open finds the inputs and reads each stream to its end. Later reads of remote files use ctx too. A directory
// or a glob passes over the skipped locations below it, so that the dataset being merged into may lie among its
// sources.
func Open(
	ctx context.Context, pool *memlimit.Pool, opener stores.Opener, spec plan.Source, skipped ...string,
) (*Source, error) {
	return Reading{}.Open(ctx, pool, opener, spec, skipped...)
}

// Reading adapts a source to the files of one program. The zero Reading takes them as they are.
type Reading struct {
	Decoder  Decoder
	Labeller Labeller
	// KeepsMalformed sets aside the records that cannot be parsed, even without --rejects.
	KeepsMalformed bool
}

// Open is the package's Open, with this reading.
func (reading Reading) Open(
	ctx context.Context, pool *memlimit.Pool, opener stores.Opener, spec plan.Source, skipped ...string,
) (*Source, error) {
	if opener.Meter == nil {
		opener.Meter = new(blob.Meter)
	}
	s, err := reading.newSource(pool, opener.Meter, spec)
	if err != nil {
		return nil, err
	}
	if err := s.open(ctx, opener, spec, skipped); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (reading Reading) newSource(pool *memlimit.Pool, meter *blob.Meter, spec plan.Source) (*Source, error) {
	options, err := parseOptions(spec)
	if err != nil {
		return nil, err
	}
	s := &Source{pool: pool, meter: meter, options: options, reading: reading, spool: spool.New(pool)}
	s.layouts, s.omissions = map[string]*layout{}, pool.Reserve("the source rows that are left out")
	if spec.Rejects != "" || reading.KeepsMalformed {
		s.malformed = rejects.NewList(pool)
		s.options.text.Malformed = s.malformed.AddMalformed
	}
	return s, nil
}

func (s *Source) open(ctx context.Context, opener stores.Opener, spec plan.Source, skipped []string) (err error) {
	progress.From(ctx).Phase("reading the source", 0)
	switch {
	case spec.Reader != nil && len(spec.Paths) > 0:
		return errs.Usage.Errorf("a source is either paths or a record reader, not both")
	case spec.Reader != nil:
		s.inputs = []*input{{name: "source"}}
		err = s.loadReader(ctx, s.inputs[0], spec.Reader)
	case len(spec.Paths) == 0:
		return errs.Usage.Errorf("no source was given: name a file, a directory, or - for standard input")
	default:
		s.inputs, err = discover(ctx, opener, spec, skipped)
		if err == nil {
			err = s.loadAll(ctx)
		}
	}
	if err != nil {
		return err
	}
	return s.settle(ctx, spec.Paths)
}

// settle makes one source of the loaded inputs. named has the arguments.
func (s *Source) settle(ctx context.Context, named []string) error {
	s.inputs = withMembers(s.inputs)
	if s.reading.Decoder != nil {
		if err := s.finishDecoding(ctx); err != nil {
			return err
		}
	}
	if err := s.checkParsed(ctx); err != nil {
		return err
	}
	if err := s.unnestAll(ctx); err != nil {
		return err
	}
	if err := s.settleEmpty(named); err != nil {
		return err
	}
	s.uniteColumns()
	return nil
}

// loadAll reads footers and small files side by side, and then each large input with all the workers.
func (s *Source) loadAll(ctx context.Context) error {
	if s.reading.Labeller != nil {
		if err := s.dropUnwanted(); err != nil {
			return err
		}
	}
	inOrder := s.reading.Decoder != nil && s.reading.Decoder.InOrder()
	err := parallel.Each(ctx, s.fileWorkers(), len(s.inputs), func(_ context.Context, _, i int) error {
		if in := s.inputs[i]; in.file != nil && !inOrder {
			return s.loadFile(ctx, in, false)
		}
		return nil
	})
	for _, in := range s.inputs {
		switch {
		case err != nil:
			return err
		case in.content != nil || in.members != nil:
		case in.file != nil:
			err = s.loadFile(ctx, in, true)
		case in.stream != nil:
			err = s.loadPipe(ctx, in)
		default:
			err = s.loadDataset(ctx, in)
		}
	}
	return err
}

func (s *Source) fileWorkers() int {
	if file := s.inputs[0].file; file != nil && file.store != nil {
		return max(s.pool.Workers(), remoteWorkers)
	}
	return s.pool.Workers()
}

// HasColumn reports whether an input has a column of this name.
func (s *Source) HasColumn(name string) bool {
	return slices.ContainsFunc(s.columns, func(c *column) bool { return strings.EqualFold(c.name, name) })
}

// ColumnNames returns the columns of all the inputs.
func (s *Source) ColumnNames() (list []string) {
	for _, column := range s.columns {
		list = append(list, column.name)
	}
	return list
}

// HasRows reports whether any input has a row.
func (s *Source) HasRows() bool { return slices.ContainsFunc(s.inputs, (*input).hasRows) }

// CastOptions returns the options that the flags gave.
func (s *Source) CastOptions() cast.Options { return s.options.cast }

// CheckUnchanged returns an errs.Data error if a file is no longer the one that Open saw.
func (s *Source) CheckUnchanged(ctx context.Context) error {
	return parallel.Each(ctx, s.fileWorkers(), len(s.inputs), func(ctx context.Context, _, i int) error {
		if file := s.inputs[i].file; file != nil {
			return file.checkUnchanged(ctx)
		}
		return nil
	})
}

// Close frees the spool and the files.
func (s *Source) Close() {
	s.handles.close()
	for _, in := range s.inputs {
		if in.content != nil {
			in.content.close()
		}
	}
	s.omissions.Release()
	s.malformed.Close()
	s.spool.Close()
}
