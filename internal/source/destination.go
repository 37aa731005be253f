package source

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
)

// Destination says that a column of the source, or a field of one, is only passed on to a column of some type.
type Destination struct {
	Path []string
	// Type is a logical type. Forced says that --column-type named it.
	Type   arrow.DataType
	Forced bool
}

// mapPaths returns the paths that go to maps. Their keys are data, and may be too many to infer a struct from.
func mapPaths(destinations []Destination) (paths [][]string) {
	for _, d := range destinations {
		if cast.Holds(d.Type, arrow.MAP) && !cast.Holds(d.Type, arrow.STRUCT) {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

// readFor returns the type that was inferred for text, with that of its destination wherever the way through the
// inferred type could give another value than a plain column does.
func (c *boundColumn) readFor(destinations []Destination, inferred arrow.DataType) arrow.DataType {
	for _, d := range destinations {
		own := cast.FieldOf(inferred, d.Path[1:]...)
		if strings.EqualFold(d.Path[0], c.name) && own != nil && isDetour(own, cast.Carrier(d.Type)) {
			inferred = withFieldType(inferred, d.Path[1:], cast.Narrowed(d.Type, own))
			c.options.RoundFloats = c.options.RoundFloats || d.Forced
		}
	}
	return inferred
}

// isDetour reports whether text could change, or fail, by being read as one type and then cast to another. Where it
// could not, the cast waits for the rows that need it.
func isDetour(inferred, to arrow.DataType) bool {
	switch id := to.ID(); {
	case inferred.ID() == arrow.NULL:
		return false
	case arrow.IsNested(id):
		return true
	case inferred.ID() == arrow.STRING:
		return false
	case inferred.ID() == arrow.FLOAT64 && (id == arrow.FLOAT32 || id == arrow.DECIMAL128):
		return true
	}
	return arrow.IsBinaryLike(to.ID()) || cast.Check(inferred, to) != nil
}

func withFieldType(whole arrow.DataType, path []string, part arrow.DataType) arrow.DataType {
	if len(path) == 0 {
		return part
	}
	fields := whole.(*arrow.StructType).Fields()
	field := &fields[names.Find(names.Of(fields), path[0])]
	field.Type = withFieldType(field.Type, path[1:], part)
	return arrow.StructOf(fields...)
}
