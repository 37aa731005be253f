package rejects

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// File is where the rejects of one commit go.
type File struct {
	// Path has no secret in it.
	Path string
	// IsNamed says that the user named the file, rather than a folder for it.
	IsNamed bool
	// folder is nil for a local file.
	folder    blob.Store
	isWritten bool
}

// Locate checks the argument of --rejects, and chooses the file. It writes nothing.
func Locate(ctx context.Context, opener stores.Opener, given string, dataset blob.Store) (*File, error) {
	f := &File{Path: stores.LocalPath(given)}
	isInside := false
	if stores.IsURL(f.Path) {
		opener, plain, err := opener.As(stores.Output).For(ctx, f.Path)
		if err != nil {
			return nil, err
		}
		f.folder, err = opener.Open(ctx, plain)
		if err != nil {
			return nil, err
		}
		if f.folder.Traits().Unlisted {
			return nil, errs.Usage.Errorf("--rejects %s is on a web server, which can only be read", plain)
		}
		f.Path, isInside = plain, strings.HasPrefix(f.folder.URLs()[0]+"/", dataset.URLs()[0]+"/")
		f.IsNamed = path.Ext(plain) != "" && f.folder.Parent() != nil
	} else {
		isInside = render.IsInside(f.Path, dataset.Location()) || liesIn(f.Path, dataset.Location())
		f.IsNamed = !render.IsDirectory(f.Path) && filepath.Ext(f.Path) != "" || render.IsStream(f.Path)
	}
	switch {
	case isInside:
		return nil, errs.Usage.Errorf("--rejects %s is inside the dataset; put the rejects somewhere else", f.Path)
	case f.Path == "-" || f.IsNamed && render.FormatOf(f.Path) == "" && !render.IsStream(f.Path):
		return nil, errs.Usage.Errorf("--rejects %s has no known extension (.csv, .tsv, .jsonl, .parquet, .arrow); "+
			"for a folder, end it with a slash", f.Path)
	case !f.IsNamed:
		f.Path = fmt.Sprintf("%s/rejects-%s-%s.csv", strings.TrimRight(f.Path, "/"),
			time.Now().UTC().Format("20060102T150405.000Z"), strings.ToLower(rand.Text()[:8]))
	case f.folder != nil:
		f.folder = f.folder.Parent()
	}
	return f, nil
}

// liesIn goes by the names alone, for a folder that does not exist yet.
func liesIn(name, folder string) bool {
	name, nameErr := filepath.Abs(name)
	folder, folderErr := filepath.Abs(folder)
	const slash = string(filepath.Separator)
	return nameErr == nil && folderErr == nil && strings.HasPrefix(name+slash, folder+slash)
}

// Write makes the rows of some lists the content of the file, durably.
func (f *File) Write(ctx context.Context, lists []*List, limits memlimit.Limits) (err error) {
	schema := fileSchema()
	rows := array.ReaderFromIter(schema, func(yield func(arrow.RecordBatch, error) bool) {
		err := sorted(ctx, lists, func(columns []arrow.Array) error {
			if !yield(array.NewRecordBatch(schema, columns, int64(columns[0].Len())), nil) {
				return fs.SkipAll
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.SkipAll) {
			yield(nil, err)
		}
	})
	defer rows.Release()
	options := render.Options{Format: cmp.Or(render.FormatOf(f.Path), render.CSV), Limits: limits}
	if f.folder != nil {
		_, err = render.UploadFile(ctx, f.folder, path.Base(f.Path), rows, options)
	} else {
		err = exportDurably(f.Path, rows, options)
	}
	if err != nil {
		return fmt.Errorf("nothing was committed, because the file of --rejects could not be written: %w", err)
	}
	f.isWritten = true
	return nil
}

// exportDurably makes the folders of a file, and syncs every one that gets a new name.
func exportDurably(name string, rows array.RecordReader, options render.Options) error {
	changed := []string{filepath.Dir(name)}
	for folder := changed[0]; !render.IsDirectory(folder) && folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		changed = append(changed, folder)
	}
	if err := os.MkdirAll(changed[0], 0o777); err != nil {
		return err
	}
	if _, err := render.Export(name, rows, options); err != nil || render.IsStream(name) || runtime.GOOS == "windows" {
		return err
	}
	for _, folder := range changed {
		opened, err := os.Open(folder)
		if err != nil {
			return err
		}
		if err := errors.Join(opened.Sync(), opened.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Withdraw deletes what Write has written, for a retry that rejects nothing.
func (f *File) Withdraw(ctx context.Context) error {
	if !f.isWritten || render.IsStream(f.Path) {
		return nil
	}
	f.isWritten = false
	if f.folder != nil {
		return f.folder.Delete(ctx, path.Base(f.Path))
	}
	return os.Remove(f.Path)
}

// Exists reports whether there is such a file, or may be.
func (f *File) Exists(ctx context.Context) bool {
	var err error
	if f.folder != nil {
		_, err = f.folder.Stat(ctx, path.Base(f.Path))
	} else {
		_, err = os.Stat(f.Path)
	}
	return !errors.Is(err, fs.ErrNotExist)
}
