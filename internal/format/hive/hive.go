// Package hive reads the key=value folders that partition a directory of data files.
package hive

import (
	"strconv"
	"strings"
)

// Null stands for a null value in the name of a folder.
const Null = "__HIVE_DEFAULT_PARTITION__"

// Folder is a key=value folder above a file.
type Folder struct {
	Key, Value string
	IsNull     bool
}

// Parse returns those of the folders that have a key.
func Parse(segments []string) []Folder {
	var folders []Folder
	for _, segment := range segments {
		if key, value, ok := strings.Cut(segment, "="); ok && key != "" {
			folders = append(folders, Folder{unescape(key), unescape(value), value == "" || value == Null})
		}
	}
	return folders
}

// unescape undoes Hive's escaping, which leaves a % that starts no escape as it is.
func unescape(text string) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain.WriteByte(c)
	}
	return plain.String()
}
