// Package iceberg is the table format of Apache Iceberg. It reads format versions 1 to 3, and writes 2 and 3.
package iceberg

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/column/batch"
	"mergeinsert/pkg/errs"
)

const (
	newestFormatVersion = 3
	firstPartitionID    = 1000
	mainBranch          = "main"
	branchType          = "branch"
)

// metadata is one metadata file of a table. It is immutable: a change is made to a copy, which shares what it leaves.
type metadata struct {
	FormatVersion int    `json:"format-version"`
	UUID          string `json:"table-uuid"`
	Location      string `json:"location"`
	LastSequence  int64  `json:"last-sequence-number"`
	LastUpdated   int64  `json:"last-updated-ms"`

	LastColumnID    int64           `json:"last-column-id"`
	CurrentSchemaID int             `json:"current-schema-id"`
	Schemas         []*tableSchema  `json:"schemas"`
	DefaultSpecID   int             `json:"default-spec-id"`
	Specs           []partitionSpec `json:"partition-specs"`
	LastPartitionID int             `json:"last-partition-id"`
	DefaultOrderID  int             `json:"default-sort-order-id"`
	Orders          []sortOrder     `json:"sort-orders"`

	Properties map[string]string `json:"properties"`
	// CurrentID is nil for a table without a snapshot.
	CurrentID           *int64         `json:"current-snapshot-id,omitempty"`
	NextRowID           *int64         `json:"next-row-id,omitempty"`
	Refs                map[string]ref `json:"refs"`
	Statistics          []statistics   `json:"statistics,omitempty"`
	PartitionStatistics []statistics   `json:"partition-statistics,omitempty"`

	// These lists grow with each commit, so they pass by the slow encoding/json.
	Snapshots   []*snapshot     `json:"-"`
	SnapshotLog []snapshotEvent `json:"-"`
	MetadataLog []metadataEvent `json:"-"`
	// unknown has the text of each field that is only passed on.
	unknown map[string]string
}

type partitionSpec struct {
	ID     int              `json:"spec-id"`
	Fields []partitionField `json:"fields"`
}

type partitionField struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	// SourceID is 0 for a transform of several columns, which has SourceIDs.
	SourceID  int64   `json:"source-id,omitempty"`
	SourceIDs []int64 `json:"source-ids,omitempty"`
	FieldID   int     `json:"field-id"`
}

type sortOrder struct {
	ID     int         `json:"order-id"`
	Fields []sortField `json:"fields"`
}

type sortField struct {
	Transform string  `json:"transform"`
	SourceID  int64   `json:"source-id,omitempty"`
	SourceIDs []int64 `json:"source-ids,omitempty"`
	Direction string  `json:"direction"`
	NullOrder string  `json:"null-order"`
}

// ref is a branch or a tag.
type ref struct {
	SnapshotID     int64  `json:"snapshot-id"`
	Type           string `json:"type"`
	MinSnapshots   *int64 `json:"min-snapshots-to-keep,omitempty"`
	MaxSnapshotAge *int64 `json:"max-snapshot-age-ms,omitempty"`
	MaxAge         *int64 `json:"max-ref-age-ms,omitempty"`
}

// statistics is the entry of a file of table or partition statistics.
type statistics struct {
	SnapshotID int64  `json:"snapshot-id"`
	Path       string `json:"statistics-path"`
	text       []byte
}

func (s *statistics) UnmarshalJSON(text []byte) error {
	type plain statistics
	s.text = slices.Clone(text)
	return json.Unmarshal(text, (*plain)(s))
}

func (s statistics) MarshalJSON() ([]byte, error) { return s.text, nil }

// snapshotEvent says when a snapshot became the current one.
type snapshotEvent struct{ time, snapshotID int64 }

// metadataEvent names an earlier metadata file.
type metadataEvent struct {
	time int64
	file string
}

