package source

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mergeinsert/pkg/errs"
)

// pattern is the segments of a glob; ** stands for any number of folders. It selects what it matches and all that
// lies under it, so the empty pattern selects a whole tree.
type pattern []string

type verdict int

const (
	rejected  verdict = iota
	undecided         // something under this folder may be selected
	selected
)

func isPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// splitPattern cuts a glob before its first segment with a wildcard.
func splitPattern(glob string) (root string, rest pattern, err error) {
	cut := strings.LastIndexByte(glob[:strings.IndexAny(glob, "*?[")], '/') + 1
	for segment := range strings.FieldsFuncSeq(glob[cut:], func(r rune) bool { return r == '/' }) {
		segment = strings.ReplaceAll(segment, "[!", "[^")
		if _, err := path.Match(segment, ""); err != nil {
			return "", nil, errs.Usage.Errorf("source %s is neither a file nor a well-formed glob", glob)
		}
		if segment != "**" || len(rest) == 0 || rest[len(rest)-1] != "**" {
			rest = append(rest, segment)
		}
	}
	return glob[:cut], rest, nil
}

func (p pattern) match(segments []string) verdict {
	switch {
	case len(p) == 0 && slices.ContainsFunc(segments, isHidden):
		return rejected
	case len(p) == 0:
		return selected
	case p[0] == "**" && (len(segments) == 0 || isHidden(segments[0])):
		return p[1:].match(segments)
	case p[0] == "**":
		return max(p[1:].match(segments), p.match(segments[1:]))
	case len(segments) == 0:
		return undecided
	}
	// As in a shell, a hidden name matches only a pattern that spells its first character.
	if matched, _ := path.Match(p[0], segments[0]); !matched || isHidden(segments[0]) && !isHidden(p[0]) {
		return rejected
	}
	return p[1:].match(segments[1:])
}

func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// folder is a key=value folder above a file.
type folder struct {
	key, value string
	null       bool
}

func parseFolders(segments []string) []folder {
	const hiveNull = "__HIVE_DEFAULT_PARTITION__"
	var folders []folder
	for _, segment := range segments {
		if key, value, ok := strings.Cut(segment, "="); ok && key != "" {
			folders = append(folders, folder{unescape(key), unescape(value), value == "" || value == hiveNull})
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
