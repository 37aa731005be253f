package object

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

const (
	// PartBytes is the size of each part of an upload but the last. It is the least that S3 takes, and some servers
	// want all parts to be of one size.
	PartBytes     = 5 << 20
	uploadsAtOnce = 32
	abortTimeout  = 10 * time.Second
)

// writer holds one part in memory. A file that fits in it is a single put.
type writer struct {
	store    *store
	name     string
	volatile bool
	ctx      context.Context
	// sending is the context of the requests. It outlives ctx once the file is closed, as the upload does.
	sending context.Context
	cancel  context.CancelCauseFunc
	detach  func() bool

	buffer []byte
	// parts and size count what has left the buffer. lastSent is closed once the latest part has been dealt with.
	parts    int
	size     int64
	lastSent chan struct{}
	inFlight errgroup.Group
	token    string
	upload   func() (Upload, error)
	closed   bool
}

func (s *store) Create(ctx context.Context, name string) (blob.Writer, error) {
	w, err := s.create(ctx, name, false)
	if err == nil {
		s.startProbe(ctx) // a commit will follow
	}
	return w, err
}

func (s *store) CreateVolatile(ctx context.Context, name string) (blob.Writer, error) {
	return s.create(ctx, name, true)
}

func (s *store) create(ctx context.Context, name string, volatile bool) (blob.Writer, error) {
	if err := cmp.Or(ctx.Err(), blob.CheckName(name)); err != nil {
		return nil, err
	}
	w := &writer{store: s, name: name, volatile: volatile, ctx: ctx, token: rand.Text()}
	w.sending, w.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	w.detach = context.AfterFunc(ctx, func() { w.cancel(ctx.Err()) })
	w.upload = sync.OnceValues(w.startUpload)
	return w, nil
}

func (w *writer) startUpload() (upload Upload, err error) {
	// An upload whose id we never heard could not be aborted, so cancellation gives the reply a moment to come.
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.sending))
	defer cancel()
	defer context.AfterFunc(w.sending, func() { time.AfterFunc(blob.AbandonAfter, cancel) })()
	err = w.store.retry(ctx, func() error {
		upload, err = w.store.Bucket.StartUpload(ctx, w.store.key(w.name), w.token)
		return err
	})
	return upload, err
}

// failure returns why the file cannot be written any more, if so.
func (w *writer) failure() error {
	if w.closed {
		return w.store.fail("write", w.name, fs.ErrClosed)
	}
	return cmp.Or(w.ctx.Err(), context.Cause(w.sending))
}

func (w *writer) Write(p []byte) (written int, err error) {
	for err = w.failure(); err == nil && written < len(p); {
		if len(w.buffer) == PartBytes {
			err = w.sendBuffer(false)
			continue
		}
		n := min(len(p)-written, PartBytes-len(w.buffer))
		w.grow(n)
		w.buffer, written = append(w.buffer, p[written:written+n]...), written+n
	}
	return written, err
}

// partBuffers recycles buffers of PartBytes.
var partBuffers sync.Pool

// grow lets a small file take little memory, and a large one take whole parts without copying them over and over.
func (w *writer) grow(n int) {
	const smallBytes = 256 << 10
	if need := len(w.buffer) + n; need <= cap(w.buffer) || (need <= smallBytes && w.parts == 0) {
		return
	}
	whole, _ := partBuffers.Get().(*[]byte)
	if whole == nil {
		whole = new(make([]byte, 0, PartBytes))
	}
	w.buffer = append(*whole, w.buffer...)
}

func recycle(buffer []byte) {
	if cap(buffer) == PartBytes {
		partBuffers.Put(new(buffer[:0]))
	}
}

// send runs a request in the background, once the memory that it holds fits the bound.
func (w *writer) send(data []byte, request func() error) error {
	room := buffersOf(w.ctx)
	weight := min(max(int64(cap(data)), room.uploadBytes/uploadsAtOnce), room.uploadBytes)
	if room.uploads.Acquire(w.sending, weight) != nil {
		return context.Cause(w.sending)
	}
	w.inFlight.Go(func() error {
		defer room.uploads.Release(weight)
		if err := request(); err != nil {
			w.cancel(w.store.fail("write", w.name, err))
			return context.Cause(w.sending)
		}
		recycle(data)
		return nil
	})
	return nil
}

