package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
)

// draft returns a copy whose metadata may be changed, and whose properties may be written to.
func (d definition) draft() definition {
	d.meta = new(*d.meta)
	d.meta.Properties = maps.Clone(d.meta.Properties)
	return d
}

// finish goes through the metadata of a draft, so that the result is what a reader of the table will have.
func (d definition) finish() (table.Definition, error) {
	d, err := d.log.define(d.meta)
	if err != nil {
		return table.Definition{}, err
	}
	return d.describe(), d.checkTypes()
}

func (m *metadata) upgrade(formatVersion int) {
	m.FormatVersion = max(m.FormatVersion, formatVersion)
	if m.UUID == "" {
		m.UUID = uuid.NewString()
	}
	if m.FormatVersion >= 3 && m.NextRowID == nil {
		m.NextRowID = new(int64(0))
	}
}

// WithLastIdentity changes nothing, as Iceberg has no identity columns.
func (d definition) WithLastIdentity(int, int64) table.Definition { return d.describe() }

func (d definition) Extended(stored *arrow.Schema, declared []arrow.DataType) (table.Definition, error) {
	columns, _, err := d.columns.Extend(stored, declared, d.meta.LastColumnID)
	if err != nil {
		return table.Definition{}, err
	}
	next := d.draft()
	next.meta.setColumns(columns, d.withDefaults(columns), d.meta.currentSchema().Identifiers)
	return next.finish()
}

// withDefaults returns the fields of changed columns, with the defaults that they have now.
func (d definition) withDefaults(columns *schema.Schema) []schemaField {
	old := map[int64]*schemaField{}
	eachField(d.meta.currentSchema().Fields, func(field *schemaField) { old[field.ID] = field })
	fields := fieldsOf(columns.Root()).Fields
	eachField(fields, func(field *schemaField) {
		before := old[field.ID]
		if before == nil {
			return
		}
		field.InitialDefault, field.WriteDefault = before.InitialDefault, before.WriteDefault
		if before.Type.Name == "date" && field.Type.Name == "timestamp" {
			field.InitialDefault, field.WriteDefault = atMidnight(field.InitialDefault), atMidnight(field.WriteDefault)
		}
	})
	return fields
}

func atMidnight(date json.RawMessage) json.RawMessage {
	var text string
	if json.Unmarshal(date, &text) != nil || text == "" {
		return date
	}
	return json.RawMessage(`"` + text + `T00:00:00"`)
}

// setColumns makes the fields of some columns the current schema, under a new id unless the table has had them before.
func (m *metadata) setColumns(columns *schema.Schema, fields []schemaField, identifiers []int64) {
	next := &tableSchema{Type: structType, Identifiers: identifiers, Fields: fields}
	isSame := func(s *tableSchema) bool {
		return slices.Equal(s.Identifiers, identifiers) && sameJSON(s.Fields, fields)
	}
	if current := m.currentSchema(); current != nil && isSame(current) {
		next = current
	} else if i := slices.IndexFunc(m.Schemas, isSame); i >= 0 {
		next = m.Schemas[i]
	} else {
		for _, s := range m.Schemas {
			next.ID = max(next.ID, s.ID+1)
		}
		m.Schemas = append(slices.Clip(m.Schemas), next)
	}
	m.CurrentSchemaID = next.ID
	eachField(fields, func(field *schemaField) { m.LastColumnID = max(m.LastColumnID, field.ID) })
	for _, column := range columns.Root().Members {
		delete(m.Properties, declaredProperty(column.ID))
		if column.Declared != "" && column.Declared != impliedDeclaration(column.Type) {
			m.Properties[declaredProperty(column.ID)] = column.Declared
		}
	}
	if mapping, _ := m.nameMapping(); mapping != nil { // one that is damaged stopped the load
		text, _ := json.Marshal(mapping.covering(fields)) // strings and numbers always marshal
		if updated, _ := json.Marshal(mapping); string(updated) != string(text) {
			m.Properties[nameMappingProperty] = string(text)
		}
	}
	m.keepOrderValid()
}

