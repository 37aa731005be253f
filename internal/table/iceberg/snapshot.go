package iceberg

import (
	"encoding/json"
	"time"

	"github.com/parquet-go/jsonlite"
)

// snapshot is one entry in the metadata's list of snapshots.
type snapshot struct {
	ID           int64  `json:"snapshot-id"`
	ParentID     *int64 `json:"parent-snapshot-id,omitempty"`
	Sequence     int64  `json:"sequence-number"`
	Timestamp    int64  `json:"timestamp-ms"`
	ManifestList string `json:"manifest-list"`
	// Manifests stands in for the list in some tables of format version 1.
	Manifests []string `json:"-"`
	SchemaID  *int64   `json:"schema-id,omitempty"`
	// FirstRowID and AddedRows are set from format version 3 on.
	FirstRowID *int64 `json:"first-row-id,omitempty"`
	AddedRows  *int64 `json:"added-rows,omitempty"`
	KeyID      string `json:"-"`

	// text is the entry as it was read or sealed.
	text string
}

func parseSnapshot(entry *jsonlite.Value) *snapshot {
	return &snapshot{
		ID: numberIn(entry, "snapshot-id"), ParentID: optionalNumberIn(entry, "parent-snapshot-id"),
		Sequence: numberIn(entry, "sequence-number"), Timestamp: numberIn(entry, "timestamp-ms"),
		ManifestList: textIn(entry, "manifest-list"), SchemaID: optionalNumberIn(entry, "schema-id"),
		Manifests:  listOf(fieldIn(entry, "manifests", jsonlite.Array), (*jsonlite.Value).String),
		FirstRowID: optionalNumberIn(entry, "first-row-id"), AddedRows: optionalNumberIn(entry, "added-rows"),
		KeyID: textIn(entry, "key-id"), text: entry.JSON(),
	}
}

// seal gives a new snapshot its summary, after which it must not change.
func (s *snapshot) seal(summary map[string]string) {
	text, _ := json.Marshal(struct { // strings and numbers always marshal
		*snapshot
		Summary map[string]string `json:"summary"`
	}{s, summary})
	s.text = string(text)
}

// summary is parsed on each call, as few snapshots are asked for it. A nil snapshot has none.
func (s *snapshot) summary() map[string]string {
	summary := map[string]string{}
	if s == nil {
		return summary
	}
	entry, _ := jsonlite.Parse(s.text) // it was parsed before
	if fields := fieldIn(entry, "summary", jsonlite.Object); fields != nil {
		for key, field := range fields.Object {
			summary[key] = field.String()
		}
	}
	return summary
}

func (s *snapshot) time() time.Time { return time.UnixMilli(s.Timestamp).UTC() }
