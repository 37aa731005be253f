package catalog

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// grant is what a catalog says of how to reach a table's files.
type grant struct {
	Config      Properties
	Credentials []struct {
		Prefix string
		Config Properties
	} `json:"storage-credentials"`
}

// forURL returns the credentials with the longest prefix of a URL over the table's configuration, and that prefix.
func (g grant) forURL(url string) (p Properties, prefix string) {
	plain := strings.NewReplacer("s3a://", "s3://", "s3n://", "s3://")
	var best Properties
	for _, each := range g.Credentials {
		if strings.HasPrefix(plain.Replace(url)+"/", plain.Replace(each.Prefix)) && len(each.Prefix) >= len(prefix) {
			best, prefix = each.Config, each.Prefix
		}
	}
	if best["s3.access-key-id"] != "" { // parts of two logins must not mix
		best = overlay(Properties{"s3.session-token": ""}, best)
	}
	return overlay(g.Config, best), prefix
}

// storageSettings has, for each setting of the stores, the properties that give it.
var storageSettings = map[string][]string{
	"AWS_ENDPOINT_URL_S3":              {"s3.endpoint"},
	"AWS_REGION":                       {"s3.region", "client.region"},
	"AWS_ACCESS_KEY_ID":                {"s3.access-key-id", "client.access-key-id"},
	"AWS_SECRET_ACCESS_KEY":            {"s3.secret-access-key", "client.secret-access-key"},
	"AWS_SESSION_TOKEN":                {"s3.session-token", "client.session-token"},
	"AWS_PROFILE":                      {"s3.profile-name", "client.profile-name"},
	"AWS_SKIP_SIGNATURE":               {"s3.anonymous"},
	"AWS_VIRTUAL_HOSTED_STYLE_REQUEST": {"s3.force-virtual-addressing"},
	"AZURE_STORAGE_CONNECTION_STRING":  {"adls.connection-string"},
	"AZURE_STORAGE_ACCOUNT_NAME":       {"adls.account-name", "adls.auth.shared-key.account.name"},
	"AZURE_STORAGE_ACCOUNT_KEY":        {"adls.account-key", "adls.auth.shared-key.account.key"},
	"AZURE_STORAGE_SAS_TOKEN":          {"adls.sas-token"},
	"AZURE_STORAGE_TOKEN":              {"adls.token"},
	"AZURE_TENANT_ID":                  {"adls.tenant-id"},
	"AZURE_CLIENT_ID":                  {"adls.client-id"},
	"AZURE_CLIENT_SECRET":              {"adls.client-secret"},
	"GOOGLE_BASE_URL":                  {"gcs.service.host"},
	"GOOGLE_BEARER_TOKEN":              {"gcs.oauth2.token"},
}

// signingSettings is storageSettings for the requests to a catalog of AWS.
var signingSettings = map[string][]string{
	"AWS_REGION":            {"client.region"},
	"AWS_ACCESS_KEY_ID":     {"rest.access-key-id", "client.access-key-id"},
	"AWS_SECRET_ACCESS_KEY": {"rest.secret-access-key", "client.secret-access-key"},
	"AWS_SESSION_TOKEN":     {"rest.session-token", "client.session-token"},
	"AWS_PROFILE":           {"client.profile-name"},
}

func settingsOf(p Properties, known map[string][]string) map[string]string {
	settings := map[string]string{}
	for setting, keys := range known {
		if value := p.first(keys...); value != "" {
			settings[setting] = value
		}
	}
	return settings
}

// vendedFor returns the credentials for a URL's cloud, which are anonymous if the properties have none.
func vendedFor(url string, p Properties) (c object.Credentials) {
	scheme, rest, _ := strings.Cut(url, "://")
	var expiry string
	switch scheme {
	case "s3", "s3a", "s3n":
		c.AccessKeyID, c.SecretAccessKey = p["s3.access-key-id"], p["s3.secret-access-key"]
		c.SessionToken, expiry = p["s3.session-token"], p["s3.session-token-expires-at-ms"]
	case "gs":
		c.BearerToken, expiry = p["gcs.oauth2.token"], p["gcs.oauth2.token-expires-at"]
	default:
		authority, _, _ := strings.Cut(rest, "/")
		_, host, _ := strings.Cut(authority, "@")
		account, _, _ := strings.Cut(host, ".")
		ofAccount := func(key string) string {
			dfs := strings.Replace(host, ".blob.", ".dfs.", 1)
			return p.first(key+"."+host, key+"."+dfs, key+"."+account, key)
		}
		c.SAS, expiry = strings.TrimPrefix(ofAccount("adls.sas-token"), "?"), ofAccount("adls.sas-token-expires-at-ms")
		if c.SAS == "" {
			c.BearerToken = p["adls.token"]
		}
	}
	if millis, err := strconv.ParseInt(cmp.Or(expiry, p["expiration-time"]), 10, 64); err == nil {
		c.Expires = time.UnixMilli(millis)
	}
	return c
}

