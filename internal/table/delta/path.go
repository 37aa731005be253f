package delta

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/format/hive"
	"mergeinsert/pkg/errs"
)

// PartitionFolder returns the Hive-style folder, with a slash at its end, for values of these columns.
func PartitionFolder(columns []string, values []*string) string {
	const longest = 200 // file systems allow 255 bytes, and the log has the whole value
	var folder strings.Builder
	for i, column := range columns {
		text := hive.Null
		if values[i] != nil && *values[i] != "" {
			text = percentEncode(*values[i], "")
		}
		name := percentEncode(column, "") + "=" + text
		if len(name) > longest {
			kept := name[:longest-16]
			if cut := strings.LastIndexByte(kept, '%'); cut > len(kept)-3 {
				kept = kept[:cut]
			}
			name = fmt.Sprintf("%s%016x", kept, xxh3.HashString(name))
		}
		folder.WriteString(name + "/")
	}
	return folder.String()
}

// encodePath escapes no more than a URI needs. delta-rs decodes a path and encodes it again in this way when it
// removes the file, and a remove that is spelt differently removes nothing.
func encodePath(name string) string {
	const plain = "/=!$&'()+,;@~"
	end := strings.IndexByte(name+"/", '/') // a colon before it would end a scheme
	return percentEncode(name[:end], plain) + percentEncode(name[end:], plain+":")
}

// percentEncode escapes all but letters, digits, "-_." and the bytes of keep.
func percentEncode(text, keep string) string {
	const hex = "0123456789ABCDEF"
	encoded := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if isLetter(c) || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' || strings.IndexByte(keep, c) >= 0 {
			encoded = append(encoded, c)
		} else {
			encoded = append(encoded, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(encoded)
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// resolvePath turns a logged path into a name in the store.
func resolvePath(store blob.Store, logged string) (string, error) {
	name, err := url.PathUnescape(logged)
	if err != nil {
		name = logged // some writers leave a percent sign bare
	}
	inside := true
	if scheme, rest, absolute := splitScheme(name); absolute {
		name, inside = relativeTo(store, scheme, rest)
	}
	name = path.Clean(name)
	if !inside || name == "." || name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name) {
		return "", errs.Unsupported.Errorf("the log names %q, which is outside the dataset; "+
			"absolute paths to other places, as in shallow clones, are not supported", logged)
	}
	return name, nil
}

// splitScheme tells an absolute path or URI from a relative one, in which a partition value may have put a colon.
func splitScheme(name string) (scheme, rest string, absolute bool) {
	if strings.HasPrefix(name, "/") {
		return "file", name, true
	}
	scheme, rest, found := strings.Cut(name, ":/")
	return strings.ToLower(scheme), "/" + rest, found && scheme != "" && isLetter(scheme[0]) && !strings.ContainsAny(scheme, "/=")
}

// relativeTo returns the name in a store of the file at an absolute URL.
func relativeTo(store blob.Store, scheme, absolute string) (string, bool) {
	for _, root := range store.URLs() {
		rootScheme, rootPath, _ := splitScheme(root)
		name, inside := strings.CutPrefix(path.Clean(absolute), path.Clean(rootPath)+"/")
		if inside && scheme == rootScheme {
			return name, true
		}
	}
	return "", false
}
