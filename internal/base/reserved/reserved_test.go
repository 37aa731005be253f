package reserved

import "testing"

func TestHasHidden(t *testing.T) {
	for path, want := range map[string]bool{
		"part-0.parquet": false, "day=1/a.csv": false, "_day=1/a.csv": false, "a_b/c.d": false,
		"_SUCCESS": true, "day=1/.a.crc": true, "_temporary/day=1/a.csv": true, ".day=1/a.csv": true,
		"_day=1_$folder$": true, "a.csv._COPYING_": true, "~$book.csv": true, "out/Thumbs.db": true,
		DeltaLog + "/0.json": true, ChangeData: true, DeletionVectors: true, Private: true, SparkStaging: true,
	} {
		if got := HasHidden(path); got != want {
			t.Errorf("HasHidden(%q) = %v, want %v", path, got, want)
		}
	}
}
