package azure

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"mergeinsert/internal/blob/object"
)

// apiVersion is the oldest of the Blob service that lists from a name.
const apiVersion = "2023-11-03"

// call is a request about a blob, or about the container if the key is empty.
type call struct {
	method, key string
	query       url.Values
	header      http.Header
	body        io.Reader
	size        int64
}

// send returns the reply to a call that succeeds.
func (c *container) send(ctx context.Context, call call) (*http.Response, error) {
	credentials, err := c.keychain.Get(ctx)
	if err != nil {
		return nil, err
	}
	address := c.account.endpoint
	for segment := range strings.SplitSeq(strings.TrimSuffix(c.name+"/"+call.key, "/"), "/") {
		address += "/" + url.PathEscape(segment)
	}
	// The plus sign of a SAS that was saved unescaped is no space.
	query := strings.ReplaceAll(call.query.Encode(), "+", "%20") + "&" + strings.ReplaceAll(credentials.SAS, "+", "%2B")
	address = strings.TrimSuffix(address+"?"+strings.Trim(query, "&"), "?")
	request, err := object.Request{
		Method: call.method, URL: address, Header: call.header, Body: call.body, Size: call.size,
	}.Build(ctx)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Ms-Version", apiVersion)
	request.Header.Set("X-Ms-Date", time.Now().UTC().Format(http.TimeFormat))
	if credentials.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+credentials.BearerToken)
	} else if credentials.AccountKey != "" && credentials.SAS == "" {
		request.Header.Set("Authorization", sharedKey(request, c.account.name, credentials.AccountKey))
	}
	reply, err := c.client.Do(request)
	if err != nil {
		return nil, object.NoAnswer(err, "the account's name, "+endpointSettings[0])
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		return nil, c.refusal(reply, credentials)
	}
	return reply, nil
}

// do is send for a call whose reply says nothing more.
func (c *container) do(ctx context.Context, call call) error {
	reply, err := c.send(ctx, call)
	if err == nil {
		object.Discard(reply)
	}
	return err
}

// sharedKey returns the Authorization header that an account's key gives a request. See "Authorize with Shared Key"
// in the reference of the REST API.
func sharedKey(request *http.Request, account, key string) string {
	lines := []string{request.Method}
	for _, name := range []string{
		"Content-Encoding", "Content-Language", "Content-Length", "Content-MD5", "Content-Type", "Date",
		"If-Modified-Since", "If-Match", "If-None-Match", "If-Unmodified-Since", "Range",
	} {
		value := request.Header.Get(name)
		if name == "Content-Length" && request.ContentLength > 0 {
			value = strconv.FormatInt(request.ContentLength, 10)
		}
		lines = append(lines, value)
	}
	// The service's own collation agrees with this order for the few headers that we send.
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+request.Header.Get(name))
		}
	}
	lines = append(lines, "/"+account+request.URL.EscapedPath())
	query := request.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, strings.ToLower(name)+":"+query.Get(name))
	}
	secret, _ := base64.StdEncoding.DecodeString(key) // a malformed key is refused like a wrong one
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(strings.Join(lines, "\n")))
	return "SharedKey " + account + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (c *container) refusal(reply *http.Response, credentials object.Credentials) *object.Error {
	var body struct{ Code, Message string }
	_ = xml.Unmarshal(object.ReadStart(reply), &body) // a HEAD has none
	code := cmp.Or(reply.Header.Get("X-Ms-Error-Code"), body.Code)
	message, _, _ := strings.Cut(body.Message, "\n") // the id and time of the request follow
	failure := object.Refusal(reply, code, message)
	switch code {
	case "ContainerNotFound", "FilesystemNotFound", "WorkspaceNotFound":
		failure.Kind, failure.Message = nil, fmt.Sprintf("the account %s has no container %q", c.account.name, c.name)
	case "BlobAlreadyExists", "PathAlreadyExists":
		failure.Kind = fs.ErrExist
	case "LeaseIdMissing": // a blob that is leased is there
		failure.Kind = fs.ErrExist
	case "PublicAccessNotPermitted":
		failure.Kind = fs.ErrPermission
	case "ResourceNotFound": // which is how a private container looks from outside
		if credentials.Anonymous() {
			failure.Kind, failure.Message = fs.ErrPermission, "the container is missing or not public"
		}
	case "AuthenticationFailed":
		failure.Expired = true
	}
	if expiry := expiryOf(credentials.SAS); failure.Kind == fs.ErrPermission && expiry != "" {
		failure.Message += " (the SAS expired on " + expiry + ")"
	}
	return failure
}

// expiryOf returns the day on which a SAS expired, or "" if it has not.
func expiryOf(sas string) string {
	fields, _ := url.ParseQuery(sas)
	if end, err := time.Parse(time.RFC3339, fields.Get("se")); err == nil && end.Before(time.Now()) {
		return end.Format(time.DateOnly)
	}
	return ""
}
