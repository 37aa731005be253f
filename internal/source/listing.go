package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Listed is a file or a dataset as it was when List found it.
type Listed struct {
	// Name is the path as the user would write it, with no secret.
	Name string
	// Below is the path under the folder that was named, or else the last part of Name.
	Below []string
	// URL is the same however the path was spelt, and from whichever working directory.
	URL string
	// Modified is zero for a dataset.
	Modified time.Time
	// Stamp changes whenever the content does, and perhaps at other times. It is empty if the store gives none.
	Stamp string

	found input
}

// lister describes what a finder finds, and lets the caller choose from it.
type lister struct {
	pool *memlimit.Pool
	want func(*Listed) (bool, error)
	// resolved has the local folders, without their links.
	resolved map[string]string
	wanted   map[*input]*Listed
}

// List returns the files and datasets of a source for which want is true, without reading their rows. Unlike Open, it
// takes a folder or a glob with no files for an empty source, and refuses streams.
func List(
	ctx context.Context, pool *memlimit.Pool, opener stores.Opener, spec plan.Source, want func(*Listed) (bool, error),
	skipped ...string,
) ([]*Listed, error) {
	progress.From(ctx).Phase("listing the source", 0)
	l := &lister{pool: pool, want: want, resolved: map[string]string{}, wanted: map[*input]*Listed{}}
	inputs, err := (&finder{opener: opener.As(stores.Source), skipped: skipped, lister: l}).find(ctx, spec)
	list := make([]*Listed, len(inputs))
	for i, in := range inputs {
		list[i] = l.wanted[in]
	}
	return list, err
}

// admits reports whether an input belongs to the source. Without a lister, every input does.
func (l *lister) admits(ctx context.Context, in *input, below []string) (wanted bool, err error) {
	if l == nil {
		return true, nil
	}
	if len(below) == 0 {
		below = []string{filepath.Base(in.name)}
	}
	listed := &Listed{Name: in.name, Below: below, found: *in}
	switch {
	case in.file != nil:
		err = l.describeFile(listed, in.file)
	case in.stream != nil:
		err = errs.Usage.Errorf("--once cannot tell whether %s has come before, since it is a stream; "+
			"save it to a file, or number the runs with --txn", in.name)
	default:
		err = l.describeDataset(ctx, listed)
	}
	if err != nil {
		return false, err
	}
	wanted, err = l.want(listed)
	if wanted {
		l.wanted[in] = listed
	}
	return wanted, err
}

func (l *lister) describeFile(listed *Listed, f *file) (err error) {
	listed.Modified = f.modified
	if f.version.etag != "" || !f.modified.IsZero() {
		listed.Stamp = fmt.Sprintf("%d %d %d %s", f.version.size, f.version.modified, f.version.changed, f.version.etag)
	}
	if f.store != nil {
		listed.URL = f.url()
		return nil
	}
	folder, name := filepath.Split(f.path)
	if l.resolved[folder] == "" {
		l.resolved[folder], err = resolvedURL(folder)
		if err != nil {
			return unreadable(f.path, err)
		}
	}
	listed.URL = l.resolved[folder] + "/" + name
	return nil
}

// resolvedURL returns the URL of a local folder, with no link in it. The working directory may hold one too.
func resolvedURL(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	return local.URL(resolved), err
}

// describeDataset pins the latest version, so that the rows which are read later are those that the stamp stands for.
func (l *lister) describeDataset(ctx context.Context, listed *Listed) error {
	store, err := listed.found.opener.Open(ctx, listed.found.dataset)
	if err != nil {
		return err
	}
	latest, err := formats.Open(ctx, store, l.pool, table.At{})
	if err != nil {
		return err
	}
	defer latest.Close()
	version := latest.Snapshot.Version
	listed.URL, listed.Stamp, listed.found.at.Version = store.URLs()[0], fmt.Sprint(latest.ID, " ", version), &version
	if !stores.IsURL(listed.found.dataset) {
		listed.URL, err = resolvedURL(listed.found.dataset)
	}
	return err
}

