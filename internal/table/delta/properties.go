package delta

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

const featurePrefix = "delta.feature."

// property is one that Delta or mergeinsert gives a meaning.
type property struct {
	table.PropertyForm
	// feature, if any, is what a value of "true" turns on.
	feature string
	// refusal, if set, says why a user cannot change the property.
	refusal string
}

func oneOf(words ...string) property { return property{PropertyForm: table.OneOf(words...)} }

func switchOf(feature string) property {
	p := oneOf("true", "false")
	p.feature = feature
	return p
}

func numberFrom(least int64) property { return property{PropertyForm: table.NumberFrom(least, 32)} }

func accepting(description string, accepts func(text string) bool) property {
	return property{PropertyForm: table.PropertyForm{Description: description, Accepts: accepts}}
}

func matching(description, pattern string) property {
	return accepting(description, regexp.MustCompile(pattern).MatchString)
}

func (d definition) knownProperties() map[string]property {
	// Every engine reads this form; delta-rs falls back to its default on any other.
	interval := matching(`an interval such as "interval 7 days"`,
		`^interval \d{1,9} (microsecond|millisecond|second|minute|hour|day|week)s?$`)
	size := matching("a size such as 134217728 or 128mb", `(?i)^[1-9](\d{0,14}|\d{0,5}[kmgt])b?$`)
	columns := accepting("a list of the table's columns, other than partition columns", func(text string) bool {
		return propertyFits(d.Schema, propertyStatsColumns, text) &&
			!slices.ContainsFunc(parseColumnList(text), func(path []string) bool {
				return names.Find(d.Metadata.PartitionColumns, path[0]) >= 0
			})
	})
	plain, internal := switchOf(""), property{refusal: "is kept by the writers of the table"}
	protocol := property{refusal: "follows from the table's features; turn one on with --enable"}
	rowTracking := property{refusal: "needs ids for the present rows; change it with Spark"}
	iceberg := property{refusal: "needs Iceberg metadata, which mergeinsert does not write"}
	return map[string]property{
		PropertyAppendOnly:         switchOf(FeatureAppendOnly),
		PropertyChangeDataFeed:     switchOf(FeatureChangeDataFeed),
		PropertyDeletionVectors:    switchOf(FeatureDeletionVectors),
		PropertyInCommitTimestamps: switchOf(FeatureInCommitTimestamp),
		propertyTypeWidening:       switchOf(featureTypeWidening),

		propertyManifests: plain, propertyStatsAsStruct: plain, "delta.checkpoint.writeStatsAsJson": plain,
		"delta.enableExpiredLogCleanup": plain, "delta.randomizeFilePrefixes": plain, "delta.autoOptimize": plain,
		"delta.autoOptimize.optimizeWrite": plain, "delta.tuneFileSizesForRewrites": plain,

		"delta.logRetentionDuration": interval, "delta.deletedFileRetentionDuration": interval,
		"delta.setTransactionRetentionDuration": interval, "delta.checkpointRetentionDuration": interval,

		"delta.checkpointInterval": numberFrom(1), "delta.randomPrefixLength": numberFrom(1),
		"delta.dataSkippingNumIndexedCols": numberFrom(-1), "delta.dataSkippingStringPrefixLength": numberFrom(1),

		propertyStatsColumns:             columns,
		fileSizeProperty:                 size,
		PropertyCheckpointPolicy:         oneOf("classic", "v2"),
		propertyMappingMode:              oneOf("none", "name", "id"),
		"delta.autoOptimize.autoCompact": oneOf("true", "false", "auto", "legacy"),
		"delta.isolationLevel":           oneOf("Serializable", "WriteSerializable"),
		codecProperty:                    oneOf("snappy", "zstd", "gzip", "lz4", "lz4_raw", "none", "uncompressed"),
		compressionProperty:              oneOf("snappy", "zstd", "gzip", "lz4", "none"),
		writeModeProperty:                {refusal: "is changed with --write-mode"},
		PropertyKey:                      accepting("the key with --on", func(string) bool { return false }),

		PropertyMaxColumnID: internal, propertyTimestampsSince: internal, propertyTimestampsSinceTime: internal,
		"delta.rowTracking.materializedRowIdColumnName":            internal,
		"delta.rowTracking.materializedRowCommitVersionColumnName": internal,

		"delta.requireCheckpointProtectionBeforeVersion": internal,

		"delta.enableRowTracking": rowTracking, "delta.rowTrackingSuspended": rowTracking,

		"delta.minReaderVersion": protocol, "delta.minWriterVersion": protocol,

		"delta.enableIcebergCompatV1": iceberg, "delta.enableIcebergCompatV2": iceberg,
		"delta.universalFormat.enabledFormats": iceberg,
	}
}

