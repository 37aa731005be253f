package gcs_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
)

func open(t *testing.T) blob.Store { return must.Get(stores.Opener{}.Open(t.Context(), "gs://lake/t")) }

// login is Google's token service, and a machine's metadata server. Its token says what it was asked with.
func login(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	grant := r.PostFormValue("grant_type")
	if refresh := r.PostFormValue("refresh_token"); refresh == "hush-revoked" {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"error": "invalid_grant", "error_description": "%s was revoked"}`, refresh)
		return
	}
	token := r.Header.Get("Metadata-Flavor") + grant[strings.LastIndexByte(grant, ':')+1:]
	_, _ = fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, token)
}

func writeJSON(t *testing.T, fields map[string]string) string {
	path := filepath.Join(t.TempDir(), "application_default_credentials.json")
	if err := os.WriteFile(path, must.Get(json.Marshal(fields)), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func user(t *testing.T, server, refreshToken string) string {
	fields := map[string]string{"type": "authorized_user", "token_uri": server, "refresh_token": refreshToken}
	return "CLOUDSDK_CONFIG=" + filepath.Dir(writeJSON(t, fields))
}

func serviceAccount(server string) map[string]string {
	key := x509.MarshalPKCS1PrivateKey(must.Get(rsa.GenerateKey(rand.Reader, 1024)))
	return map[string]string{
		"type": "service_account", "token_uri": server,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Bytes: key})),
	}
}

func TestEveryWayToLogIn(t *testing.T) {
	server := blobtest.Serve(t, login)
	account := writeJSON(t, serviceAccount(server))
	// The generation of each object is the header that it was asked with.
	storage := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"generation": %q}`, r.Header.Get("Authorization"))
	})
	for _, c := range [][]string{
		{"Bearer jwt-bearer", "GOOGLE_APPLICATION_CREDENTIALS=" + account},
		{"Bearer jwt-bearer", "GOOGLE_SERVICE_ACCOUNT_KEY=" + string(must.Get(os.ReadFile(account)))},
		{"Bearer refresh_token", user(t, server, "dummy")},
		{"Bearer Google", "NO_GCE_CHECK=", "GCE_METADATA_HOST=" + strings.TrimPrefix(server, "http://")},
		{"Bearer fixed", "GOOGLE_BEARER_TOKEN=fixed"},
		{"", "GOOGLE_SKIP_SIGNATURE=true", "GOOGLE_APPLICATION_CREDENTIALS=" + account},
		{"", "STORAGE_EMULATOR_HOST=" + storage, user(t, server, "dummy")},
		{""},
	} {
		blobtest.Isolate(t, append(c[1:], "GOOGLE_BASE_URL="+storage)...)
		if info, err := open(t).Stat(t.Context(), "a"); err != nil || info.ETag != c[0] {
			t.Errorf("%.60q: signed with %q: %v", c, info.ETag, err)
		}
	}
}

func TestRefusalsSayWhatWasTried(t *testing.T) {
	echo := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(w, `{"error": {"message": %q}}`, r.Header.Get("Authorization"))
	})
	for want, variable := range map[string]string{
		"Bearer ***; check the Google credentials from GOOGLE_BEARER_TOKEN": "GOOGLE_BEARER_TOKEN=hush",

		"invalid_grant *** was revoked": user(t, blobtest.Serve(t, login), "hush-revoked"),

		"tried GOOGLE_APPLICATION_CREDENTIALS (not set), gcloud's": "NO_GCE_CHECK=true",
	} {
		blobtest.Isolate(t, variable, "GOOGLE_BASE_URL="+echo)
		_, err := open(t).Stat(t.Context(), "a")
		if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The emulator keeps every byte that it is sent. Google's documentation says that the service may keep only some
// bytes of a part, and that it passes over those that it has.
func TestAnUploadGoesOnFromWhatTheServerKept(t *testing.T) {
	var mu sync.Mutex
	var kept []byte
	requests := 0
	blobtest.Isolate(t, "STORAGE_EMULATOR_HOST="+blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPost {
			w.Header().Set("Location", "http://elsewhere/upload?upload_id=1")
			return
		}
		var first, last, total int
		_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &total)
		fresh := must.Get(io.ReadAll(r.Body))[len(kept)-first:]
		kept = append(kept, fresh[:min(len(fresh), 2<<20)]...)
		requests++
		switch {
		case requests%3 == 0:
			panic(http.ErrAbortHandler)
		case len(kept) == total:
			_, _ = fmt.Fprintf(w, `{"size": "%d"}`, total)
		default:
			w.Header().Set("Range", fmt.Sprint("bytes=0-", len(kept)-1))
			w.WriteHeader(http.StatusPermanentRedirect)
		}
	}))
	data, writer := blobtest.Bytes(1, 13<<20), must.Get(open(t).CreateVolatile(t.Context(), "a"))
	must.Get(writer.Write(data))
	if err := writer.Close(); err != nil || !bytes.Equal(kept, data) {
		t.Errorf("the server has %d bytes: %v", len(kept), err)
	}
}

func TestEveryReservedCharacterOfANameIsEscaped(t *testing.T) {
	blobtest.Isolate(t, "STORAGE_EMULATOR_HOST="+blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"generation": %q}`, r.RequestURI)
	}))
	const want = "/storage/v1/b/lake/o/t%2Fa%3D1%2B2%20%26%3A%40%24"
	if info, err := open(t).Stat(t.Context(), "a=1+2 &:@$"); err != nil || info.ETag != want {
		t.Errorf("%s was asked for: %v", info.ETag, err)
	}
}

// The token of one account buys that of another only if it has the scope of the whole platform.
func TestOneServiceAccountImpersonatesAnother(t *testing.T) {
	server := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch bearer := r.Header.Get("Authorization"); {
		case r.URL.Path == "/token":
			var claims struct{ Scope string }
			payload := strings.Split(r.PostFormValue("assertion"), ".")[1]
			_ = json.Unmarshal(must.Get(base64.RawURLEncoding.DecodeString(payload)), &claims)
			_, _ = fmt.Fprintf(w, `{"access_token": %q}`, claims.Scope)
		case r.URL.Path != "/impersonate":
			_, _ = fmt.Fprintf(w, `{"generation": %q}`, bearer)
		case strings.HasSuffix(bearer, "/cloud-platform"):
			_, _ = io.WriteString(w, `{"accessToken": "other", "expireTime": "2100-01-01T00:00:00Z"}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	file := must.Get(json.Marshal(map[string]any{
		"type": "impersonated_service_account", "service_account_impersonation_url": server + "/impersonate",
		"source_credentials": serviceAccount(server + "/token"),
	}))
	blobtest.Isolate(t, "GOOGLE_SERVICE_ACCOUNT_KEY="+string(file), "GOOGLE_BASE_URL="+server)
	if info, err := open(t).Stat(t.Context(), "a"); err != nil || info.ETag != "Bearer other" {
		t.Errorf("signed with %q: %v", info.ETag, err)
	}
}
