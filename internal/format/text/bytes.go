package text

import (
	"cmp"
	"strings"

	"mergeinsert/internal/column/parse"
)

// byteSpellings is what the values of a binary column show of whether PostgreSQL or DuckDB spelled them.
type byteSpellings struct {
	provesEscapes bool
	// unlikeHex is a value that PostgreSQL would not have written, but a person might.
	unlikeHex bool
	eitherWay Example
}

func (b *byteSpellings) add(value string, at Example) {
	switch parse.SpellingOf(value) {
	case parse.Escaped:
		b.provesEscapes = true
	case parse.Plain:
		b.unlikeHex = true
	case parse.EitherWay:
		b.unlikeHex = b.unlikeHex || strings.ContainsAny(value, "ABCDEF")
		if b.eitherWay.Value == "" {
			b.eitherWay = at.with(value)
		}
	}
}

func (b *byteSpellings) merge(later *byteSpellings) {
	b.provesEscapes, b.unlikeHex = b.provesEscapes || later.provesEscapes, b.unlikeHex || later.unlikeHex
	b.eitherWay = cmp.Or(b.eitherWay, later.eitherWay)
}

// settle reports whether a file escapes each byte, and returns a warning if that stays in doubt.
func (b *byteSpellings) settle() (escapesEach bool, doubt *Reading) {
	if b.provesEscapes || !b.unlikeHex || b.eitherWay.Value == "" {
		return b.provesEscapes, nil
	}
	return false, &Reading{
		Warning: `is read as hex digits, though DuckDB means one byte and then text; export from DuckDB as Parquet`,
		Example: b.eitherWay,
	}
}
