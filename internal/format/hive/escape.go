package hive

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"
)

// Path returns the folders, with a slash at their end, for values of these columns.
func Path(columns []string, values []*string) string {
	const longest = 200 // file systems allow 255 bytes, and the log has the whole value
	var folder strings.Builder
	for i, column := range columns {
		text := Null
		if values[i] != nil && *values[i] != "" {
			text = Escape(*values[i], "")
		}
		name := Escape(column, "") + "=" + text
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

// Escape escapes all but letters, digits, "-_." and the bytes of keep.
func Escape(text, keep string) string {
	const hex = "0123456789ABCDEF"
	encoded := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		plain := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
		if plain || strings.IndexByte(keep, c) >= 0 {
			encoded = append(encoded, c)
		} else {
			encoded = append(encoded, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(encoded)
}
