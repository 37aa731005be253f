package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

func TestOverwriteThatKeepsSizeAndTimeIsNoticed(t *testing.T) {
	path := filepath.Join(writeFiles(t, "a.csv", "id\n1\n"), "a.csv")
	modified := must.Get(os.Stat(path)).ModTime()
	s := must.Get(Open(t.Context(), newPool(t, memlimit.MinMemPoolSize), stores.Opener{}, paths(path)))
	defer s.Close()
	must.Succeed(s.CheckUnchanged(t.Context()))
	time.Sleep(20 * time.Millisecond) // the clock of a file system moves in steps
	must.Succeed(os.WriteFile(path, []byte("id\n2\n"), 0o644))
	must.Succeed(os.Chtimes(path, modified, modified))
	if err := s.CheckUnchanged(t.Context()); err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("got %v", err)
	}
}

func TestReaderThatIsUsedUpIsRefused(t *testing.T) {
	type wrapped struct{ array.RecordReader }
	rows := arrowtest.Batch(t, "id int64", "[1]")
	readerOf := func(batches ...arrow.RecordBatch) array.RecordReader {
		return must.Get(array.NewRecordReader(rows.Schema(), batches))
	}
	for _, reader := range []array.RecordReader{readerOf(rows), wrapped{readerOf(rows)}} {
		expect(t, plan.Source{Reader: reader}, Binding{}, "id int64", "[1]")
		expectError(t, plan.Source{Reader: reader}, Binding{}, errs.Usage, "used up")
	}

	// The second batch fails the first use, and the third must not pass for the whole source.
	other := arrowtest.Batch(t, "v int64", "[1]")
	halfRead := &batchList{readerOf(), []arrow.RecordBatch{nil, rows, other, rows}}
	expectError(t, plan.Source{Reader: halfRead}, Binding{}, errs.Data, "row 2")
	expectError(t, plan.Source{Reader: halfRead}, Binding{}, errs.Usage, "used up")

	rewound := &batchList{RecordReader: readerOf()}
	for range 2 {
		rewound.batches = []arrow.RecordBatch{nil, rows}
		expect(t, plan.Source{Reader: rewound}, Binding{}, "id int64", "[1]")
	}
	stdin := piped("id\n1\n")
	expect(t, stdin, Binding{}, "", "[1]")
	expectError(t, stdin, Binding{}, errs.Data, "standard input is empty")
}

// batchList is a reader of any batches, of which the first is the current one.
type batchList struct {
	array.RecordReader
	batches []arrow.RecordBatch
}

func (l *batchList) RecordBatch() arrow.RecordBatch { return l.batches[0] }

func (l *batchList) Next() bool {
	l.batches = l.batches[min(1, len(l.batches)):]
	return len(l.batches) > 0
}

func TestShardWithoutRowsDoesNotDecideColumns(t *testing.T) {
	folder := writeFiles(t, "0.arrows", arrowStreamOf(t, arrowtest.Batch(t, "id string, other bool")),
		"1.parquet", parquetOf(t, 10, arrowtest.Batch(t, "id int64", "[1]")))
	expect(t, paths(folder), Binding{}, "id int64", "[1]")
}

func TestRangeIndexOfArrowData(t *testing.T) {
	const rows = partRows + maxBlockRows + 1
	metadata := arrow.MetadataFrom(map[string]string{
		"pandas": `{"index_columns": [{"kind": "range", "name": "id", "start": 1, "stop": 163842, "step": 1}]}`,
	})
	schema := arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.Null, Nullable: true}}, &metadata)
	frame := array.NewRecordBatch(schema, []arrow.Array{array.NewNull(rows)}, rows)
	for _, content := range []string{arrowFileOf(t, frame), arrowStreamOf(t, frame)} {
		got := must.Get(read(t, piped(content), Binding{}))
		if first, last := got.rows[0], got.rows[rows-1]; first != "[null,1]" || last != "[null,163841]" {
			t.Errorf("the rows run from %s to %s", first, last)
		}
	}
}
