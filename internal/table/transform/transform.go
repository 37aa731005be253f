// Package transform derives partition values from the values of a column, as Iceberg's specification defines it.
// Types and values are those of data files (see schema.Field.InFile), so a time of day is microseconds.
package transform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Kind is the name of a transform. One that is not listed here tells nothing of a file's rows, and cannot be written.
type Kind string

// The transforms that are known.
const (
	Identity Kind = "identity"
	Bucket   Kind = "bucket"
	Truncate Kind = "truncate"
	Year     Kind = "year"
	Month    Kind = "month"
	Day      Kind = "day"
	Hour     Kind = "hour"
	Void     Kind = "void"
)

var kinds = []Kind{Identity, Bucket, Truncate, Year, Month, Day, Hour, Void}

func (k Kind) hasWidth() bool { return k == Bucket || k == Truncate }

// Transform is a kind with its argument.
type Transform struct {
	Kind Kind
	// Width is the number of buckets, or the width to truncate to.
	Width int32
}

// Parse reads a transform as String spells it. Any other text becomes the kind of one that is not known.
func Parse(text string) Transform {
	name, argument, bracketed := strings.Cut(strings.ToLower(text), "[")
	digits, closed := strings.CutSuffix(argument, "]")
	width, err := strconv.ParseInt(digits, 10, 32)
	switch kind := Kind(name); {
	case kind.hasWidth() && closed && err == nil && width > 0:
		return Transform{kind, int32(width)}
	case !kind.hasWidth() && !bracketed && slices.Contains(kinds, kind):
		return Transform{Kind: kind}
	}
	return Transform{Kind: Kind(text)}
}

// String returns a text such as "day" or "bucket[16]".
func (t Transform) String() string {
	if t.Width > 0 {
		return fmt.Sprintf("%s[%d]", t.Kind, t.Width)
	}
	return string(t.Kind)
}

// Result returns the type of the partition values of a column, or nil if the transform does not apply to its type
// or is not known.
func (t Transform) Result(source arrow.DataType) arrow.DataType {
	result := arrow.PrimitiveTypes.Int32
	var applies bool
	switch id := source.ID(); t.Kind {
	case Identity:
		result, applies = source, !arrow.IsNested(id)
	case Void:
		applies = true
		if !arrow.IsNested(id) {
			result = source
		}
	case Bucket:
		applies = t.Width > 0 && !arrow.IsNested(id) && !arrow.IsFloating(id) && id != arrow.BOOL && id != arrow.NULL
	case Truncate:
		result = source
		applies = t.Width > 0 && (arrow.IsInteger(id) || arrow.IsDecimal(id) || arrow.IsBinaryLike(id))
	case Year, Month:
		applies = id == arrow.DATE32 || id == arrow.TIMESTAMP
	case Day:
		result, applies = arrow.FixedWidthTypes.Date32, id == arrow.DATE32 || id == arrow.TIMESTAMP
	case Hour:
		applies = id == arrow.TIMESTAMP
	}
	if !applies {
		return nil
	}
	return result
}

// KeepsOrder reports whether the transform applies to a type, and never gives a greater value a smaller result.
func (t Transform) KeepsOrder(source arrow.DataType) bool {
	return t.Kind != Bucket && t.Kind != Void && t.Result(source) != nil
}
