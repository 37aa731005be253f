package delta

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/errs"
)

// Enable returns the proper name of a feature that a user wrote, and the metadata with the property, if any, that
// puts it to use.
func Enable(metadata Metadata, written string) (feature string, _ Metadata, _ error) {
	switches := map[string][2]string{
		FeatureAppendOnly:        {PropertyAppendOnly, "true"},
		FeatureChangeDataFeed:    {PropertyChangeDataFeed, "true"},
		FeatureDeletionVectors:   {PropertyDeletionVectors, "true"},
		FeatureInCommitTimestamp: {PropertyInCommitTimestamps, "true"},
		FeatureV2Checkpoint:      {PropertyCheckpointPolicy, "v2"},
		featureTypeWidening:      {propertyTypeWidening, "true"},
		FeatureColumnMapping:     {},
		FeatureTimestampNtz:      {},
		FeatureVariant:           {},
		"allowColumnDefaults":    {},
		"checkConstraints":       {},
		"domainMetadata":         {},
		"generatedColumns":       {},
		"invariants":             {},
		"vacuumProtocolCheck":    {},
	}
	offered := slices.Sorted(maps.Keys(switches))
	bare := strings.NewReplacer("-", "", "_", "").Replace(written)
	if i := names.Find(offered, bare); i >= 0 {
		if property := switches[offered[i]]; property[0] != "" {
			metadata = metadata.WithProperty(property[0], property[1])
		}
		return offered[i], metadata, nil
	}
	others := []string{"catalogManaged", "collations"}
	for _, known := range knownFeatures {
		others = append(others, known.name)
	}
	if i := names.Find(others, bare); i >= 0 {
		return "", metadata, errs.Unsupported.Errorf("--enable: the table feature %s cannot be enabled with "+
			"mergeinsert", others[i])
	}
	return "", metadata, errs.Usage.Errorf("--enable %q is not a table feature; %s", written,
		names.Hint(offered, written))
}

// ShutsOut says which programs that could use a table under the protocol before cannot under this one. It is empty
// if there are none.
func (p Protocol) ShutsOut(before Protocol) string {
	var readers, writers []string
	for _, name := range p.Features() {
		if f, _ := findFeature(name); before.Has(name) {
			continue
		} else if f.reader > 1 {
			readers = append(readers, name+needsOfReaders(name))
		} else {
			writers = append(writers, name)
		}
	}
	switch {
	case readers != nil:
		return fmt.Sprintf("the dataset now needs Delta reader version %d, which shuts out readers without %s",
			p.MinReaderVersion, strings.Join(readers, " or "))
	case writers != nil:
		return fmt.Sprintf("the dataset now needs Delta writer version %d, which shuts out writers without %s; "+
			"no reader is affected",
			p.MinWriterVersion, strings.Join(writers, ", "))
	}
	return ""
}

func needsOfReaders(feature string) string {
	switch feature {
	case FeatureDeletionVectors:
		return " (such as Spark with Delta before 2.3, and delta-rs's to_pyarrow_table; " +
			"its QueryBuilder needs version 1.6.6, since older ones can return deleted rows)"
	case FeatureTimestampNtz:
		return " (such as Spark with Delta before 2.4)"
	case FeatureV2Checkpoint:
		return " (such as Spark with Delta before 3.0)"
	case FeatureColumnMapping:
		return " (such as Spark with Delta before 1.2, and Polars and delta-rs's to_pyarrow_table)"
	case featureTypeWidening:
		return " (such as Spark with Delta before 4.0, and delta-rs 1.7)"
	case FeatureVariant:
		return " (such as Spark before 4.0)"
	}
	return ""
}
