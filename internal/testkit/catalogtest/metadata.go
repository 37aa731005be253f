package catalogtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func holds(metadata, requirement Object) bool {
	kind := strings.TrimPrefix(requirement["type"].(string), "assert-")
	switch {
	case metadata == nil || kind == "create":
		return metadata == nil && kind == "create"
	case kind == "ref-snapshot-id":
		ref, _ := metadata["refs"].(Object)[requirement["ref"].(string)].(Object)
		return ref["snapshot-id"] == requirement["snapshot-id"]
	case kind == "table-uuid":
		return metadata["table-uuid"] == requirement["uuid"]
	case kind == "last-assigned-field-id":
		return metadata["last-column-id"] == requirement[kind]
	case kind == "last-assigned-partition-id":
		return metadata["last-partition-id"] == requirement[kind]
	}
	return metadata[kind] == requirement[kind]
}

// applied returns metadata, which is nil for a new table, after some updates.
func applied(metadata Object, updates []any) Object {
	if metadata == nil {
		metadata = Object{
			"properties": Object{}, "refs": Object{}, "last-sequence-number": 0, "last-partition-id": 999,
			"current-schema-id": 0, "default-spec-id": 0, "default-sort-order-id": 0, "last-column-id": 0,
		}
	}
	m := clone(metadata)
	m["last-updated-ms"] = time.Now().UnixMilli()
	for _, update := range updates {
		apply(m, update.(Object))
	}
	return clone(m)
}

func apply(m, u Object) {
	list := func(name string) []any { entries, _ := m[name].([]any); return entries }
	add := func(name string, entry any) { m[name] = append(list(name), entry) }
	remove := func(name, key string, ids ...any) {
		m[name] = slices.DeleteFunc(list(name), func(e any) bool { return slices.Contains(ids, e.(Object)[key]) })
	}
	choose := func(field, name, key string) {
		m[field] = u[key]
		if entries := list(name); number(u[key]) == -1 {
			m[field] = entries[len(entries)-1].(Object)[key]
		}
	}
	switch u["action"] {
	case "assign-uuid":
		m["table-uuid"] = u["uuid"]
	case "upgrade-format-version":
		m["format-version"] = u["format-version"]
		if number(u["format-version"]) == 3 {
			m["next-row-id"] = 0
		}
	case "set-location":
		m["location"] = u["location"]
	case "add-schema":
		add("schemas", u["schema"])
		m["last-column-id"] = max(number(m["last-column-id"]), highest(u["schema"], "id", "element-id", "value-id"))
	case "add-spec":
		add("partition-specs", u["spec"])
		m["last-partition-id"] = max(number(m["last-partition-id"]), highest(u["spec"], "field-id"))
	case "add-sort-order":
		add("sort-orders", u["sort-order"])
	case "set-current-schema":
		choose("current-schema-id", "schemas", "schema-id")
	case "set-default-spec":
		choose("default-spec-id", "partition-specs", "spec-id")
	case "set-default-sort-order":
		u["order-id"] = u["sort-order-id"]
		choose("default-sort-order-id", "sort-orders", "order-id")
	case "set-properties":
		maps.Copy(m["properties"].(Object), u["updates"].(Object))
	case "remove-properties":
		for _, key := range u["removals"].([]any) {
			delete(m["properties"].(Object), key.(string))
		}
	case "add-snapshot":
		snapshot := u["snapshot"].(Object)
		add("snapshots", snapshot)
		m["last-sequence-number"] = snapshot["sequence-number"]
		if snapshot["added-rows"] != nil {
			m["next-row-id"] = number(m["next-row-id"]) + number(snapshot["added-rows"])
		}
	case "set-snapshot-ref":
		ref := maps.Clone(u)
		delete(ref, "action")
		delete(ref, "ref-name")
		m["refs"].(Object)[u["ref-name"].(string)] = ref
		if u["ref-name"] == "main" {
			m["current-snapshot-id"] = u["snapshot-id"]
			add("snapshot-log", Object{"snapshot-id": u["snapshot-id"], "timestamp-ms": m["last-updated-ms"]})
		}
	case "remove-snapshot-ref":
		delete(m["refs"].(Object), u["ref-name"].(string))
	case "remove-snapshots":
		remove("snapshots", "snapshot-id", u["snapshot-ids"].([]any)...)
		remove("snapshot-log", "snapshot-id", u["snapshot-ids"].([]any)...)
	case "remove-statistics":
		remove("statistics", "snapshot-id", u["snapshot-id"])
	case "remove-schemas":
		remove("schemas", "schema-id", u["schema-ids"].([]any)...)
	case "remove-partition-specs":
		remove("partition-specs", "spec-id", u["spec-ids"].([]any)...)
	default:
		panic(fmt.Sprint("the fake catalog does not know the update ", u["action"]))
	}
}

func number(value any) int64 {
	n, _ := json.Number(fmt.Sprint(value)).Int64() // 0 for none
	return n
}

// highest returns the highest number that is under one of these keys, at any depth.
func highest(node any, keys ...string) (most int64) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			most = max(most, highest(item, keys...))
		}
	case Object:
		for key, value := range node {
			if slices.Contains(keys, key) {
				most = max(most, number(value))
			}
			most = max(most, highest(value, keys...))
		}
	}
	return most
}
