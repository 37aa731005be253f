package azure

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

// The emulator's account, whose key is published in its documentation.
const (
	emulatorAccount = "devstoreaccount1"
	emulatorKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
	emulatorURL     = "http://127.0.0.1:10000"
)

const connectionString = "AZURE_STORAGE_CONNECTION_STRING"

// The names of one setting: delta-rs's, and those of the az command.
var (
	nameSettings = []string{"AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"}
	keySettings  = []string{
		"AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_MASTER_KEY", "AZURE_STORAGE_KEY",
	}
	sasSettings      = []string{"AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"}
	endpointSettings = []string{"AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT", "AZURE_STORAGE_SERVICE_ENDPOINT"}
)

// account is a storage account, with the secret that opens it and no other.
type account struct {
	name string
	// host is the account's own, and endpoint is where its requests go, with no slash at the end.
	host, endpoint string
	// secret is a key or a SAS, and from names the setting that gave it.
	secret object.Credentials
	from   string
}

// readAccount returns what the settings say, which may be nothing.
func readAccount(config object.Config) (account, error) {
	config = config.Unmixed(slices.Concat(nameSettings, keySettings, sasSettings, []string{connectionString})...)
	a := account{name: config.Get(nameSettings...)}
	fields := map[string]string{}
	for field := range strings.SplitSeq(config.Get(connectionString), ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[strings.ToLower(name)] = value
	}
	if named := fields["accountname"]; a.name != "" && named != "" && named != a.name {
		clear(fields) // it is another account's
	}
	a.name = cmp.Or(a.name, fields["accountname"])
	a.secret = object.Credentials{AccountKey: fields["accountkey"], SAS: fields["sharedaccesssignature"]}
	a.from = connectionString
	if name, key := config.Lookup(keySettings...); key != "" {
		a.secret, a.from = object.Credentials{AccountKey: key}, name
	} else if name, sas := config.Lookup(sasSettings...); sas != "" {
		a.secret, a.from = object.Credentials{SAS: sas}, name
	}
	a.secret.SAS = strings.TrimPrefix(a.secret.SAS, "?")

	setting, endpoint := config.Lookup(endpointSettings...)
	if endpoint == "" {
		setting, endpoint = "BlobEndpoint in "+connectionString, fields["blobendpoint"]
	}
	if config.IsOn("AZURE_STORAGE_USE_EMULATOR") || strings.EqualFold(fields["usedevelopmentstorage"], "true") {
		a.name = cmp.Or(a.name, emulatorAccount)
		server := cmp.Or(config.Get("AZURITE_BLOB_STORAGE_URL"), emulatorURL)
		endpoint = cmp.Or(endpoint, strings.TrimRight(server, "/")+"/"+a.name)
		if a.secret.Anonymous() {
			a.secret, a.from = object.Credentials{AccountKey: emulatorKey}, "the emulator's default key"
		}
	}
	a.endpoint = strings.TrimRight(endpoint, "/")
	if _, host, _ := strings.Cut(a.endpoint, "://"); blobHost(host) != "" {
		a.host, a.endpoint = blobHost(host), "https://"+blobHost(host)
		a.name = cmp.Or(a.name, nameOf(a.host))
	} else if config.IsOn("AZURE_USE_FABRIC_ENDPOINT") {
		a.host = a.name + ".blob." + fabricSuffix
	} else {
		a.host = a.name + ".blob." + cmp.Or(fields["endpointsuffix"], publicSuffix)
	}
	if endpoint != "" {
		return a, object.CheckEndpoint(setting, endpoint)
	}
	return a, nil
}

func (a account) isOneLake() bool { return strings.HasSuffix(a.host, fabricSuffix) }

func nameOf(host string) string {
	name, _, _ := strings.Cut(host, ".")
	return name
}

// findAccount returns the account of a URL. The key, SAS and endpoint of the settings are not used for another.
func findAccount(address Address, config object.Config) (account, error) {
	a, err := readAccount(config)
	if err != nil {
		return a, err
	}
	if name := nameOf(address.host); name != "" {
		if a.name != "" && a.name != name {
			server, hasAccountInPath := strings.CutSuffix(a.endpoint, "/"+a.name) // as an emulator's has
			a = account{}
			if hasAccountInPath {
				a.endpoint = server + "/" + name
			}
		}
		a.name, a.host = name, address.host
	}
	if a.name == "" && a.endpoint == "" || a.name == "" && a.secret.AccountKey != "" {
		return a, errs.Usage.Errorf("%s names no storage account; set %s or %s, or write "+
			"abfss://%s@ACCOUNT.dfs.core.windows.net/PATH",
			address.Top, nameSettings[0], connectionString, address.container)
	}
	if strings.Trim(a.name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return a, errs.Usage.Errorf("the name of an Azure storage account has only small letters and digits; check %s",
			nameSettings[0])
	}
	a.endpoint = cmp.Or(a.endpoint, "https://"+a.host)
	if address.SAS != "" {
		a.secret, a.from = object.Credentials{SAS: address.SAS}, "the SAS in the URL"
	}
	if _, err := base64.StdEncoding.DecodeString(a.secret.AccountKey); err != nil {
		return a, errs.Usage.Errorf("the account key from %s is not in base64", a.from)
	}
	return a, nil
}

// urls returns the names by which other engines know a container.
func (a account) urls(container string) []string {
	dfs := strings.Replace(a.host, ".blob.", ".dfs.", 1)
	return []string{
		"abfss://" + container + "@" + dfs, "abfs://" + container + "@" + dfs,
		"wasbs://" + container + "@" + a.host, "wasb://" + container + "@" + a.host,
		"https://" + a.host + "/" + container, "https://" + dfs + "/" + container,
		"az://" + container, "azure://" + container, "abfs://" + container, "abfss://" + container,
	}
}
