package delta

import (
	"encoding/json"
	"slices"
	"strings"

	"mergeinsert/internal/table/schema"
)

const clusteringDomain = "delta.clustering"

// restoredMetadata returns the metadata with the schema, partitioning and constraints of an old definition. A setting
// that names a column which the old schema lacks goes back to its old value.
func (d definition) restoredMetadata(old definition) Metadata {
	now, restored := d.Metadata, d.Metadata
	restored.SchemaString, restored.PartitionColumns = old.Metadata.SchemaString, old.Metadata.PartitionColumns
	restored.Configuration = map[string]string{}
	for name, text := range old.Metadata.Configuration {
		reverts := describesRows(name) || !propertyFits(old.Schema, name, now.Configuration[name])
		if reverts && propertyFits(old.Schema, name, text) {
			restored.Configuration[name] = text
		}
	}
	for name, text := range now.Configuration {
		if !describesRows(name) && propertyFits(old.Schema, name, text) {
			restored.Configuration[name] = text
		}
	}
	restored.clustering = nil
	for _, columns := range [][][]string{now.clustering, old.Metadata.clustering} {
		// A table is partitioned or clustered, never both.
		if len(restored.PartitionColumns) == 0 && hasPaths(old.Schema, columns, physicalPath) {
			restored.clustering = columns
			break
		}
	}
	return restored
}

func describesRows(property string) bool {
	return strings.HasPrefix(property, constraintPrefix) || property == propertyMappingMode
}

// propertyFits reports whether a schema has all the columns that a property names.
func propertyFits(columns *schema.Schema, name, text string) bool {
	switch {
	case name == propertyStatsColumns && text != "":
		return hasPaths(columns, parseColumnList(text), logicalPath)
	case name == PropertyKey:
		return hasPaths(columns, slices.Collect(slices.Chunk(textsOf(parseOrNil(text)), 1)), physicalPath)
	}
	return true
}

func logicalPath(field schema.Field) []string  { return field.Path }
func physicalPath(field schema.Field) []string { return field.PhysicalPath }

func hasPaths(columns *schema.Schema, paths [][]string, pathOf func(schema.Field) []string) bool {
	for _, path := range paths {
		isAtPath := func(field schema.Field) bool { return slices.EqualFunc(pathOf(field), path, strings.EqualFold) }
		if !slices.ContainsFunc(columns.Fields(), isAtPath) {
			return false
		}
	}
	return true
}

func (m Metadata) clustersLike(other Metadata) bool {
	return slices.EqualFunc(m.clustering, other.clustering, slices.Equal)
}

// clusteringAction records the clustering columns. An empty list is how Spark records CLUSTER BY NONE.
func (m Metadata) clusteringAction() domain {
	columns := append([][]string{}, m.clustering...)
	setting := map[string]any{"domainName": clusteringDomain, "clusteringColumns": columns}
	text, _ := json.Marshal(setting) // strings always marshal
	return domain{Name: clusteringDomain, Configuration: string(text)}
}
