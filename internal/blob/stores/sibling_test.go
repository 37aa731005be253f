package stores

import "testing"

func TestOnlyBucketsOfOneServiceAreSiblings(t *testing.T) {
	const ours = "abfss://gold@ours.example/t"
	for _, c := range []struct{ own, other, top string }{
		{"s3a://gold/t", "s3a://bronze/t/a.parquet", "s3a://bronze"},
		{ours, "abfss://bronze@ours.example/a", "abfss://bronze@ours.example"},
		{ours, "abfss://bronze@theirs.example/a", ""},
		{ours, "abfss://theirs.example#@ours.example/a", ""},
		{"s3a://gold/t", "gs://bronze/a", ""},
		{"s3a://gold/t", "s3a://bronze@theirs.example/a", ""},
		{"https://ours.example/t", "https://theirs.example/a", ""},
		{"file:/t", "s3://bronze/a", ""},
		{"s3a://gold/t", "file:///a", ""},
	} {
		_, own := splitBucket(c.own)
		top, service := splitBucket(c.other)
		if service != own {
			top = ""
		}
		if top != c.top {
			t.Errorf("from %s, %s leads to %q, want %q", c.own, c.other, top, c.top)
		}
	}
}