// IsDataset reports whether the entry is a dataset rather than a file.
func (l *Listed) IsDataset() bool { return l.found.file == nil }

// Digest returns a hash that changes only with the content. It reads the file, unless the store has given an ETag.
func (l *Listed) Digest(ctx context.Context, meter *blob.Meter) (uint64, error) {
	f := l.found.file
	if f == nil || f.version.etag != "" {
		return xxh3.HashString(l.Stamp), nil
	}
	reader, err := f.open(ctx, meter)
	if err != nil {
		return 0, err
	}
	defer reader.Close() //nolint:errcheck // it was only read
	const mostAtOnce = 1 << 20
	hash, buffer := xxh3.New(), make([]byte, min(f.version.size, mostAtOnce))
	for at := int64(0); at < f.version.size && ctx.Err() == nil; at += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), f.version.size-at)]
		if err := blob.ReadFull(reader, buffer, at); err != nil {
			return 0, f.explain(ctx, unreadable(l.Name, err))
		}
		_, _ = hash.Write(buffer) // a hash takes any bytes
	}
	return hash.Sum64(), ctx.Err()
}

// HasChanged reports whether a file was written to or removed after it was listed.
func (l *Listed) HasChanged(ctx context.Context) bool {
	if l.IsDataset() {
		return false
	}
	err := l.found.file.checkUnchanged(ctx)
	return err != nil && errs.KindOf(err) == errs.Data
}

// OpenListed is Open for some of the files that List returned, in this order. It refuses one that is cut short.
func (reading Reading) OpenListed(
	ctx context.Context, pool *memlimit.Pool, opener stores.Opener, spec plan.Source, files []*Listed,
) (*Source, error) {
	s, err := reading.newSource(pool, opener.Meter, spec)
	if err != nil {
		return nil, err
	}
	s.isListed = true
	for _, listed := range files {
		s.inputs = append(s.inputs, new(listed.found))
	}
	if err := s.openListed(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Source) openListed(ctx context.Context) error {
	progress.From(ctx).Phase("reading the source", 0)
	if err := s.loadAll(ctx); err != nil {
		return err
	}
	if err := s.settle(ctx, nil); err != nil {
		return err
	}
	for _, in := range s.inputs {
		if in.doubt != "" && (!in.isEmpty || formatsByExtension[extension(in.name)].isBinary()) {
			return errs.Location{File: in.name}.Attach(errs.Data.Errorf(
				"%s %s, so its writer may have stopped early", in.name, in.doubt))
		}
	}
	return nil
}

// CheckReadable decodes all that is read in place, and so meets any damage that opening a source does not.
func (s *Source) CheckReadable(ctx context.Context) error {
	for _, in := range s.inputs {
		if _, ok := in.content.(*parquetContent); !ok {
			continue
		}
		var fields []int
		for i, f := range in.layout.fields {
			if f.isStored() && f.refusal == nil {
				fields = append(fields, i)
			}
		}
		for part, rows := range in.content.parts() {
			if err := s.readThrough(ctx, in, part, rows, fields); err != nil {
				return in.file.explain(ctx, err)
			}
		}
	}
	return nil
}

func (s *Source) readThrough(ctx context.Context, in *input, part int, rows int64, fields []int) error {
	cursor, base, err := in.content.cursor(ctx, part, fields, true)
	if err != nil {
		return err
	}
	defer cursor.Close()
	if err := cursor.SkipTo(base); err != nil {
		return err
	}
	for rows > 0 {
		read, err := cursor.Next(int(min(rows, int64(s.pool.BatchRows()))))
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		rows -= read.NumRows()
	}
	return ctx.Err()
}

// IndexOfFile returns which of the listed files a Location names, perhaps by a member of an archive, or -1.
func IndexOfFile(files []*Listed, at errs.Location) int {
	return slices.IndexFunc(files, func(l *Listed) bool {
		return at.File == l.Name || strings.HasPrefix(at.File, l.Name+"/")
	})
}
