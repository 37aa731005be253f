package connect

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"unicode"

	"mergeinsert/pkg/errs"
)

// tokenVariable holds the token of an address that has none, as it does for Spark's own clients.
const tokenVariable = "SPARK_CONNECT_AUTHENTICATE_TOKEN"

// Address is where a server is, and how to speak to it.
type Address struct {
	// Host is HOST:PORT. It is the only part that messages may show.
	Host   string
	useTLS bool
	user   string
	token  string
	header http.Header
}

// ParseAddress reads sc://HOST[:PORT][/;name=value...], as Spark's own clients do. Parameters other than use_ssl,
// token and user_id become headers.
func ParseAddress(text string) (Address, error) {
	const defaultPort = "15002"
	base, parameters, _ := strings.Cut(text, ";")
	parsed, err := url.Parse(base)
	if err != nil || parsed.Hostname() == "" || strings.TrimSuffix(base, "/") != "sc://"+parsed.Host {
		return Address{}, errs.Usage.Errorf("--spark-remote must be sc://HOST:PORT, with any parameters after /;")
	}
	port := cmp.Or(parsed.Port(), defaultPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return Address{}, errs.Usage.Errorf("--spark-remote has a port over 65535")
	}
	a := Address{Host: net.JoinHostPort(parsed.Hostname(), port), user: "mergeinsert", header: http.Header{}}
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ';' }) {
		if !a.set(parameter) {
			return Address{}, errs.Usage.Errorf(
				"--spark-remote takes parameters as ;name=value, and use_ssl as true or false")
		}
	}
	a.token = cmp.Or(a.token, strings.TrimSpace(os.Getenv(tokenVariable)))
	if strings.ContainsFunc(a.token, unicode.IsControl) {
		return Address{}, errs.Usage.Errorf("%s has a line break or another control character in it", tokenVariable)
	}
	if a.token != "" { // it never leaves the machine in the clear
		a.useTLS = a.useTLS || parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback()
		a.header.Set("Authorization", "Bearer "+a.token)
	}
	return a, nil
}

// redact takes the token out of what a server said.
func (a *Address) redact(text string) string {
	if a.token == "" {
		return text
	}
	return strings.ReplaceAll(text, a.token, "(token)")
}

func (a *Address) set(parameter string) bool {
	name, escaped, found := strings.Cut(parameter, "=")
	value, err := url.PathUnescape(escaped)
	isPlain := name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
	if !found || err != nil || !isPlain || strings.ContainsFunc(value, unicode.IsControl) {
		return false
	}
	switch name {
	case "use_ssl":
		a.useTLS, err = strconv.ParseBool(value)
		return err == nil
	case "token":
		a.token = value
	case "user_id":
		a.user = value
	default:
		a.header.Set(name, value)
	}
	return true
}
