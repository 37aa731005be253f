package compact

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
)

// paper is a table whose files exist only in its snapshot: enough to plan folds.
type paper struct {
	*table.Table
	count int
}

func (p *paper) add(size, leastKey int64, part string) *table.File {
	p.count++
	summary := parquet.Summary{
		Rows: 1, Bytes: size, Columns: []parquet.ColumnSummary{{Path: []string{"id"}, Bounds: value.Exactly(leastKey)}},
	}
	file := p.NewFile(fmt.Sprint(p.count), map[string]*string{"part": &part}, summary)
	p.Snapshot.Files = append(p.Snapshot.Files, file)
	return file
}

// fold plays the folds that are due, and returns the bytes that they read.
func (p *paper) fold(written ...*table.File) (size int64) {
	for _, b := range must.Get(planFolds(context.Background(), p.Table, written)) {
		p.Snapshot.Files = slices.DeleteFunc(p.Snapshot.Files, func(file *table.File) bool {
			return slices.Contains(b, file)
		})
		p.add(b.bytes(), p.Bounds(b[0])([]string{"id"}).Min.(int64), *b[0].PartitionValues()["part"])
		size += b.bytes()
	}
	return size
}

func TestFilesStayInTheTensAtABoundedCost(t *testing.T) {
	const merges = 2000
	for _, size := range []int64{1 << 10, 20 << 10, 60 << 10, 127 << 10, 200 << 10} {
		p := &paper{Table: create(t, table.Settings{})}
		var total, largest int64
		costly := 0
		for i := range int64(merges) {
			cost := p.fold(p.add(size, i, "0"))
			total, largest = total+cost, max(largest, cost)
			if cost > 2<<20 {
				costly++
			}
		}
		if files := len(p.Files()); files > 60 || largest > foldBytes || costly > merges/50 ||
			total > merges*max(3*size, 16<<10) {
			t.Errorf("merges of %d bytes: %d files; %d bytes folded, at most %d at once, %d costly folds", size, files,
				total, largest, costly)
		}
	}
}

func TestManyPartitionsKeepUpWithTheirMerges(t *testing.T) {
	const parts = 100
	p := &paper{Table: create(t, table.Settings{PartitionBy: []string{"part"}})}
	for range 20 {
		p.add(1000, 0, "-1")
	}
	for i := range int64(60) {
		var written []*table.File
		for part := range parts {
			written = append(written, p.add(1000, i, fmt.Sprint(part)))
		}
		p.fold(written...)
		if len(p.Files()) > 20+parts*(foldCount+2) {
			t.Fatalf("merge %d leaves %d files", i, len(p.Files()))
		}
	}
	if untouched := byPartition(p.Table, p.Files())[0]; len(untouched) != 20 {
		t.Errorf("a partition that no merge wrote has %d files", len(untouched))
	}
}

func TestBacklogIsFoldedByNeighbouringKeys(t *testing.T) {
	p := &paper{Table: create(t, table.Settings{})}
	for i := range int64(500) {
		p.add(2<<20, i*37%500, "0")
	}
	if cost := p.fold(p.add(1000, 9, "0")); cost != 0 {
		t.Fatalf("a tiny file started a fold of %d bytes in a higher tier", cost)
	}
	var least []int64
	for _, file := range must.Get(planFolds(t.Context(), p.Table, []*table.File{p.add(2<<20, 250, "0")}))[0] {
		least = append(least, p.Bounds(file)([]string{"id"}).Min.(int64))
	}
	if len(least) != foldCount || !slices.IsSorted(least) || least[0] < 245 || least[foldCount-1] > 255 {
		t.Fatalf("the fold takes files that start at %v", least)
	}
}

func TestFoldKeepsRowsAndCostsNothingUntilDue(t *testing.T) {
	var meter blob.Meter
	now := create(t, table.Settings{})
	now.Store = blob.Metered(now.Store, &meter)
	for i := range int64(20) {
		now = tt.Append(t, now, tt.Range(t, i*10, i*10+10, 3))
		files, requests := now.Files(), meter.Requests.Load()
		folded := now
		if outcome := must.Get(Fold(t.Context(), now, files[len(files)-1:], nil)); outcome != nil {
			folded = outcome.Table
		}
		if due := len(files) == foldCount; due != (folded != now) || !due && meter.Requests.Load() != requests {
			t.Fatalf("%d files became %d, with %d requests", len(files), len(folded.Files()),
				meter.Requests.Load()-requests)
		}
		now = folded
	}
	arrowtest.Equal(t, tt.Rows(t, now), arrowtest.Rows(tt.Range(t, 0, 200, 3)))
}

func TestFoldThatLosesItsRaceIsNoError(t *testing.T) {
	now := create(t, table.Settings{})
	for i := range int64(foldCount) {
		now = tt.Append(t, now, tt.Range(t, i*10, i*10+10, 3))
	}
	tt.Delete(t, now, now.Files()[0], 0)
	if folded := must.Get(Fold(t.Context(), now, now.Files()[:1], nil)); folded != nil {
		t.Fatal("the fold committed over a rival's delete")
	}
}
