package render

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
)

func TestArrowStreamIsUnreadableUntilFinished(t *testing.T) {
	var out bytes.Buffer
	readAll := func() (batches int, err error) {
		reader := must.Get(ipc.NewReader(bytes.NewReader(out.Bytes())))
		for reader.Next() {
			batches++
		}
		return batches, reader.Err()
	}
	rows := arrowtest.Batch(t, "id int64", "[1]")
	w := must.Get(newArrow(&out, rows.Schema(), Options{}))
	for range 3 {
		must.Succeed(w.write(rows))
		if _, err := readAll(); err == nil {
			t.Fatal("a stream that stopped after a batch reads as whole")
		}
	}
	must.Succeed(w.finish())
	if batches, err := readAll(); batches != 3 || err != nil {
		t.Errorf("the finished stream gave %d batches and %v", batches, err)
	}
}
