package azure_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
)

const dummyKey = "aHVzaC1rZXk="

func open(t *testing.T, url string) blob.Store {
	return must.Get(stores.Opener{}.Open(t.Context(), url))
}

func list(t *testing.T, url string) error {
	return open(t, url).List(t.Context(), "", blob.ListOptions{Recursive: true}, func(blob.Info) error { return nil })
}

func useLake(t *testing.T, variables ...string) *fakeLake {
	lake, endpoint := startLake(t)
	blobtest.Isolate(t, "AZURE_STORAGE_ENDPOINT="+endpoint, "AZURE_STORAGE_ACCOUNT_NAME=acme")
	blobtest.Setenv(t, variables...)
	return lake
}

func TestAHierarchicalNamespaceConforms(t *testing.T) {
	useLake(t, "AZURE_STORAGE_ACCOUNT_KEY="+dummyKey)
	blobtest.Conformance(t, func(t *testing.T) blob.Store { return open(t, "az://lake/"+t.Name()) })
}

func TestFoldersAreNoFilesAndGoWithTheirLastFile(t *testing.T) {
	lake := useLake(t)
	for _, name := range []string{"t/a=1/b=1/f", "t/a=1/b=2/f", "t/a=2/b=1/f"} {
		lake.put(name, []byte("x"))
	}
	store := open(t, "az://lake/t")
	_, statErr := store.Stat(t.Context(), "a=1")
	_, openErr := store.Open(t.Context(), "a=1", blob.UnknownSize)
	if !errors.Is(statErr, fs.ErrNotExist) || !errors.Is(openErr, fs.ErrNotExist) {
		t.Errorf("a folder gave %v and %v", statErr, openErr)
	}
	err := errors.Join(list(t, "az://lake/t"),
		store.Delete(t.Context(), "a=1/b=1/f"), store.Delete(t.Context(), "a=2/b=1/f"))
	left := lake.namesFrom("")
	if err != nil || !slices.Equal(left, []string{"t", "t/a=1", "t/a=1/b=2", "t/a=1/b=2/f"}) {
		t.Errorf("%q are left: %v", left, err)
	}
}

// entra is the login service, and a machine's metadata service. Its token says what it was asked with.
func entra(w http.ResponseWriter, r *http.Request) {
	tenant := "https://" + r.Host + "/tenant"
	token := "managed" + r.URL.Query().Get("client_id")
	switch secret, assertion := r.PostFormValue("client_secret"), r.PostFormValue("client_assertion"); {
	case secret == "hush-wrong":
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = fmt.Fprintf(w, `{"error": "invalid_client", "error_description": "AADSTS7000215: %s is invalid"}`,
			secret)
		return
	case strings.Count(assertion, ".") == 2:
		token = "certificate"
	case secret+assertion != "":
		token = secret + assertion
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"issuer": tenant + "/v2.0", "token_endpoint": tenant + "/token",
		"authorization_endpoint": tenant + "/authorize",
		"access_token":           token, "expires_in": 3600, "token_type": "Bearer",
	})
}