// parseMetadata reads the file at a location, which is for messages. The metadata of version 1 gets the later fields.
// It shares the text, which must not change.
func parseMetadata(text []byte, location string) (*metadata, error) {
	m := &metadata{unknown: map[string]string{}}
	err := m.read(batch.View(text))
	if m.FormatVersion > newestFormatVersion {
		return nil, errs.Unsupported.Errorf("%s has Iceberg format version %d; mergeinsert reads versions 1 to %d",
			location, m.FormatVersion, newestFormatVersion)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, errs.Data.Errorf("the table metadata %s is damaged: %w", location, err)
	}
	return m, nil
}

func (m *metadata) read(text string) error {
	root, err := jsonlite.ParseMaxDepth(text, 2)
	if err != nil {
		return err
	}
	if root.Kind() != jsonlite.Object {
		return fmt.Errorf("it is no JSON object")
	}
	m.FormatVersion = int(numberIn(root, "format-version"))
	known := []byte{'{'}
	for key, field := range root.Object {
		switch key {
		case "snapshots":
			m.Snapshots = listOf(field, parseSnapshot)
		case "snapshot-log":
			m.SnapshotLog = listOf(field, func(event *jsonlite.Value) snapshotEvent {
				return snapshotEvent{numberIn(event, "timestamp-ms"), numberIn(event, "snapshot-id")}
			})
		case "metadata-log":
			m.MetadataLog = listOf(field, func(event *jsonlite.Value) metadataEvent {
				return metadataEvent{numberIn(event, "timestamp-ms"), textIn(event, "metadata-file")}
			})
		case "format-version", "table-uuid", "location", "last-sequence-number", "last-updated-ms", "last-column-id",
			"current-schema-id", "schemas", "default-spec-id", "partition-specs", "last-partition-id",
			"default-sort-order-id", "sort-orders", "properties", "current-snapshot-id", "next-row-id", "refs",
			"statistics", "partition-statistics", "schema", "partition-spec":
			known = append(appendField(known, key, field.JSON()), ',')
		default:
			m.unknown[key] = field.JSON()
		}
	}
	fields := struct {
		*metadata
		OnlySchema *tableSchema     `json:"schema"`
		OnlySpec   []partitionField `json:"partition-spec"`
	}{metadata: m}
	if err := json.Unmarshal(append(known, `"":0}`...), &fields); err != nil {
		return err
	}
	m.fillIn(fields.OnlySchema, fields.OnlySpec)
	return nil
}

// fillIn gives their values to the fields that old writers leave out.
func (m *metadata) fillIn(onlySchema *tableSchema, onlySpec []partitionField) {
	if len(m.Schemas) == 0 && onlySchema != nil {
		m.Schemas, m.CurrentSchemaID = []*tableSchema{onlySchema}, onlySchema.ID
	}
	if len(m.Specs) == 0 {
		m.Specs = []partitionSpec{{Fields: append([]partitionField{}, onlySpec...)}}
	}
	m.LastPartitionID = max(m.LastPartitionID, firstPartitionID-1)
	for _, spec := range m.Specs {
		for i := range spec.Fields {
			if spec.Fields[i].FieldID == 0 {
				spec.Fields[i].FieldID = firstPartitionID + i
			}
			m.LastPartitionID = max(m.LastPartitionID, spec.Fields[i].FieldID)
		}
	}
	if len(m.Orders) == 0 {
		m.Orders = []sortOrder{{Fields: []sortField{}}}
	}
	if m.Properties == nil {
		m.Properties = map[string]string{}
	}
	if m.Refs == nil {
		m.Refs = map[string]ref{}
	}
	if m.CurrentID != nil && *m.CurrentID == -1 {
		m.CurrentID = nil
	}
	if main, named := m.Refs[mainBranch]; named && m.CurrentID == nil {
		m.CurrentID = &main.SnapshotID
	} else if !named && m.CurrentID != nil {
		m.Refs[mainBranch] = ref{SnapshotID: *m.CurrentID, Type: branchType}
	}
}

