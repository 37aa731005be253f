package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	numberToken
	textToken
	symbolToken
)

type token struct {
	Span
	kind tokenKind
	text string
	// suffix is the type that Spark's 1L or 1.5D gives a number.
	suffix string
}

type lexer struct {
	text  string
	spark bool
	at    int
}

func (l *lexer) fail(at Span, format string, args ...any) { Fail(l.text, at, format, args...) }

func (l *lexer) emit(kind tokenKind, length int) token {
	from := l.at
	l.at += length
	return token{Span: Span{from, l.at}, kind: kind, text: l.text[from:l.at]}
}

// next returns the next token. After a name, a dot is a separator and digits start a name, as in source.3d.
func (l *lexer) next(previous token) token {
	l.skipSpace()
	rest := l.text[l.at:]
	afterName := (previous.kind == wordToken || previous.kind == quotedToken) && previous.To == l.at
	afterDot := previous.kind == symbolToken && previous.text == "."
	switch {
	case rest == "":
		return l.emit(endToken, 0)
	case rest[0] == '\'' || rest[0] == '"' && l.spark:
		return l.quoted(textToken)
	case rest[0] == '"' || rest[0] == '`':
		return l.quoted(quotedToken)
	case !afterDot && digits(rest) > 0, !afterName && rest[0] == '.' && digits(rest[1:]) > 0:
		return l.number()
	case wordLength(rest) > 0:
		return l.emit(wordToken, wordLength(rest))
	}
	for _, symbol := range [...]string{"<=>", "<=", ">=", "<>", "!=", "==", "||", "::"} {
		if strings.HasPrefix(rest, symbol) {
			return l.emit(symbolToken, len(symbol))
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	return l.emit(symbolToken, size)
}

func (l *lexer) skipSpace() {
	for {
		rest := strings.TrimLeftFunc(l.text[l.at:], unicode.IsSpace)
		l.at = len(l.text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--") && !l.spark:
			// As a comment, it would turn a column named p--q into the column p.
			l.fail(Span{l.at, l.at + 2}, "comments are not supported; put a name that holds -- in double quotes")
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*") && l.spark:
			_, rest, _ = strings.Cut(rest[2:], "*/")
		default:
			return
		}
		l.at = len(l.text) - len(rest)
	}
}

func digits(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }

func wordLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
	}))
}

func numberLength(text string) int {
	n := digits(text)
	if strings.HasPrefix(text[n:], ".") {
		n += 1 + digits(text[n+1:])
	}
	if n+1 < len(text) && text[n]|0x20 == 'e' {
		exponent := n + 1
		if text[exponent] == '+' || text[exponent] == '-' {
			exponent++
		}
		if count := digits(text[exponent:]); count > 0 {
			return exponent + count
		}
	}
	return n
}

func (l *lexer) number() token {
	rest := l.text[l.at:]
	n := numberLength(rest)
	tail := wordLength(rest[n:])
	if tail == 0 {
		return l.emit(numberToken, n)
	}
	if suffix := suffixType(rest[n : n+tail]); l.spark && suffix != "" {
		number := l.emit(numberToken, n+tail)
		number.text, number.suffix = rest[:n], suffix
		return number
	}
	if wordLength(rest) != n+tail {
		l.fail(Span{l.at, l.at + n + tail}, "this is neither a number nor a name")
	}
	return l.emit(wordToken, n+tail)
}

func suffixType(suffix string) string {
	return map[string]string{
		"y": "tinyint", "s": "smallint", "l": "bigint", "f": "float", "d": "double", "bd": "decimal",
	}[strings.ToLower(suffix)]
}

// quoted reads up to the closing quote; a doubled quote stands for itself.
func (l *lexer) quoted(kind tokenKind) token {
	rest := l.text[l.at:]
	quote := rest[0]
	var text []byte
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '\\' && l.spark && kind == textToken && i+1 < len(rest):
			unescaped, length := unescape(rest[i+1:])
			text = append(text, unescaped...)
			i += length
		case c != quote:
			text = append(text, c)
		case i+1 < len(rest) && rest[i+1] == quote:
			text = append(text, c)
			i++
		default:
			found := l.emit(kind, i+1)
			found.text = string(text)
			return found
		}
	}
	l.fail(Span{l.at, len(l.text)}, "the closing %c is missing", quote)
	return token{}
}

// unescape reads what follows a backslash in Spark's text, and returns its meaning and its length.
func unescape(rest string) (string, int) {
	code := func(from, to, base int) (rune, bool) {
		if to > len(rest) {
			return 0, false
		}
		n, err := strconv.ParseUint(rest[from:to], base, 31)
		return rune(n), err == nil
	}
	if r, ok := code(1, 5, 16); ok && rest[0] == 'u' {
		if low, ok := code(7, 11, 16); ok && utf16.IsSurrogate(r) && rest[5:7] == `\u` {
			return string(utf16.DecodeRune(r, low)), 11
		}
		return string(r), 5
	}
	if r, ok := code(1, 9, 16); ok && rest[0] == 'U' {
		return string(r), 9
	}
	if r, ok := code(0, 3, 8); ok && r < utf8.RuneSelf {
		return string(r), 3
	}
	if i := strings.IndexByte("0bnrtZ", rest[0]); i >= 0 {
		return "\x00\b\n\r\t\x1a"[i : i+1], 1
	}
	if rest[0] == '%' || rest[0] == '_' { // kept for like
		return `\` + rest[:1], 1
	}
	return rest[:1], 1
}
