package object

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/pkg/errs"
)

// Config is what a caller says about how to reach a service. The zero value leaves all to the environment.
type Config struct {
	// Settings take the place of the environment variables of the same names, which are in upper case.
	Settings map[string]string
	// Credentials, if set, takes the place of every other way to find credentials.
	Credentials func(context.Context) (Credentials, error)
	// CredentialsFrom says in messages who gives them, if that is not the caller.
	CredentialsFrom string

	withoutEnvironment bool
}

// Lookup returns the first of these settings that has a value, and its name.
func (c Config) Lookup(names ...string) (name, value string) {
	for _, name := range names {
		if value, given := c.Settings[name]; given {
			return name, value
		}
	}
	for _, name := range names {
		if value := os.Getenv(name); value != "" && !c.withoutEnvironment {
			return name, value
		}
	}
	return "", ""
}

// Get is Lookup without the name.
func (c Config) Get(names ...string) string {
	_, value := c.Lookup(names...)
	return value
}

// IsOn reports whether a setting says yes, in one of the ways that delta-rs accepts.
func (c Config) IsOn(names ...string) bool {
	return slices.Contains([]string{"true", "1", "yes", "y", "on"}, strings.ToLower(c.Get(names...)))
}

// Gives reports whether the caller, rather than the environment, gives any of these settings.
func (c Config) Gives(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return c.Settings[name] != "" })
}

// Unmixed returns the config for settings that belong together, as the parts of a login do. If the caller gives one
// of them, the environment gives none.
func (c Config) Unmixed(names ...string) Config {
	c.withoutEnvironment = c.withoutEnvironment || c.Gives(names...)
	return c
}

// Caller returns the provider of the caller's own credentials, if there is one.
func (c Config) Caller() (provider Provider, ok bool) {
	name := cmp.Or(c.CredentialsFrom, "the caller's Credentials function")
	return Provider{Name: name, Fetch: c.Credentials}, c.Credentials != nil
}

// Attempts returns the bound on the attempts at a request, or 0 for the default. names are the cloud's own for it.
func (c Config) Attempts(names ...string) (int, error) {
	name, value := c.Lookup(append(names, "MERGEINSERT_MAX_ATTEMPTS")...)
	attempts, err := strconv.ParseUint(value, 10, 16)
	if value != "" && err != nil {
		return 0, errs.Usage.Errorf("%s must be a whole number, not %q", name, value)
	}
	return int(attempts), nil
}

// CheckEndpoint refuses the value of a setting that is not the plain URL of a server. It is not repeated, as it may
// hold a secret.
func CheckEndpoint(name, endpoint string) error {
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" {
		return errs.Usage.Errorf("%s must be an http:// or https:// URL without a query", name)
	}
	return nil
}
