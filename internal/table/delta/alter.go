package delta

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

const (
	featureTypeWidening  = "typeWidening"
	propertyTypeWidening = "delta.enableTypeWidening"
	commentKey           = "comment"
)

func (definition) Widens(from, to arrow.DataType) bool { return widens(from, to) }

func (d definition) Lacks(difference schema.Difference) (features []string) {
	if len(difference.Renamed)+len(difference.Dropped) > 0 && d.Schema.Mapping() == schema.MappingNone {
		features = append(features, FeatureColumnMapping)
	}
	supported := d.Protocol.Has(featureTypeWidening) || d.Protocol.Has(featureTypeWidening+"-preview")
	if len(difference.Retyped) > 0 && (!supported || !d.Metadata.Enabled(propertyTypeWidening)) {
		features = append(features, featureTypeWidening)
	}
	return features
}

func (d definition) Altered(a table.Alteration) (_ table.Definition, err error) {
	next := d
	next.Metadata.PartitionColumns, next.Metadata.Configuration = a.PartitionBy, d.alteredProperties(a)
	if err := d.recordInMembers(a); err != nil {
		return table.Definition{}, err
	}
	if d.Schema.Mapping() != schema.MappingNone {
		next.Metadata = mapMembers(next.Metadata, a.Columns, func(string) string { return "col-" + uuid.NewString() })
	}
	next, err = next.withColumns(a.Columns)
	if err != nil {
		return table.Definition{}, err
	}
	next.Metadata.clustering = d.alteredClustering(a.Columns, next.Schema)
	if len(a.PartitionBy) > 0 && d.Protocol.Has("clustering") {
		return table.Definition{}, errs.Usage.Errorf("--partition-by: the dataset is clustered, and so cannot " +
			"be partitioned")
	}
	settings := next.settings()
	settings.Key = a.Key
	next.Metadata.Configuration, err = next.propertiesWith(settings)
	if err != nil {
		return table.Definition{}, err
	}
	if err := d.checkKeepsReaders(next.Metadata); err != nil {
		return table.Definition{}, err
	}
	if hasNotNull(a.Columns) && !hasNotNull(d.Schema.Root()) { // Spark counts NOT NULL among the invariants
		next.Protocol = next.Protocol.With("invariants")
	}
	if next.Schema.Equal(d.Schema) {
		next.Metadata.SchemaString = d.Metadata.SchemaString // another writer may spell it differently
	}
	return next.upgraded()
}

// checkKeepsReaders refuses metadata that needs a feature of readers which the protocol lacks.
func (d definition) checkKeepsReaders(metadata Metadata) error {
	needed, err := NeededFeatures(metadata)
	for _, name := range needed {
		if f, _ := findFeature(name); f.reader > 1 && !d.Protocol.Has(name) {
			return errs.Unsupported.Errorf("the new columns need the table feature %s, which shuts out some "+
				"readers%s; choose other types, or first run: mergeinsert set %s --enable %[1]s",
				name, needsOfReaders(name), d.location)
		}
	}
	return err
}

// withColumns goes through the text of the schema, so that the result is what a reader of the log will have.
func (d definition) withColumns(root *schema.Type) (_ definition, err error) {
	d.Metadata.SchemaString = SchemaString(schema.New(root, d.Metadata.mapping()))
	d.Schema, err = ParseSchema(d.Metadata.SchemaString, d.Metadata.mapping())
	return d, err
}

func hasNotNull(root *schema.Type) (found bool) {
	eachMember(root, func(member *schema.Member) { found = found || !member.Nullable })
	return found
}

func eachMember(root *schema.Type, visit func(*schema.Member)) {
	root.Walk(func(t *schema.Type) {
		for i := range t.Members {
			visit(&t.Members[i])
		}
	})
}

