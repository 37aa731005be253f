package source

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/batch"
	"mergeinsert/internal/source/text"
)

// folder is a key=value folder above a file. An empty value is null.
type folder struct{ key, value string }

func parseFolders(segments []string) []folder {
	const hiveNull = "__HIVE_DEFAULT_PARTITION__"
	var folders []folder
	for _, segment := range segments {
		if key, value, ok := strings.Cut(segment, "="); ok && key != "" {
			if value == hiveNull {
				value = ""
			}
			folders = append(folders, folder{unescape(key), unescape(value)})
		}
	}
	return folders
}

// unescape undoes Hive's escaping, which leaves a % that starts no escape as it is.
func unescape(escaped string) string {
	var plain strings.Builder
	for i := 0; i < len(escaped); i++ {
		c := escaped[i]
		if c == '%' && i+2 < len(escaped) {
			if code, err := strconv.ParseUint(escaped[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain.WriteByte(c)
	}
	return plain.String()
}

// array returns the value as one row of text.
func (f folder) array() *array.String {
	if f.value == "" {
		return batch.Nulls(arrow.BinaryTypes.String, 1).(*array.String)
	}
	return batch.Repeat(arrow.BinaryTypes.String, f.value, 1).(*array.String)
}

func (f folder) traits() text.Traits {
	if f.value == "" {
		return 0
	}
	return text.TraitsOf(f.value)
}
