package stores

import (
	"context"
	"maps"

	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/s3"
)

// CatalogScheme begins the name of a table whose place only a catalog knows.
const CatalogScheme = "iceberg"

// IsInCatalog reports whether a location is such a name.
func IsInCatalog(location string) bool { return schemeOf(location) == CatalogScheme }

// Vendor is the keeper of a store whose catalog says how to reach the table's files, wherever they are.
type Vendor interface {
	OpenerFor(url string) (Opener, error)
}

// HasConnection reports whether the caller has said how to reach a URL.
func (o Opener) HasConnection(url string) bool { return o.connectionOf(url) != &noConnection }

// With returns an opener that reaches every URL with a config, whose settings win over those of the role.
func (o Opener) With(config object.Config) Opener {
	settings := map[string]string{}
	maps.Copy(settings, o.role.settings(nil))
	maps.Copy(settings, config.Settings)
	config.Settings = settings
	o.Connections, o.site = []Connection{{Config: config}}, nil
	return o
}

// AWSKeychain returns the credentials and the region for a service of AWS other than S3.
func AWSKeychain(ctx context.Context, config object.Config) (_ *object.Keychain, region string, _ error) {
	return s3.Keychain(ctx, config)
}