func principal(t *testing.T, variable string) []string {
	server := httptest.NewTLSServer(http.HandlerFunc(entra))
	t.Cleanup(server.Close)
	return []string{"AZURE_AUTHORITY_HOST=" + server.URL, "AZURE_TENANT_ID=tenant", "AZURE_CLIENT_ID=app", variable}
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func certificate() string {
	key, template := must.Get(rsa.GenerateKey(rand.Reader, 1024)), &x509.Certificate{SerialNumber: big.NewInt(1)}
	signed := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func TestEveryWayToLogIn(t *testing.T) {
	managed := []string{"AZURE_TOKEN_CREDENTIALS=prod", "AZURE_MSI_ENDPOINT=" + blobtest.Serve(t, entra)}
	ways := map[string][]string{
		"SharedKey acme:":     {"AZURE_STORAGE_KEY=" + dummyKey},
		"SharedKey acme":      {"AZURE_STORAGE_CONNECTION_STRING=AccountName=acme;AccountKey=" + dummyKey + ";"},
		"sig=a+b":             {"AZURE_STORAGE_SAS_TOKEN=?sv=1&sig=a+b"},
		"sig=c":               {"AZURE_STORAGE_CONNECTION_STRING=SharedAccessSignature=sv=1&sig=c"},
		"Bearer fixed":        {"AZURE_STORAGE_TOKEN=fixed"},
		"Bearer secret":       principal(t, "AZURE_CLIENT_SECRET=secret"),
		"Bearer federated":    principal(t, "AZURE_FEDERATED_TOKEN_FILE="+writeFile(t, "token", "federated")),
		"Bearer certificate":  principal(t, "AZURE_CLIENT_CERTIFICATE_PATH="+writeFile(t, "app.pem", certificate())),
		"Bearer managed ":     managed,
		"Bearer managed-user": append(managed[:2:2], "AZURE_CLIENT_ID=-user"),
		" sig=$":              {"AZURE_SKIP_SIGNATURE=true", "AZURE_STORAGE_KEY=" + dummyKey},
	}
	if runtime.GOOS != "windows" {
		az := writeFile(t, "az", "#!/bin/sh\n"+`echo '{"accessToken": "cli", "expires_on": 4102444800}'`)
		ways["Bearer cli"] = []string{"AZURE_TOKEN_CREDENTIALS=dev", "PATH=" + filepath.Dir(az)}
	}
	for want, variables := range ways {
		t.Run(want, func(t *testing.T) {
			lake := useLake(t, variables...)
			if err := list(t, "abfss://lake@acme.dfs.core.windows.net/t"); err != nil {
				t.Fatal(err)
			}
			got := lake.last.Header.Get("Authorization") + " sig=" + lake.last.URL.Query().Get("sig") + "$"
			if !strings.HasPrefix(strings.TrimPrefix(got, " "), strings.TrimPrefix(want, " ")) {
				t.Errorf("the request had %q", got)
			}
		})
	}
}

func TestAnAccountsSecretGoesToNoOther(t *testing.T) {
	lake := useLake(t, "AZURE_STORAGE_SAS_TOKEN=sig=acme")
	for query, want := range map[string]string{"": "", "?sig=other": "other"} {
		err := list(t, "https://other.blob.core.windows.net/lake/t"+query)
		if sent := lake.last.URL; err != nil || sent.Path != "/other/lake" || sent.Query().Get("sig") != want {
			t.Errorf("%s was asked for: %v", sent, err)
		}
	}
}

func TestRefusalsSayWhatWasTried(t *testing.T) {
	echo := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusForbidden, "AuthorizationFailure")
		_, _ = fmt.Fprintf(w, "<Error><Message>%s %s</Message></Error>",
			r.Header.Get("Authorization"), r.FormValue("sig"))
	})
	for want, variables := range map[string][]string{
		"SharedKey acme:***; check the Azure credentials from AZURE_STORAGE_KEY": {"AZURE_STORAGE_KEY=" + dummyKey},

		"the SAS expired on 2020-01-02": {"AZURE_STORAGE_SAS_KEY=se=2020-01-02T00:00:00Z&sig=hush%2B"},
		"AADSTS7000215: *** is invalid": principal(t, "AZURE_CLIENT_SECRET=hush-wrong"),
		"AZURE_TENANT_ID are needed":    {"AZURE_CLIENT_SECRET=hush"},

		"a managed identity (turned off by AZURE_TOKEN_CREDENTIALS), the az login (": nil,
	} {
		blobtest.Isolate(t, append(variables, "AZURE_STORAGE_ENDPOINT="+echo, "AZURE_STORAGE_ACCOUNT=acme")...)
		err := list(t, "az://lake/t")
		if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
