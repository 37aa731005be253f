// Package cast converts Arrow arrays between types without loss, and parses text into them.
package cast

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// Options settles what a cast cannot tell from the values.
type Options struct {
	TruncateTimestamps bool
	// TimeZone is the zone of times without an offset that go into a zoned column; nil is UTC.
	TimeZone *time.Location
	// DecimalMark is '.' or ','; zero accepts only what cannot be read in two ways.
	DecimalMark byte
	// DateOrder is "dmy" or "mdy"; empty accepts only what cannot be read in two ways.
	DateOrder string
	// EscapedBytes says that \x spells one byte, as DuckDB writes it, and not all that follow.
	EscapedBytes bool
	// From and To are the logical types (see Logical) of the values and of the result; nil says no more than their
	// stored types do.
	From, To arrow.DataType
	// RoundFloats lets a number become the nearest float32, and RoundDecimals lets text become the nearest decimal.
	RoundFloats, RoundDecimals bool
	// Primitive, if set, converts the primitives inside lists, maps and structs in place of this package.
	Primitive func(column arrow.Array, from, to arrow.DataType) (arrow.Array, error)
	// Memory, if set, may hold the values of the result, which then last only until it is used again.
	Memory *Memory
}

// Keeps reports whether To would return any values of a type as they are.
func (o Options) Keeps(from, to arrow.DataType) bool {
	return arrow.TypeEqual(from, to) && !o.narrows()
}

// narrows reports whether the logical type of the result has fewer values, or spellings, than the values may have.
func (o Options) narrows() bool {
	return o.To != nil &&
		(Holds(o.To, arrow.TIME64) || Holds(o.To, arrow.FIXED_SIZE_BINARY) || Holds(o.To, arrow.FIXED_SIZE_LIST)) &&
		!arrow.TypeEqual(o.From, o.To)
}

// inField and inElement return the options for the children of a nested value.
func (o Options) inField(name string) Options {
	o.From, o.To = FieldOf(o.From, name), FieldOf(o.To, name)
	return o
}

func (o Options) inElement() Options {
	o.From, o.To = ElementOf(o.From), ElementOf(o.To)
	return o
}

func is(logical arrow.DataType, id arrow.Type) bool { return logical != nil && logical.ID() == id }

// RowError is a value that cannot be converted. Callers add the file and the column, and turn Row into a row of
// the file. Its kind is errs.Data.
type RowError struct {
	Row    int    // in the array that was passed
	Field  string // the path inside a nested value, or empty
	Value  string // shortened
	Reason string // such as "does not fit int8", with the flag that settles it if there is one
}

// Error names the field, the value and the reason, but not the row.
func (e *RowError) Error() string {
	if e.Field != "" {
		return fmt.Sprintf("field %q: value %q %s", e.Field, e.Value, e.Reason)
	}
	return fmt.Sprintf("value %q %s", e.Value, e.Reason)
}

// Unwrap gives the error its kind.
func (e *RowError) Unwrap() error { return errs.Data.Errorf("%s", e.Reason) }

func rowError(row int, value string, reason error, to arrow.DataType) error {
	e := &RowError{Row: row, Value: batch.Shorten(value), Reason: reason.Error()}
	if errors.Is(reason, parse.ErrNoFit) {
		e.Reason += " " + TypeName(to)
	}
	return e
}

// inParent turns the error of a child array into that of its parent.
func inParent(err error, field string, parentRow func(childRow int) int) error {
	if e, ok := errors.AsType[*RowError](err); ok {
		if parentRow != nil {
			e.Row = parentRow(e.Row)
		}
		if field != "" && e.Field != "" {
			field += "."
		}
		e.Field = field + e.Field
	}
	return err
}

// To converts an array of any Arrow type to a stored type, or returns a *RowError. Struct fields match by name,
// exactly or else ignoring case; those that the array lacks are null and those that the type lacks are dropped.
// Text is parsed, and blank text is null in any type but text and binary. An array that already has the type is
// returned as it is, once its text is known to be UTF-8 and its variants to be whole.
func To(column arrow.Array, to arrow.DataType, options Options) (arrow.Array, error) {
	if arrow.IsNested(to.ID()) || column.DataType().ID() != arrow.STRING {
		options.Memory = nil // it has room for one array
	}
	converted, err := options.convert(column, to, nil)
	if err == nil && options.Keeps(column.DataType(), to) && !value.HoldsVariant(to) {
		return column, nil
	}
	return converted, err
}

// mask is a bitmap of rows; nil has them all.
type mask []byte

func newMask(n int) mask { return make(mask, (n+7)/8) }

func (m mask) has(row int) bool { return m == nil || bitutil.BitIsSet(m, row) }

func (m mask) and(other mask) mask {
	if m == nil {
		return other
	}
	if other == nil {
		return m
	}
	both := make(mask, len(m))
	for i := range both {
		both[i] = m[i] & other[i]
	}
	return both
}

