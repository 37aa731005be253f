package delta

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
)

const (
	writeModeProperty   = "mergeinsert.writeMode"
	compressionProperty = "mergeinsert.compression"
	codecProperty       = "delta.parquet.compression.codec"
	fileSizeProperty    = "delta.targetFileSize"

	rewriteMode = "rewrite"
	vectorsMode = "deletion-vectors"
)

// settings reads the settings of a table. A property that cannot be read has its default. A table that allows
// deletion vectors uses them, unless its write mode says otherwise.
func (d definition) settings() table.Settings {
	protocol, metadata, columns := d.Protocol, d.Metadata, d.Schema
	properties := metadata.Configuration
	compression, err := table.ParseCompression(cmp.Or(properties[compressionProperty], properties[codecProperty]))
	if err != nil {
		compression = table.DefaultCompression
	}
	return table.Settings{
		Key:             parseKey(properties[PropertyKey], columns),
		PartitionBy:     metadata.PartitionColumns,
		DeletionVectors: allowsVectors(protocol, metadata) && properties[writeModeProperty] != rewriteMode,
		ChangeFeed:      metadata.Enabled(PropertyChangeDataFeed) && protocol.Has(FeatureChangeDataFeed),
		AppendOnly:      metadata.Enabled(PropertyAppendOnly),
		Compression:     compression,
		TargetFileSize:  parseFileSize(properties[fileSizeProperty]),
	}
}

func allowsVectors(protocol Protocol, metadata Metadata) bool {
	return protocol.Has(FeatureDeletionVectors) && metadata.Enabled(PropertyDeletionVectors)
}

// parseFileSize reads bytes, or a size as Spark writes it, where "100mb" is 100 MiB.
func parseFileSize(text string) int64 {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b")
	if text != "" && strings.Contains("kmgt", text[len(text)-1:]) {
		text += "i"
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || int64(size) <= 0 {
		return table.DefaultTargetFileSize
	}
	return int64(size)
}

// parseKey reads a JSON list of physical names, which survives odd names and renamed columns. It keeps a name that
// matches no column, so that a merge can report it.
func parseKey(text string, columns *schema.Schema) []string {
	var key []string
	if json.Unmarshal([]byte(text), &key) != nil || len(key) == 0 {
		return nil
	}
	physical := names.Of(columns.Physical().Fields())
	for i, name := range key {
		if column := names.Find(physical, name); column >= 0 {
			key[i] = columns.Arrow().Field(column).Name
		}
	}
	return key
}

// propertiesWith returns the properties of a table with the settings that differ from its own written in.
func (d definition) propertiesWith(s table.Settings) (map[string]string, error) {
	old, columns := d.settings(), d.Schema
	properties := map[string]string{}
	maps.Copy(properties, d.Metadata.Configuration)
	if !slices.Equal(s.Key, old.Key) {
		key, err := table.FindFlatColumns(columns, s.Key, "--on")
		if err != nil {
			return nil, err
		}
		delete(properties, PropertyKey)
		if len(key) > 0 {
			text, _ := json.Marshal(batch.Pick(names.Of(columns.Physical().Fields()), key)) // strings always marshal
			properties[PropertyKey] = string(text)
		}
	}
	if s.DeletionVectors != old.DeletionVectors {
		properties[writeModeProperty] = rewriteMode
		if s.DeletionVectors {
			properties[writeModeProperty], properties[PropertyDeletionVectors] = vectorsMode, "true"
		}
	}
	if s.ChangeFeed != old.ChangeFeed {
		properties[PropertyChangeDataFeed] = strconv.FormatBool(s.ChangeFeed)
	}
	if s.AppendOnly != old.AppendOnly {
		properties[PropertyAppendOnly] = strconv.FormatBool(s.AppendOnly)
	}
	if s.Compression != old.Compression {
		properties[compressionProperty] = s.Compression
	}
	if s.TargetFileSize != old.TargetFileSize {
		properties[fileSizeProperty] = strconv.FormatInt(s.TargetFileSize, 10)
	}
	return properties, nil
}
