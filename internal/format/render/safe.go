package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isUnsafe reports whether a terminal may act on a character, or reorder the text around it.
func isUnsafe(r rune) bool {
	return unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// Safe returns text for one line of a terminal: control characters and bytes that are not UTF-8 become escapes.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if isUnsafe(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// SafeLines is Safe for each line.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}

// SafeJSON escapes the control characters that JSON allows in strings.
func SafeJSON(json string) string {
	var safe strings.Builder
	for _, r := range json {
		if r > ' ' && isUnsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
