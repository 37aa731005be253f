package stores

import (
	"context"
	"strings"

	"mergeinsert/internal/blob/azure"
	"mergeinsert/internal/blob/gcs"
	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/s3"
	"mergeinsert/internal/blob/web"
	"mergeinsert/pkg/errs"
)

const kindsOfLocation = "a directory, or an s3://, az://, abfss:// or gs:// URL"

// destination is where a URL leads.
type destination struct {
	// plain is the URL without secrets or escapes. It begins with top, which names the bucket.
	plain, top string
	// secret is what was taken out.
	secret  string
	connect connector
}

type connector func(context.Context) (*object.Service, error)

// route maps a URL to its kind of store.
func route(url string, connection *Connection, config object.Config) (destination, error) {
	scheme := schemeOf(url)
	bucket, _, _ := strings.Cut(url[len(scheme+"://"):], "/")
	to := destination{plain: url, top: url[:len(scheme+"://"+bucket)]}
	switch {
	case connection.Bucket != nil:
		to.top = strings.TrimRight(connection.Prefix, "/")
		to.connect = func(context.Context) (*object.Service, error) {
			return &object.Service{
				Bucket: connection.Bucket, URLs: []string{to.top}, Keychain: object.NewKeychain(""),
				OrderedParts: true, ProbeConditions: true, ListsFromName: true,
			}, nil
		}
	case scheme == "file":
		return to, errs.Usage.Errorf("%s names another host; a local file URL has three slashes, "+
			"as in file:///data/orders", Redact(url))
	case azure.Claims(scheme, url, config):
		address, err := azure.Parse(url, config)
		to.plain, to.top, to.secret = address.Plain, address.Top, address.SAS
		to.connect = func(context.Context) (*object.Service, error) { return azure.Open(address, config) }
		return to, err
	case scheme == "http", scheme == "https":
		plain, top, err := web.Parse(url)
		to.plain, to.top, to.secret = plain, top, url
		to.connect = func(context.Context) (*object.Service, error) { return web.Open(url, config) }
		return to, err
	case scheme != "s3" && scheme != "s3a" && scheme != "gs":
		return to, errs.Usage.Errorf("%s:// locations are not supported; give %s", scheme, kindsOfLocation)
	// The URL is not repeated in this error, since it holds a secret. A secret key may have slashes.
	case strings.ContainsAny(bucket, ":@") || Redact(url) != url:
		return to, errs.Usage.Errorf("a URL that starts with %s:// takes no credentials, host or port; "+
			"give them in the environment, as docs/stores.md describes", scheme)
	case strings.Trim(bucket, ".") == "" || strings.ContainsFunc(bucket, isNotInBucketName):
		return to, errs.Usage.Errorf("%q is not a URL of the form %s://bucket/prefix, where the bucket is no glob",
			url, scheme)
	case scheme == "gs":
		to.connect = func(context.Context) (*object.Service, error) { return gcs.Open(bucket, config) }
	default:
		to.connect = func(ctx context.Context) (*object.Service, error) { return s3.Open(ctx, bucket, config) }
	}
	return to, nil
}

func isNotInBucketName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_", r)
}
