// Package parse reads single values, and the names of types, from text in the spellings that other programs write.
// An error is a reason, which reads on from the value: "is not a number".
package parse

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// ErrNoFit is the reason for a value that is sound, but that the type cannot hold.
var ErrNoFit = errors.New("does not fit")

var errNotBool = errors.New("is not true or false")

// Bool reads true, t, yes, y, on and 1, and their opposites, in any case.
func Bool(text string) (bool, error) {
	if text == "true" || text == "false" {
		return text == "true", nil
	}
	var lower [len("false")]byte
	text = trim(text)
	if len(text) > len(lower) {
		return false, errNotBool
	}
	for i := range len(text) {
		lower[i] = text[i]
		if isLetter(text[i]) {
			lower[i] |= 'a' - 'A'
		}
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, errNotBool
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return (c|('a'-'A'))-'a' <= 'z'-'a' }

func isVisible(c byte) bool { return c > ' ' && c < utf8.RuneSelf }

func trim(text string) string {
	if text != "" && isVisible(text[0]) && isVisible(text[len(text)-1]) {
		return text
	}
	return strings.TrimSpace(text)
}

// IsBlank reports whether text has nothing but white space.
func IsBlank(text string) bool { return text == "" || !isVisible(text[0]) && trim(text) == "" }

// scanner consumes text from its start.
type scanner struct{ text string }

func (s *scanner) skip(c byte) bool {
	if s.text == "" || s.text[0] != c {
		return false
	}
	s.text = s.text[1:]
	return true
}

func (s *scanner) skipSpaces() bool {
	before := len(s.text)
	if before > 0 && !isVisible(s.text[0]) {
		s.text = strings.TrimLeft(s.text, " \t\u00a0\u202f")
	}
	return len(s.text) < before
}

// digits reads up to most digits, and says how many there were.
func (s *scanner) digits(most int) (v int64, length int) {
	for ; length < most && length < len(s.text) && isDigit(s.text[length]); length++ {
		v = v*10 + int64(s.text[length]-'0')
	}
	s.text = s.text[length:]
	return v, length
}

// skipWord consumes a whole word, in any case.
func (s *scanner) skipWord(word string) bool {
	n := len(word)
	if len(s.text) < n || !strings.EqualFold(s.text[:n], word) || len(s.text) > n && isLetter(s.text[n]) {
		return false
	}
	s.text = s.text[n:]
	return true
}

// span consumes the characters of a set, and returns them.
func (s *scanner) span(set string) string {
	all := s.text
	s.text = strings.TrimLeft(all, set)
	return all[:len(all)-len(s.text)]
}
