package value

import "unicode/utf8"

// CutText shortens a lower or an upper bound to valid UTF-8 of at most so many characters. It reports whether there is
// such a bound.
func CutText(text string, length int, isUpper bool) (string, bool) {
	end := 0
	for ; length > 0 && end < len(text); length-- {
		c, size := utf8.DecodeRuneInString(text[end:])
		if c == utf8.RuneError && size == 1 {
			break
		}
		end += size
	}
	if end == len(text) || !isUpper {
		return text[:end], true
	}
	for end > 0 {
		last, size := utf8.DecodeLastRuneInString(text[:end])
		end -= size
		if utf8.ValidRune(last + 1) {
			return text[:end] + string(last+1), true
		}
	}
	return "", false
}

// CutBytes is CutText for binary values.
func CutBytes(data string, length int, isUpper bool) (string, bool) {
	if len(data) <= length || !isUpper {
		return data[:min(len(data), length)], true
	}
	for end := length - 1; end >= 0; end-- {
		if data[end] < 0xff {
			return data[:end] + string([]byte{data[end] + 1}), true
		}
	}
	return "", false
}
