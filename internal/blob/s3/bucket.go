package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
)

// tokenField is the metadata that holds the token of a put.
const tokenField = "mergeinsert-put"

type bucket struct {
	client   *s3.Client
	name     string
	keychain *object.Keychain
	headers  headers
	// region is the configured one, until the server names another.
	region atomic.Pointer[string]
	// lacksStartAfter is set once the server has refused that parameter.
	lacksStartAfter atomic.Bool
}

// isDirectoryBucket recognises S3 Express One Zone, and its access points.
func (b *bucket) isDirectoryBucket() bool {
	return strings.HasSuffix(b.name, "--x-s3") || strings.HasSuffix(b.name, "--xa-s3")
}

// with returns the options of a request that has these headers.
func (b *bucket) with(ctx context.Context, headers ...map[string]string) func(*s3.Options) {
	return func(o *s3.Options) {
		o.Region = *b.region.Load()
		if held, err := b.keychain.Get(ctx); err == nil && held.Anonymous() {
			o.Credentials = nil
		}
		for _, set := range append(headers, b.headers.all) {
			for name, value := range set {
				o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, value))
			}
		}
	}
}

func (b *bucket) Get(ctx context.Context, key string, span blob.Range) (object.Body, error) {
	input := &s3.GetObjectInput{Bucket: &b.name, Key: &key, Range: optional(object.RangeHeader(span).Get("Range"))}
	reply, err := b.client.GetObject(ctx, input, b.with(ctx, b.headers.contents))
	if err != nil {
		return object.Body{}, b.failure(err)
	}
	body := object.BodyOf(awsmiddleware.GetRawResponse(reply.ResultMetadata).(*smithyhttp.Response).Response)
	body.ReadCloser = reply.Body
	return body, nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (b *bucket) Head(ctx context.Context, key string) (object.Object, error) {
	input := &s3.HeadObjectInput{Bucket: &b.name, Key: &key}
	reply, err := b.client.HeadObject(ctx, input, b.with(ctx, b.headers.contents))
	if err != nil {
		return object.Object{}, b.failure(err)
	}
	return object.Object{
		Key: key, Size: aws.ToInt64(reply.ContentLength), Modified: aws.ToTime(reply.LastModified),
		ETag: aws.ToString(reply.ETag), Token: reply.Metadata[tokenField],
	}, nil
}

func (b *bucket) List(ctx context.Context, query object.Query, visit func(object.Object) error) (string, error) {
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &query.Prefix, ContinuationToken: optional(query.Page)}
	if !query.Recursive {
		input.Delimiter = new("/")
	}
	if b.isDirectoryBucket() { // which lists only whole folders
		input.Prefix = &query.Folder
	} else if !b.lacksStartAfter.Load() {
		input.StartAfter = optional(query.After)
	}
	page, err := b.client.ListObjectsV2(ctx, input, b.with(ctx))
	if err != nil {
		failure := b.failure(err)
		if failure.Status == http.StatusNotImplemented && input.StartAfter != nil {
			b.lacksStartAfter.Store(true)
			failure.Temporary = true
		}
		return "", failure
	}
	for _, each := range page.Contents {
		err := visit(object.Object{
			Key: aws.ToString(each.Key), Size: aws.ToInt64(each.Size), Modified: aws.ToTime(each.LastModified),
			ETag: aws.ToString(each.ETag),
		})
		if err != nil {
			return "", err
		}
	}
	switch next := aws.ToString(page.NextContinuationToken); {
	case !aws.ToBool(page.IsTruncated):
		return "", nil
	case next == "":
		return "", object.ErrListingCut
	default:
		return next, nil
	}
}

func (b *bucket) Put(ctx context.Context, key string, content object.Content) error {
	sum, err := b.checksum(content.Data)
	if err != nil {
		return err
	}
	input := &s3.PutObjectInput{Bucket: &b.name, Key: &key, Body: content.Data, ContentMD5: sum}
	if content.IfAbsent {
		input.IfNoneMatch = new("*")
	}
	if content.Token != "" {
		input.Metadata = map[string]string{tokenField: content.Token}
	}
	if _, err := b.client.PutObject(ctx, input, b.with(ctx, b.headers.contents, b.headers.creation)); err != nil {
		return b.failure(err)
	}
	return nil
}

// checksum returns the Content-MD5 of data, which a bucket with Object Lock demands and a directory bucket refuses.
// It is the one checksum that every other server knows.
func (b *bucket) checksum(data io.ReadSeeker) (*string, error) {
	if b.isDirectoryBucket() {
		return nil, nil
	}
	hash := md5.New()
	if _, err := io.Copy(hash, data); err != nil {
		return nil, err
	}
	_, err := data.Seek(0, io.SeekStart)
	return new(base64.StdEncoding.EncodeToString(hash.Sum(nil))), err
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	input := &s3.DeleteObjectInput{Bucket: &b.name, Key: &key}
	if _, err := b.client.DeleteObject(ctx, input, b.with(ctx)); err != nil {
		return b.failure(err)
	}
	return nil
}

// failure translates an error of the SDK.
func (b *bucket) failure(err error) *object.Error {
	if _, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return object.NoAnswer(err, "AWS_ENDPOINT_URL, AWS_REGION")
	}
	reply, answered := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered {
		return &object.Error{Message: err.Error()}
	}
	code, message := "", ""
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code, message = refusal.ErrorCode(), refusal.ErrorMessage()
	} else if reply.HTTPStatusCode() < http.StatusMultipleChoices {
		return object.BrokeOff(reply.Err)
	}
	failure := object.Refusal(reply.Response.Response, code, message)
	switch region := reply.Response.Header.Get("X-Amz-Bucket-Region"); {
	case code == "ExpiredToken", code == "TokenRefreshRequired", code == "InvalidToken": // which may name a region too
		failure.Kind, failure.Expired = fs.ErrPermission, true
	case region != "" && region != b.client.Options().Region && failure.Status <= http.StatusBadRequest:
		b.region.Store(&region)
		failure.Message += fmt.Sprintf("; the bucket is in another region, so set AWS_REGION=%.40s", region)
		failure.Temporary, failure.Expired = true, code == "BadRequest"
	case code == "NoSuchBucket":
		failure.Kind, failure.Message = nil, fmt.Sprintf("there is no bucket %q", b.name)
	case code == "NoSuchUpload":
		failure.Kind, failure.Message = nil, "the server has dropped the upload"
	case code == "BadRequest": // the reply to a HEAD has no body to say that the token has expired
		failure.Expired = true
	case failure.Status == http.StatusConflict, // a conditional put overlapped another; the next one learns who won
		code == "RequestTimeout", code == "BadDigest", code == "SlowDown", code == "InternalError":
		failure.Temporary = true
	}
	return failure
}