// sendPart adds a part of so many bytes, of which data are those in memory.
func (w *writer) sendPart(data []byte, size int64, request func(upload Upload, number int) error) error {
	if most := w.store.MaxParts; most > 0 && w.parts == most {
		return errs.Unsupported.Errorf("%s would pass %d GiB, the most that one file can have there; "+
			"export to a directory instead", w.store.url(w.name), w.size>>30)
	}
	number, before, sent := w.parts+1, w.lastSent, make(chan struct{})
	err := w.send(data, func() error {
		upload, err := w.upload()
		if before != nil && w.store.OrderedParts {
			select {
			case <-before:
			case <-w.sending.Done():
			}
		}
		if err == nil {
			err = w.store.retry(w.sending, func() error { return request(upload, number) })
		}
		if err == nil {
			close(sent)
		}
		return err
	})
	if err == nil {
		w.parts, w.size, w.lastSent = number, w.size+size, sent
	}
	return err
}

func (w *writer) sendBuffer(last bool) error {
	data := w.buffer
	w.buffer = nil
	return w.sendPart(data, int64(len(data)), func(upload Upload, number int) error {
		w.store.count(0, 0, int64(len(data)))
		return upload.PutPart(w.sending, Part{Number: number, Data: data, Last: last})
	})
}

// CopyFrom has the server copy the whole parts that lie in a range, if it can.
func (w *writer) CopyFrom(from blob.Reader, span blob.Range) error {
	if span.End() > from.Size() {
		return io.ErrUnexpectedEOF
	}
	source, remote := from.(*reader)
	if !remote {
		return blob.CopyRange(w, from, span)
	}
	head := blob.Range{Offset: span.Offset, Length: int64(PartBytes-len(w.buffer)) % PartBytes}
	middle := blob.Range{Offset: head.End(), Length: (span.Length - head.Length) / PartBytes * PartBytes}
	tail := blob.Range{Offset: middle.End(), Length: span.End() - middle.End()}
	if middle.Length <= 0 || !w.store.CopiesParts || source.store.Service != w.store.Service {
		source.Prefetch([]blob.Range{span})
		return blob.CopyRange(w, from, span)
	}
	source.withdraw(middle)
	source.Prefetch([]blob.Range{head, tail})
	err := cmp.Or(w.failure(), blob.CopyRange(w, from, head))
	if err == nil && len(w.buffer) > 0 {
		err = w.sendBuffer(false)
	}
	for offset := middle.Offset; err == nil && offset < middle.End(); offset += PartBytes {
		err = w.sendCopy(source, blob.Range{Offset: offset, Length: PartBytes})
	}
	if err != nil {
		return err
	}
	return blob.CopyRange(w, from, tail)
}

func (w *writer) sendCopy(from *reader, span blob.Range) error {
	etag := *cmp.Or(from.etag.Load(), new(""))
	return w.sendPart(nil, span.Length, func(upload Upload, number int) error {
		return upload.(PartCopier).CopyPart(w.sending, number, from.store.key(from.name), etag, span)
	})
}

// Close leaves the upload to the background, unless the file is volatile, which Sync does not wait for.
func (w *writer) Close() error {
	err := w.failure()
	if whole := w.buffer; len(whole) < cap(whole)/2 { // so that more small files can be in flight
		w.buffer = bytes.Clone(whole)
		recycle(whole)
	}
	if data := w.buffer; err == nil && w.parts == 0 {
		err = w.send(data, func() error {
			_, err := w.store.put(w.sending, w.name, Content{Data: bytes.NewReader(data)})
			return err
		})
	} else if err == nil && len(data) > 0 {
		err = w.sendBuffer(true)
	}
	if err != nil {
		w.Abort()
		return err
	}
	w.closed, w.buffer = true, nil
	if w.volatile {
		return w.finish()
	}
	w.detach()
	w.store.uploads.Run(w.ctx, w.name, w.finish, func() { w.cancel(nil) })
	return nil
}

func (w *writer) finish() error {
	defer w.release()
	err := w.inFlight.Wait()
	if w.parts == 0 {
		return err
	}
	if err == nil {
		upload, _ := w.upload() // the parts would have failed without one
		err = w.store.retry(w.sending, func() error { return upload.Complete(w.sending, w.parts) })
		err = w.store.fail("write", w.name, err)
	}
	if err == nil || StatusOf(err) == http.StatusNotFound && w.landed() {
		return nil
	}
	w.abortUpload()
	return err
}

// landed reports whether an upload that the server no longer knows was completed by an attempt whose reply was lost.
func (w *writer) landed() bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
	defer cancel()
	found, err := w.store.head(ctx, w.name)
	return err == nil && found.Token == w.token && found.Size == w.size
}

func (w *writer) release() {
	w.detach()
	w.cancel(nil)
}

func (w *writer) Abort() {
	if !w.closed {
		w.closed, w.buffer = true, nil
		w.release()
		_ = w.inFlight.Wait()
		w.abortUpload()
	}
}

func (w *writer) abortUpload() {
	if w.parts == 0 {
		return
	}
	if upload, err := w.upload(); err == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
		defer cancel()
		_ = w.store.retry(ctx, func() error { return upload.Abort(ctx) })
	}
}