// Storage reaches the files of a table with what its catalog has granted. It is safe for concurrent use.
type Storage struct {
	catalog *REST
	grant   grant
	opener  stores.Opener

	mu sync.Mutex
	// openers are kept, by the prefix of their credentials and their bucket, so that stores share connections.
	openers map[string]stores.Opener
}

// Storage returns the way to the files of a table that was loaded or staged. The opener's own connections win.
func (r *REST) Storage(m *Metadata, opener stores.Opener) *Storage {
	return &Storage{catalog: r, grant: m.grant, opener: opener, openers: map[string]stores.Opener{}}
}

// OpenerFor returns the opener of the bucket that holds a URL.
func (s *Storage) OpenerFor(url string) (stores.Opener, error) {
	if !stores.IsURL(url) || s.opener.HasConnection(url) {
		return s.opener, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	granted, prefix := s.grant.forURL(url)
	key := prefix + " " + strings.Join(strings.SplitN(url, "/", 4)[:3], "/")
	if opener, ok := s.openers[key]; ok {
		return opener, nil
	}
	config, err := s.configFor(url, granted)
	if err != nil {
		return s.opener, err
	}
	s.openers[key] = s.opener.With(config)
	return s.openers[key], nil
}

func (s *Storage) configFor(url string, granted Properties) (object.Config, error) {
	service := s.catalog.service
	p := overlay(service.properties, granted)
	// The address by which the catalog knows a store may not be the one that reaches it from here.
	for _, key := range []string{"s3.endpoint", "gcs.service.host", "s3.remote-signing-enabled"} {
		p[key] = cmp.Or(service.users[key], p[key])
	}
	config := object.Config{Settings: settingsOf(p, storageSettings)}
	if vended := vendedFor(url, granted); !vended.Anonymous() {
		var isUsed atomic.Bool
		config.CredentialsFrom = "the catalog"
		config.Credentials = func(ctx context.Context) (object.Credentials, error) {
			if !isUsed.Swap(true) && (vended.Expires.IsZero() || time.Now().Before(vended.Expires)) {
				return vended, nil
			}
			return s.renew(ctx, url)
		}
		return config, nil
	}
	if !strings.HasPrefix(url, "s3") {
		return config, nil
	}
	if p.isOn("s3.remote-signing-enabled") && !config.Gives("AWS_ACCESS_KEY_ID", "AWS_PROFILE") {
		return config, errs.Unsupported.Errorf("the catalog offers only remote signing for the files of %s, which "+
			"is not supported; have it vend credentials, or use your own with "+
			"--catalog-property s3.remote-signing-enabled=false", s.catalog.name)
	}
	if p.first("s3.role-arn", "client.role-arn") != "" {
		return config, errs.Unsupported.Errorf("the catalog's property s3.role-arn or client.role-arn is not " +
			"supported; name a profile that assumes the role in s3.profile-name")
	}
	return config, nil
}

// renew asks for fresh credentials. A table that is only staged cannot be loaded, but may have them to give.
func (s *Storage) renew(ctx context.Context, url string) (object.Credentials, error) {
	var fresh grant
	m, err := s.catalog.Peek(ctx)
	if err == nil {
		fresh = m.grant
	} else if errors.Is(err, table.ErrNoTable) {
		get := call{method: http.MethodGet, path: s.catalog.tablePath() + "/credentials"}
		err = s.catalog.service.call(ctx, get, &fresh)
	}
	granted, _ := fresh.forURL(url)
	vended := vendedFor(url, granted)
	if err == nil && vended.Anonymous() {
		err = errors.New("it vends them no longer")
	}
	return vended, err
}
