package parquet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/testkit/must"
)

func publicFiles(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("../../../../shared/public/parquet/*.parquet")
	if len(paths) == 0 {
		t.Skip("the files of apache/parquet-testing are not in ../shared/public/parquet")
	}
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Base(path)] = must.Get(os.ReadFile(path))
	}
	return files
}

func openData(data []byte) *File { return must.Get(Open(blob.FromBytes(data), "test.parquet")) }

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
func checkRandomAccess(t *testing.T, f *File, want [][]string, random *rand.Rand, spilling bool) {
	t.Helper()
	options := ReadOptions{BatchRows: 1 + random.IntN(300), BatchBytes: 1 << random.IntN(20),
		Reuse: random.IntN(2) == 0}
	cursor := must.Get(f.Cursor(everyColumn(f), options))
	defer cursor.Close()
	if spilling {
		starve(t, cursor, 16<<random.IntN(8))
	}
	stride := 1 + random.Int64N(1+f.Rows()>>random.IntN(10))
	for next := random.Int64N(stride); next < f.Rows(); next += random.Int64N(stride) {
		var rows []int64
		var got arrow.RecordBatch
		if random.IntN(2) == 0 {
			for row := next; row < f.Rows() && len(rows) < 50; row += 1 + random.Int64N(stride) {
				rows = append(rows, row)
			}
			got = must.Get(cursor.Take(rows))
		} else {
			if err := cursor.SkipTo(next); err != nil {
				t.Fatal(err)
			}
			got = must.Get(cursor.Next(1 + random.IntN(100)))
			for i := range got.NumRows() {
				rows = append(rows, next+i)
			}
		}
		for column := range want {
			for i, text := range textOf(got.Column(column)) {
				if text != want[column][rows[i]] {
					t.Fatalf("%s, row %d: got %s, want %s", got.ColumnName(column), rows[i], text,
						want[column][rows[i]])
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

// pinnedRows has, for the files that arrow-go refuses or misreads, the rows of the last column.
var pinnedRows = map[string]string{
	"old_list_structure.parquet":    `[[[[1 2] [3 4]]]]`,
	"hadoop_lz4_compressed.parquet": `[[42] [7.7] [42.125] [7.7]]`,
	"int96_from_spark.parquet": `[[1704141296123456] [1704070800000000] [253402225200000000] ` +
		`[1735599600000000] [(null)] [9089380393200000000]]`,
	"unknown-logical-type.parquet": `[["unknown string 1"] ["unknown string 2"] ["unknown string 3"]]`,
}

func TestPublicFiles(t *testing.T) {
	for name, data := range publicFiles(t) {
		t.Run(name, func(t *testing.T) {
			f := openData(data)
			want, pinned := pinnedRows[name]
			if !pinned {
				checkRows(t, f, readWithArrow(data))
				return
			}
			last := f.Schema().NumFields() - 1
			if got := fmt.Sprint(readText(t, f, last, ReadOptions{ExactTimestamps: true})); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func readWithArrow(data []byte) (columns [][]string) {
	table := must.Get(pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{},
		memory.DefaultAllocator))
	for i := range int(table.NumCols()) {
		var text []string
		for _, chunk := range table.Column(i).Data().Chunks() {
			if arrow.TypeEqual(chunk.DataType(), arrow.FixedWidthTypes.Timestamp_ns) { // only INT96 in these files
				chunk = must.Get(compute.CastToType(context.Background(), chunk, arrow.FixedWidthTypes.Timestamp_us))
			}
			text = append(text, textOf(chunk)...)
		}
		columns = append(columns, text)
	}
	return columns
}

// checkRows expects these rows of each column, from a scan and from random access.
func checkRows(t *testing.T, f *File, want [][]string) {
	t.Helper()
	for column := range want {
		got := readText(t, f, column, ReadOptions{ValidateText: true, ExactTimestamps: true})
		if len(got) != len(want[column]) {
			t.Fatalf("column %d: got %d rows, want %d", column, len(got), len(want[column]))
		}
		for row := range got {
			if got[row] != want[column][row] {
				t.Fatalf("column %d, row %d: got %.200s, want %.200s", column, row, got[row], want[column][row])
			}
		}
	}
	for seed := range uint64(4) {
		checkRandomAccess(t, f, want, rand.New(rand.NewPCG(seed, 1)), seed%2 == 1)
	}
}
