package catalog

import (
	"net/url"
	"strings"
	"unicode"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/pkg/errs"
)

// Name is how a catalog knows a table.
type Name struct {
	Namespace []string
	Table     string
}

// ParseName reads iceberg://NAMESPACE.TABLE. A namespace may have several levels, and %2E is a dot within a part.
func ParseName(location string) (Name, error) {
	_, text, _ := strings.Cut(location, "://")
	parts := strings.Split(text, ".")
	isValid := len(parts) > 1 && !strings.ContainsAny(text, "/:?")
	for i, part := range parts {
		plain, err := url.PathUnescape(part)
		parts[i] = plain
		if err != nil || strings.Trim(plain, ".") == "" || strings.ContainsFunc(plain, unicode.IsControl) {
			isValid = false
		}
	}
	if !isValid {
		return Name{}, errs.Usage.Errorf("%q is not of the form iceberg://NAMESPACE.TABLE; the catalog's URL goes "+
			"in --catalog, and a dot, slash, colon or %% within a name is escaped, as in %%2E", stores.Redact(location))
	}
	return Name{parts[:len(parts)-1], parts[len(parts)-1]}, nil
}

// String returns the name as ParseName reads it.
func (n Name) String() string {
	escape := strings.NewReplacer("%", "%25", ".", "%2E", "/", "%2F", ":", "%3A", "?", "%3F")
	var text strings.Builder
	for _, level := range n.Namespace {
		text.WriteString(escape.Replace(level) + ".")
	}
	return stores.CatalogScheme + "://" + text.String() + escape.Replace(n.Table)
}

// escapeSegment spells text for a URL's path. Servers differ over a bare plus, so that is escaped too.
func escapeSegment(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
