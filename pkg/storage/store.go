package storage

import (
	"context"
	"io"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
)

// Store is a caller's own place for files; see [Connection]. Names use slashes, and are relative to the connection's
// prefix. A missing file is [fs.ErrNotExist]. The methods are called concurrently, and are not retried. Reads are
// cached and made ahead of their need, as they are for a cloud's store.
type Store interface {
	// Get starts to read length bytes from an offset, or as many as there are, and describes the whole file.
	Get(ctx context.Context, name string, offset, length int64) (io.ReadCloser, FileInfo, error)
	// Stat describes a file.
	Stat(ctx context.Context, name string) (FileInfo, error)
	// List passes every file whose name begins with a prefix to visit, one at a time and in any order. It returns at
	// the first error from visit. It shows every write that has finished.
	List(ctx context.Context, prefix string, visit func(FileInfo) error) error
	// Put writes or replaces a file, durably. If reading data fails, it returns an error and changes nothing. Nobody
	// ever sees a part of the file.
	Put(ctx context.Context, name string, data io.Reader) error
	// PutIfAbsent is Put, but returns [fs.ErrExist] if the name is taken. Of several calls for one name, exactly one
	// succeeds: this is what makes a commit atomic.
	PutIfAbsent(ctx context.Context, name string, data io.Reader) error
	// Delete removes a file.
	Delete(ctx context.Context, name string) error
}

// FileInfo describes a file of a [Store].
type FileInfo struct {
	Name string
	Size int64
	// Modified is when the file was written. Vacuum spares young files by it.
	Modified time.Time
	// ETag, if set, changes whenever the file does.
	ETag string
}

func (f FileInfo) object() object.Object {
	return object.Object{Key: f.Name, Size: f.Size, Modified: f.Modified, ETag: f.ETag}
}

// callersBucket gives a caller's store all that the clouds' buckets share.
type callersBucket struct{ Store }

func (b callersBucket) Get(ctx context.Context, key string, span blob.Range) (object.Body, error) {
	data, file, err := b.Store.Get(ctx, key, span.Offset, span.Length)
	return object.Body{ReadCloser: data, Start: span.Offset, Size: file.Size, ETag: file.ETag}, err
}

func (b callersBucket) Head(ctx context.Context, key string) (object.Object, error) {
	file, err := b.Stat(ctx, key)
	return file.object(), err
}

func (b callersBucket) List(ctx context.Context, query object.Query, visit func(object.Object) error) (string, error) {
	return "", b.Store.List(ctx, query.Prefix, func(file FileInfo) error { return visit(file.object()) })
}

func (b callersBucket) Put(ctx context.Context, key string, content object.Content) error {
	if content.IfAbsent {
		return b.PutIfAbsent(ctx, key, content.Data)
	}
	return b.Store.Put(ctx, key, content.Data)
}

// StartUpload pipes the parts to one Put, which lasts until the upload is completed or aborted.
func (b callersBucket) StartUpload(ctx context.Context, key, _ string) (object.Upload, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	out, in := io.Pipe()
	upload := &pipedUpload{in: in, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(upload.done)
		defer cancel()
		upload.err = b.Store.Put(ctx, key, out)
		out.CloseWithError(upload.err)
	}()
	return upload, nil
}

type pipedUpload struct {
	in     *io.PipeWriter
	cancel func()
	// done is closed once err is the result of the Put.
	done chan struct{}
	err  error
}

func (u *pipedUpload) stop() {
	u.in.CloseWithError(context.Canceled)
	u.cancel()
}

func (u *pipedUpload) PutPart(ctx context.Context, part object.Part) error {
	defer context.AfterFunc(ctx, u.stop)()
	_, err := u.in.Write(part.Data)
	return err
}

func (u *pipedUpload) Complete(ctx context.Context, _ int) error {
	defer context.AfterFunc(ctx, u.stop)()
	_ = u.in.Close() // which never fails
	<-u.done
	return u.err
}

func (u *pipedUpload) Abort(context.Context) error {
	u.stop()
	<-u.done
	return nil
}
