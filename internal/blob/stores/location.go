package stores

import (
	"net/url"
	"path/filepath"
	"strings"
)

// LocalPath returns the path that a file URL names, as in file:///a, file://localhost/a or Spark's file:/a. It returns
// any other location as it is.
func LocalPath(location string) string {
	scheme, path, _ := strings.Cut(location, ":")
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		path = strings.TrimPrefix(rest, "localhost")
	}
	if !strings.EqualFold(scheme, "file") || !strings.HasPrefix(path, "/") {
		return location
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	if filepath.VolumeName(path[1:]) != "" { // file:///C:/data
		path = path[1:]
	}
	return filepath.FromSlash(path)
}

// IsURL tells a URL from a path.
func IsURL(location string) bool { return schemeOf(location) != "" }

// schemeOf returns the scheme of a URL in lower case, or "" for a path. One letter is a Windows drive.
func schemeOf(location string) string {
	scheme, _, found := strings.Cut(location, "://")
	scheme = strings.ToLower(scheme)
	if !found || len(scheme) < 2 || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+") != "" {
		return ""
	}
	return scheme
}

// Redact returns a location without the password or signature that a URL may hold, so that it can be shown.
func Redact(location string) string {
	scheme := schemeOf(location)
	if scheme == "" {
		return location
	}
	start, rest := location[:len(scheme+"://")], location[len(scheme+"://"):]
	isWeb := scheme == "http" || scheme == "https"
	// In the URL of a bucket, a question mark is otherwise part of a glob.
	path, query, _ := strings.Cut(rest, "?")
	query = strings.ToLower(query)
	if isWeb || strings.Contains(query, "sig=") || strings.Contains(query, "signature=") {
		rest = path
	}
	// Azure's URLs name the container in the place of a user.
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 && (isWeb || strings.Contains(authority[:at], ":")) {
		rest = rest[at+1:]
	} else if _, after, found := strings.Cut(rest, "@"); found && !isWeb && strings.Contains(authority, ":") {
		rest = after // a secret key with a slash
	}
	return start + rest
}
