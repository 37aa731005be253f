package render

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/term"

	"mergeinsert/internal/blob/local"
	"mergeinsert/pkg/errs"
)

// partBytes is the size at which a file in an exported directory ends.
var partBytes int64 = 128 << 20

// IsDirectory reports whether a path to export to means a directory: it ends in a slash, or is one.
func IsDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() || path != "" && os.IsPathSeparator(path[len(path)-1])
}

// IsStream reports whether a path is a pipe or a device, which is written in place.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// IsInside reports whether a path, which need not exist, lies in a directory, following links.
func IsInside(path, directory string) bool {
	outer, err := os.Stat(directory)
	if err != nil {
		return false
	}
	for path = resolve(path); ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// resolve returns the absolute path without links, as far as it exists.
func resolve(path string) string {
	if directory, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = directory + string(filepath.Separator) + path // Join would cancel ".." against a link
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	for len(path) > 1 && os.IsPathSeparator(path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	parent, name := filepath.Split(path)
	if parent == "" || name == "" {
		return path
	}
	return filepath.Join(resolve(parent), name)
}

// Export writes all the rows to a file, or to numbered files in a missing or empty directory, and returns how many
// rows there were. No file has its name before all are whole.
func Export(path string, rows array.RecordReader, options Options) (int64, error) {
	options.arrowFile = filepath.Ext(path) != ".arrows"
	options.isDraft = !IsStream(path)
	if IsDirectory(path) {
		return exportDirectory(path, rows, options)
	}
	if !options.isDraft {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return 0, err
		}
		options.Terminal = term.IsTerminal(int(file.Fd()))
		count, err := Write(file, rows, options)
		return count, errors.Join(err, file.Close())
	}
	var files drafts
	defer files.discard()
	var count int64
	err := files.add(resolve(path), func(out io.Writer) (err error) {
		count, err = Write(out, rows, options)
		return err
	})
	if err != nil {
		return 0, err
	}
	return count, files.publish()
}

func exportDirectory(path string, rows array.RecordReader, options Options) (count int64, err error) {
	directory := resolve(path)
	entries, err := os.ReadDir(directory)
	if len(entries) > 0 {
		return 0, errs.Usage.Errorf("-o %s is not empty; an export needs a missing or empty directory", path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(directory, 0o777)
		defer func() { _ = os.Remove(directory) }() // which works only if the export left it empty
	}
	if err != nil {
		return 0, err
	}
	var files drafts
	defer files.discard()
	count, err = writeParts(rows, options, func(name string, write func(io.Writer) error) error {
		return files.add(filepath.Join(directory, name), write)
	})
	if err != nil {
		return 0, err
	}
	return count, files.publish()
}

// writeParts cuts the rows into numbered files, each of which add makes.
func writeParts(
	rows array.RecordReader, options Options, add func(name string, write func(io.Writer) error) error,
) (count int64, err error) {
	for more, parts := rows.Next(), 0; more || parts == 0; parts++ {
		name := fmt.Sprintf("part-%05d.%s", parts, options.Format)
		err := add(name, func(out io.Writer) error {
			counted, first := &countingWriter{Writer: out}, true
			n, err := writeSome(counted, rows, options, func() bool {
				if first {
					first = false
					return more
				}
				more = rows.Next()
				return more && counted.bytes < partBytes
			})
			count += n
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

type countingWriter struct {
	io.Writer
	bytes int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.bytes += int64(n)
	return n, err
}

// drafts are files under hidden names, beside the names that they will have.
type drafts []struct{ hidden, final string }

func (d *drafts) add(path string, write func(io.Writer) error) error {
	hidden := filepath.Join(filepath.Dir(path), ".mergeinsert-"+rand.Text()+".tmp")
	file, err := os.OpenFile(hidden, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	*d = append(*d, struct{ hidden, final string }{hidden, path})
	if old, statErr := os.Stat(path); statErr == nil {
		err = file.Chmod(old.Mode().Perm())
	}
	if err == nil {
		err = write(file)
	}
	if err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == hidden {
		return fmt.Errorf("cannot write %s: %w", path, failure.Err)
	}
	return err
}

func (d *drafts) publish() error {
	for ; len(*d) > 0; *d = (*d)[1:] {
		_ = os.Remove(local.ChecksumOf((*d)[0].final)) // there is seldom one
		if err := os.Rename((*d)[0].hidden, (*d)[0].final); err != nil {
			return err
		}
	}
	return nil
}

func (d *drafts) discard() {
	for _, draft := range *d {
		_ = os.Remove(draft.hidden) // the error that led here matters more
	}
}