// convert is To for the live rows. The others are hidden, as under a null struct or in the unused part of a
// dictionary: they cannot fail, and come out as anything.
func (o Options) convert(column arrow.Array, to arrow.DataType, live mask) (arrow.Array, error) {
	from := column.DataType()
	if !Holds(to, arrow.STRING) && !value.HoldsVariant(to) && o.Keeps(from, to) {
		return column, nil
	}
	if from.ID() == arrow.NULL || column.Len() == 0 {
		return batch.Nulls(to, column.Len()), nil
	}
	switch column := column.(type) {
	case array.ExtensionArray:
		return o.convert(column.Storage(), to, live)
	case *array.Dictionary:
		return o.fromDictionary(column, to, live)
	case *array.RunEndEncoded:
		return o.fromRuns(column, to, live)
	case array.Union:
		return o.fromUnion(column, to, live)
	}
	valid := live.and(batch.Validity(column))
	switch {
	case value.IsVariant(to):
		return o.toVariant(column, valid)
	case value.IsVariant(from) && to.ID() == arrow.STRING:
		return o.variantToText(column, valid)
	}
	if o.Primitive != nil && !arrow.IsNested(from.ID()) && !arrow.IsNested(to.ID()) {
		visible := batch.Hide(column, func(row int) bool { return !valid.has(row) })
		return o.Primitive(visible, cmp.Or(o.From, from), to)
	}
	if !familyOf(from).castsTo(to) || !entriesMatch(from, to) {
		return onlyNulls(column, to, valid)
	}
	if to.ID() == arrow.FLOAT32 && o.RoundFloats {
		return o.toRoundedFloats(column, valid)
	}
	switch familyOf(from) {
	case familyStruct:
		return o.fromStruct(column.(*array.Struct), to.(*arrow.StructType), valid)
	case familyList, familyMap:
		return o.fromList(column.(array.ListLike), to.(arrow.ListLikeType), valid)
	case familyText, familyBinary:
		return o.fromBytes(column, to, valid)
	case familyDuration, familyInterval, familyTime:
		return o.fromElapsed(column, to, valid)
	}
	if is(o.From, arrow.DURATION) && is(o.To, arrow.TIME64) && from.ID() == arrow.INT64 {
		return formatAll(batch.Retype(column, arrow.FixedWidthTypes.Time64us), valid)
	}
	if to.ID() == arrow.STRING {
		return formatAll(column, valid)
	}
	if familyOf(from).isCalendar() {
		return o.fromTemporal(column, to, valid)
	}
	return fromNumber(column, to, valid)
}

// onlyNulls is the cast between types that have no value in common.
func onlyNulls(column arrow.Array, to arrow.DataType, valid mask) (arrow.Array, error) {
	for row := range column.Len() {
		if valid.has(row) {
			reason := fmt.Errorf("is %s, which cannot be cast to %s", TypeName(column.DataType()), TypeName(to))
			return nil, rowError(row, spell(column, row), reason, to)
		}
	}
	return batch.Nulls(to, column.Len()), nil
}

// fill makes an array of fixed width from a function of the valid rows of a column.
func fill[T arrow.FixedWidthType](
	column arrow.Array, to arrow.DataType, valid mask, at func(row int) (T, error),
) (arrow.Array, error) {
	values := make([]T, column.Len())
	for row := range values {
		if !valid.has(row) {
			continue
		}
		v, err := at(row)
		if err != nil {
			return nil, rowError(row, spell(column, row), err, to)
		}
		values[row] = v
	}
	return assemble(to, len(values), valid, [][]byte{arrow.GetBytes(values)}), nil
}

func fillBools(column arrow.Array, valid mask, at func(row int) (bool, error)) (arrow.Array, error) {
	values, to := newMask(column.Len()), arrow.FixedWidthTypes.Boolean
	for row := range column.Len() {
		if !valid.has(row) {
			continue
		}
		v, err := at(row)
		if err != nil {
			return nil, rowError(row, spell(column, row), err, to)
		}
		bitutil.SetBitTo(values, row, v)
	}
	return assemble(to, column.Len(), valid, [][]byte{values}), nil
}

// fillInts is fill for any integer type of up to 64 bits, dates and times too.
func fillInts(column arrow.Array, to arrow.DataType, valid mask, at func(row int) (int64, error)) (arrow.Array, error) {
	switch to.ID() {
	case arrow.INT8:
		return fill(column, to, valid, narrow[int8](at))
	case arrow.INT16:
		return fill(column, to, valid, narrow[int16](at))
	case arrow.INT32, arrow.DATE32, arrow.TIME32, arrow.DECIMAL32:
		return fill(column, to, valid, narrow[int32](at))
	case arrow.UINT8:
		return fill(column, to, valid, narrow[uint8](at))
	case arrow.UINT16:
		return fill(column, to, valid, narrow[uint16](at))
	case arrow.UINT32:
		return fill(column, to, valid, narrow[uint32](at))
	}
	return fill(column, to, valid, at)
}

func narrow[T int8 | int16 | int32 | uint8 | uint16 | uint32, From any](
	at func(From) (int64, error),
) func(From) (T, error) {
	return func(from From) (T, error) {
		v, err := at(from)
		if err == nil && int64(T(v)) != v {
			err = parse.ErrNoFit
		}
		return T(v), err
	}
}
