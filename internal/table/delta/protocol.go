package delta

import (
	"cmp"
	"slices"
	"strings"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// The table features that callers name.
const (
	FeatureAppendOnly        = "appendOnly"
	FeatureChangeDataFeed    = "changeDataFeed"
	FeatureColumnMapping     = "columnMapping"
	FeatureDeletionVectors   = "deletionVectors"
	FeatureInCommitTimestamp = "inCommitTimestamp"
	FeatureTimestampNtz      = "timestampNtz"
	FeatureV2Checkpoint      = "v2Checkpoint"
	FeatureVariant           = "variantType"
)

// From these versions on, a protocol lists its features by name.
const (
	namingReader = 3
	namingWriter = 7
)

// feature is a table feature, with the lowest versions that have it.
type feature struct {
	name           string
	reader, writer int
}

// knownFeatures are those that do not block by being listed. For Iceberg compatibility that holds only while the
// table does not use it.
var knownFeatures = [...]feature{
	{FeatureAppendOnly, 1, 2},
	{"invariants", 1, 2},
	{"checkConstraints", 1, 3},
	{FeatureChangeDataFeed, 1, 4},
	{"generatedColumns", 1, 4},
	{FeatureColumnMapping, 2, 5},
	{"identityColumns", 1, 6},
	{"allowColumnDefaults", 1, namingWriter},
	{featureCheckpointProtection, 1, namingWriter},
	{featureRowTracking, 1, namingWriter},
	{"clustering", 1, namingWriter},
	{"domainMetadata", 1, namingWriter},
	{FeatureInCommitTimestamp, 1, namingWriter},
	{"icebergCompatV1", 1, namingWriter},
	{"icebergCompatV2", 1, namingWriter},
	{FeatureDeletionVectors, namingReader, namingWriter},
	{FeatureTimestampNtz, namingReader, namingWriter},
	{FeatureV2Checkpoint, namingReader, namingWriter},
	{"typeWidening", namingReader, namingWriter},
	{"typeWidening-preview", namingReader, namingWriter},
	{"vacuumProtocolCheck", namingReader, namingWriter},
	{FeatureVariant, namingReader, namingWriter},
	{"variantType-preview", namingReader, namingWriter},
	{"variantShredding", namingReader, namingWriter},
	{"variantShredding-preview", namingReader, namingWriter},
}

func findFeature(name string) (feature, bool) {
	for _, known := range knownFeatures {
		if known.name == name {
			return known, true
		}
	}
	return feature{name, 1, namingWriter}, false
}

// Protocol is the protocol action.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// Has reports whether the protocol supports a feature, by name or through its legacy version.
func (p Protocol) Has(name string) bool {
	if name == FeatureVariant && p.Has(name+"-preview") {
		return true
	}
	f, _ := findFeature(name)
	readers := p.MinReaderVersion >= f.reader
	if p.MinReaderVersion >= namingReader && f.reader > 1 {
		readers = slices.Contains(p.ReaderFeatures, name)
	}
	if p.MinWriterVersion >= namingWriter {
		return readers && slices.Contains(p.WriterFeatures, name)
	}
	return readers && p.MinWriterVersion >= f.writer
}

// Features returns all that the protocol supports, by name or through its legacy version.
func (p Protocol) Features() []string {
	if p.MinWriterVersion >= namingWriter {
		return slices.Clone(p.WriterFeatures)
	}
	var implied []string
	for _, f := range knownFeatures {
		if p.Has(f.name) {
			implied = append(implied, f.name)
		}
	}
	return implied
}

// With returns the lowest protocol that has these features too. The zero Protocol stands for no table yet.
func (p Protocol) With(features ...string) Protocol {
	if p.MinWriterVersion > 0 && !slices.ContainsFunc(features, func(name string) bool { return !p.Has(name) }) {
		return p
	}
	next := Protocol{MinReaderVersion: max(p.MinReaderVersion, 1), MinWriterVersion: max(p.MinWriterVersion, 2)}
	all := p.Features()
	for _, name := range features {
		f, _ := findFeature(name)
		next.MinReaderVersion = max(next.MinReaderVersion, f.reader)
		next.MinWriterVersion = max(next.MinWriterVersion, f.writer)
		if !slices.Contains(all, name) && !p.Has(name) {
			all = append(all, name)
		}
	}
	if next.MinWriterVersion >= namingWriter {
		next.WriterFeatures = all
	}
	if next.MinReaderVersion >= namingReader {
		next.ReaderFeatures = []string{}
		for _, name := range all {
			if f, _ := findFeature(name); f.reader > 1 || slices.Contains(p.ReaderFeatures, name) {
				next.ReaderFeatures = append(next.ReaderFeatures, name)
			}
		}
	}
	return next
}

func (p Protocol) checkReadable() error {
	if p.MinReaderVersion > namingReader {
		return errs.Unsupported.Errorf("the dataset needs Delta reader version %d; the highest supported is %d",
			p.MinReaderVersion, namingReader)
	}
	return refuseUnknown(p.ReaderFeatures, "reading")
}

func refuseUnknown(features []string, work string) error {
	var unknown []string
	for _, name := range features {
		if _, known := findFeature(name); !known {
			unknown = append(unknown, name)
		}
	}
	if unknown == nil {
		return nil
	}
	return unsupportedFeature(work, strings.Join(unknown, ", "))
}

func unsupportedFeature(work, name string) error {
	return errs.Unsupported.Errorf("%s this dataset needs the table feature %s, which is not supported", work, name)
}

// checkKnown refuses a protocol that we do not fully know. Any of its features may name files, or forbid a commit.
func (d definition) checkKnown() error {
	if version := d.Protocol.MinWriterVersion; version > namingWriter {
		return errs.Unsupported.Errorf("writing this dataset needs Delta writer version %d; "+
			"the highest supported is %d", version, namingWriter)
	}
	return refuseUnknown(d.Protocol.WriterFeatures, "writing")
}

// checkMaintainable refuses a table whose files or metadata we may not change.
func (d definition) checkMaintainable() error {
	for _, version := range []string{"V1", "V2"} {
		if d.Metadata.Enabled("delta.enableIcebergCompat" + version) {
			return unsupportedFeature("writing", "icebergCompat"+version)
		}
	}
	return d.checkKnown()
}

// checkWritable refuses, by name, a writer feature that we lack or that the table describes wrongly.
func (d definition) checkWritable() error {
	_, identityErr := d.identities()
	_, trackingErr := d.rowTracking()
	return cmp.Or(d.checkMaintainable(), identityErr, trackingErr)
}

// NeededFeatures returns the features that a table with this metadata must have.
func NeededFeatures(metadata Metadata) ([]string, error) {
	columns, err := ParseSchema(metadata.SchemaString, metadata.mapping())
	if err != nil {
		return nil, err
	}
	var needed []string
	need := func(name string, used bool) {
		if used && !slices.Contains(needed, name) {
			needed = append(needed, name)
		}
	}
	need(FeatureAppendOnly, metadata.Enabled(PropertyAppendOnly))
	need(FeatureChangeDataFeed, metadata.Enabled(PropertyChangeDataFeed))
	need(FeatureColumnMapping, metadata.mapping() != schema.MappingNone)
	need(FeatureDeletionVectors, metadata.Enabled(PropertyDeletionVectors))
	need(FeatureInCommitTimestamp, metadata.Enabled(PropertyInCommitTimestamps))
	need(FeatureTimestampNtz, columns.Uses(timestampNtz))
	need(FeatureVariant, columns.Uses(value.Variant()))
	need(FeatureV2Checkpoint, metadata.Configuration[PropertyCheckpointPolicy] == "v2")
	for name := range metadata.Configuration {
		need("checkConstraints", strings.HasPrefix(name, "delta.constraints."))
	}
	for _, field := range columns.Fields() {
		need("invariants", field.Invariant != "")
		need("generatedColumns", field.Generated != "")
		need("allowColumnDefaults", field.Default != "")
		need("identityColumns", field.Identity)
	}
	return needed, nil
}

func (p Protocol) equal(other Protocol) bool {
	return p.MinReaderVersion == other.MinReaderVersion && p.MinWriterVersion == other.MinWriterVersion &&
		slices.Equal(p.ReaderFeatures, other.ReaderFeatures) && slices.Equal(p.WriterFeatures, other.WriterFeatures)
}
