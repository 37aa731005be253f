package object

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// headBytes is what comes with the request that finds out a file's size.
const headBytes = 256 << 10

// reader reads an object in ranges, through the cache.
type reader struct {
	*cachedReader
	store *store
	name  string
	// etag is that of the first reply. Later ones must have the same.
	etag atomic.Pointer[string]
}

func (s *store) Open(ctx context.Context, name string, size int64) (_ blob.Reader, err error) {
	if err := s.awaitFile(ctx, name); err != nil {
		return nil, err
	}
	r := &reader{store: s, name: name}
	var head []byte
	if size < 0 {
		head, size, err = r.get(ctx, blob.Range{Length: headBytes})
		if err != nil {
			return nil, err
		}
	}
	r.cachedReader = buffersOf(ctx).cache.open(ctx, size, head, r.fetch)
	return r, nil
}

// Stream implements blob.Streamer.
func (s *store) Stream(ctx context.Context, name string) (io.ReadCloser, error) {
	var body Body
	err := s.retry(ctx, func() (err error) {
		body, err = s.Bucket.Get(ctx, s.key(name), blob.Range{})
		return err
	})
	return body.ReadCloser, s.fail("read", name, err)
}

func (r *reader) fetch(ctx context.Context, span blob.Range) ([]byte, error) {
	data, size, err := r.get(ctx, span)
	if err == nil && (size != r.size || int64(len(data)) != span.Length) {
		return nil, errs.Data.Errorf("%s is damaged or has changed: it does not have the %d bytes expected",
			r.store.url(r.name), r.size)
	}
	return data, err
}

// get returns as much of a range as the object has, and the object's size.
func (r *reader) get(ctx context.Context, span blob.Range) (data []byte, size int64, err error) {
	s := r.store
	err = s.retry(ctx, func() error {
		body, err := s.Bucket.Get(ctx, s.key(r.name), span)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		if err := r.check(body, span); err != nil {
			return err
		}
		data, size = make([]byte, min(span.Length, body.Size-body.Start)), body.Size
		n, err := io.ReadFull(body, data)
		s.count(0, int64(n), 0)
		if err != nil {
			return BrokeOff(err)
		}
		return nil
	})
	if StatusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return nil, 0, nil // empty, or else shorter than the caller was told
	}
	return data, size, s.fail("read", r.name, err)
}

func (r *reader) check(body Body, span blob.Range) error {
	if body.Start != span.Offset || body.Size < body.Start {
		return fmt.Errorf("the server did not honour the range %s", RangeHeader(span).Get("Range"))
	}
	if body.ETag != "" && !r.etag.CompareAndSwap(nil, &body.ETag) && *r.etag.Load() != body.ETag {
		return errs.Data.Errorf("it changed while it was being read")
	}
	return nil
}
