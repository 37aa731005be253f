package changelog

import (
	"bytes"
	"math/bits"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// guesses is the ways in which the values of a column were read, where an envelope without its schema leaves that
// open. A connector writes a column in one way, so two ways mean that one of them is wrong.
type guesses struct{ made atomic.Uint32 }

const (
	asBase64 = 1 << iota
	asDigits
	// inUnit, shifted left by an arrow.TimeUnit, is the guess of that unit.
	inUnit
)

func (g *guesses) add(guess uint32) {
	if g.made.Load()&guess == 0 {
		g.made.Or(guess)
	}
}

func (g *guesses) check(column string) error {
	made, doubt := g.made.Load(), "timestamps seem to be in different units"
	if bits.OnesCount32(made) < 2 {
		return nil
	}
	if made < inUnit {
		doubt = "decimals seem to be base64 in some events and digits in others"
	}
	return errs.Location{Column: column}.Wrap(errs.Data.Errorf("its %s; have Debezium write the schema with "+
		"value.converter.schemas.enable=true, or apply the events of each setting on their own", doubt))
}

// encodingFor returns how Debezium writes a column that must get some type, when the envelope has no schema.
func (debezium) encodingFor(wanted arrow.DataType, doubts *guesses) *encoding {
	return &encoding{arrow.BinaryTypes.String, spellerFor(wanted, doubts)}
}

func spellerFor(wanted arrow.DataType, doubts *guesses) speller {
	switch wanted := wanted.(type) {
	case arrow.DecimalType:
		return guessedDecimalSpeller(int(wanted.GetScale()), doubts)
	case *arrow.Date32Type, *arrow.Date64Type:
		return spellDays
	case *arrow.TimestampType:
		return guessedTimestampSpeller(wanted.Unit, doubts)
	case *arrow.Time32Type:
		return timeSpeller(arrow.Millisecond)
	case *arrow.Time64Type:
		return timeSpeller(arrow.Microsecond)
	case *arrow.BinaryType, *arrow.LargeBinaryType, *arrow.BinaryViewType:
		return spellBase64
	case *arrow.MapType, *arrow.StructType:
		return spellPlain
	case arrow.ListLikeType:
		return listSpeller(spellerFor(wanted.Elem(), doubts))
	}
	return spellUntyped
}

// guessedDecimalSpeller tells the default base64 from the digits of decimal.handling.mode=string. Text such as 1234
// is both, and is taken for digits only if the scale leaves no point to write.
func guessedDecimalSpeller(scale int, doubts *guesses) speller {
	spellEncoded := decimalSpeller(scale)
	return func(dst, raw []byte) ([]byte, error) {
		if raw[0] != '"' {
			return spellUntyped(dst, raw)
		}
		written := text.Unquoted(raw)
		isInteger := len(bytes.Trim(written, "0123456789")) == 0
		if len(written)%4 != 0 || bytes.ContainsAny(written, ".-") || isInteger && scale == 0 {
			doubts.add(asDigits)
			return append(dst, written...), nil
		}
		doubts.add(asBase64)
		return spellEncoded(dst, raw)
	}
}

// guessedTimestampSpeller tells the unit of a timestamp by its size, as Debezium chooses the unit by the precision of
// the database's column. Where both are plausible, the unit that the table remembers decides.
func guessedTimestampSpeller(remembered arrow.TimeUnit, doubts *guesses) speller {
	const (
		year2200   = 7_258_118_400_000 // in milliseconds, like the others
		year9999   = 253_370_764_800_000
		year10_000 = 253_402_300_800_000
	)
	return countSpeller(func(dst []byte, n int64) []byte {
		unit := arrow.Microsecond
		switch size := max(n, -n); {
		case n == 0 || isInfinite(n, infiniteTimestamp):
			return appendTimestamp(dst, n, unit)
		case size >= 1000*year10_000:
			unit = arrow.Nanosecond
		case size < year2200, size < year10_000 && (n >= year9999 || remembered == arrow.Millisecond):
			unit = arrow.Millisecond
		}
		doubts.add(inUnit << unit)
		return appendTimestamp(dst, n, unit)
	})
}
