package delta

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table/schema"
)

// clusteringFields returns the clustering columns by which rows can be ordered.
func (d definition) clusteringFields() (fields []schema.Field) {
	if len(d.Metadata.PartitionColumns) > 0 { // the protocol forbids having both
		return nil
	}
	for _, path := range d.Metadata.clustering {
		for _, field := range d.Schema.Fields() {
			isOrdered := !arrow.IsNested(field.Type.ID()) && field.Type.ID() != arrow.NULL
			if isOrdered && slices.EqualFunc(field.PhysicalPath, path, strings.EqualFold) {
				fields = append(fields, field)
			}
		}
	}
	return fields
}
