// Package stores finds the store that a path or URL names. No other package maps schemes to stores.
package stores

import (
	"context"
	"fmt"
	"os"
	"strings"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

// Connection says how to reach the URLs that begin with a prefix.
type Connection struct {
	Prefix string
	Config object.Config
	// Bucket, if set, holds the objects under Prefix, whatever its scheme.
	Bucket object.Bucket
}

// Role is what a store is to a command. Its value begins the environment variables that apply to it alone.
type Role string

// The roles other than that of the dataset.
const (
	Source Role = "MERGEINSERT_SOURCE_"
	Output Role = "MERGEINSERT_OUTPUT_"
)

// Opener opens stores. The zero value takes all its settings from the environment.
type Opener struct {
	Connections []Connection
	// Meter, if set, counts the traffic of the stores.
	Meter *blob.Meter
	// Catalog, if set, opens the store of a table that is named as iceberg://NAMESPACE.TABLE.
	Catalog func(ctx context.Context, o Opener, name string) (blob.Store, error)

	role Role
	// site, if set, is the bucket of every URL; see For.
	site *site
}

// Metered returns an opener whose stores count their traffic in a meter.
func (o Opener) Metered(meter *blob.Meter) Opener {
	o.Meter = meter
	return o
}

// As returns an opener of stores in a role.
func (o Opener) As(role Role) Opener {
	o.role = role
	return o
}

// Open returns the store rooted at a path or URL, which need not exist yet.
func (o Opener) Open(ctx context.Context, location string) (store blob.Store, err error) {
	location = LocalPath(location)
	switch {
	case location == "":
		err = errs.Usage.Errorf("the location is empty; give %s", kindsOfLocation)
	case !IsURL(location):
		store, err = local.Open(location)
	case IsInCatalog(location) && o.Catalog != nil:
		store, err = o.Catalog(ctx, o.Metered(nil), location)
	case o.site != nil:
		store, err = o.site.open(location)
	default:
		o, location, err = o.For(ctx, location)
		if err == nil {
			store, err = o.site.open(location)
		}
	}
	if err != nil {
		return nil, err
	}
	return blob.Metered(store, o.Meter), nil
}

// For takes the secrets and escapes out of a URL. It returns what is left, which may be shown, and an opener for
// the plain URLs of the same bucket that has the secrets.
func (o Opener) For(ctx context.Context, url string) (_ Opener, plain string, err error) {
	connection := o.connectionOf(url)
	config := connection.Config
	config.Settings = o.role.settings(config.Settings)
	found, err := route(url, connection, config)
	if err != nil {
		return o, "", err
	}
	key := serviceKey{connection, found.top, found.secret, fmt.Sprintf("%q %q", config.Settings, os.Environ())}
	service, err := shared(ctx, key, found.connect)
	o.site = &site{top: found.top, service: service}
	return o, found.plain, err
}

var noConnection Connection

// connectionOf returns the one with the longest prefix that ends where a segment of the URL does.
func (o Opener) connectionOf(url string) *Connection {
	best := &noConnection
	for i, each := range o.Connections {
		rest, begins := strings.CutPrefix(url, strings.TrimSuffix(each.Prefix, "/"))
		whole := each.Prefix == "" || rest == "" || rest[0] == '/' || rest[0] == '?'
		if begins && whole && (best == &noConnection || len(each.Prefix) > len(best.Prefix)) {
			best = &o.Connections[i]
		}
	}
	return best
}

// settings returns those of a connection, or else the role's variables without its prefix.
func (r Role) settings(given map[string]string) map[string]string {
	if r == "" || given != nil {
		return given
	}
	settings := map[string]string{}
	for _, variable := range os.Environ() {
		if setting, ok := strings.CutPrefix(variable, string(r)); ok {
			name, value, _ := strings.Cut(setting, "=")
			settings[name] = value
		}
	}
	return settings
}

// site is a bucket, and the URL of its top as the user wrote it.
type site struct {
	top     string
	service *object.Service
}

func (s *site) open(url string) (blob.Store, error) {
	url = strings.TrimRight(url, "/")
	folder, inside := strings.CutPrefix(url+"/", s.top+"/")
	if !inside || folder != "" && blob.CheckName(folder) != nil {
		return nil, errs.Usage.Errorf("%q is not the URL of a folder in %s", url, s.top)
	}
	return s.service.Store(url, folder), nil
}
