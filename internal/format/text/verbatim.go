package text

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// PathsBelow returns the rest of each path that starts with a name.
func PathsBelow(paths [][]string, name string) (below [][]string) {
	for _, path := range paths {
		if len(path) > 0 && strings.EqualFold(path[0], name) {
			below = append(below, path[1:])
		}
	}
	return below
}

func hasEmptyPath(paths [][]string) bool {
	return slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 })
}

// keepVerbatim returns an inferred type with text for the primitives at these paths.
func keepVerbatim(inferred arrow.DataType, paths [][]string) arrow.DataType {
	if record, ok := inferred.(*arrow.StructType); ok {
		fields := record.Fields()
		for i, field := range fields {
			fields[i].Type = keepVerbatim(field.Type, PathsBelow(paths, field.Name))
		}
		return arrow.StructOf(fields...)
	}
	if hasEmptyPath(paths) && !arrow.IsNested(inferred.ID()) {
		return arrow.BinaryTypes.String
	}
	return inferred
}
