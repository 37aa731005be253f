package s3

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
)

// upload is a multipart upload.
type upload struct {
	*bucket
	key, id *string

	mu    sync.Mutex
	etags map[int]*string // by the number of the part
}

func (b *bucket) StartUpload(ctx context.Context, key, token string) (object.Upload, error) {
	input := &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: &key, Metadata: map[string]string{tokenField: token}}
	reply, err := b.client.CreateMultipartUpload(ctx, input, b.with(ctx, b.headers.contents, b.headers.creation))
	if err != nil {
		return nil, b.failure(err)
	}
	return &upload{bucket: b, key: &key, id: reply.UploadId, etags: map[int]*string{}}, nil
}

func (u *upload) PutPart(ctx context.Context, part object.Part) error {
	data := bytes.NewReader(part.Data)
	sum, err := u.checksum(data)
	if err != nil {
		return err
	}
	reply, err := u.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &u.name, Key: u.key, UploadId: u.id, PartNumber: new(int32(part.Number)), Body: data, ContentMD5: sum,
	}, u.with(ctx, u.headers.contents))
	if err != nil {
		return u.failure(err)
	}
	u.record(part.Number, reply.ETag)
	return nil
}

func (u *upload) CopyPart(ctx context.Context, number int, key, etag string, span blob.Range) error {
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(u.name + "/" + key))
	reply, err := u.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
		Bucket: &u.name, Key: u.key, UploadId: u.id, PartNumber: new(int32(number)), CopySource: &source,
		CopySourceRange: new(object.RangeHeader(span).Get("Range")), CopySourceIfMatch: optional(etag),
	}, u.with(ctx, u.headers.contents, u.headers.copySource))
	if err != nil {
		return u.failure(err)
	}
	if reply.CopyPartResult == nil {
		return object.BrokeOff(io.ErrUnexpectedEOF)
	}
	u.record(number, reply.CopyPartResult.ETag)
	return nil
}

func (u *upload) record(number int, etag *string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.etags[number] = etag
}

func (u *upload) Complete(ctx context.Context, parts int) error {
	all := &types.CompletedMultipartUpload{}
	for number := 1; number <= parts; number++ {
		all.Parts = append(all.Parts, types.CompletedPart{PartNumber: new(int32(number)), ETag: u.etags[number]})
	}
	input := &s3.CompleteMultipartUploadInput{Bucket: &u.name, Key: u.key, UploadId: u.id, MultipartUpload: all}
	if _, err := u.client.CompleteMultipartUpload(ctx, input, u.with(ctx, u.headers.contents)); err != nil {
		return u.failure(err)
	}
	return nil
}

func (u *upload) Abort(ctx context.Context) error {
	input := &s3.AbortMultipartUploadInput{Bucket: &u.name, Key: u.key, UploadId: u.id}
	if _, err := u.client.AbortMultipartUpload(ctx, input, u.with(ctx)); err != nil {
		return u.failure(err)
	}
	return nil
}
