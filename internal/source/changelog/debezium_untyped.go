package changelog

import (
	"bytes"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// guesses is the ways in which the values of a column were read, where an envelope without its schema leaves that
// open. A connector writes a column in one way, so two ways mean that one of them is wrong.
type guesses struct {
	made atomic.Uint32
	// givenUnit is that of --time-unit, or nil.
	givenUnit *arrow.TimeUnit
	// readings is set once a number has no certain unit.
	readings atomic.Pointer[string]
}

const (
	asBase64 = 1 << iota
	asDigits
)

func (g *guesses) add(guess uint32) {
	if g.made.Load()&guess == 0 {
		g.made.Or(guess)
	}
}

func (g *guesses) check(column string) error {
	if readings := g.readings.Load(); readings != nil {
		return errs.Location{Column: column}.Wrap(errs.Data.Errorf("the log has no schema to give the unit, and %s; "+
			"say which with --time-unit %s", *readings, names.List([]string{column + "=UNIT"})))
	}
	if g.made.Load() != asBase64|asDigits {
		return nil
	}
	return errs.Location{Column: column}.Wrap(errs.Data.Errorf("its decimals seem to be base64 in some events and " +
		"digits in others; have Debezium write the schema with value.converter.schemas.enable=true, or apply the " +
		"events of each setting on their own"))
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
		return unitSpeller(wanted.Unit, years1To9999, timestampSpeller, doubts)
	case *arrow.Time32Type:
		return unitSpeller(wanted.Unit, oneDay, timeSpeller, doubts)
	case *arrow.Time64Type:
		return unitSpeller(wanted.Unit, oneDay, timeSpeller, doubts)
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
