package object

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Secrets is the credentials that a client has used. A server may repeat them in an error.
type Secrets struct {
	mu     sync.Mutex
	values []string
}

// Add notes secrets.
func (s *Secrets) Add(values ...string) {
	// Hiding a shorter value would only garble the message. The oldest of so many have long expired.
	const shortest, most = 4, 256
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if len(value) >= shortest {
			spellings := []string{value, url.QueryEscape(value)}
			s.values = slices.DeleteFunc(s.values, func(old string) bool { return slices.Contains(spellings, old) })
			s.values = append(s.values[max(len(s.values)-most, 0):], spellings...)
		}
	}
}

// AddQuery notes the query of a signed URL, and each of its values that is long enough to be the signature.
func (s *Secrets) AddQuery(query string) {
	const shortestSignature = 12
	s.Add(query)
	for field := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(field, "="); len(value) >= shortestSignature || name == "sig" {
			plain, _ := url.PathUnescape(value)
			s.Add(value, plain)
		}
	}
}

// Hide returns text as one short line, without credentials, signatures, or the password or query of a URL.
func (s *Secrets) Hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, value := range slices.SortedFunc(slices.Values(s.values), longestFirst) {
		text = strings.ReplaceAll(text, value, "***")
	}
	text = secretPattern().ReplaceAllString(text, "$1$3$4***$2")
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.500s", strings.Join(words, " "))
}

var secretPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(://)\S*(@)|(://[^\s?]*\?)\S+|(Signature=|\bsig=|SharedKey \S+:)[\w%+/=]+`)
})
