package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azruntime "github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"mergeinsert/internal/blob/object"
)

const (
	scope           = "https://storage.azure.com/.default"
	publicAuthority = "https://login.microsoftonline.com"
	tokenTimeout    = 10 * time.Second
	// instanceMetadataHost is where Azure's SDK asks for the identity of a virtual machine.
	instanceMetadataHost = "169.254.169.254"
)

var (
	clientSettings    = []string{"AZURE_CLIENT_ID", "AZURE_STORAGE_CLIENT_ID"}
	tenantSettings    = []string{"AZURE_TENANT_ID", "AZURE_STORAGE_TENANT_ID", "AZURE_STORAGE_AUTHORITY_ID"}
	secretSettings    = []string{"AZURE_CLIENT_SECRET", "AZURE_STORAGE_CLIENT_SECRET"}
	authoritySettings = []string{"AZURE_AUTHORITY_HOST", "AZURE_STORAGE_AUTHORITY_HOST"}
	// identitySettings each choose a way to log in, other than by an account's own secret.
	identitySettings = []string{
		"AZURE_SKIP_SIGNATURE", "AZURE_STORAGE_TOKEN", "AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_SECRET",
		"AZURE_STORAGE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_USE_AZURE_CLI",
	}
)

// providers returns the way to log in that the settings name, or else those to try.
func providers(address Address, a account, config object.Config) []object.Provider {
	// What the caller gives wins over what the environment has, whatever its kind.
	if config.Gives(identitySettings...) && address.SAS == "" {
		a.secret = object.Credentials{}
	}
	login := config.Unmixed(slices.Concat(identitySettings, keySettings, sasSettings, []string{connectionString})...)
	caller, hasCaller := config.Caller()
	id := identity{config}
	var named object.Provider
	switch secretName, secret := login.Lookup(secretSettings...); {
	case address.SAS != "":
		named = object.Fixed(a.from, a.secret)
	case hasCaller:
		named = caller
	case login.IsOn("AZURE_SKIP_SIGNATURE"):
		named = object.Fixed("AZURE_SKIP_SIGNATURE", object.Credentials{})
	case login.Get("AZURE_STORAGE_TOKEN") != "":
		named = object.Fixed("AZURE_STORAGE_TOKEN", object.Credentials{BearerToken: login.Get("AZURE_STORAGE_TOKEN")})
	case !a.secret.Anonymous():
		named = object.Fixed(a.from, a.secret)
	case login.Get("AZURE_FEDERATED_TOKEN_FILE") != "":
		named = tokens("the workload identity in AZURE_FEDERATED_TOKEN_FILE", id.workload)
	case secret != "":
		named = tokens("the service principal in "+secretName, id.withSecret)
	case login.Get("AZURE_CLIENT_CERTIFICATE_PATH") != "":
		named = tokens("the service principal in AZURE_CLIENT_CERTIFICATE_PATH", id.withCertificate)
	case login.IsOn("AZURE_USE_AZURE_CLI"):
		named = tokens("the az login", id.cli)
	default:
		managed := tokens("a managed identity", id.ifChosen(id.managed, "ManagedIdentityCredential", "prod"))
		cli := tokens("the az login", id.ifChosen(id.cli, "AzureCLICredential", "dev"))
		managed.Ambient, cli.Ambient = true, true
		return []object.Provider{
			object.Unset("a key, SAS or connection string for the account " + a.name),
			object.Unset("AZURE_CLIENT_SECRET"), object.Unset("AZURE_FEDERATED_TOKEN_FILE"), managed, cli,
		}
	}
	return []object.Provider{named}
}

type newCredential func() (azcore.TokenCredential, error)

