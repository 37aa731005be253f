package iceberg

import (
	"slices"

	"mergeinsert/internal/table/schema"
)

// definition is the table.Editor. Of its metadata it stands for all but the snapshots.
type definition struct {
	meta *metadata
	// columns are those of the current schema.
	columns *schema.Schema
	log     *Log
}

// typeOf returns the name of a field's type in the current schema, or else in the last that had it, or nothing.
func (d definition) typeOf(fieldID int64) string {
	if field := d.meta.schema(d.meta.CurrentSchemaID).field(fieldID); field != nil {
		return field.Type.Name
	}
	for _, s := range slices.Backward(d.meta.Schemas) {
		if field := s.field(fieldID); field != nil {
			return field.Type.Name
		}
	}
	return ""
}
