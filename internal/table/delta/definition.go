package delta

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

const constraintPrefix = "delta.constraints."

// definition is the protocol and the metadata of a table. It is the table.Editor and the table.FileFormat.
type definition struct {
	Protocol Protocol
	Metadata Metadata
	// Schema is the one that the metadata holds.
	Schema *schema.Schema
	// location is for messages.
	location string
}

// definitionOf undoes describe. The zero table.Definition gives the zero definition.
func definitionOf(described table.Definition) definition {
	d, _ := described.Editor.(definition)
	return d
}

// describe returns the definition in the words of no format.
func (d definition) describe() table.Definition {
	described := table.Definition{
		ID: d.Metadata.ID, Schema: d.Schema, Settings: d.settings(), Constraints: map[string]string{},
		AllowsDeletes: allowsVectors(d.Protocol, d.Metadata), Retention: d.Metadata.FileRetention(),
		Refuses:    table.Refusals{Vacuum: d.checkKnown(), Upkeep: d.checkMaintainable(), Writes: d.checkWritable()},
		Properties: d.Metadata.Configuration, Protocol: table.Protocol(d.Protocol),
		Clustering: d.clusteringFields(), Editor: d, FileFormat: d,
	}
	// The errors of these two are in Refuses.Writes.
	described.Identities, _ = d.identities()
	described.RowTracking, _ = d.rowTracking()
	for property, text := range d.Metadata.Configuration {
		if strings.HasPrefix(strings.ToLower(property), constraintPrefix) {
			described.Constraints[property[len(constraintPrefix):]] = text
		}
	}
	if described.Settings.AppendOnly {
		described.Refuses.Removals = errs.Data.Errorf("%s is append-only (%s=true), so its rows cannot be updated or "+
			"deleted; only inserts are allowed", d.location, PropertyAppendOnly)
	}
	if features := d.Protocol.ReaderFeatures; len(features) > 0 {
		described.ReaderWarning = fmt.Sprintf("the dataset needs Delta reader version %d, with %s; "+
			"older readers cannot open it", d.Protocol.MinReaderVersion, strings.Join(features, " and "))
	}
	return described
}

// upgraded describes the definition with the lowest protocol that has what its metadata needs.
func (d definition) upgraded() (table.Definition, error) {
	needed, err := NeededFeatures(d.Metadata)
	d.Protocol = d.Protocol.With(needed...)
	return d.describe(), err
}

func (d definition) WithSettings(settings table.Settings) (_ table.Definition, err error) {
	d.Metadata.Configuration, err = d.propertiesWith(settings)
	if err != nil {
		return table.Definition{}, err
	}
	return d.upgraded()
}

func (d definition) WithFeatures(written []string) (_ table.Definition, err error) {
	features := make([]string, len(written))
	for i, name := range written {
		features[i], d.Metadata, err = Enable(d.Metadata, name)
		if err != nil {
			return table.Definition{}, err
		}
	}
	if slices.Contains(features, FeatureColumnMapping) {
		d, err = d.withColumnMapping()
		if err != nil {
			return table.Definition{}, err
		}
	}
	d.Protocol = d.Protocol.With(features...)
	return d.describe(), nil
}

func (d definition) Extended(stored *arrow.Schema, declared []arrow.DataType) (table.Definition, error) {
	columns, lastID, err := d.Schema.Extend(stored, declared, d.Metadata.number(PropertyMaxColumnID, 0))
	if err != nil {
		return table.Definition{}, err
	}
	next := d
	next.Schema, next.Metadata.SchemaString = columns, SchemaString(columns)
	if columns.Mapping() != schema.MappingNone {
		next.Metadata = next.Metadata.WithProperty(PropertyMaxColumnID, strconv.FormatInt(lastID, 10))
	}
	return next.describe(), d.checkNoUpgrade(next.Metadata)
}

// checkNoUpgrade refuses metadata that newly needs a feature which the protocol lacks.
func (d definition) checkNoUpgrade(metadata Metadata) error {
	before, err := NeededFeatures(d.Metadata)
	if err != nil {
		return err
	}
	after, err := NeededFeatures(metadata)
	for _, feature := range after {
		if !d.Protocol.Has(feature) && !slices.Contains(before, feature) {
			return errs.Unsupported.Errorf("the new columns need the table feature %s, and a merge never upgrades the "+
				"protocol; first run: mergeinsert set %s --enable %s", feature, d.location, feature)
		}
	}
	return err
}

func (d definition) Restored(described table.Definition) (table.Definition, error) {
	old, next := definitionOf(described).withMarksOf(d), d
	next.Metadata, next.Schema = d.restoredMetadata(old), old.Schema
	next.Protocol = d.Protocol.With(old.Protocol.ReaderFeatures...) // only one that was dropped since can be missing
	if next.Metadata.equal(d.Metadata) && next.Protocol.ShutsOut(d.Protocol) == "" {
		return d.describe(), nil
	}
	return next.upgraded()
}

func (d definition) Equal(described table.Definition) bool {
	other := definitionOf(described)
	return d.Protocol.equal(other.Protocol) && d.Metadata.equal(other.Metadata)
}

func (d definition) ShutsOut(before table.Definition) string {
	return d.Protocol.ShutsOut(definitionOf(before).Protocol.With())
}
