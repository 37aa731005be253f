package parse

import (
	"encoding/json"
	"strings"

	"mergeinsert/internal/column/batch"
)

// postgresArray rewrites an array as PostgreSQL writes it, such as {1,NULL} or {{a,"b c"}}, as JSON.
func postgresArray(text string) (_ string, ok bool) {
	s := scanner{text: text}
	if s.span("[]:-0123456789") != "" && !s.skip('=') { // the bounds of an array that does not start at 1
		return "", false
	}
	out, ok := s.appendArray(nil, 0)
	return string(out), ok && s.text == ""
}

func (s *scanner) appendArray(dst []byte, depth int) (_ []byte, ok bool) {
	const mostDimensions = 6
	if depth == mostDimensions || !s.skip('{') {
		return nil, false
	}
	dst = append(dst, '[')
	s.skipSpaces()
	for first := true; !s.skip('}'); first = false {
		if !first {
			if !s.skip(',') {
				return nil, false
			}
			dst = append(dst, ',')
		}
		s.skipSpaces()
		if strings.HasPrefix(s.text, "{") {
			dst, ok = s.appendArray(dst, depth+1)
		} else {
			dst, ok = s.appendElement(dst)
		}
		if !ok {
			return nil, false
		}
		s.skipSpaces()
	}
	return append(dst, ']'), true
}

func (s *scanner) appendElement(dst []byte) (_ []byte, ok bool) {
	if !s.skip('"') {
		end := max(strings.IndexAny(s.text, `{},"\`), 0)
		bare := strings.TrimRight(s.text[:end], " ")
		s.text = s.text[end:]
		switch {
		case strings.EqualFold(bare, "null"):
			return append(dst, "null"...), true
		case bare != "" && (isDigit(bare[0]) || bare[0] == '-') && json.Valid([]byte(bare)):
			return append(dst, bare...), true // a number, whose decimal mark is a point
		}
		return batch.AppendJSONString(dst, bare), bare != ""
	}
	var element []byte
	for !s.skip('"') {
		s.skip('\\')
		if s.text == "" {
			return nil, false
		}
		element, s.text = append(element, s.text[0]), s.text[1:]
	}
	return batch.AppendJSONString(dst, string(element)), true
}
