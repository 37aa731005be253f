package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// Credentials sign requests. The zero value leaves them unsigned.
type Credentials struct {
	// AccessKeyID, SecretAccessKey and SessionToken are S3's.
	AccessKeyID, SecretAccessKey, SessionToken string
	// AccountKey and SAS are Azure's.
	AccountKey, SAS string
	// BearerToken is an OAuth access token for Azure or Google.
	BearerToken string
	// Expires is zero for credentials that last.
	Expires time.Time
}

// Anonymous reports whether there is nothing to sign with.
func (c Credentials) Anonymous() bool { return c.same(Credentials{}) }

func (c Credentials) same(other Credentials) bool {
	other.Expires = c.Expires
	return c == other
}

// Provider is one place that credentials may come from.
type Provider struct {
	// Name completes "credentials from".
	Name string
	// Fetch must keep no cache: it is asked again when a server has refused what it gave.
	Fetch func(context.Context) (Credentials, error)
	// Ambient marks a place that nobody has named, such as the machine's identity. If it fails, the next is tried.
	Ambient bool
}

// Fixed returns the provider of credentials that are known already.
func Fixed(name string, credentials Credentials) Provider {
	return Provider{Name: name, Fetch: func(context.Context) (Credentials, error) { return credentials, nil }}
}

// Unset returns a provider that only tells the user of a setting that would have been used.
func Unset(name string) Provider {
	fetch := func(context.Context) (Credentials, error) { return Credentials{}, errors.New("not set") }
	return Provider{Name: name, Fetch: fetch, Ambient: true}
}

const (
	// renewEarly is how long before they expire credentials are replaced.
	renewEarly = 5 * time.Minute
	// searchAgainAfter is how long a search that found no credentials stands, once a server asks for some.
	searchAgainAfter = 10 * time.Second
)

// Keychain holds the credentials of a service. It finds them when they are first needed, and renews them. If there
// are none, requests go unsigned, which a public bucket accepts.
type Keychain struct {
	Secrets
	cloud   string
	fetches singleflight.Group

	mu sync.Mutex
	// providers are tried in order. Once one has given credentials, it is the only one.
	providers   []Provider
	credentials Credentials
	fetched     time.Time // zero before the first fetch
	// tried says why each provider gave nothing, if none did.
	tried []string
}

// NewKeychain returns the keychain for a cloud of this name.
func NewKeychain(cloud string, providers ...Provider) *Keychain {
	return &Keychain{cloud: cloud, providers: providers}
}

// Get returns the credentials for a request.
func (k *Keychain) Get(ctx context.Context) (Credentials, error) {
	if err := ctx.Err(); err != nil {
		return Credentials{}, err
	}
	held, fetched := k.held()
	early := min(renewEarly, held.Expires.Sub(fetched)/2)
	if !fetched.IsZero() && (held.Expires.IsZero() || time.Until(held.Expires) > early) {
		return held, nil
	}
	fresh, err := k.fetch(ctx)
	if err != nil && ctx.Err() == nil && time.Now().Before(held.Expires) {
		return held, nil
	}
	return fresh, err
}

// Renew fetches the credentials again, and reports whether they are others now.
func (k *Keychain) Renew(ctx context.Context) bool {
	used, _ := k.held()
	fresh, err := k.fetch(ctx)
	return err == nil && !fresh.same(used)
}

func (k *Keychain) held() (credentials Credentials, fetched time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.credentials, k.fetched
}

// fetch has all the requests that want credentials at one time share one search.
func (k *Keychain) fetch(ctx context.Context) (Credentials, error) {
	search := func() (any, error) { return nil, k.search(context.WithoutCancel(ctx)) }
	select {
	case result := <-k.fetches.DoChan("", search):
		credentials, _ := k.held()
		return credentials, result.Err
	case <-ctx.Done():
		return Credentials{}, ctx.Err()
	}
}

func (k *Keychain) search(ctx context.Context) error {
	var tried []string
	var found Credentials
	providers := k.providers // which only a search changes
	for _, provider := range providers {
		credentials, err := provider.Fetch(ctx)
		if err == nil {
			provider.Ambient = false
			found, providers, tried = credentials, []Provider{provider}, nil
			break
		}
		if !provider.Ambient {
			message := fmt.Sprintf("no %s credentials from %s: %v", k.cloud, provider.Name, err)
			return &Error{Message: k.Hide(message), Kind: fs.ErrPermission}
		}
		tried = append(tried, fmt.Sprintf("%s (%.160s)", provider.Name, k.Hide(err.Error())))
	}
	k.Add(found.AccessKeyID, found.SecretAccessKey, found.SessionToken, found.AccountKey, found.BearerToken)
	k.AddQuery(found.SAS)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.providers, k.credentials, k.fetched, k.tried = providers, found, time.Now(), tried
	return nil
}

// renewAfter reports whether there are other credentials than those that met a failure, if others may help.
func (k *Keychain) renewAfter(ctx context.Context, failure *Error, used Credentials) bool {
	held, fetched := k.held()
	switch {
	case !failure.Expired && failure.Kind != fs.ErrPermission:
		return false
	case !held.same(used): // another request has renewed them
		return true
	case used.Anonymous() && time.Since(fetched) < searchAgainAfter, !used.Anonymous() && !failure.Expired:
		return false
	}
	fresh, err := k.fetch(ctx)
	return err == nil && !fresh.same(used)
}

// explain takes the secrets out of a failure, and adds to a refusal which credentials were used or looked for.
func (k *Keychain) explain(failure *Error) error {
	explained := *failure
	explained.Message = k.Hide(failure.Message)
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case failure.Kind != fs.ErrPermission || len(k.providers) == 0:
	case k.tried != nil:
		explained.Message += fmt.Sprintf("; no %s credentials were found; tried %s",
			k.cloud, strings.Join(k.tried, ", "))
	case k.credentials.Anonymous():
		explained.Message += "; the request was not signed, because of " + k.providers[0].Name
	default:
		explained.Message += fmt.Sprintf("; check the %s credentials from %s, and what they may do",
			k.cloud, k.providers[0].Name)
	}
	return &explained
}