// alteredProperties returns the properties with the new constraints and statistics columns.
func (d definition) alteredProperties(a table.Alteration) map[string]string {
	properties := map[string]string{}
	for name, text := range d.Metadata.Configuration {
		if !strings.HasPrefix(strings.ToLower(name), constraintPrefix) {
			properties[name] = text
		}
	}
	for name, condition := range a.Constraints {
		properties[constraintPrefix+name] = condition
	}
	if list := properties[propertyStatsColumns]; list != "" {
		var kept []string
		changed := false
		for _, path := range parseColumnList(list) {
			followed := schema.Follow(d.Schema.Root(), a.Columns, path)
			changed = changed || !slices.Equal(followed, path)
			if followed != nil {
				kept = append(kept, quotedPath(followed))
			}
		}
		if kept == nil {
			delete(properties, propertyStatsColumns)
		} else if changed {
			properties[propertyStatsColumns] = strings.Join(kept, ",")
		}
	}
	return properties
}

// quotedPath writes one entry for parseColumnList.
func quotedPath(path []string) string {
	quoted := make([]string, len(path))
	for i, name := range path {
		quoted[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

func (d definition) alteredClustering(draft *schema.Type, altered *schema.Schema) (clustering [][]string) {
	for _, path := range d.Metadata.clustering {
		at := slices.IndexFunc(d.Schema.Fields(), func(field schema.Field) bool {
			return slices.EqualFunc(field.PhysicalPath, path, strings.EqualFold)
		})
		if at < 0 {
			continue
		}
		if field, ok := altered.Field(schema.Follow(d.Schema.Root(), draft, d.Schema.Fields()[at].Path)); ok {
			clustering = append(clustering, field.PhysicalPath)
		}
	}
	return clustering
}

// recordInMembers brings the metadata of each member in line with its traits and its type.
func (d definition) recordInMembers(a table.Alteration) error {
	eachMember(a.Columns, func(member *schema.Member) {
		metadata := map[string]any{}
		maps.Copy(metadata, member.Metadata)
		invariant := ""
		if member.Invariant != "" {
			rule := map[string]any{"expression": map[string]string{"expression": member.Invariant}}
			text, _ := json.Marshal(rule) // strings always marshal
			invariant = string(text)
		}
		for key, text := range map[string]string{
			commentKey: member.Comment, defaultKey: member.Default, generatedKey: member.Generated,
			invariantKey: invariant, declaredKey: member.Declared,
		} {
			if text != "" {
				metadata[key] = text
			} else if metadata[key] != "" {
				delete(metadata, key)
			}
		}
		if a.Rewritten {
			delete(metadata, typeChangesKey)
		}
		member.Metadata = metadata
	})
	for _, change := range schema.Compare(d.Schema.Root(), a.Columns).Retyped {
		metadata := change.Member.Metadata
		if metadata[identityKey] != nil {
			return errs.Usage.Errorf("--type: %q is an identity column, whose type is fixed", change.Path)
		}
		delete(metadata, charKey)
		if a.Rewritten {
			continue
		}
		entry := map[string]any{"fromType": typeName(change.From), "toType": typeName(change.To)}
		if len(change.Inside) > 0 {
			entry["fieldPath"] = strings.Join(change.Inside, ".")
		}
		earlier, _ := metadata[typeChangesKey].([]any)
		metadata[typeChangesKey] = append(slices.Clip(earlier), entry)
	}
	return nil
}

// mapMembers gives an id and a physical name to each member that has none, and notes the highest id.
func mapMembers(metadata Metadata, root *schema.Type, physicalName func(name string) string) Metadata {
	last := metadata.number(PropertyMaxColumnID, 0)
	eachMember(root, func(member *schema.Member) { last = max(last, member.ID) })
	eachMember(root, func(member *schema.Member) {
		if member.PhysicalName == "" {
			last++
			member.ID, member.PhysicalName = last, physicalName(member.Name)
		}
	})
	return metadata.WithProperty(PropertyMaxColumnID, strconv.FormatInt(last, 10))
}

// withColumnMapping maps columns by name. Each keeps its name as its physical one, so no file needs to change.
func (d definition) withColumnMapping() (definition, error) {
	if d.Schema.Mapping() != schema.MappingNone {
		return d, nil
	}
	columns := d.Schema.Draft()
	d.Metadata = mapMembers(d.Metadata, columns, func(name string) string { return name }).
		WithProperty(propertyMappingMode, string(schema.MappingName))
	return d.withColumns(columns)
}
