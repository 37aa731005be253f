package storage

import (
	"context"
	"strings"
	"time"

	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/errs"
)

// Connection says how to reach the URLs that begin with a prefix, in place of the environment.
type Connection struct {
	// Prefix is a URL such as "s3://lake" or "az://inbox/orders", a scheme such as "gs://", or "" for every URL. The
	// connection with the longest prefix of a URL is the one that applies to it.
	Prefix string
	// Settings take the place of the environment variables of the same names, in any case, such as AWS_REGION or
	// AZURE_STORAGE_ACCOUNT_KEY. If they give a login, no part of the environment's login is used.
	Settings map[string]string
	// Credentials, if set, is asked in place of every other source of credentials. It is asked again shortly before
	// they expire, and when a server says that they have.
	Credentials func(ctx context.Context) (Credentials, error)
	// Store, if set, holds the files under Prefix, which may then have any scheme, as in "vault://orders".
	Store Store
}

// Credentials sign the requests to a cloud's store. Only the fields of that cloud are set. The zero value leaves
// requests unsigned.
type Credentials struct {
	// AccessKeyID, SecretAccessKey and SessionToken are for S3.
	AccessKeyID, SecretAccessKey, SessionToken string
	// AccountKey or SAS is for Azure.
	AccountKey, SAS string
	// BearerToken is an OAuth access token for Azure or Google Cloud.
	BearerToken string
	// Expires is zero for credentials that last.
	Expires time.Time
}

func newOpener(connections []Connection) (opener stores.Opener, err error) {
	for _, given := range connections {
		isURL := stores.IsURL(given.Prefix)
		if !isURL && given.Prefix != "" || given.Store != nil && (!isURL || strings.HasSuffix(given.Prefix, "://")) {
			return opener, errs.Usage.Errorf("the Prefix of a Connection is %q, which is not a URL such as s3://bucket",
				stores.Redact(given.Prefix))
		}
		opener.Connections = append(opener.Connections, given.internal())
	}
	return opener, nil
}

func (c Connection) internal() stores.Connection {
	connection := stores.Connection{Prefix: c.Prefix, Config: object.Config{Settings: map[string]string{}}}
	for name, value := range c.Settings {
		connection.Config.Settings[strings.ToUpper(name)] = value
	}
	if c.Credentials != nil {
		connection.Config.Credentials = func(ctx context.Context) (object.Credentials, error) {
			credentials, err := c.Credentials(ctx)
			credentials.SAS = strings.TrimPrefix(credentials.SAS, "?")
			return object.Credentials(credentials), err
		}
	}
	if c.Store != nil {
		connection.Bucket = callersBucket{c.Store}
	}
	return connection
}
