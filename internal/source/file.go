package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/pkg/errs"
)

// file is a regular file or an object, as it was when it was found.
type file struct {
	path     string     // as the user would write it
	store    blob.Store // nil on local disk, where links are followed wherever they lead
	key      string     // in the store
	version  version
	modified time.Time
}

type version struct {
	size     int64
	modified int64
	// changed tells a local file from one that was written over it with its size and time kept.
	changed int64
	etag    string
}

func localVersion(path string, info fs.FileInfo) version {
	return version{size: info.Size(), modified: info.ModTime().UnixNano(), changed: changeTime(path, info)}
}

func newLocalFile(path string, info fs.FileInfo) *file {
	return &file{path: path, version: localVersion(path, info), modified: info.ModTime()}
}

func newRemoteFile(url string, store blob.Store, key string, info blob.Info) *file {
	return &file{path: url, store: store, key: key, version: remoteVersion(info), modified: info.Modified}
}

func remoteVersion(info blob.Info) version {
	if info.ETag != "" { // listings and HEAD give times of different precision
		return version{size: info.Size, etag: info.ETag}
	}
	return version{size: info.Size, modified: info.Modified.Unix()}
}

func (f *file) url() string {
	if f.store != nil {
		return f.store.URLs()[0] + "/" + f.key
	}
	return local.URL(f.path)
}

func (f *file) open(ctx context.Context, meter *blob.Meter) (blob.Reader, error) {
	if f.store != nil {
		return f.store.Open(ctx, f.key, f.version.size)
	}
	handle, err := os.Open(f.path)
	if err != nil {
		return nil, unreadable(f.path, err)
	}
	return &localFile{handle, f.version.size, meter}, nil
}

func (f *file) checkUnchanged(ctx context.Context) error {
	now, err := f.currentVersion(ctx)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errs.Data.Errorf("%s was removed while it was being merged; run the merge again", f.path)
	case err == nil && now != f.version:
		return errs.Data.Errorf("%s changed while it was being merged; "+
			"run the merge again once the file is complete", f.path)
	}
	return err
}

func (f *file) currentVersion(ctx context.Context) (version, error) {
	if f.store != nil {
		info, err := f.store.Stat(ctx, f.key)
		return remoteVersion(info), err
	}
	info, err := os.Stat(f.path)
	if err != nil {
		return version{}, unreadable(f.path, err)
	}
	return localVersion(f.path, info), nil
}

// explain replaces an error in reading a file with its cause, if that is a change of the file.
func (f *file) explain(ctx context.Context, err error) error {
	if f == nil || err == nil || errors.Is(err, io.EOF) || ctx.Err() != nil {
		return err
	}
	if changed := f.checkUnchanged(ctx); changed != nil && errs.KindOf(changed) == errs.Data {
		return changed
	}
	return err
}

func unreadable(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("cannot read source %s: %w", path, err)
}

type localFile struct {
	*os.File
	size  int64
	meter *blob.Meter
}

func (f *localFile) Size() int64 { return f.size }

func (f *localFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.meter.BytesRead.Add(int64(n))
	return n, err
}

// opener opens a stream, which may block until it has a writer.
type opener func() (io.ReadCloser, error)

// readInterruptibly returns a stream whose reads end with ctx, even while the writer at its other end is silent.
func readInterruptibly(
	ctx context.Context, name string, open opener, meter *blob.Meter,
) (stream io.Reader, done func()) {
	out, in := io.Pipe()
	go func() {
		from, err := open()
		if err == nil {
			var n int64
			n, err = io.CopyBuffer(in, struct{ io.Reader }{from}, make([]byte, 256<<10))
			meter.BytesRead.Add(n)
			err = errors.Join(err, from.Close())
		}
		if err != nil {
			err = errs.IO.Errorf("%w", unreadable(name, err))
		}
		in.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	return out, func() {
		stop()
		out.CloseWithError(nil)
	}
}
