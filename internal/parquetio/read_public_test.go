package parquetio

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/blob"
)

func publicFiles(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("../../../shared/public/parquet/*.parquet")
	if len(paths) == 0 {
		t.Skip("the files of apache/parquet-testing are not in ../shared/public/parquet")
	}
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Base(path)] = mustGet(os.ReadFile(path))
	}
	return files
}

func mustGet[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openData(data []byte) *File { return mustGet(Open(blob.FromBytes(data), "test.parquet")) }

func everyColumn(f *File) []int {
	columns := make([]int, f.Schema().NumFields())
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// scanFile passes each batch to visit.
func scanFile(f *File, columns []int, options ReadOptions, visit func(arrow.RecordBatch)) error {
	cursor, err := f.Cursor(columns, options)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		rows, err := cursor.Next(1 << 30)
		if err != nil {
			return endAs(err, nil)
		}
		visit(rows)
	}
}

func textOf(column arrow.Array) []string {
	text := make([]string, column.Len())
	for i := range text {
		text[i] = array.NewSlice(column, int64(i), int64(i+1)).String()
	}
	return text
}

func readText(t *testing.T, f *File, column int, options ReadOptions) (text []string) {
	t.Helper()
	err := scanFile(f, []int{column}, options, func(rows arrow.RecordBatch) {
		if err := array.ValidateFull(rows.Column(0)); err != nil {
			t.Fatal(err)
		}
		text = append(text, textOf(rows.Column(0))...)
	})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// checkRandomAccess mixes Next, SkipTo and Take, and expects these rows of each column.
func checkRandomAccess(t *testing.T, f *File, want [][]string, random *rand.Rand) {
	t.Helper()
	options := ReadOptions{BatchRows: 1 + random.IntN(300), BatchBytes: 1 << random.IntN(20), Reuse: random.IntN(2) == 0}
	cursor := mustGet(f.Cursor(everyColumn(f), options))
	defer cursor.Close()
	stride := 1 + random.Int64N(1+f.Rows()>>random.IntN(10))
	for next := random.Int64N(stride); next < f.Rows(); next += random.Int64N(stride) {
		var rows []int64
		var got arrow.RecordBatch
		if random.IntN(2) == 0 {
			for row := next; row < f.Rows() && len(rows) < 50; row += 1 + random.Int64N(stride) {
				rows = append(rows, row)
			}
			got = mustGet(cursor.Take(rows))
		} else {
			if err := cursor.SkipTo(next); err != nil {
				t.Fatal(err)
			}
			got = mustGet(cursor.Next(1 + random.IntN(100)))
			for i := range got.NumRows() {
				rows = append(rows, next+i)
			}
		}
		for column := range want {
			for i, text := range textOf(got.Column(column)) {
				if text != want[column][rows[i]] {
					t.Fatalf("%s, row %d: got %s, want %s", got.ColumnName(column), rows[i], text, want[column][rows[i]])
				}
			}
		}
		next = rows[got.NumRows()-1] + 1
	}
	if err := cursor.SkipTo(f.Rows()); err != nil {
		t.Fatal(err)
	}
	if _, err := cursor.Next(1); err != io.EOF {
		t.Fatalf("after the last row: %v", err)
	}
}

func TestPublicFilesReadAsArrowReadsThem(t *testing.T) {
	for name, data := range publicFiles(t) {
		t.Run(name, func(t *testing.T) {
			f := openData(data)
			var got [][]string
			for column := range everyColumn(f) {
				got = append(got, readText(t, f, column, ReadOptions{ValidateText: true, ExactTimestamps: true}))
			}
			for seed := range uint64(3) {
				checkRandomAccess(t, f, got, rand.New(rand.NewPCG(seed, 1)))
			}
			if name == "unknown-logical-type.parquet" {
				return // arrow-go panics
			}
			table, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
			if err != nil {
				t.Logf("arrow-go: %v", err)
				return
			}
			for column := range got {
				var want []string
				for _, chunk := range table.Column(column).Data().Chunks() {
					want = append(want, textOf(chunk)...)
				}
				if f.columns[column].node.leaves[0].width != 12 && !slices.Equal(got[column], want) {
					t.Errorf("column %d: got %.300v, want %.300v", column, got[column][:min(5, len(got[column]))], want[:min(5, len(want))])
				}
			}
		})
	}
}