// tokens makes the SDK's credential anew each time, as an old one would give the token in its cache.
func tokens(name string, create newCredential) object.Provider {
	return object.Provider{Name: name, Fetch: func(ctx context.Context) (object.Credentials, error) {
		credential, err := create()
		if err != nil {
			return object.Credentials{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
		return object.Credentials{BearerToken: token.Token, Expires: token.ExpiresOn}, shorten(err)
	}}
}

// shorten keeps the reason of an error that quotes a whole reply.
func shorten(err error) error {
	failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if !ok || failure.RawResponse == nil {
		return err
	}
	var reply struct {
		Description string `json:"error_description"`
	}
	body, _ := azruntime.Payload(failure.RawResponse)
	_ = json.Unmarshal(body, &reply) // the status will do
	return fmt.Errorf("the login answered %s %s", failure.RawResponse.Status, reply.Description)
}

// identity makes the credentials of Microsoft Entra ID.
type identity struct{ config object.Config }

func (id identity) client() string { return id.config.Get(clientSettings...) }
func (id identity) tenant() string { return id.config.Get(tenantSettings...) }

// options also says whether the authority is one of which Microsoft's public cloud cannot be asked.
func (id identity) options() (options azcore.ClientOptions, private bool) {
	authority := cmp.Or(id.config.Get(authoritySettings...), publicAuthority)
	options.Cloud.ActiveDirectoryAuthorityHost = authority
	options.Transport = object.NewClient(object.NewTransport())
	options.Retry = policy.RetryOptions{MaxRetries: 2, RetryDelay: 200 * time.Millisecond}
	return options, strings.TrimRight(authority, "/") != publicAuthority
}

func (id identity) checkPrincipal() error {
	if id.client() == "" || id.tenant() == "" {
		return fmt.Errorf("%s and %s are needed too", clientSettings[0], tenantSettings[0])
	}
	return nil
}

func (id identity) withSecret() (azcore.TokenCredential, error) {
	options, private := id.options()
	credential, err := azidentity.NewClientSecretCredential(id.tenant(), id.client(), id.config.Get(secretSettings...),
		&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: private})
	return credential, cmp.Or(id.checkPrincipal(), err)
}

func (id identity) withCertificate() (azcore.TokenCredential, error) {
	data, err := os.ReadFile(id.config.Get("AZURE_CLIENT_CERTIFICATE_PATH"))
	if err != nil {
		return nil, err
	}
	password := id.config.Get("AZURE_CLIENT_CERTIFICATE_PASSWORD")
	certificates, key, err := azidentity.ParseCertificates(data, []byte(password))
	if err != nil {
		return nil, err
	}
	options, private := id.options()
	credential, err := azidentity.NewClientCertificateCredential(id.tenant(), id.client(), certificates, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: private})
	return credential, cmp.Or(id.checkPrincipal(), err)
}

func (id identity) workload() (azcore.TokenCredential, error) {
	options, private := id.options()
	credential, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: options, DisableInstanceDiscovery: private,
		ClientID: id.client(), TenantID: id.tenant(), TokenFilePath: id.config.Get("AZURE_FEDERATED_TOKEN_FILE"),
	})
	return credential, cmp.Or(id.checkPrincipal(), err)
}

func (id identity) cli() (azcore.TokenCredential, error) {
	return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: id.tenant()})
}

func (id identity) managed() (azcore.TokenCredential, error) {
	options := &azidentity.ManagedIdentityCredentialOptions{}
	if resource := id.config.Get("AZURE_MSI_RESOURCE_ID"); resource != "" {
		options.ID = azidentity.ResourceID(resource)
	} else if principal := id.config.Get("AZURE_OBJECT_ID"); principal != "" {
		options.ID = azidentity.ObjectID(principal)
	} else if id.client() != "" {
		options.ID = azidentity.ClientID(id.client())
	}
	client := object.NewMetadataClient()
	options.Transport = client
	if endpoint := id.config.Get("AZURE_MSI_ENDPOINT", "AZURE_IDENTITY_ENDPOINT", "IDENTITY_ENDPOINT"); endpoint != "" {
		options.PerCallPolicies = []policy.Policy{metadataAt(endpoint)}
	}
	// A machine outside Azure gives no answer at all, and that must not be waited for again.
	options.Retry = policy.RetryOptions{
		MaxRetries: 3, RetryDelay: 200 * time.Millisecond,
		ShouldRetry: func(reply *http.Response, err error) bool {
			return err == nil && (reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode >= 500)
		},
	}
	credential, err := azidentity.NewManagedIdentityCredential(options)
	return uncached{credential}, err
}

// uncached passes over the cache that all managed identities of a process share. Asking for claims does that, though
// they are not sent.
type uncached struct{ azcore.TokenCredential }

func (c uncached) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	options.Claims = "{}"
	return c.TokenCredential.GetToken(ctx, options)
}

// metadataAt sends the requests for a virtual machine's identity to another endpoint, as delta-rs can.
type metadataAt string

func (endpoint metadataAt) Do(request *policy.Request) (*http.Response, error) {
	if raw := request.Raw(); raw.URL.Host == instanceMetadataHost {
		moved, err := url.Parse(string(endpoint))
		if err != nil {
			return nil, errors.New("AZURE_MSI_ENDPOINT is not a URL")
		}
		moved.RawQuery = raw.URL.RawQuery
		raw.URL, raw.Host = moved, moved.Host
	}
	return request.Next()
}

// ifChosen honours the SDK's variable that narrows the search to one credential, or to a group.
func (id identity) ifChosen(create newCredential, names ...string) newCredential {
	chosen := id.config.Get("AZURE_TOKEN_CREDENTIALS")
	if chosen == "" || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, chosen) }) {
		return create
	}
	return func() (azcore.TokenCredential, error) {
		return nil, errors.New("turned off by AZURE_TOKEN_CREDENTIALS")
	}
}
