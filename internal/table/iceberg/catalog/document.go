package catalog

import (
	"encoding/json"
	"maps"
	"slices"

	"mergeinsert/pkg/errs"
)

const (
	mainBranch = "main"
	noSnapshot = -1
)

// document is as much of a table's metadata as a commit compares. The zero value stands for no table.
type document struct {
	UUID            string `json:"table-uuid"`
	FormatVersion   int    `json:"format-version"`
	Location        string
	LastColumnID    int64 `json:"last-column-id"`
	LastPartitionID int64 `json:"last-partition-id"`
	SchemaID        int64 `json:"current-schema-id"`
	SpecID          int64 `json:"default-spec-id"`
	OrderID         int64 `json:"default-sort-order-id"`
	Properties      Properties
	Refs            map[string]ref
	CurrentSnapshot *int64 `json:"current-snapshot-id"`

	Schemas             byID
	Specs               byID `json:"partition-specs"`
	Orders              byID `json:"sort-orders"`
	Snapshots           byID
	Statistics          byID
	PartitionStatistics byID `json:"partition-statistics"`
}

// ref is a branch or a tag.
type ref struct {
	SnapshotID     int64  `json:"snapshot-id"`
	Type           string `json:"type"`
	MaxRefAge      int64  `json:"max-ref-age-ms"`
	MaxSnapshotAge int64  `json:"max-snapshot-age-ms"`
	MinSnapshots   int64  `json:"min-snapshots-to-keep"`
}

// byID is a list of the metadata, by the ids of its entries.
type byID map[int64]json.RawMessage

func (b *byID) UnmarshalJSON(text []byte) error {
	var entries []json.RawMessage
	if err := json.Unmarshal(text, &entries); err != nil {
		return err
	}
	*b = make(byID, len(entries))
	for _, entry := range entries {
		var ids struct {
			Snapshot *int64 `json:"snapshot-id"`
			Spec     *int64 `json:"spec-id"`
			Order    *int64 `json:"order-id"`
			Schema   int64  `json:"schema-id"` // which a snapshot has too
		}
		if err := json.Unmarshal(entry, &ids); err != nil {
			return err
		}
		id := ids.Schema
		for _, own := range []*int64{ids.Snapshot, ids.Spec, ids.Order} {
			if own != nil {
				id = *own
			}
		}
		(*b)[id] = entry
	}
	return nil
}

// without returns, in rising order, the ids that another list lacks.
func (b byID) without(other byID) []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b)), func(id int64) bool { return other[id] != nil })
}

func parseDocument(text []byte) (*document, error) {
	d := &document{}
	if err := json.Unmarshal(text, d); err != nil {
		return nil, errs.Data.Errorf("the table's metadata is malformed: %w", err)
	}
	if _, named := d.Refs[mainBranch]; !named && d.CurrentSnapshot != nil && *d.CurrentSnapshot != noSnapshot {
		if d.Refs == nil {
			d.Refs = map[string]ref{}
		}
		d.Refs[mainBranch] = ref{SnapshotID: *d.CurrentSnapshot, Type: "branch"}
	}
	return d, nil
}

func (d *document) exists() bool { return d.FormatVersion != 0 }

// main returns the current snapshot.
func (d *document) main() int64 {
	if branch, ok := d.Refs[mainBranch]; ok {
		return branch.SnapshotID
	}
	return noSnapshot
}

// fate is what the present state of a table says of a commit that was sent.
type fate int

const (
	// untraceable is a commit of which the table would show no sign by now.
	untraceable fate = iota
	landed
	// open is a commit that has not landed, but still could.
	open
	// overtaken is a commit that has not landed, and now cannot.
	overtaken
)

// fateOf judges the commit from before to after.
func fateOf(before, after, now *document) fate {
	added := after.Snapshots.without(before.Snapshots)
	rivals := now.Snapshots.without(before.Snapshots)
	hasParent := func(parent int64) bool {
		return slices.ContainsFunc(rivals, func(id int64) bool { return now.parentOf(id) == parent })
	}
	switch {
	case len(added) > 0 && (now.Snapshots[added[0]] != nil || hasParent(added[0])):
		return landed
	case len(added) == 0 && now.UUID == after.UUID && len(updatesBetween(now, after)) == 0:
		return landed
	case slices.Equal(requirementsOf(before, after, before), requirementsOf(before, after, now)):
		return open
	case now.UUID != after.UUID:
		return overtaken
	// Snapshots expire from the oldest on, so while the one that was read is there, ours would be too.
	case len(added) > 0 && (now.Snapshots[before.main()] != nil || hasParent(before.main()) || len(rivals) == 0):
		return overtaken
	}
	return untraceable
}

func (d *document) parentOf(id int64) int64 {
	snapshot := struct {
		Parent int64 `json:"parent-snapshot-id"`
	}{noSnapshot}
	_ = json.Unmarshal(d.Snapshots[id], &snapshot) // it was parsed once already
	return snapshot.Parent
}
