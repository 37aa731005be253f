// Package gcs is the bucket of Google Cloud Storage, through its JSON API.
package gcs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
)

const (
	publicEndpoint  = "https://storage.googleapis.com"
	emulatorSetting = "STORAGE_EMULATOR_HOST"
	// tokenField is the metadata that holds the token of a put.
	tokenField = "mergeinsert-put"
)

type bucket struct {
	name, endpoint string
	client         *http.Client
	keychain       *object.Keychain
}

// Open returns the bucket of a name. It makes no request.
func Open(name string, config object.Config) (*object.Service, error) {
	file, err := readKeyFile(config)
	if err != nil {
		return nil, err
	}
	setting, endpoint := config.Lookup("GOOGLE_BASE_URL", emulatorSetting)
	if endpoint == "" {
		setting, endpoint = "gcs_base_url", cmp.Or(file.BaseURL, publicEndpoint)
	} else if setting == emulatorSetting && !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	attempts, err := config.Attempts()
	if err := cmp.Or(err, object.CheckEndpoint(setting, endpoint)); err != nil {
		return nil, err
	}
	client := object.NewClient(object.NewTransport())
	b := &bucket{name: name, endpoint: strings.TrimRight(endpoint, "/"), client: client}
	b.keychain = object.NewKeychain("Google", b.providers(config, file)...)
	return &object.Service{
		Bucket: b, URLs: []string{"gs://" + name}, Keychain: b.keychain, Attempts: attempts,
		OrderedParts: true, ListsFromName: true,
	}, nil
}

// url returns that of an object, or of the bucket's objects if the key is empty. api is "", "/download" or "/upload".
func (b *bucket) url(api, key string, query url.Values) string {
	// Google asks for + & = : @ and $ to be escaped, which url.PathEscape leaves.
	escaped := strings.ReplaceAll(url.QueryEscape(key), "+", "%20")
	path := strings.TrimSuffix(api+"/storage/v1/b/"+b.name+"/o/"+escaped, "/")
	return strings.TrimSuffix(b.endpoint+path+"?"+query.Encode(), "?")
}

// send returns the reply to a request that succeeds, or that leaves a resumable upload open.
func (b *bucket) send(ctx context.Context, call object.Request) (*http.Response, error) {
	credentials, err := b.keychain.Get(ctx)
	request, buildErr := call.Build(ctx)
	if err := cmp.Or(err, buildErr); err != nil {
		return nil, err
	}
	if credentials.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+credentials.BearerToken)
	}
	reply, err := b.client.Do(request)
	if err != nil {
		return nil, object.NoAnswer(err, emulatorSetting)
	}
	stillOpen := reply.StatusCode == statusResumeIncomplete && call.Method == http.MethodPut
	if reply.StatusCode < http.StatusMultipleChoices || stillOpen {
		return reply, nil
	}
	var body struct{ Error struct{ Message string } }
	if text := object.ReadStart(reply); json.Unmarshal(text, &body) != nil {
		body.Error.Message = string(text) // as a download's is
	}
	failure := object.Refusal(reply, "", body.Error.Message)
	if failure.Kind == fs.ErrNotExist && strings.Contains(body.Error.Message, "bucket does not exist") {
		return nil, b.noBucket()
	}
	return nil, failure
}

func (b *bucket) noBucket() error { return fmt.Errorf("there is no bucket %q", b.name) }

// sendToBucket is send for a request that needs no object to exist.
func (b *bucket) sendToBucket(ctx context.Context, call object.Request) (*http.Response, error) {
	reply, err := b.send(ctx, call)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, b.noBucket()
	}
	return reply, err
}

// resource is what the API says of an object. Its generation stands for the ETag, which downloads spell differently.
type resource struct {
	Name       string            `json:"name"`
	Size       int64             `json:"size,string,omitzero"`
	Generation string            `json:"generation,omitzero"`
	Updated    time.Time         `json:"updated,omitzero"`
	Metadata   map[string]string `json:"metadata,omitzero"`
}

func (r resource) object() object.Object {
	return object.Object{
		Key: r.Name, Size: r.Size, Modified: r.Updated, ETag: r.Generation, Token: r.Metadata[tokenField],
	}
}

func (b *bucket) Get(ctx context.Context, key string, span blob.Range) (object.Body, error) {
	header := object.RangeHeader(span)
	// Otherwise the server unpacks an object that is marked as gzip, and ignores the range.
	header.Set("Accept-Encoding", "gzip")
	address := b.url("/download", key, url.Values{"alt": {"media"}})
	reply, err := b.send(ctx, object.Request{Method: http.MethodGet, URL: address, Header: header})
	if err != nil {
		return object.Body{}, err
	}
	body := object.BodyOf(reply)
	body.ETag = reply.Header.Get("X-Goog-Generation")
	return body, nil
}

func (b *bucket) Head(ctx context.Context, key string) (object.Object, error) {
	var found resource
	reply, err := b.send(ctx, object.Request{Method: http.MethodGet, URL: b.url("", key, nil)})
	if err == nil {
		err = object.Decode(reply, json.Unmarshal, &found)
	}
	return found.object(), err
}

func (b *bucket) List(ctx context.Context, query object.Query, visit func(object.Object) error) (string, error) {
	values := url.Values{"fields": {"nextPageToken,items(name,size,generation,updated)"}, "maxResults": {"1000"}}
	optional := map[string]string{"prefix": query.Prefix, "startOffset": query.After, "pageToken": query.Page}
	for name, value := range optional {
		if value != "" {
			values.Set(name, value)
		}
	}
	if !query.Recursive {
		values.Set("delimiter", "/")
	}
	var page struct {
		Items         []resource
		NextPageToken string
	}
	reply, err := b.sendToBucket(ctx, object.Request{Method: http.MethodGet, URL: b.url("", "", values)})
	if err == nil {
		err = object.Decode(reply, json.Unmarshal, &page)
	}
	for i := 0; err == nil && i < len(page.Items); i++ {
		err = visit(page.Items[i].object())
	}
	return page.NextPageToken, err
}

func describe(key, token string) []byte {
	described := resource{Name: key}
	if token != "" {
		described.Metadata = map[string]string{tokenField: token}
	}
	text, _ := json.Marshal(described) // which cannot fail for strings
	return text
}

// Put sends the metadata and the data as the two parts of one body.
func (b *bucket) Put(ctx context.Context, key string, content object.Content) error {
	query := url.Values{"uploadType": {"multipart"}, "name": {key}}
	if content.IfAbsent {
		query.Set("ifGenerationMatch", "0")
	}
	boundary := rand.Text()
	head := fmt.Sprintf("--%[1]s\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n%[2]s\r\n"+
		"--%[1]s\r\nContent-Type: application/octet-stream\r\n\r\n", boundary, describe(key, content.Token))
	tail := "\r\n--" + boundary + "--\r\n"
	reply, err := b.sendToBucket(ctx, object.Request{
		Method: http.MethodPost, URL: b.url("/upload", "", query),
		Header: http.Header{"Content-Type": {"multipart/related; boundary=" + boundary}},
		Body:   io.MultiReader(strings.NewReader(head), content.Data, strings.NewReader(tail)),
		Size:   int64(len(head)+len(tail)) + content.Size,
	})
	if err == nil {
		object.Discard(reply)
	}
	return err
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	reply, err := b.send(ctx, object.Request{Method: http.MethodDelete, URL: b.url("", key, nil)})
	if err == nil {
		object.Discard(reply)
	}
	return err
}
