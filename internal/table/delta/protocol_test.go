package delta

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestLowestProtocol(t *testing.T) {
	for _, c := range []struct {
		from           Protocol
		features, want string
	}{
		{Protocol{}, "", "{1 2 [] []}"},
		{Protocol{}, "changeDataFeed", "{1 4 [] []}"},
		{Protocol{}, "deletionVectors changeDataFeed", "{3 7 [deletionVectors] [deletionVectors changeDataFeed]}"},
		{Protocol{1, 1, nil, nil}, "", "{1 1 [] []}"},
		{Protocol{1, 2, nil, nil}, "inCommitTimestamp", "{1 7 [] [appendOnly invariants inCommitTimestamp]}"},
		{Protocol{2, 5, nil, nil}, "timestampNtz", "{3 7 [columnMapping timestampNtz] " +
			"[appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping timestampNtz]}"},
		{Protocol{1, 7, nil, []string{"clustering"}}, "changeDataFeed", "{1 7 [] [clustering changeDataFeed]}"},
	} {
		if got := fmt.Sprint(c.from.With(strings.Fields(c.features)...)); got != c.want {
			t.Errorf("%v with %s: %s", c.from, c.features, got)
		}
	}
}

func TestFeaturesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ protocol, column, read, write string }{
		{protocol: `1,"minWriterVersion":6`},
		{
			protocol: `3,"minWriterVersion":7,"readerFeatures":["variantType","typeWidening-preview"],` +
				`"writerFeatures":["variantType","clustering"]`,
		},
		{protocol: `1,"minWriterVersion":6`, column: `\"delta.identity.start\":1`, write: "identityColumns"},
		{protocol: `1,"minWriterVersion":7,"writerFeatures":["rowTracking","checkpointProtection"]`},
		{protocol: `1,"minWriterVersion":7,"writerFeatures":["collations"]`, write: "collations"},
		{protocol: `1,"minWriterVersion":8`, write: "writer version 8"},
		{
			protocol: `3,"minWriterVersion":7,"readerFeatures":["catalogManaged"],"writerFeatures":["catalogManaged"]`,
			read:     "catalogManaged",
		},
		{protocol: `4,"minWriterVersion":7`, read: "reader version 4"},
	} {
		f := newFixture(t, blobtest.NewMemory())
		metadata := strings.Replace(string(appendMetadata(nil, &f.head.Metadata)), `\"metadata\":{`,
			`\"metadata\":{`+c.column, 1)
		f.put(commitName(1), `{"protocol":{"minReaderVersion":`+c.protocol+"}}\n"+`{"metaData":`+metadata+`}`)
		switch s, err := f.load(table.At{}); {
		case c.read != "":
			must.Fail(t, err, errs.Unsupported, c.read)
		case err != nil:
			t.Errorf("%s: %v", c.protocol, err)
		case c.write != "":
			must.Fail(t, s.checkWritable(), errs.Unsupported, c.write)
		case s.checkWritable() != nil:
			t.Errorf("%s: %v", c.protocol, s.checkWritable())
		}
	}
}

func TestRetentionProperty(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 7 * day, "interval 1 week 2 days": 9 * day, "INTERVAL 0 seconds": 0, "36 hours": 36 * time.Hour,
		"1 fortnight": 36500 * day, "7": 36500 * day,
	} {
		if got := (Metadata{}).WithProperty("delta.deletedFileRetentionDuration", text).FileRetention(); got != want {
			t.Errorf("%q is %v", text, got)
		}
	}
}
