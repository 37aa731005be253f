package blob

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"mergeinsert/pkg/errs"
)

const (
	// headBytes is what comes with the request that finds out a file's size.
	headBytes = 256 << 10
	// bodyAttempts bounds the requests for a range whose reply breaks off; the SDK repeats only those without one.
	bodyAttempts = 4
)

// s3Reader reads an object in ranges, through the cache.
type s3Reader struct {
	*cachedReader
	store *s3Store
	name  string
	// etag is that of the first reply. Later ones must have the same.
	etag atomic.Pointer[string]
}

func (s *s3Store) Open(ctx context.Context, name string, size int64) (Reader, error) {
	ctx, err := s.beginRead(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &s3Reader{store: s, name: name}
	var head []byte
	if size < 0 {
		if head, size, err = r.get(ctx, Range{Length: headBytes}); err != nil {
			return nil, err
		}
	}
	r.cachedReader = buffersOf(ctx).cache.open(ctx, size, head, r.fetch)
	return r, nil
}

func (r *s3Reader) fetch(ctx context.Context, span Range) ([]byte, error) {
	data, size, err := r.get(ctx, span)
	if err == nil && (size != r.size || int64(len(data)) != span.Length) {
		return nil, errs.Data.Errorf("%s is damaged or has changed: it does not have the %d bytes expected", r.store.url(r.name), r.size)
	}
	return data, err
}

// get returns as much of a range as the object has, and the object's size.
func (r *s3Reader) get(ctx context.Context, span Range) (data []byte, size int64, err error) {
	for attempt := 1; ; attempt++ {
		var brokeOff bool
		if data, size, brokeOff, err = r.getOnce(ctx, span); !brokeOff || attempt == bodyAttempts {
			return data, size, err
		}
		select {
		case <-time.After(backoff(attempt)):
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
}

func (r *s3Reader) getOnce(ctx context.Context, span Range) (data []byte, size int64, brokeOff bool, err error) {
	s := r.store
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	reply, err := s.client.GetObject(request, &s3.GetObjectInput{Bucket: &s.bucket, Key: s.key(r.name), Range: rangeHeader(span)})
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return nil, 0, false, nil // empty, or else shorter than the caller was told
	} else if err != nil {
		return nil, 0, false, s.fail(ctx, "read", r.name, err)
	}
	defer func() { _ = reply.Body.Close() }()
	start, size, ok := replyRange(reply)
	if !ok || start != span.Offset {
		return nil, 0, false, &fs.PathError{Op: "read", Path: s.url(r.name), Err: fmt.Errorf("the server did not honour the range %s", *rangeHeader(span))}
	}
	if reply.ETag != nil && !r.etag.CompareAndSwap(nil, reply.ETag) && *r.etag.Load() != *reply.ETag {
		return nil, 0, false, errs.Data.Errorf("%s changed while it was being read", s.url(r.name))
	}
	defer time.AfterFunc(replyTimeout, cancel).Stop()
	data = make([]byte, min(span.Length, size-start))
	if _, err := io.ReadFull(reply.Body, data); err != nil {
		return nil, 0, true, s.fail(ctx, "read", r.name, fmt.Errorf("the reply broke off: %w", err))
	}
	return data, size, false, nil
}

func rangeHeader(span Range) *string {
	return new(fmt.Sprintf("bytes=%d-%d", span.Offset, span.Offset+span.Length-1))
}

// replyRange returns where a reply starts in its object, and the object's size.
func replyRange(reply *s3.GetObjectOutput) (start, size int64, ok bool) {
	if reply.ContentRange == nil {
		size = aws.ToInt64(reply.ContentLength)
		return 0, size, reply.ContentLength != nil && size >= 0
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(*reply.ContentRange, "bytes "), "-")
	start, startErr := strconv.ParseInt(first, 10, 64)
	size, sizeErr := strconv.ParseInt(rest[strings.LastIndexByte(rest, '/')+1:], 10, 64)
	return start, size, startErr == nil && sizeErr == nil && start <= size
}
