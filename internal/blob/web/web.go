// Package web reads one file from an HTTP server, as a bucket that holds nothing else.
package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

const mostRedirects = 10

// Parse returns a URL without its password, query and escapes, and the part of that before the path.
func Parse(raw string) (plain, top string, err error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || strings.Trim(u.Path, "/") == "" {
		// The URL is not repeated, since it may hold a secret.
		return "", "", errs.Usage.Errorf("an http:// or https:// URL must be well formed, and name a host and a file")
	}
	top = u.Scheme + "://" + u.Host
	return top + path.Clean(u.Path), top, nil
}

type file struct {
	url    string
	client *http.Client
}

// Open returns a bucket in which every key is the file at a URL that Parse has accepted.
func Open(raw string, config object.Config) (*object.Service, error) {
	attempts, err := config.Attempts()
	u, _ := url.Parse(raw)
	password, _ := u.User.Password()
	keychain := object.NewKeychain("")
	keychain.Add(u.User.Username(), password)
	keychain.AddQuery(u.RawQuery)
	client := object.NewClient(object.NewTransport())
	client.CheckRedirect = checkRedirect
	return &object.Service{
		Bucket: &file{raw, client}, URLs: []string{u.Scheme + "://" + u.Host}, Keychain: keychain,
		Attempts: attempts, Unlisted: true,
	}, err
}

var errRedirect = errors.New("the server redirects too often, or from https to http")

func checkRedirect(next *http.Request, before []*http.Request) error {
	if len(before) > mostRedirects || before[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errRedirect
	}
	next.Header.Del("Referer") // which has the query
	return nil
}

func (f *file) get(ctx context.Context, span blob.Range) (*http.Response, error) {
	request, err := object.Request{Method: http.MethodGet, URL: f.url, Header: object.RangeHeader(span)}.Build(ctx)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity")
	reply, err := f.client.Do(request)
	switch {
	case errors.Is(err, errRedirect):
		return nil, errRedirect
	case err != nil:
		return nil, object.NoAnswer(err, "the URL")
	case reply.StatusCode >= http.StatusMultipleChoices:
		object.Discard(reply)
		return nil, object.Refusal(reply, "", "")
	}
	return reply, nil
}

func (f *file) Get(ctx context.Context, _ string, span blob.Range) (object.Body, error) {
	reply, err := f.get(ctx, span)
	if err != nil {
		return object.Body{}, err
	}
	body := object.BodyOf(reply)
	body.ETag = cmp.Or(body.ETag, reply.Header.Get("Last-Modified"))
	return body, nil
}

// Head asks for the first byte. That shows whether the server gives ranges, and a signed URL allows only a GET.
func (f *file) Head(ctx context.Context, key string) (object.Object, error) {
	reply, err := f.get(ctx, blob.Range{Length: 1})
	if object.StatusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return object.Object{Key: key}, nil
	} else if err != nil {
		return object.Object{}, err
	}
	defer func() { _ = reply.Body.Close() }()
	if isPage(reply) {
		return object.Object{}, errs.Data.Errorf("the server gave a web page, such as a login form or a listing, " +
			"and not a file of rows; give the file's direct link")
	}
	body := object.BodyOf(reply)
	found := object.Object{Key: key, Size: body.Size, ETag: body.ETag}
	found.Modified, _ = http.ParseTime(reply.Header.Get("Last-Modified"))
	// Without a version, ranges could come from different files unnoticed.
	if reply.StatusCode != http.StatusPartialContent || found.ETag == "" && found.Modified.IsZero() {
		found.Size = blob.UnknownSize
	}
	return found, nil
}

// isPage does not go by the type alone, which many scripts that export rows leave at its default.
func isPage(reply *http.Response) bool {
	if !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html") {
		return false
	}
	start, _ := io.ReadAll(io.LimitReader(reply.Body, 64))
	start = bytes.TrimSpace(start)
	return len(start) > 0 && start[0] == '<'
}

func (f *file) List(context.Context, object.Query, func(object.Object) error) (string, error) {
	return "", errOnlyRead()
}

func (f *file) Put(context.Context, string, object.Content) error { return errOnlyRead() }
func (f *file) Delete(context.Context, string) error              { return errOnlyRead() }

func (f *file) StartUpload(context.Context, string, string) (object.Upload, error) {
	return nil, errOnlyRead()
}

func errOnlyRead() error { return errs.Usage.Errorf("a web server's URL can only be one file to read") }