// covering returns the mapping with the present names of these fields, for files that other engines import later. A
// name stays with the field that has had it, as the files that were imported so far mean that one.
func (mapping nameMapping) covering(fields []schemaField) nameMapping {
	mapping = slices.Clone(mapping)
	for _, field := range fields {
		at := slices.IndexFunc(mapping, func(entry mappedField) bool { return sameID(entry.ID, &field.ID) })
		if at < 0 {
			at, mapping = len(mapping), append(mapping, mappedField{ID: &field.ID, Names: []string{}})
		}
		hasName := func(entry mappedField) bool { return slices.Contains(entry.Names, field.Name) }
		if !slices.ContainsFunc(mapping, hasName) {
			mapping[at].Names = append(slices.Clip(mapping[at].Names), field.Name)
		}
		mapping[at].Fields = mapping[at].Fields.covering(field.Type.Fields)
	}
	return mapping
}

// keepOrderValid leaves the table unsorted if a column of its sort order is gone. Other engines could not load it.
func (m *metadata) keepOrderValid() {
	for _, order := range m.Orders {
		for _, field := range order.Fields {
			if order.ID == m.DefaultOrderID && field.SourceID != 0 && m.currentSchema().field(field.SourceID) == nil {
				m.DefaultOrderID = 0
			}
		}
	}
	if m.DefaultOrderID == 0 && !slices.ContainsFunc(m.Orders, func(order sortOrder) bool { return order.ID == 0 }) {
		m.Orders = append(slices.Clip(m.Orders), sortOrder{Fields: []sortField{}})
	}
}

// setSpec makes a spec the default one. A field keeps the id that it had in an earlier spec.
func (m *metadata) setSpec(wanted table.PartitionSpec) {
	next := partitionSpec{Fields: []partitionField{}}
	var earlier []partitionField
	for _, spec := range m.Specs {
		next.ID, earlier = max(next.ID, spec.ID+1), append(earlier, spec.Fields...)
	}
	for _, field := range wanted {
		added := partitionField{Name: field.Name, Transform: field.Transform.String(), SourceID: field.Source}
		at := slices.IndexFunc(earlier, func(old partitionField) bool {
			return old.SourceID == field.Source && transform.Parse(old.Transform) == field.Transform
		})
		if at >= 0 {
			added.FieldID = earlier[at].FieldID
		} else {
			m.LastPartitionID++
			added.FieldID = m.LastPartitionID
		}
		added.Name = m.freePartitionName(added, slices.Concat(earlier, next.Fields))
		next.Fields = append(next.Fields, added)
	}
	if i := slices.IndexFunc(m.Specs, func(s partitionSpec) bool { return sameJSON(s.Fields, next.Fields) }); i >= 0 {
		next = m.Specs[i]
	} else {
		m.Specs = append(slices.Clip(m.Specs), next)
	}
	m.DefaultSpecID = next.ID
}

// freePartitionName numbers a name that another field has in any spec. Other engines make one struct of the fields of
// all specs, and fail if a name is in it twice.
func (m *metadata) freePartitionName(field partitionField, others []partitionField) string {
	name := field.Name
	isOfOther := func(other partitionField) bool { return other.Name == name && other.FieldID != field.FieldID }
	isOfColumn := func(column schemaField) bool { return column.Name == name && column.ID != field.SourceID }
	columns := m.currentSchema().Fields
	for n := 2; slices.ContainsFunc(others, isOfOther) || slices.ContainsFunc(columns, isOfColumn); n++ {
		name = fmt.Sprintf("%s_%d", field.Name, n)
	}
	return name
}

// Restored takes the schema, and the partitioning and the key as far as the present ones do not fit it.
func (d definition) Restored(described table.Definition) (table.Definition, error) {
	old, next := definitionOf(described), d.draft()
	m, restored := next.meta, old.meta.currentSchema()
	m.setColumns(old.columns, restored.Fields, restored.Identifiers)
	fits := func(spec partitionSpec) bool {
		return !slices.ContainsFunc(spec.Fields, func(field partitionField) bool {
			return restored.field(field.SourceID) == nil
		})
	}
	if spec, kept := m.spec(old.meta.DefaultSpecID); kept && fits(spec) {
		m.DefaultSpecID = spec.ID
	} else if !fits(m.defaultSpec()) {
		m.setSpec(nil)
	}
	if slices.ContainsFunc(m.keyIDs(), func(id int64) bool { return restored.field(id) == nil }) {
		m.Properties[keyProperty] = cmp.Or(old.meta.Properties[keyProperty], "[]")
	}
	return next.finish()
}