func (m *metadata) check() error {
	_, hasSpec := m.spec(m.DefaultSpecID)
	switch {
	case m.FormatVersion < 1:
		return fmt.Errorf("it has no format-version")
	case m.Location == "":
		return fmt.Errorf("it has no location")
	case slices.Contains(m.Schemas, nil) || m.schema(m.CurrentSchemaID) == nil:
		return fmt.Errorf("it lacks its current schema, %d", m.CurrentSchemaID)
	case !hasSpec:
		return fmt.Errorf("it lacks its default partition spec, %d", m.DefaultSpecID)
	case m.CurrentID != nil && m.current() == nil:
		return fmt.Errorf("it lacks its current snapshot, %d", *m.CurrentID)
	case m.CurrentID != nil && m.Refs[mainBranch].SnapshotID != *m.CurrentID:
		return fmt.Errorf("its current snapshot is not that of the branch %s", mainBranch)
	case m.FormatVersion >= 3 && m.NextRowID == nil:
		return fmt.Errorf("it has no next-row-id")
	}
	for _, s := range m.Snapshots {
		if s.ManifestList == "" && (s.Manifests == nil || s.Sequence > 0) {
			return fmt.Errorf("snapshot %d has no manifest list", s.ID)
		}
		if s.Sequence < 0 || s.Sequence > m.LastSequence {
			return fmt.Errorf("snapshot %d has the sequence number %d, but the last is %d", s.ID, s.Sequence,
				m.LastSequence)
		}
	}
	return nil
}

// encode returns the text of the file, which is of format version 2 or later.
func (m *metadata) encode() []byte {
	known, _ := json.Marshal(m) // it holds only what JSON was parsed into
	size := len(known) + 72*len(m.SnapshotLog) + (len(m.Location)+128)*len(m.MetadataLog)
	for _, s := range m.Snapshots {
		size += len(s.text) + 1
	}
	text := append(make([]byte, 0, size), known[:len(known)-1]...)
	for _, key := range slices.Sorted(maps.Keys(m.unknown)) {
		text = appendField(append(text, ','), key, m.unknown[key])
	}
	// The long lists come last, so that a search for another field ends before them.
	text = appendList(text, "metadata-log", m.MetadataLog, func(to []byte, event metadataEvent) []byte {
		to = jsonlite.AppendInt(append(to, `{"timestamp-ms":`...), event.time)
		return append(jsonlite.AppendQuote(append(to, `,"metadata-file":`...), event.file), '}')
	})
	text = appendList(text, "snapshots", m.Snapshots, func(to []byte, s *snapshot) []byte {
		return append(to, s.text...)
	})
	text = appendList(text, "snapshot-log", m.SnapshotLog, func(to []byte, event snapshotEvent) []byte {
		to = jsonlite.AppendInt(append(to, `{"timestamp-ms":`...), event.time)
		return append(jsonlite.AppendInt(append(to, `,"snapshot-id":`...), event.snapshotID), '}')
	})
	return append(text, '}')
}

// schema returns the schema with an id, or nil.
func (m *metadata) schema(id int) *tableSchema {
	if i := slices.IndexFunc(m.Schemas, func(s *tableSchema) bool { return s.ID == id }); i >= 0 {
		return m.Schemas[i]
	}
	return nil
}

// schemaJSON returns the current schema, as the header of a manifest has it.
func (m *metadata) schemaJSON() []byte {
	text, _ := json.Marshal(m.schema(m.CurrentSchemaID)) // it holds only what JSON was parsed into
	return text
}

func (m *metadata) spec(id int) (partitionSpec, bool) {
	if i := slices.IndexFunc(m.Specs, func(s partitionSpec) bool { return s.ID == id }); i >= 0 {
		return m.Specs[i], true
	}
	return partitionSpec{}, false
}

// current returns nil for a table without a snapshot.
func (m *metadata) current() *snapshot {
	for _, s := range slices.Backward(m.Snapshots) {
		if m.CurrentID != nil && s.ID == *m.CurrentID {
			return s
		}
	}
	return nil
}
