package table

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
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// Settings is what the table's properties say, with the defaults filled in.
type Settings struct {
	// Key is in logical names; nil if the table has none.
	Key         []string
	PartitionBy []string
	// DeletionVectors is the write mode.
	DeletionVectors bool
	ChangeFeed      bool
	AppendOnly      bool
	Compression     string
	TargetFileSize  int64
}

// The settings of a table that names none.
const (
	DefaultCompression    = "snappy"
	DefaultTargetFileSize = 128 << 20
)

const (
	writeModeProperty   = "mergeinsert.writeMode"
	compressionProperty = "mergeinsert.compression"
	codecProperty       = "delta.parquet.compression.codec"
	fileSizeProperty    = "delta.targetFileSize"

	rewriteMode = "rewrite"
	vectorsMode = "deletion-vectors"
)

// SettingsOf reads the settings of a table. A property that cannot be read has its default. A table that allows
// deletion vectors uses them, unless its write mode says otherwise.
func SettingsOf(protocol delta.Protocol, metadata delta.Metadata, columns *schema.Schema) Settings {
	properties := metadata.Configuration
	compression, err := ParseCompression(cmp.Or(properties[compressionProperty], properties[codecProperty]))
	if err != nil {
		compression = DefaultCompression
	}
	return Settings{
		Key:             parseKey(properties[delta.PropertyKey], columns),
		PartitionBy:     metadata.PartitionColumns,
		DeletionVectors: allowsVectors(protocol, metadata) && properties[writeModeProperty] != rewriteMode,
		ChangeFeed:      metadata.Enabled(delta.PropertyChangeDataFeed) && protocol.Has(delta.FeatureChangeDataFeed),
		AppendOnly:      metadata.Enabled(delta.PropertyAppendOnly),
		Compression:     compression,
		TargetFileSize:  parseFileSize(properties[fileSizeProperty]),
	}
}

// ParseCompression returns our name for a codec; empty is the default.
func ParseCompression(name string) (string, error) {
	known := []string{"snappy", "zstd", "gzip", "lz4", "none"}
	switch lower := strings.ToLower(name); {
	case lower == "":
		return DefaultCompression, nil
	case lower == "uncompressed":
		return "none", nil
	case lower == "lz4_raw":
		return "lz4", nil
	case slices.Contains(known, lower):
		return lower, nil
	}
	return "", errs.Usage.Errorf("--compression %q is not known; %s", name, names.Hint(known, name))
}

func allowsVectors(protocol delta.Protocol, metadata delta.Metadata) bool {
	return protocol.Has(delta.FeatureDeletionVectors) && metadata.Enabled(delta.PropertyDeletionVectors)
}

// parseFileSize reads bytes, or a size as Spark writes it, where "100mb" is 100 MiB.
func parseFileSize(text string) int64 {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b")
	if text != "" && strings.Contains("kmgt", text[len(text)-1:]) {
		text += "i"
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || int64(size) <= 0 {
		return DefaultTargetFileSize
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

// properties returns the properties of a table with what differs from its old settings written in.
func (s Settings) properties(old Settings, before map[string]string, columns *schema.Schema) (map[string]string, error) {
	properties := map[string]string{}
	maps.Copy(properties, before)
	if !slices.Equal(s.Key, old.Key) {
		key, err := FindFlatColumns(columns, s.Key, "--on")
		if err != nil {
			return nil, err
		}
		delete(properties, delta.PropertyKey)
		if len(key) > 0 {
			text, _ := json.Marshal(batch.Pick(names.Of(columns.Physical().Fields()), key)) // strings always marshal
			properties[delta.PropertyKey] = string(text)
		}
	}
	if s.DeletionVectors != old.DeletionVectors {
		properties[writeModeProperty] = rewriteMode
		if s.DeletionVectors {
			properties[writeModeProperty], properties[delta.PropertyDeletionVectors] = vectorsMode, "true"
		}
	}
	if s.ChangeFeed != old.ChangeFeed {
		properties[delta.PropertyChangeDataFeed] = strconv.FormatBool(s.ChangeFeed)
	}
	if s.AppendOnly != old.AppendOnly {
		properties[delta.PropertyAppendOnly] = strconv.FormatBool(s.AppendOnly)
	}
	compression, err := ParseCompression(s.Compression)
	if err != nil {
		return nil, err
	}
	if compression != old.Compression {
		properties[compressionProperty] = compression
	}
	if s.TargetFileSize < 0 {
		return nil, errs.Usage.Errorf("--target-file-size must be more than 0")
	}
	if size := cmp.Or(s.TargetFileSize, DefaultTargetFileSize); size != old.TargetFileSize {
		properties[fileSizeProperty] = strconv.FormatInt(size, 10)
	}
	return properties, nil
}
