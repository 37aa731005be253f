package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

// definition is the table.Editor. Of its metadata it stands for all but the snapshots.
type definition struct {
	meta *metadata
	// columns are those of the current schema, and unwritable is what in them we cannot write, or nil.
	columns    *schema.Schema
	unwritable error
	log        *Log
}

// define reads the definition that metadata holds.
func (l *Log) define(m *metadata) (d definition, err error) {
	if m.Properties[encryptionProperty] != "" {
		return d, errs.Unsupported.Errorf("%s uses Iceberg's encryption (%s), which is not supported",
			l.Store.Location(), encryptionProperty)
	}
	d = definition{meta: m, log: l}
	d.columns, d.unwritable, err = m.readColumns()
	return d, err
}

// definitionOf undoes describe. The zero table.Definition gives the zero definition.
func definitionOf(described table.Definition) definition {
	d, _ := described.Editor.(definition)
	return d
}

func (l *Log) Define(columns *schema.Schema, partitionBy []string) table.Definition {
	m := &metadata{
		Location: locationOf(l.Store), LastUpdated: time.Now().UnixMilli(), LastPartitionID: firstPartitionID - 1,
		Properties: map[string]string{
			codecProperty: table.DefaultCompression, trimProperty: "true",
			// Each metadata file lists every snapshot, and no version needs an old one.
			deleteAfterCommitProperty: "true", previousVersionsProperty: "20",
		},
	}
	m.upgrade(cmp.Or(l.FormatVersion, 2))
	columns, _ = schema.Numbered(columns.Root(), 0)
	m.setColumns(columns, fieldsOf(columns.Root()).Fields, nil)
	spec, _ := table.NewPartitionSpec(columns, partitionBy) // it was checked
	m.setSpec(spec)
	m.fillIn(nil, nil)
	d, err := l.define(m)
	if err != nil {
		d = definition{meta: m, columns: columns, unwritable: err, log: l}
	}
	return d.describe()
}

// FirstMetadata returns the metadata of a new table before its first snapshot.
func FirstMetadata(described table.Definition) ([]byte, error) {
	d := definitionOf(described)
	return d.meta.encode(), d.checkCommittable()
}

// describe returns the definition in the words of no format.
func (d definition) describe() table.Definition {
	m := d.meta
	described := table.Definition{
		ID: m.UUID, Schema: d.columns, Partitioning: m.partitioning(), Constraints: map[string]string{},
		AllowsDeletes: m.FormatVersion >= 2, Retention: m.retention(), Refuses: d.refusals(),
		Properties: withoutMarks(m.Properties), Editor: d, FileFormat: d.fileFormat(), RowTracking: d.rowTracking(),
		Protocol: table.Protocol{MinReaderVersion: m.FormatVersion, MinWriterVersion: m.FormatVersion},
	}
	described.Settings, described.Clustering = d.settings(), d.clustering()
	described.DataFolder, _ = d.dataFolder() // the error is among the refusals
	return described
}

func (m *metadata) partitioning() *table.Partitioning {
	p := &table.Partitioning{Specs: map[int32]table.PartitionSpec{}, Current: int32(m.DefaultSpecID)}
	for _, spec := range m.Specs {
		p.Specs[int32(spec.ID)] = spec.describe()
	}
	return p
}

func (s partitionSpec) describe() table.PartitionSpec {
	spec := make(table.PartitionSpec, len(s.Fields))
	for i, field := range s.Fields {
		spec[i] = table.PartitionField{
			Name: field.Name, Source: field.SourceID, Transform: transform.Parse(field.Transform),
		}
	}
	return spec
}

func (m *metadata) defaultSpec() partitionSpec {
	spec, _ := m.spec(m.DefaultSpecID) // checked on load
	return spec
}

// dataFolder returns where in the store new data files go.
func (d definition) dataFolder() (string, error) {
	property := dataPathProperty
	for _, older := range []string{"write.object-storage.path", "write.folder-storage.path"} {
		if d.meta.Properties[property] == "" {
			property = older
		}
	}
	path := strings.TrimSuffix(d.meta.Properties[property], "/")
	if path == "" {
		return "data/", nil
	}
	const probe = "probe"
	name, err := d.log.Resolve(path + "/" + probe)
	if err != nil {
		return "data/", errs.Unsupported.Errorf("%s keeps its data files outside its location (%s=%s), where "+
			"mergeinsert does not write", d.log.Store.Location(), property, path)
	}
	folder := strings.TrimSuffix(name, probe)
	if top, _, _ := strings.Cut(folder, "/"); top == Folder || top == reserved.Private {
		return "data/", errs.Unsupported.Errorf("%s keeps its data files in %s/ (%s=%s), where mergeinsert does not "+
			"write them", d.log.Store.Location(), top, property, path)
	}
	return folder, nil
}

// typeOf returns the name of a field's type in the current schema, or else in the last that had it, or nothing.
func (d definition) typeOf(fieldID int64) string {
	if field := d.meta.currentSchema().field(fieldID); field != nil {
		return field.Type.Name
	}
	for _, s := range slices.Backward(d.meta.Schemas) {
		if field := s.field(fieldID); field != nil {
			return field.Type.Name
		}
	}
	return ""
}

func (m *metadata) currentSchema() *tableSchema { return m.schema(m.CurrentSchemaID) }

// definesLike reports whether two metadata have the same definition in force.
func (m *metadata) definesLike(other *metadata) bool {
	return m.FormatVersion == other.FormatVersion && m.CurrentSchemaID == other.CurrentSchemaID &&
		m.DefaultSpecID == other.DefaultSpecID && m.DefaultOrderID == other.DefaultOrderID &&
		maps.Equal(withoutMarks(m.Properties), withoutMarks(other.Properties))
}

func (d definition) Equal(other table.Definition) bool {
	return d.meta.definesLike(definitionOf(other).meta)
}

func (d definition) ShutsOut(before table.Definition) string {
	switch was := max(before.Protocol.MinReaderVersion, 1); {
	case d.meta.FormatVersion == was || d.meta.FormatVersion == 2 && before.Editor == nil:
		return ""
	case d.meta.FormatVersion == 2:
		return "the dataset now has Iceberg format version 2, which shuts out programs that know only version 1"
	}
	return fmt.Sprintf("the dataset now has Iceberg format version %d, which shuts out programs that lack it "+
		"(such as Spark with Iceberg before 1.8, and pyiceberg 0.12 as a writer)", d.meta.FormatVersion)
}

func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a) // they hold only what JSON was parsed into
	second, _ := json.Marshal(b)
	return string(first) == string(second)
}
