package azure

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
)

const (
	// tokenHeader is the metadata that holds the token of a put.
	tokenHeader = "X-Ms-Meta-Mergeinsertput"
	maxBlocks   = 50_000
)

type container struct {
	account  account
	name     string
	client   *http.Client
	keychain *object.Keychain
	// hierarchical is set once a listing has shown a real folder.
	hierarchical atomic.Bool
}

// Open returns the container of an address. It makes no request.
func Open(address Address, config object.Config) (*object.Service, error) {
	found, err := findAccount(address, config)
	attempts, attemptsErr := config.Attempts()
	if err := cmp.Or(err, attemptsErr); err != nil {
		return nil, err
	}
	c := &container{
		account: found, name: address.container, client: object.NewClient(object.NewTransport()),
		keychain: object.NewKeychain("Azure", providers(address, found, config)...),
	}
	c.keychain.Add(config.Get(secretSettings...), config.Get("AZURE_CLIENT_CERTIFICATE_PASSWORD"))
	return &object.Service{
		Bucket: c, URLs: found.urls(c.name), Keychain: c.keychain, Attempts: attempts, MaxParts: maxBlocks,
		ListsFromName: !found.isOneLake(),
	}, nil
}

// describe sends a GET or HEAD, to which a folder answers as if it were an empty blob.
func (c *container) describe(ctx context.Context, call call) (*http.Response, error) {
	reply, err := c.send(ctx, call)
	if err == nil && isFolder(reply.Header.Get("X-Ms-Resource-Type"), reply.Header.Get("X-Ms-Meta-Hdi_isfolder")) {
		object.Discard(reply)
		return nil, &object.Error{Message: "it is a folder", Kind: fs.ErrNotExist}
	}
	return reply, err
}

// isFolder knows those of a hierarchical namespace, and the blobs by which Hadoop's wasb:// marks one.
func isFolder(resourceType, marker string) bool {
	return resourceType == "directory" || strings.EqualFold(marker, "true")
}

func (c *container) Get(ctx context.Context, key string, span blob.Range) (object.Body, error) {
	reply, err := c.describe(ctx, call{method: http.MethodGet, key: key, header: object.RangeHeader(span)})
	if err != nil {
		return object.Body{}, err
	}
	return object.BodyOf(reply), nil
}

func (c *container) Head(ctx context.Context, key string) (object.Object, error) {
	reply, err := c.describe(ctx, call{method: http.MethodHead, key: key})
	if err != nil {
		return object.Object{}, err
	}
	object.Discard(reply)
	modified, _ := http.ParseTime(reply.Header.Get("Last-Modified"))
	return object.Object{
		Key: key, Size: reply.ContentLength, Modified: modified,
		ETag: reply.Header.Get("ETag"), Token: reply.Header.Get(tokenHeader),
	}, nil
}

type listing struct {
	XMLName xml.Name `xml:"EnumerationResults"`
	Blobs   []struct {
		Name struct {
			Text string `xml:",chardata"`
			// Encoded is set for a name that XML cannot hold.
			Encoded bool `xml:",attr"`
		}
		Size         int64  `xml:"Properties>Content-Length"`
		Modified     string `xml:"Properties>Last-Modified"`
		ETag         string `xml:"Properties>Etag"`
		ResourceType string `xml:"Properties>ResourceType"`
		FolderMarker string `xml:"Metadata>hdi_isfolder"`
	} `xml:"Blobs>Blob"`
	NextMarker string
}

func (c *container) List(ctx context.Context, query object.Query, visit func(object.Object) error) (string, error) {
	// A page has up to 5,000 blobs otherwise, which is some megabytes of XML.
	values := url.Values{"restype": {"container"}, "comp": {"list"}, "include": {"metadata"}, "maxresults": {"2000"}}
	if query.Prefix != "" {
		values.Set("prefix", query.Prefix)
	}
	if !query.Recursive {
		values.Set("delimiter", "/")
	}
	// A hierarchical namespace has another order across folders, and OneLake lists nothing if given a name.
	if query.Page != "" {
		values.Set("marker", query.Page)
	} else if query.After != "" && !query.Recursive && !c.account.isOneLake() {
		values.Set("startFrom", query.After)
	}
	reply, err := c.send(ctx, call{method: http.MethodGet, query: values})
	if errors.Is(err, fs.ErrNotExist) && query.Page == "" && c.account.isOneLake() { // a missing folder
		return "", nil
	} else if err != nil {
		return "", err
	}
	var page listing
	if err := object.Decode(reply, xml.Unmarshal, &page); err != nil {
		return "", err
	}
	for _, each := range page.Blobs {
		if each.ResourceType == "directory" {
			c.hierarchical.Store(true)
		}
		if isFolder(each.ResourceType, each.FolderMarker) {
			continue
		}
		found := object.Object{Key: each.Name.Text, Size: each.Size, ETag: each.ETag}
		if each.Name.Encoded {
			found.Key, _ = url.PathUnescape(found.Key)
		}
		// Without its time, a file that a merge has just written would look old to vacuum.
		found.Modified, err = http.ParseTime(each.Modified)
		if err == nil {
			err = visit(found)
		}
		if err != nil {
			return "", err
		}
	}
	return page.NextMarker, nil
}

func (c *container) Put(ctx context.Context, key string, content object.Content) error {
	header := http.Header{"X-Ms-Blob-Type": {"BlockBlob"}}
	if content.IfAbsent {
		header.Set("If-None-Match", "*")
	}
	if content.Token != "" {
		header.Set(tokenHeader, content.Token)
	}
	return c.do(ctx, call{method: http.MethodPut, key: key, header: header, body: content.Data, size: content.Size})
}

func (c *container) Delete(ctx context.Context, key string) error {
	return c.do(ctx, call{method: http.MethodDelete, key: key})
}

func (c *container) HasFolders() bool { return c.hierarchical.Load() }

// RemoveFolder relies on the service, which refuses to delete a folder that is not empty as a blob.
func (c *container) RemoveFolder(ctx context.Context, key string) error { return c.Delete(ctx, key) }

// upload is the blocks of a blob. It takes no request to begin.
type upload struct {
	*container
	key, token string
}

func (c *container) StartUpload(_ context.Context, key, token string) (object.Upload, error) {
	return &upload{c, key, token}, nil
}

// blockID is of one length for all blocks, as the service demands, and differs between uploads to one name.
func (u *upload) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%07d", u.token, number))
}

func (u *upload) PutPart(ctx context.Context, part object.Part) error {
	return u.do(ctx, call{
		method: http.MethodPut, key: u.key, query: url.Values{"comp": {"block"}, "blockid": {u.blockID(part.Number)}},
		body: bytes.NewReader(part.Data), size: int64(len(part.Data)),
	})
}

func (u *upload) Complete(ctx context.Context, parts int) error {
	list := bytes.NewBufferString(xml.Header + "<BlockList>")
	for number := 1; number <= parts; number++ {
		list.WriteString("<Latest>" + u.blockID(number) + "</Latest>")
	}
	list.WriteString("</BlockList>")
	return u.do(ctx, call{
		method: http.MethodPut, key: u.key, query: url.Values{"comp": {"blocklist"}},
		header: http.Header{tokenHeader: {u.token}}, body: list, size: int64(list.Len()),
	})
}

// Abort has no request to make: the service drops blocks that are not committed within a week.
func (u *upload) Abort(context.Context) error { return nil }
