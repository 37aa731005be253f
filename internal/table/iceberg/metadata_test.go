package iceberg

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

const fullMetadata = `{"format-version":3,"table-uuid":"u","location":"s3://b/t","last-sequence-number":2,
"last-updated-ms":20,"last-column-id":9,"current-schema-id":0,"schemas":[{"type":"struct","schema-id":0,
"identifier-field-ids":[1],"fields":[{"id":1,"name":"id","required":true,"type":"uuid","doc":"the key"},
{"id":2,"name":"n","required":false,"type":"long","initial-default":9007199254740993,"write-default":1},
{"id":3,"name":"m","required":false,"type":{"type":"map","key-id":4,"key":"string","value-id":5,"value-required":false,
"value":{"type":"list","element-id":6,"element-required":true,"element":{"type":"struct","fields":[
{"id":7,"name":"at","required":false,"type":"time"}]}}}}]}],"default-spec-id":0,"partition-specs":[{"spec-id":0,
"fields":[{"name":"z","transform":"zorder","source-ids":[1,2],"field-id":1000}]}],"last-partition-id":1000,
"default-sort-order-id":1,"sort-orders":[{"order-id":1,"fields":[{"transform":"identity","source-id":2,
"direction":"desc","null-order":"nulls-last"}]}],"properties":{"a":"\u00e9\""},"next-row-id":7,
"current-snapshot-id":9007199254740993,"refs":{"main":{"snapshot-id":9007199254740993,"type":"branch",
"min-snapshots-to-keep":3}},"statistics":[{"snapshot-id":1,"statistics-path":"p","blob-metadata":[{"x":1}]}],
"snapshots":[{"snapshot-id":9007199254740993,"sequence-number":2,"timestamp-ms":20,"manifest-list":"l","later":[1],
"summary":{"operation":"append"}}],"snapshot-log":[{"timestamp-ms":20,"snapshot-id":9007199254740993}],
"metadata-log":[{"timestamp-ms":10,"metadata-file":"f"}],"of-a-later-writer":{"deep":{"er":[null,1.5]}}}`

const oldestMetadata = `{"format-version":1,"location":"/t","last-updated-ms":1,"last-column-id":1,
"schema":{"type":"struct","fields":[{"id":1,"name":"id","required":true,"type":"int"}]},
"partition-spec":[{"name":"id","transform":"identity","source-id":1}],"current-snapshot-id":-1}`

func treeOf(text string) (tree any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	must.Succeed(decoder.Decode(&tree))
	return tree
}

func TestMetadataKeepsWhatItDoesNotKnow(t *testing.T) {
	written := string(must.Get(parseMetadata([]byte(fullMetadata), "")).encode())
	if !reflect.DeepEqual(treeOf(written), treeOf(fullMetadata)) {
		t.Errorf("it became %s", written)
	}
}

func TestColumnsGoBackToTheirFields(t *testing.T) {
	m := must.Get(parseMetadata([]byte(fullMetadata), ""))
	d := must.Get((&Log{Store: blobtest.NewMemory()}).define(m))
	if fields := d.withDefaults(d.columns); !sameJSON(fields, m.currentSchema().Fields) {
		t.Errorf("the fields became %s", must.Get(json.Marshal(fields)))
	}
	described := d.describe()
	if key := described.Settings.Key; len(key) != 1 || key[0] != "id" {
		t.Errorf("the key is %q", key)
	}
	must.Fail(t, described.Refuses.Writes, errs.Unsupported, "zorder")
}

func TestTheOldestMetadataCanBeUpgraded(t *testing.T) {
	m := must.Get(parseMetadata([]byte(oldestMetadata), ""))
	m.upgrade(3)
	m = must.Get(parseMetadata(m.encode(), ""))
	if m.UUID == "" || m.CurrentID != nil || m.defaultSpec().Fields[0].FieldID != 1000 || m.LastPartitionID != 1000 {
		t.Errorf("it became %s", m.encode())
	}
}

func TestDamagedMetadata(t *testing.T) {
	for _, c := range []struct{ old, new, message string }{
		{`"current-schema-id":0`, `"current-schema-id":5`, "current schema"},
		{`"default-spec-id":0`, `"default-spec-id":5`, "partition spec"},
		{`"current-snapshot-id":9`, `"current-snapshot-id":8`, "current snapshot"},
		{`"manifest-list":"l"`, `"manifests":[1]`, "manifest list"},
		{`"last-sequence-number":2`, `"last-sequence-number":1`, "sequence number"},
		{`"next-row-id":7,`, ``, "next-row-id"},
		{`"type":"list"`, `"type":"set"`, "nested type"},
		{`1.5]}}}`, `1.5`, ""},
	} {
		_, err := parseMetadata([]byte(strings.Replace(fullMetadata, c.old, c.new, 1)), "v1.json")
		must.Fail(t, err, errs.Data, "v1.json", c.message)
	}
	_, err := parseMetadata([]byte(`{"format-version":4,"schemas":7}`), "v1.json")
	must.Fail(t, err, errs.Unsupported, "format version 4")
}

func FuzzMetadata(f *testing.F) {
	f.Add([]byte(fullMetadata))
	f.Add([]byte(oldestMetadata))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := parseMetadata(text, "")
		if err != nil {
			return
		}
		if _, err := parseMetadata(m.encode(), ""); err != nil {
			t.Fatal(err)
		}
		if d, err := (&Log{Store: blobtest.NewMemory()}).define(m); err == nil {
			d.describe()
		}
		for _, s := range newTimeline(m).main {
			m.commitOf(s, s.summary())
		}
	})
}