// findProperty returns the proper spelling of a name that a user wrote. Outside of the two reserved prefixes, any
// name takes any value.
func (d definition) findProperty(flag, written string) (string, property, error) {
	lower := strings.ToLower(written)
	if strings.HasPrefix(lower, constraintPrefix) {
		return "", property{}, errs.Usage.Errorf("%s: constraints are changed with: mergeinsert alter %s --check "+
			"NAME=EXPR, or --drop-check NAME", flag, d.location)
	}
	known := d.knownProperties()
	list := slices.Sorted(maps.Keys(known))
	_, present := d.Metadata.Configuration[written]
	switch i := names.Find(list, written); {
	case i >= 0 && known[list[i]].refusal != "":
		return "", property{}, errs.Usage.Errorf("%s: %s %s", flag, list[i], known[list[i]].refusal)
	case i >= 0:
		return list[i], known[list[i]], nil
	case strings.TrimSpace(written) == "":
		return "", property{}, errs.Usage.Errorf("%s needs the name of a property", flag)
	case !present && (strings.HasPrefix(lower, "delta.") || strings.HasPrefix(lower, "mergeinsert.")):
		return "", property{}, errs.Usage.Errorf("%s: %q is not a known property; %s", flag, written,
			names.Hint(list, written))
	}
	return written, accepting("any text", func(string) bool { return true }), nil
}

func (d definition) WithProperties(set map[string]string, unset []string) (_ table.Definition, err error) {
	next := d
	for _, written := range unset {
		name, _, err := d.findProperty("--unset", written)
		if err != nil {
			return table.Definition{}, err
		}
		next.Metadata = next.Metadata.without(name)
	}
	for _, written := range slices.Sorted(maps.Keys(set)) {
		if names.Find(unset, written) >= 0 {
			return table.Definition{}, errs.Usage.Errorf("--property and --unset both name %q", written)
		}
		next, err = next.withUserProperty(written, set[written])
		if err != nil {
			return table.Definition{}, err
		}
	}
	if mode := next.Metadata.mapping(); mode != next.Schema.Mapping() {
		return table.Definition{}, errs.Unsupported.Errorf("%s cannot go from %s to %s, since the data files "+
			"depend on it; the only change is from none to name", propertyMappingMode, d.Schema.Mapping(), mode)
	}
	if !next.Metadata.Enabled(PropertyInCommitTimestamps) {
		next.Metadata = next.Metadata.without(propertyTimestampsSince).without(propertyTimestampsSinceTime)
	}
	return next.upgraded()
}

func (d definition) withUserProperty(written, text string) (definition, error) {
	if strings.HasPrefix(strings.ToLower(written), featurePrefix) {
		if !strings.EqualFold(text, "supported") && !strings.EqualFold(text, "enabled") {
			return d, errs.Usage.Errorf("--property %q takes only the value supported", written)
		}
		feature, _, err := Enable(d.Metadata, written[len(featurePrefix):])
		d.Protocol = d.Protocol.With(feature)
		return d, err
	}
	name, p, err := d.findProperty("--property", written)
	if err != nil {
		return d, err
	}
	if !p.Accepts(text) {
		if !p.Accepts(strings.ToLower(text)) {
			return d, errs.Usage.Errorf("--property: %s cannot be %q; give %s", name, text, p.Description)
		}
		text = strings.ToLower(text)
	}
	if name == propertyMappingMode && text == string(schema.MappingName) {
		p.feature = FeatureColumnMapping
	} else if text != "true" {
		p.feature = ""
	}
	if p.feature != "" {
		enabled, err := d.WithFeatures([]string{p.feature})
		if err != nil {
			return d, err
		}
		d = definitionOf(enabled)
	}
	d.Metadata = d.Metadata.WithProperty(name, text)
	return d, nil
}

func (m Metadata) without(property string) Metadata {
	m.Configuration = maps.Clone(m.Configuration)
	delete(m.Configuration, property)
	return m
}
