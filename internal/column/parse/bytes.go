package parse

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// AppendBytes appends the bytes that text spells: as PostgreSQL writes them, with \x before all the hex digits or
// with \ooo for each byte that is not printable, or as DuckDB does, with \xHH for each. Other text is its own bytes.
func AppendBytes(dst []byte, text string) []byte {
	if !strings.Contains(text, `\`) {
		return append(dst, text...)
	}
	// PostgreSQL's text format doubles the backslash.
	digits, ok := strings.CutPrefix(strings.TrimPrefix(text[1:], `\`), "x")
	if ok && text[0] == '\\' && !isOneEscapeThenLetters(digits) {
		if decoded, err := hex.AppendDecode(dst, []byte(digits)); err == nil {
			return decoded
		}
	}
	if decoded, ok := appendUnescaped(dst, text); ok {
		return decoded
	}
	return append(dst, text...)
}

// isOneEscapeThenLetters finds DuckDB's \xAAbb, which is three bytes: its hex digits are always in upper case.
func isOneEscapeThenLetters(digits string) bool {
	return len(digits) > 2 && strings.ContainsAny(digits[:2], "ABCDEF") && strings.ContainsAny(digits[2:], "abcdef")
}

// appendUnescaped fails unless every backslash starts an escape, and at least one of them gives a byte by its number.
func appendUnescaped(dst []byte, text string) (_ []byte, numbered bool) {
	for {
		plain, rest, found := strings.Cut(text, `\`)
		dst = append(dst, plain...)
		switch {
		case !found:
			return dst, numbered
		case strings.HasPrefix(rest, `\`):
			dst, text = append(dst, '\\'), rest[1:]
		case len(rest) < 3:
			return nil, false
		default:
			digits, base := rest[:3], 8
			if rest[0] == 'x' {
				digits, base = rest[1:3], 16
			}
			b, err := strconv.ParseUint(digits, base, 8)
			if err != nil {
				return nil, false
			}
			dst, text, numbered = append(dst, byte(b)), rest[3:], true
		}
	}
}
