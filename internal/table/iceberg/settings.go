package iceberg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Iceberg's own properties.
const (
	mergeModeProperty         = "write.merge.mode"
	codecProperty             = "write.parquet.compression-codec"
	fileSizeProperty          = "write.target-file-size-bytes"
	dataPathProperty          = "write.data.path"
	metadataPathProperty      = "write.metadata.path"
	previousVersionsProperty  = "write.metadata.previous-versions-max"
	deleteAfterCommitProperty = "write.metadata.delete-after-commit.enabled"
	snapshotAgeProperty       = "history.expire.max-snapshot-age-ms"
	minSnapshotsProperty      = "history.expire.min-snapshots-to-keep"
	nameMappingProperty       = "schema.name-mapping.default"
	encryptionProperty        = "encryption.key-id"
	gcProperty                = "gc.enabled"

	copyOnWrite, mergeOnRead = "copy-on-write", "merge-on-read"

	defaultPreviousVersions = 100
	defaultSnapshotAge      = 5 * 24 * time.Hour
)

const (
	// keyProperty is a JSON list of field ids. Identifier fields must not be nullable, so they cannot hold every key.
	keyProperty = "mergeinsert.key"
	// trimProperty lets each commit expire the snapshots that are past the retention.
	trimProperty = "mergeinsert.expire-on-commit"
	// declaredPrefix and the id of a column name the property that has its Member.Declared.
	declaredPrefix = "mergeinsert.arrow-type."
)

// number reads a property, which has its default if it cannot be read.
func (m *metadata) number(property string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(m.Properties[property], 10, 64); err == nil && n >= 0 {
		return n
	}
	return otherwise
}

// retention is for how long the main branch keeps its snapshots.
func (m *metadata) retention() time.Duration {
	age := m.number(snapshotAgeProperty, defaultSnapshotAge.Milliseconds())
	if own := m.Refs[mainBranch].MaxSnapshotAge; own != nil {
		age = *own
	}
	return milliseconds(age)
}

// milliseconds stops at some 146 years, as writers put the largest long for "for ever".
func milliseconds(count int64) time.Duration {
	return time.Duration(min(max(count, 0), math.MaxInt64/2/int64(time.Millisecond))) * time.Millisecond
}

func (d definition) settings() table.Settings {
	m := d.meta
	compression, err := table.ParseCompression(m.Properties[codecProperty])
	if err != nil {
		compression = table.DefaultCompression
	}
	return table.Settings{
		Key:             d.key(),
		PartitionBy:     m.defaultSpec().describe().Terms(d.columns),
		DeletionVectors: m.FormatVersion >= 2 && strings.EqualFold(m.Properties[mergeModeProperty], mergeOnRead),
		Compression:     compression,
		TargetFileSize:  cmp.Or(m.number(fileSizeProperty, 0), table.DefaultTargetFileSize),
	}
}

func (m *metadata) keyIDs() (ids []int64) {
	if json.Unmarshal([]byte(m.Properties[keyProperty]), &ids) != nil {
		return m.currentSchema().Identifiers
	}
	return ids
}

// key keeps a field that is gone, so that a merge can report it.
func (d definition) key() (key []string) {
	for _, id := range d.meta.keyIDs() {
		if field, found := d.columns.FieldByID(id); found {
			key = append(key, strings.Join(field.Path, "."))
		} else {
			key = append(key, fmt.Sprintf("dropped field %d", id))
		}
	}
	return key
}

// setKey writes to the properties of a draft.
func (d definition) setKey(key []string) error {
	if slices.Equal(key, d.key()) {
		return nil
	}
	columns, err := table.FindFlatColumns(d.columns, key, "--on")
	if err != nil {
		return err
	}
	ids := make([]int64, len(columns))
	for i, column := range columns {
		ids[i] = d.columns.Root().Members[column].ID
	}
	text, _ := json.Marshal(ids) // numbers always marshal
	d.meta.Properties[keyProperty] = string(text)
	return nil
}

func (d definition) WithSettings(s table.Settings) (table.Definition, error) {
	old, next := d.settings(), d.draft()
	properties := next.meta.Properties
	if s.ChangeFeed {
		return table.Definition{}, errs.Unsupported.Errorf("--change-feed: an Iceberg table has no change feed; " +
			"with --write-mode deletion-vectors, changes can tell the rows that most versions change")
	}
	if err := next.setKey(s.Key); err != nil {
		return table.Definition{}, err
	}
	if s.DeletionVectors != old.DeletionVectors {
		properties[mergeModeProperty] = copyOnWrite
		if s.DeletionVectors {
			properties[mergeModeProperty] = mergeOnRead
		}
	}
	if s.Compression != old.Compression {
		spellings := map[string]string{"none": "uncompressed", "lz4": "lz4_raw"}
		properties[codecProperty] = cmp.Or(spellings[s.Compression], s.Compression)
	}
	if s.TargetFileSize != old.TargetFileSize {
		properties[fileSizeProperty] = strconv.FormatInt(s.TargetFileSize, 10)
	}
	return next.finish()
}
