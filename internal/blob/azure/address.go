// Package azure is the container of Azure Blob Storage, of Data Lake Storage Gen2 and of OneLake. All three are
// reached through the Blob service's REST API.
package azure

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mergeinsert/internal/blob/object"
	"mergeinsert/pkg/errs"
)

const (
	publicSuffix = "core.windows.net"
	fabricSuffix = "fabric.microsoft.com"
)

// hostPattern matches the hosts of accounts. A token is sent to no other host that a URL names. Its groups are the
// account, with any labels of a zone or a private link, and the cloud.
var hostPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z0-9.-]+)\.(?:blob|dfs|onelake)\.(core\.windows\.net|core\.chinacloudapi\.cn|` +
		`core\.usgovcloudapi\.net|storage\.azure\.net|fabric\.microsoft\.com)$`)
})

// Address is what a URL says.
type Address struct {
	// Plain is the URL without its SAS and escapes. It begins with Top, which ends with the container.
	Plain, Top string
	SAS        string

	container string
	// host is that of the account's Blob service, or empty if the URL leaves the account to the settings.
	host string
}

// Claims reports whether a URL with a scheme in lower case is one of Azure's.
func Claims(scheme, location string, config object.Config) bool {
	switch scheme {
	case "az", "azure", "abfs", "abfss", "wasb", "wasbs":
		return true
	case "http", "https":
		host, _, _ := strings.Cut(location[len(scheme+"://"):], "/")
		host, _, _ = strings.Cut(host, "?")
		return blobHost(host) != "" || underEndpoint(location, config) != ""
	}
	return false
}

// blobHost returns the host of the Blob service that goes with any host of an account, or "".
func blobHost(host string) string {
	parts := hostPattern().FindStringSubmatch(strings.ToLower(host))
	if parts == nil {
		return ""
	}
	// OneLake's general hosts are api.onelake and REGION-api.onelake.
	if region, isGeneral := strings.CutSuffix(parts[0], "api.onelake."+fabricSuffix); isGeneral {
		return region + "onelake.blob." + fabricSuffix
	}
	return parts[1] + ".blob." + parts[2]
}

// underEndpoint returns the configured endpoint, if a URL lies under it.
func underEndpoint(location string, config object.Config) string {
	settings, _ := readAccount(config) // Open reports what is wrong with them
	if settings.endpoint != "" && strings.HasPrefix(location, settings.endpoint+"/") {
		return settings.endpoint
	}
	return ""
}

// Parse reads a URL that Claims has accepted. Its errors do not repeat the URL, which may hold a secret.
func Parse(location string, config object.Config) (Address, error) {
	var a Address
	location, a.SAS = cutSAS(location)
	if a.SAS != "" && !strings.Contains("&"+a.SAS, "&sig=") {
		return a, errs.Usage.Errorf("the SAS in an Azure URL has no sig; " +
			"put the URL in quotes, or the shell ends it at &")
	}
	scheme, rest, _ := strings.Cut(location, "://")
	authority, _, _ := strings.Cut(rest, "/")
	a.Plain, a.Top = location, scheme+"://"+authority
	if strings.HasPrefix(strings.ToLower(scheme), "http") {
		account := cmp.Or(underEndpoint(location, config), a.Top)
		path, err := url.PathUnescape(strings.TrimPrefix(location, account))
		if err != nil {
			return a, errs.Usage.Errorf("an https:// URL of Azure has a bare %%; write it as %%25")
		}
		a.container, _, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
		a.Plain, a.Top, a.host = account+path, account+"/"+a.container, blobHost(authority)
	} else {
		container, host, hasHost := strings.Cut(authority, "@")
		a.container, _ = url.PathUnescape(container)
		a.host = blobHost(host)
		if hasHost && a.host == "" {
			a.container = ""
		}
	}
	if strings.Trim(a.container, ".") == "" || strings.ContainsAny(a.container, `:/\*?[`) {
		return a, errs.Usage.Errorf("an Azure URL has the form az://CONTAINER/PATH, " +
			"abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH or " +
			"https://ACCOUNT.blob.core.windows.net/CONTAINER/PATH; " +
			"it takes no key, and its container is no glob")
	}
	return a, nil
}

// cutSAS tells a query from the question mark of a glob by the fields that a SAS has.
func cutSAS(location string) (rest, sas string) {
	mark := strings.LastIndexByte(location, '?')
	query := location[mark+1:]
	first, _, _ := strings.Cut(query, "=")
	startsAsSAS := slices.Contains([]string{"sv", "sp", "st", "se", "sr", "si", "ss", "skoid"}, first) && first != query
	if mark < 0 || !startsAsSAS && !strings.Contains("&"+query, "&sig=") {
		return location, ""
	}
	return location[:mark], query
}
