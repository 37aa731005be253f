package table_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/delta"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
)

func columnsOf(t *testing.T, columns string) *schema.Schema {
	return must.Get(schema.FromArrow(arrowtest.Schema(t, columns), nil))
}

func TestSettingsSurviveTheLog(t *testing.T) {
	odd := []string{`a,b`, `"q"`, `x.y`, `ü [`}
	var fields []string
	for _, name := range append(odd, "day") {
		fields = append(fields, field(name, `"long"`, true, ""))
	}
	text := `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
	columns := must.Get(delta.ParseSchema(text, schema.MappingNone))
	want := table.Settings{
		Key: odd, PartitionBy: []string{"day"}, DeletionVectors: true, ChangeFeed: true, AppendOnly: true,
		Compression: "zstd", TargetFileSize: 12345,
	}
	given := want
	given.PartitionBy = []string{"DAY"}
	store, pool := blobtest.NewMemory(), tt.Pool(t, 0)
	tt.Commit(t, must.Get(formats.Delta.Draft(t.Context(), store, pool, columns, given)), func(*table.Txn) {})
	read := must.Get(formats.Open(t.Context(), store, pool, table.At{}))
	if !reflect.DeepEqual(read.Settings, want) {
		t.Fatalf("got %+v, want %+v", read.Settings, want)
	}
	plain := table.Settings{PartitionBy: want.PartitionBy, Compression: "snappy", TargetFileSize: 128 << 20}
	after := tt.Commit(t, must.Get(read.WithSettings(plain)), func(*table.Txn) {})
	if !reflect.DeepEqual(after.Settings, plain) || !after.AllowsDeletes {
		t.Fatalf("got %+v, want %+v with deletion vectors still allowed", after.Settings, plain)
	}
}

func TestPlainTableHasTheLowestReaderVersion(t *testing.T) {
	plain := create(t, "id int64", table.Settings{Key: []string{"id"}})
	if p := plain.Protocol; p.MinReaderVersion != 1 || p.MinWriterVersion > 2 || plain.AllowsDeletes {
		t.Fatalf("the protocol is %+v", p)
	}
	_, err := plain.Extended(arrowtest.Schema(t, "id int64, at timestamp_ntz"), nil)
	must.Fail(t, err, errs.Unsupported, "mergeinsert set", "--enable timestampNtz")
}

func TestPropertiesOfOtherWriters(t *testing.T) {
	for text, want := range map[string]int64{
		"100mb": 100 << 20, "1G": 1 << 30, "4096": 4096, "4096b": 4096, "lots": 128 << 20, "0": 128 << 20,
	} {
		got := tt.Define(t, blobtest.NewMemory(), mapped("renamed", "col-1", 1, `"long"`), map[string]string{
			"delta.targetFileSize": text, "delta.parquet.compression.codec": "LZ4_RAW",
			"delta.enableDeletionVectors": "true",
			"delta.columnMapping.mode":    "name", "mergeinsert.key": `["col-1"]`,
		}).Settings
		if got.TargetFileSize != want || got.Compression != "lz4" || !got.DeletionVectors || got.Key[0] != "renamed" {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestDraftRefusesBadSettings(t *testing.T) {
	for want, settings := range map[string]table.Settings{
		`did you mean "day"`: {PartitionBy: []string{"dya"}},
		"twice":              {PartitionBy: []string{"day", "Day"}},
		"nested":             {PartitionBy: []string{"tags"}},
		"--on":               {Key: []string{"tags"}},
		`"zstd"`:             {Compression: "zsdt"},
	} {
		_, err := formats.Delta.Draft(t.Context(), blobtest.NewMemory(), tt.Pool(t, 0),
			columnsOf(t, "day date, tags array<string>"), settings)
		must.Fail(t, err, errs.Usage, want)
	}
	_, err := formats.Delta.Draft(t.Context(), blobtest.NewMemory(), tt.Pool(t, 0), columnsOf(t, "day date"),
		table.Settings{PartitionBy: []string{"day"}})
	must.Fail(t, err, errs.Usage, "every column")
	_, err = formats.Delta.Draft(t.Context(), blobtest.NewMemory(), tt.Pool(t, 0), columnsOf(t, "_change_type string"),
		table.Settings{ChangeFeed: true})
	must.Fail(t, err, errs.Data, "_change_type")
}

func TestDraftNeedsAVacantPlace(t *testing.T) {
	for name, want := range map[string]string{"day=1/part-0.parquet": "mergeinsert init", "notes.txt": "notes.txt"} {
		store := blobtest.NewMemory()
		must.Succeed(store.Put(t.Context(), name, strings.NewReader("x")))
		_, err := formats.Delta.Draft(t.Context(), store, tt.Pool(t, 0), columnsOf(t, "id int64"), table.Settings{})
		must.Fail(t, err, errs.Usage, want)
	}
}

func TestRacingCreatorsBothProceed(t *testing.T) {
	store, pool := blobtest.NewMemory(), tt.Pool(t, 0)
	start := func() *table.Txn {
		settings := table.Settings{PartitionBy: []string{"part"}}
		x := must.Get(formats.Delta.Draft(t.Context(), store, pool, columnsOf(t, tt.NumberedColumns),
			settings)).Begin(t.Context(), true)
		tt.Write(x, tt.Range(t, 0, 4, 2))
		_, _, err := x.Flush()
		must.Succeed(err)
		return x
	}
	first, second := start(), start()
	winner := must.Get(first.Commit(table.Commit{}, nil))
	for _, loser := range []*table.Txn{second, start()} {
		if _, err := loser.Commit(table.Commit{}, nil); !errors.Is(err, table.ErrConflict) {
			t.Fatalf("the loser got %v", err)
		}
		loser.Abort()
	}
	first.Abort()
	if len(tt.Rows(t, winner)) != 4 || len(store.Names()) != 3 {
		t.Fatalf("the store holds %q", store.Names())
	}
}
