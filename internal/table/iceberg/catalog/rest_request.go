package catalog

import (
	"encoding/json"
	"maps"
	"slices"
)

// commitRequest is the body of a commit.
type commitRequest struct {
	Identifier struct {
		Namespace []string `json:"namespace"`
		Name      string   `json:"name"`
	} `json:"identifier"`
	Requirements []requirement `json:"requirements"`
	Updates      []update      `json:"updates"`
}

// requirement asks that a field of the table, or of one of its refs, has a value.
type requirement struct {
	kind, ref, field string
	value            any
}

func (r requirement) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"type": r.kind}
	if r.ref != "" {
		fields["ref"] = r.ref
	}
	if r.field != "" {
		fields[r.field] = r.value
	}
	return json.Marshal(fields)
}

type update map[string]any

func requestBetween(before, after *document) commitRequest {
	return commitRequest{Requirements: requirementsOf(before, after, before), Updates: updatesBetween(before, after)}
}

// requirementsOf returns all that the commit from before to after depends on, with the values that it has in a state.
func requirementsOf(before, after, state *document) []requirement {
	if !state.exists() {
		return []requirement{{kind: "assert-create"}}
	}
	list := []requirement{
		{kind: "assert-table-uuid", field: "uuid", value: state.UUID},
		{kind: "assert-current-schema-id", field: "current-schema-id", value: state.SchemaID},
		{kind: "assert-default-spec-id", field: "default-spec-id", value: state.SpecID},
	}
	add := func(field string, value any) { list = append(list, requirement{"assert-" + field, "", field, value}) }
	if len(after.Schemas.without(before.Schemas)) > 0 {
		add("last-assigned-field-id", state.LastColumnID)
	}
	if len(after.Specs.without(before.Specs)) > 0 {
		add("last-assigned-partition-id", state.LastPartitionID)
	}
	if after.OrderID != before.OrderID {
		add("default-sort-order-id", state.OrderID)
	}
	expires := len(before.Snapshots.without(after.Snapshots)) > 0
	for _, name := range refNames(before, after) {
		if name != mainBranch && !expires && before.Refs[name] == after.Refs[name] {
			continue
		}
		pin := requirement{kind: "assert-ref-snapshot-id", ref: name, field: "snapshot-id"}
		if at, ok := state.Refs[name]; ok {
			pin.value = at.SnapshotID
		}
		list = append(list, pin)
	}
	return list
}

func refNames(before, after *document) []string {
	all := map[string]ref{mainBranch: {}}
	maps.Copy(all, before.Refs)
	maps.Copy(all, after.Refs)
	return slices.Sorted(maps.Keys(all))
}

// updates is a list in the order in which the server must apply it.
type updates []update

func (u *updates) add(action, field string, value any) {
	*u = append(*u, update{"action": action, field: value})
}

func updatesBetween(before, after *document) []update {
	u := updates{}
	if !before.exists() {
		u.add("assign-uuid", "uuid", after.UUID)
	}
	if after.FormatVersion > before.FormatVersion {
		u.add("upgrade-format-version", "format-version", after.FormatVersion)
	}
	u.addDefinitions(before, after)
	if !before.exists() {
		u.add("set-location", "location", after.Location)
	}
	u.addProperties(before.Properties, after.Properties)
	u.addSnapshots(before, after)
	if gone := before.Schemas.without(after.Schemas); len(gone) > 0 {
		u.add("remove-schemas", "schema-ids", gone)
	}
	if gone := before.Specs.without(after.Specs); len(gone) > 0 {
		u.add("remove-partition-specs", "spec-ids", gone)
	}
	return u
}

func (u *updates) addDefinitions(before, after *document) {
	const lastAdded = -1 // since the server chooses the id
	for _, kind := range []struct {
		name, choose string
		old, all     byID
		was, is      int64
	}{
		{"schema", "set-current-schema", before.Schemas, after.Schemas, before.SchemaID, after.SchemaID},
		{"spec", "set-default-spec", before.Specs, after.Specs, before.SpecID, after.SpecID},
		{"sort-order", "set-default-sort-order", before.Orders, after.Orders, before.OrderID, after.OrderID},
	} {
		for _, id := range kind.all.without(kind.old) {
			u.add("add-"+kind.name, kind.name, kind.all[id])
			if kind.name == "schema" { // which older servers need
				(*u)[len(*u)-1]["last-column-id"] = after.LastColumnID
			}
			if id == kind.is {
				u.add(kind.choose, kind.name+"-id", lastAdded)
			}
		}
		if kind.is != kind.was && kind.old[kind.is] != nil {
			u.add(kind.choose, kind.name+"-id", kind.is)
		}
	}
}

func (u *updates) addProperties(before, after Properties) {
	set, removed := overlay(after), []string{}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if value, isKept := after[key]; !isKept {
			removed = append(removed, key)
		} else if value == before[key] {
			delete(set, key)
		}
	}
	if len(set) > 0 {
		u.add("set-properties", "updates", set)
	}
	if len(removed) > 0 {
		u.add("remove-properties", "removals", removed)
	}
}

func (u *updates) addSnapshots(before, after *document) {
	for _, id := range after.Snapshots.without(before.Snapshots) {
		u.add("add-snapshot", "snapshot", after.Snapshots[id])
	}
	for _, name := range refNames(before, after) {
		switch at, isKept := after.Refs[name]; {
		case at == before.Refs[name]:
		case isKept:
			set := update{"action": "set-snapshot-ref", "ref-name": name, "snapshot-id": at.SnapshotID, "type": at.Type}
			for field, limit := range map[string]int64{
				"max-ref-age-ms": at.MaxRefAge, "max-snapshot-age-ms": at.MaxSnapshotAge,
				"min-snapshots-to-keep": at.MinSnapshots,
			} {
				if limit != 0 {
					set[field] = limit
				}
			}
			*u = append(*u, set)
		default:
			u.add("remove-snapshot-ref", "ref-name", name)
		}
	}
	for _, id := range before.Statistics.without(after.Statistics) {
		u.add("remove-statistics", "snapshot-id", id)
	}
	for _, id := range before.PartitionStatistics.without(after.PartitionStatistics) {
		u.add("remove-partition-statistics", "snapshot-id", id)
	}
	for _, id := range before.Snapshots.without(after.Snapshots) { // older servers take only one in each update
		u.add("remove-snapshots", "snapshot-ids", []int64{id})
	}
}
