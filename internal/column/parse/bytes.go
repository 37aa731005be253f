package parse

import (
	"encoding/hex"
	"strconv"
	"strings"
)

// AppendBytes appends the bytes that text spells: as PostgreSQL writes them, with \x before all the hex digits or
// with \ooo for each byte that is not printable, or as DuckDB does, with \xHH for each. Other text is its own bytes.
// Text with both readings, such as \x0012, is PostgreSQL's unless escapesEach is set.
func AppendBytes(dst []byte, text string, escapesEach bool) []byte {
	if !strings.Contains(text, `\`) {
		return append(dst, text...)
	}
	// PostgreSQL's text format doubles the backslash.
	digits, ok := strings.CutPrefix(strings.TrimPrefix(text[1:], `\`), "x")
	if ok && text[0] == '\\' && !isOneEscapeThenLetters(digits) && (!escapesEach || SpellingOf(text) != EitherWay) {
		if decoded, err := hex.AppendDecode(dst, []byte(digits)); err == nil {
			return decoded
		}
	}
	if decoded, ok := appendUnescaped(dst, text); ok {
		return decoded
	}
	return append(dst, text...)
}

// Spelling is what a value shows of how its writer spells bytes.
type Spelling int

// The spellings.
const (
	// Unknown shows nothing that bears on other values.
	Unknown Spelling = iota
	// Plain has no escapes, which PostgreSQL's hex format never writes.
	Plain
	// Escaped has \xHH for single bytes, and cannot be PostgreSQL's.
	Escaped
	// EitherWay, such as \x0012, is two bytes to PostgreSQL and three to DuckDB.
	EitherWay
)

// SpellingOf returns the spelling of one value.
func SpellingOf(text string) Spelling {
	const upperHex = "0123456789ABCDEF"
	pieces := strings.Split(text, `\`)
	if len(pieces) == 1 {
		return Plain
	}
	for _, piece := range pieces[1:] {
		if len(piece) < 3 || piece[0] != 'x' || strings.Trim(piece[1:3], upperHex) != "" {
			return Unknown
		}
	}
	digits := pieces[1][1:]
	isHex := len(digits)%2 == 0 && strings.Trim(digits, upperHex+"abcdef") == ""
	switch {
	case len(pieces) > 2 || pieces[0] != "" || !isHex || isOneEscapeThenLetters(digits):
		return Escaped
	case len(digits) > 2:
		return EitherWay
	}
	return Unknown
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
