package source

import (
	"path"
	"slices"
	"strings"

	"mergeinsert/internal/base/reserved"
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
	rest, err = parsePattern(glob[cut:])
	if err != nil {
		return "", nil, errs.Usage.Errorf("source %s is neither a file nor a well-formed glob", glob)
	}
	return glob[:cut], rest, nil
}

func parsePattern(glob string) (p pattern, _ error) {
	for segment := range strings.FieldsFuncSeq(glob, func(r rune) bool { return r == '/' }) {
		segment = strings.ReplaceAll(segment, "[!", "[^")
		if _, err := path.Match(segment, ""); err != nil {
			return nil, err
		}
		if segment != "**" || len(p) == 0 || p[len(p)-1] != "**" {
			p = append(p, segment)
		}
	}
	return p, nil
}

// Glob is one --include.
type Glob struct {
	pattern pattern
	// isOfName says that the glob has no slash, and so is about a file's own name.
	isOfName bool
}

// ParseGlob reads an --include.
func ParseGlob(text string) (Glob, error) {
	p, err := parsePattern(strings.TrimPrefix(text, "./"))
	if err != nil || len(p) == 0 {
		return Glob{}, errs.Usage.Errorf("--include %q is not a well-formed glob, such as *.csv", text)
	}
	return Glob{p, !strings.Contains(text, "/")}, nil
}

// Matches reports whether the glob selects the file at a path, which is given in parts.
func (g Glob) Matches(parts []string) bool {
	if g.isOfName {
		parts = parts[len(parts)-1:]
	}
	return g.pattern.match(parts) == selected
}

func (p pattern) match(segments []string) verdict {
	switch {
	case len(p) == 0 && slices.ContainsFunc(segments, reserved.IsHidden):
		return rejected
	case len(p) == 0:
		return selected
	case p[0] == "**" && (len(segments) == 0 || reserved.IsHidden(segments[0])):
		return p[1:].match(segments)
	case p[0] == "**":
		return max(p[1:].match(segments), p.match(segments[1:]))
	case len(segments) == 0:
		return undecided
	}
	// As in a shell, a hidden name matches only a pattern that spells its first character.
	matched, _ := path.Match(p[0], segments[0])
	if !matched || reserved.IsHidden(segments[0]) && !reserved.IsHidden(p[0]) {
		return rejected
	}
	return p[1:].match(segments[1:])
}
