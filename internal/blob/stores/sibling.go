package stores

import (
	"context"
	"slices"
	"strings"

	"mergeinsert/internal/blob"
)

type openerKey struct{}

// WithOpener returns a context in which OpenSibling uses the connections of an opener.
func WithOpener(ctx context.Context, o Opener) context.Context {
	return context.WithValue(ctx, openerKey{}, o)
}

// WithRole returns a context in which OpenSibling uses the settings of a role.
func WithRole(ctx context.Context, role Role) context.Context {
	if o, isKnown := ctx.Value(openerKey{}).(Opener); isKnown {
		return WithOpener(ctx, o.As(role))
	}
	return ctx
}

// OpenSibling opens the bucket of a URL that was found in a store's own files. That must be a bucket of the same
// service, or a container of the same account, since the user named no other host. For any other it returns nil.
func OpenSibling(ctx context.Context, of blob.Store, url string) (blob.Store, error) {
	top, service := splitBucket(url)
	isSame := func(own string) bool {
		_, ownService := splitBucket(own)
		return ownService == service
	}
	o, isKnown := ctx.Value(openerKey{}).(Opener)
	if !isKnown || service == "" || !slices.ContainsFunc(of.URLs(), isSame) {
		return nil, nil
	}
	if vendor, ok := of.Traits().Keeper.(Vendor); ok {
		var err error
		o, err = vendor.OpenerFor(url)
		if err != nil {
			return nil, err
		}
	}
	return o.Open(ctx, top)
}

// splitBucket returns the URL of the bucket that holds a file, and that URL without the bucket's name. Both are empty
// unless the URL has one of Hadoop's forms for an object store.
func splitBucket(url string) (top, service string) {
	scheme, rest, _ := strings.Cut(url, "://")
	authority, _, _ := strings.Cut(rest, "/")
	bucket, account, hasAccount := strings.Cut(authority, "@")
	schemes := []string{"s3", "s3a", "gs"}
	if hasAccount {
		schemes = []string{"abfs", "abfss", "wasb", "wasbs"}
	}
	if !slices.Contains(schemes, scheme) || bucket == "" || strings.ContainsFunc(bucket, isNotInBucketName) {
		return "", ""
	}
	return scheme + "://" + authority, scheme + "://" + account
}
