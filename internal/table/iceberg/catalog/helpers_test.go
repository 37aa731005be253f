package catalog

import (
	"encoding/json"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/catalogtest"
	"mergeinsert/internal/testkit/must"
)

type fields = catalogtest.Object

const firstMetadata = `{"format-version":2,"table-uuid":"ours","location":"memory://store","last-column-id":1,
	"current-schema-id":0,"schemas":[{"schema-id":0,"type":"struct","fields":[{"id":1,"name":"a","type":"int"}]}],
	"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[]}],"last-partition-id":999,
	"default-sort-order-id":0,"sort-orders":[{"order-id":0,"fields":[]}],"properties":{},"refs":{}}`

func edited(metadata []byte, edit func(fields)) []byte {
	var m fields
	must.Succeed(json.Unmarshal(metadata, &m))
	edit(m)
	return must.Get(json.Marshal(m))
}

func withSnapshot(metadata []byte, id int) []byte {
	return edited(metadata, func(m fields) {
		snapshots, _ := m["snapshots"].([]any)
		snapshot := fields{"snapshot-id": id, "sequence-number": len(snapshots) + 1, "schema-id": 0}
		if parent := m["current-snapshot-id"]; parent != nil {
			snapshot["parent-snapshot-id"] = parent
		}
		m["snapshots"], m["current-snapshot-id"] = append(snapshots, snapshot), id
		m["refs"].(fields)["main"] = fields{"snapshot-id": id, "type": "branch"}
	})
}

func withProperty(metadata []byte, key, value string) []byte {
	return edited(metadata, func(m fields) { m["properties"].(fields)[key] = value })
}

func mainOf(m *Metadata) int64 { return must.Get(parseDocument(m.JSON)).main() }

func expectMain(t *testing.T, c Catalog, want int64) {
	t.Helper()
	if got := mainOf(must.Get(c.Load(t.Context()))); got != want {
		t.Fatalf("the current snapshot is %d, want %d", got, want)
	}
}

func startCatalog(t *testing.T, variables ...string) *catalogtest.Server {
	blobtest.Isolate(t, append(variables, "MERGEINSERT_MAX_ATTEMPTS=2")...)
	return catalogtest.Start(t)
}

func connect(t *testing.T, server *catalogtest.Server, p Properties) *REST {
	service := must.Get(Connect(t.Context(), overlay(Properties{"uri": server.URL}, p)))
	return service.Table(Name{[]string{"shop", "eu"}, "orders"})
}

// create makes a table whose snapshot is 1.
func create(t *testing.T, r *REST) *Metadata {
	staged, _, err := r.Stage(t.Context(), []byte(firstMetadata))
	must.Succeed(err)
	return must.Get(staged.Commit(t.Context(), nil, withSnapshot([]byte(firstMetadata), 1)))
}
