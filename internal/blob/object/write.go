package blob

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// minPartBytes is the least that S3 takes for any part but the last.
	minPartBytes = 5 << 20
	// An upload has at most 10,000 parts, so the size doubles after every so many.
	partsPerSize = 1000
	// maxCopyBytes keeps one copy inside the server well within the time allowed for a reply.
	maxCopyBytes  = 256 << 20
	uploadsAtOnce = 32
	abortTimeout  = 10 * time.Second
)

// partBuffers recycles buffers of minPartBytes.
var partBuffers sync.Pool

// s3Writer holds one part in memory. A file that fits in it is a single put.
type s3Writer struct {
	store    *s3Store
	name     string
	volatile bool
	ctx      context.Context
	// sending is the context of the requests. It outlives ctx once the file is closed, as the upload does.
	sending context.Context
	cancel  context.CancelCauseFunc
	detach  func() bool

	buffer   []byte
	parts    []*types.CompletedPart
	inFlight errgroup.Group
	uploadID func() (*string, error)
	closed   bool
}

func (s *s3Store) Create(ctx context.Context, name string) (Writer, error) {
	w, err := s.create(ctx, name, false)
	if err == nil {
		s.startProbe(ctx) // a commit will follow
	}
	return w, err
}

func (s *s3Store) CreateVolatile(ctx context.Context, name string) (Writer, error) {
	return s.create(ctx, name, true)
}

func (s *s3Store) create(ctx context.Context, name string, volatile bool) (Writer, error) {
	ctx, err := s.begin(ctx, name)
	if err != nil {
		return nil, err
	}
	w := &s3Writer{store: s, name: name, volatile: volatile, ctx: ctx}
	w.sending, w.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	w.detach = context.AfterFunc(ctx, func() { w.cancel(ctx.Err()) })
	w.uploadID = sync.OnceValues(w.startUpload)
	return w, nil
}

func (w *s3Writer) startUpload() (*string, error) {
	// An upload whose id we never heard could not be aborted, so cancellation gives the reply a moment to come.
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.sending))
	defer cancel()
	defer context.AfterFunc(w.sending, func() { time.AfterFunc(AbandonAfter, cancel) })()
	upload, err := w.store.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &w.store.bucket, Key: w.store.key(w.name)})
	if err != nil {
		return nil, err
	}
	return upload.UploadId, nil
}

// failure returns why the file cannot be written any more, if so.
func (w *s3Writer) failure() error {
	if w.closed {
		return &fs.PathError{Op: "write", Path: w.store.url(w.name), Err: fs.ErrClosed}
	}
	return cmp.Or(w.ctx.Err(), context.Cause(w.sending))
}

func (w *s3Writer) partBytes() int { return minPartBytes << (len(w.parts) / partsPerSize) }

func (w *s3Writer) Write(p []byte) (written int, err error) {
	for err = w.failure(); err == nil && written < len(p); {
		if len(w.buffer) == w.partBytes() {
			err = w.sendBuffer()
			continue
		}
		n := min(len(p)-written, w.partBytes()-len(w.buffer))
		w.grow(n)
		w.buffer, written = append(w.buffer, p[written:written+n]...), written+n
	}
	return written, err
}

// grow lets a small file take little memory, and a large one take whole parts without copying them over and over.
func (w *s3Writer) grow(n int) {
	const smallBytes = 256 << 10
	if need := len(w.buffer) + n; need <= cap(w.buffer) || (need <= smallBytes && len(w.parts) == 0) {
		return
	}
	whole, _ := partBuffers.Get().(*[]byte)
	if whole == nil || cap(*whole) < w.partBytes() {
		whole = new(make([]byte, 0, w.partBytes()))
	}
	w.buffer = append(*whole, w.buffer...)
}

// send runs a request in the background, once the memory that it holds fits the bound.
func (w *s3Writer) send(data []byte, request func() error) error {
	room := buffersOf(w.ctx)
	weight := min(max(int64(cap(data)), room.uploadBytes/uploadsAtOnce), room.uploadBytes)
	if room.uploads.Acquire(w.sending, weight) != nil {
		return context.Cause(w.sending)
	}
	w.inFlight.Go(func() error {
		defer room.uploads.Release(weight)
		if err := request(); err != nil {
			w.cancel(w.store.fail(w.sending, "write", w.name, err))
			return context.Cause(w.sending)
		}
		recycle(data)
		return nil
	})
	return nil
}

func recycle(buffer []byte) {
	if cap(buffer) == minPartBytes {
		partBuffers.Put(new(buffer[:0]))
	}
}

// sendPart adds a part, whose request returns its ETag.
func (w *s3Writer) sendPart(data []byte, request func(uploadID *string, number *int32) (*string, error)) error {
	part := &types.CompletedPart{PartNumber: new(int32(len(w.parts) + 1))}
	err := w.send(data, func() error {
		id, err := w.uploadID()
		if err == nil {
			part.ETag, err = request(id, part.PartNumber)
		}
		return err
	})
	if err == nil {
		w.parts = append(w.parts, part)
	}
	return err
}

