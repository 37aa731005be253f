package gcs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"mergeinsert/internal/blob/object"
)

// statusResumeIncomplete answers each part of a resumable upload but the last.
const statusResumeIncomplete = 308

// upload is a resumable upload, which its last part completes. The server passes over bytes that it has already, so
// a part can be sent again.
type upload struct {
	*bucket
	// session is the upload's URL, which is all that it takes to write the object.
	session string
}

func (b *bucket) StartUpload(ctx context.Context, key, token string) (object.Upload, error) {
	described := describe(key, token)
	query := url.Values{"uploadType": {"resumable"}, "name": {key}}
	reply, err := b.sendToBucket(ctx, object.Request{
		Method: http.MethodPost, URL: b.url("/upload", "", query),
		Header: http.Header{"Content-Type": {"application/json; charset=UTF-8"}},
		Body:   bytes.NewReader(described), Size: int64(len(described)),
	})
	if err != nil {
		return nil, err
	}
	object.Discard(reply)
	session, err := reply.Location()
	if err != nil {
		return nil, errors.New("the server began an upload, but gave it no URL")
	}
	b.keychain.Add(session.Query().Get("upload_id"))
	// The host stays ours, as an emulator in a container does not know the one by which it is reached.
	return &upload{b, b.url("/upload", "", session.Query())}, nil
}

func (u *upload) PutPart(ctx context.Context, part object.Part) error {
	start := int64(part.Number-1) * object.PartBytes
	end, total := start+int64(len(part.Data)), "*"
	if part.Last {
		total = strconv.FormatInt(end, 10)
	}
	for from := start; ; {
		reply, err := u.send(ctx, object.Request{
			Method: http.MethodPut, URL: u.session,
			Header: http.Header{"Content-Range": {fmt.Sprintf("bytes %d-%d/%s", from, end-1, total)}},
			Body:   bytes.NewReader(part.Data[from-start:]), Size: end - from,
		})
		if err != nil {
			return err
		}
		if reply.StatusCode != statusResumeIncomplete {
			return checkSize(reply, end)
		}
		object.Discard(reply)
		// The server may have kept only some of the bytes.
		last := int64(-1)
		_, _ = fmt.Sscanf(reply.Header.Get("Range"), "bytes=0-%d", &last) // there is no range before the first byte
		switch kept := last + 1; {
		case kept == end && !part.Last:
			return nil
		case kept <= from || kept >= end:
			return &object.Error{Message: fmt.Sprintf("the server kept %d bytes of %d", kept, end), Temporary: true}
		default:
			from = kept
		}
	}
}

func checkSize(reply *http.Response, want int64) error {
	var made resource
	if err := object.Decode(reply, json.Unmarshal, &made); err != nil {
		return err
	}
	if made.Size != want {
		return fmt.Errorf("the server made an object of %d bytes from the %d sent", made.Size, want)
	}
	return nil
}

func (u *upload) Complete(context.Context, int) error { return nil }

func (u *upload) Abort(ctx context.Context) error {
	reply, err := u.send(ctx, object.Request{Method: http.MethodDelete, URL: u.session})
	if err == nil {
		object.Discard(reply)
	}
	return err
}
