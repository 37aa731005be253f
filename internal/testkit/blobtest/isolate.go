package blobtest

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Isolate keeps a test from any real cloud. It hides the machine's settings and logins, turns off every lookup of
// the machine's identity, and makes the stores' clients refuse every address but loopback. They trust the
// certificate of httptest's servers. Then it sets variables, which are given as NAME=VALUE.
func Isolate(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{
			"AWS_", "AZUR", "GOOGLE_", "GCE_", "STORAGE_", "IDENTITY_", "IMDS_", "MSI_", "MERGEINSERT_", "PYICEBERG_",
		} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
				_ = os.Unsetenv(name) // Setenv has arranged to restore it
			}
		}
	}
	absent := filepath.Join(t.TempDir(), "absent")
	Setenv(t, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+absent, "AWS_SHARED_CREDENTIALS_FILE="+absent,
		"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential", "NO_GCE_CHECK=true", "CLOUDSDK_CONFIG="+absent)
	Setenv(t, variables...)

	server := httptest.NewTLSServer(nil)
	transport, standard := server.Client().Transport.(*http.Transport).Clone(), http.DefaultTransport
	server.Close()
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsLoopback() {
			t.Errorf("a client tried to reach %s", address)
			return nil, &net.DNSError{Err: "not on loopback", Name: host, IsNotFound: true}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	http.DefaultTransport = transport
	t.Cleanup(func() { http.DefaultTransport = standard })
}

// Setenv sets variables, given as NAME=VALUE, for the rest of a test.
func Setenv(t *testing.T, variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Serve starts a server on loopback for the rest of a test, and returns its URL.
func Serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