func (w *s3Writer) sendBuffer() error {
	data, s := w.buffer, w.store
	w.buffer = nil
	return w.sendPart(data, func(id *string, number *int32) (*string, error) {
		part, err := s.client.UploadPart(w.sending, &s3.UploadPartInput{
			Bucket: &s.bucket, Key: s.key(w.name), UploadId: id, PartNumber: number, Body: bytes.NewReader(data),
		})
		if err != nil {
			return nil, err
		}
		return part.ETag, nil
	})
}

// CopyFrom has the server copy what is left of a range after the open part is filled, if that makes a whole part.
func (w *s3Writer) CopyFrom(from Reader, span Range) error {
	if span.Offset+span.Length > from.Size() {
		return io.ErrUnexpectedEOF
	}
	source, ok := from.(*s3Reader)
	var head int64
	if len(w.buffer) > 0 {
		head = int64(max(minPartBytes-len(w.buffer), 0))
	}
	if !ok || source.store.client != w.store.client || span.Length-head < int64(w.partBytes()) {
		if ok {
			source.Prefetch([]Range{span})
		}
		return CopyRange(w, from, span)
	}
	rest := Range{span.Offset + head, span.Length - head}
	source.withdraw(rest)
	source.Prefetch([]Range{{span.Offset, head}})
	err := cmp.Or(w.failure(), CopyRange(w, from, Range{span.Offset, head}))
	if err == nil && len(w.buffer) > 0 {
		err = w.sendBuffer()
	}
	for parts := rest.Length/maxCopyBytes + 1; err == nil && parts > 0; parts-- {
		size := rest.Length / parts
		err = w.sendCopy(source, Range{rest.Offset, size})
		rest = Range{rest.Offset + size, rest.Length - size}
	}
	return err
}

func (w *s3Writer) sendCopy(from *s3Reader, span Range) error {
	s, source := w.store, url.QueryEscape(from.store.bucket+"/"+*from.store.key(from.name))
	source = strings.NewReplacer("+", "%20", "%2F", "/").Replace(source)
	input := s3.UploadPartCopyInput{Bucket: &s.bucket, Key: s.key(w.name), CopySource: &source, CopySourceRange: rangeHeader(span)}
	input.CopySourceIfMatch = from.etag.Load()
	return w.sendPart(nil, func(id *string, number *int32) (*string, error) {
		input.UploadId, input.PartNumber = id, number
		part, err := s.client.UploadPartCopy(w.sending, &input)
		if err != nil || part.CopyPartResult == nil {
			return nil, cmp.Or(err, io.ErrUnexpectedEOF)
		}
		return part.CopyPartResult.ETag, nil
	})
}

// Close leaves the upload to the background, unless the file is volatile, which Sync does not wait for.
func (w *s3Writer) Close() error {
	err := w.failure()
	if whole := w.buffer; len(whole) < cap(whole)/2 { // so that more small files can be in flight
		w.buffer = bytes.Clone(whole)
		recycle(whole)
	}
	if data := w.buffer; err == nil && len(w.parts) == 0 {
		err = w.send(data, func() error { return w.store.put(w.sending, w.name, bytes.NewReader(data), s3.PutObjectInput{}) })
	} else if err == nil && len(data) > 0 {
		err = w.sendBuffer()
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

func (w *s3Writer) finish() error {
	defer w.release()
	err := w.inFlight.Wait()
	if err == nil && len(w.parts) > 0 {
		err = w.complete()
	}
	if err != nil {
		w.abortUpload()
	}
	return err
}

func (w *s3Writer) complete() error {
	s, done := w.store, &types.CompletedMultipartUpload{}
	for _, part := range w.parts {
		done.Parts = append(done.Parts, *part)
	}
	id, _ := w.uploadID() // the parts would have failed without one
	_, err := s.client.CompleteMultipartUpload(w.sending, &s3.CompleteMultipartUploadInput{
		Bucket: &s.bucket, Key: s.key(w.name), UploadId: id, MultipartUpload: done,
	})
	if statusOf(err) == http.StatusNotFound {
		// An attempt whose reply was lost may have completed it. Nobody else uses the name.
		if _, headErr := s.client.HeadObject(w.sending, &s3.HeadObjectInput{Bucket: &s.bucket, Key: s.key(w.name)}); headErr == nil {
			return nil
		}
	}
	return s.fail(w.sending, "write", w.name, err)
}

func (w *s3Writer) release() {
	w.detach()
	w.cancel(nil)
}

func (w *s3Writer) Abort() {
	if !w.closed {
		w.closed, w.buffer = true, nil
		w.release()
		_ = w.inFlight.Wait()
		w.abortUpload()
	}
}

func (w *s3Writer) abortUpload() {
	if len(w.parts) == 0 {
		return
	}
	if id, err := w.uploadID(); err == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
		defer cancel()
		_, _ = w.store.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &w.store.bucket, Key: w.store.key(w.name), UploadId: id})
	}
}
