package text

import (
	"strings"
	"testing"

	"mergeinsert/internal/base/large"
)

func TestLargeRecordBelowTheLimitTakesRoomOfItsOwnOrder(t *testing.T) {
	record := strings.Repeat("x", large.Bytes+chunkBytes) + "\n"
	input := &splitter{stream: strings.NewReader(record + record), newline: '\n'}
	for range 2 {
		in, err := input.next(new([]byte), wholeLines)
		if err != nil || string(in.data) != record {
			t.Fatalf("a chunk of %d bytes, and %v", len(in.data), err)
		}
		if cap(in.data) > 3*len(record) {
			t.Errorf("a record of %d bytes took %d", len(record), cap(in.data))
		}
	}
}
