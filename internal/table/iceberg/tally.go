package iceberg

import (
	"strconv"

	"mergeinsert/internal/table/iceberg/manifest"
)

// tally counts files for the summary of a snapshot.
type tally struct {
	// files and rows are by manifest.Content. Vectors count as position deletes too.
	files, rows    [3]int64
	vectors, bytes int64
}

func (t *tally) count(content manifest.Content, isVector bool, rows, size int64) {
	t.files[content]++
	t.rows[content] += rows
	t.bytes += size
	if isVector {
		t.vectors++
	}
}

func (t *tally) countEntry(e *manifest.Entry) {
	if isVector(e) {
		t.count(e.Content, true, e.Rows, e.Length)
	} else {
		t.count(e.Content, false, e.Rows, e.Size)
	}
}

const totalSizeKey = "total-files-size"

// totals counts the live files of a set that was written.
func (f *fileSet) totals() tally {
	t := f.deleteTotals()
	t.bytes = f.bytes
	for _, group := range f.groups {
		t.files[manifest.Data] += group.LiveFiles()
		t.rows[manifest.Data] += group.LiveRows()
	}
	return t
}

// summaryCounts returns the numbers of a snapshot's summary. As with other writers, only a total may be zero.
func summaryCounts(added, removed, total tally) map[string]string {
	const data, positions, equality = manifest.Data, manifest.PositionDeletes, manifest.EqualityDeletes
	counts := map[string]string{}
	for _, part := range []struct {
		tally
		ofData, ofOthers string
	}{{added, "added-", "added-"}, {removed, "deleted-", "removed-"}, {total, "total-", "total-"}} {
		isTotal := part.ofData == "total-"
		set := func(key string, n int64) {
			if n > 0 || n == 0 && isTotal {
				counts[key] = strconv.FormatInt(n, 10)
			}
		}
		set(part.ofData+"data-files", part.files[data])
		set(part.ofData+"records", part.rows[data])
		set(part.ofOthers+"files-size", part.bytes)
		set(part.ofOthers+"delete-files", part.files[positions]+part.files[equality])
		set(part.ofOthers+"position-deletes", part.rows[positions])
		set(part.ofOthers+"equality-deletes", part.rows[equality])
		if !isTotal {
			set(part.ofOthers+"position-delete-files", part.files[positions]-part.vectors)
			set(part.ofOthers+"equality-delete-files", part.files[equality])
			set(part.ofOthers+"dvs", part.vectors)
		}
	}
	return counts
}
