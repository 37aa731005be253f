package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

const (
	// scope is wider than storage, since a token with only that cannot impersonate a service account.
	scope        = "https://www.googleapis.com/auth/cloud-platform"
	tokenTimeout = 10 * time.Second
	// metadataTimeout bounds the search for a machine's service account, which on any other machine finds nothing.
	metadataTimeout = 3 * time.Second
	// metadataHost is an address, since the name that it has would cost a lookup that can hang.
	metadataHost = "169.254.169.254"
)

// fileSettings name a file of credentials. The last two are delta-rs's, as is keySetting, which has the file's text.
var fileSettings = []string{"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH"}

const keySetting = "GOOGLE_SERVICE_ACCOUNT_KEY"

// keyFile is a file of credentials.
type keyFile struct {
	// from names it in messages.
	from string
	text []byte

	Type string `json:"type"`
	// BaseURL and DisableOAuth are how delta-rs is pointed at an emulator.
	BaseURL      string `json:"gcs_base_url"`
	DisableOAuth bool   `json:"disable_oauth"`
	// These are only read to be hidden.
	PrivateKey   string `json:"private_key"`
	ClientSecret string `json:"client_secret"`
	RefreshToken string `json:"refresh_token"`
}

func loginSettings(config object.Config) object.Config {
	others := []string{keySetting, "GOOGLE_BEARER_TOKEN", "GOOGLE_SKIP_SIGNATURE"}
	return config.Unmixed(slices.Concat(fileSettings, others)...)
}

// readKeyFile returns the one that the settings name, which is empty if they name none.
func readKeyFile(config object.Config) (*keyFile, error) {
	config = loginSettings(config)
	setting, path := config.Lookup(fileSettings...)
	switch text := config.Get(keySetting); {
	case config.Credentials != nil || text == "" && path == "":
		return &keyFile{}, nil
	case text != "":
		return parseKeyFile(keySetting, []byte(text))
	}
	text, err := os.ReadFile(path)
	if err != nil { // whose path may be the text of a key, given by mistake
		return nil, errs.Usage.Errorf("the file that %s names cannot be read: %v", setting, errors.Unwrap(err))
	}
	return parseKeyFile(setting, text)
}

func parseKeyFile(from string, text []byte) (*keyFile, error) {
	file := &keyFile{from: from, text: text}
	if json.Unmarshal(text, file) != nil {
		return nil, errs.Usage.Errorf("%s does not give Google's credentials in JSON", from)
	}
	return file, nil
}

// providers returns the way to log in that the settings name, or else the rest of Application Default Credentials.
func (b *bucket) providers(config object.Config, file *keyFile) []object.Provider {
	named, hasCaller := config.Caller()
	switch login := loginSettings(config); {
	case hasCaller:
	case login.IsOn("GOOGLE_SKIP_SIGNATURE"):
		named = object.Fixed("GOOGLE_SKIP_SIGNATURE", object.Credentials{})
	case login.Get("GOOGLE_BEARER_TOKEN") != "":
		named = object.Fixed("GOOGLE_BEARER_TOKEN", object.Credentials{BearerToken: login.Get("GOOGLE_BEARER_TOKEN")})
	case file.DisableOAuth:
		named = object.Fixed("disable_oauth in "+file.from, object.Credentials{})
	case file.text != nil:
		named = object.Provider{Name: file.from, Fetch: func(ctx context.Context) (object.Credentials, error) {
			return b.logIn(ctx, file)
		}}
	case config.Get(emulatorSetting) != "":
		named = object.Fixed(emulatorSetting, object.Credentials{})
	default:
		_, noLogin := os.Stat(gcloudFile(config))
		gcloud := object.Provider{Name: "gcloud's application-default login", Ambient: noLogin != nil}
		gcloud.Fetch = func(ctx context.Context) (object.Credentials, error) { return b.logInAsGcloud(ctx, config) }
		machine := object.Provider{Name: "the machine's service account", Ambient: true}
		machine.Fetch = func(ctx context.Context) (object.Credentials, error) { return askMetadata(ctx, config) }
		return []object.Provider{object.Unset(fileSettings[0]), gcloud, machine}
	}
	return []object.Provider{named}
}

func gcloudFile(config object.Config) string {
	folder := filepath.Join(os.Getenv("HOME"), ".config")
	if runtime.GOOS == "windows" {
		folder = os.Getenv("APPDATA")
	}
	folder = cmp.Or(config.Get("CLOUDSDK_CONFIG"), filepath.Join(folder, "gcloud"))
	return filepath.Join(folder, "application_default_credentials.json")
}

func (b *bucket) logInAsGcloud(ctx context.Context, config object.Config) (object.Credentials, error) {
	text, err := os.ReadFile(gcloudFile(config))
	if err != nil {
		return object.Credentials{}, errors.Unwrap(err)
	}
	file, err := parseKeyFile(gcloudFile(config), text)
	if err != nil {
		return object.Credentials{}, err
	}
	return b.logIn(ctx, file)
}

func (b *bucket) logIn(ctx context.Context, file *keyFile) (object.Credentials, error) {
	b.keychain.Add(file.PrivateKey, file.ClientSecret, file.RefreshToken)
	client := *b.client
	client.Timeout = tokenTimeout // some of the library's requests take no context
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &client)
	// The file is the user's own, so any type of it will do.
	found, err := google.CredentialsFromJSONWithType(ctx, file.text, google.CredentialsType(file.Type), scope)
	if err != nil {
		return object.Credentials{}, err
	}
	token, err := found.TokenSource.Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // which quotes the whole reply
		var reply struct {
			Code        string `json:"error"`
			Description string `json:"error_description"`
		}
		_ = json.Unmarshal(refusal.Body, &reply) // the status will do
		err = fmt.Errorf("the login answered %s %s %s", refusal.Response.Status, reply.Code, reply.Description)
	}
	if err != nil {
		return object.Credentials{}, err
	}
	return object.Credentials{BearerToken: token.AccessToken, Expires: token.Expiry}, nil
}

// askMetadata does without Google's library, which can neither be turned off nor forget that it once had no answer.
func askMetadata(ctx context.Context, config object.Config) (object.Credentials, error) {
	if config.IsOn("NO_GCE_CHECK") {
		return object.Credentials{}, errors.New("turned off by NO_GCE_CHECK")
	}
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	host := cmp.Or(config.Get("GCE_METADATA_HOST", "GCE_METADATA_IP"), metadataHost)
	request, err := object.Request{
		Method: http.MethodGet, URL: "http://" + host + "/computeMetadata/v1/instance/service-accounts/default/token",
		Header: http.Header{"Metadata-Flavor": {"Google"}},
	}.Build(ctx)
	if err != nil {
		return object.Credentials{}, err
	}
	reply, err := object.NewMetadataClient().Do(request)
	if err != nil {
		return object.Credentials{}, errors.New("no metadata server answers")
	}
	var token oauth2.Token
	if object.Decode(reply, json.Unmarshal, &token) != nil || token.AccessToken == "" {
		return object.Credentials{}, fmt.Errorf("the metadata server answered %s, with no token", reply.Status)
	}
	expires := time.Now().Add(time.Duration(token.ExpiresIn) * time.Second)
	return object.Credentials{BearerToken: token.AccessToken, Expires: expires}, nil
}
