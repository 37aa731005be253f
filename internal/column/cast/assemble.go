package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/pkg/errs"
)

// assemble makes an array of any type from the buffers that follow its validity bitmap.
func assemble(dataType arrow.DataType, n int, valid mask, buffers [][]byte, children ...arrow.Array) arrow.Array {
	wrapped, nulls := make([]*memory.Buffer, 1, 1+len(buffers)), 0
	if valid != nil {
		nulls = n - bitutil.CountSetBits(valid, 0, n)
	}
	if nulls > 0 {
		wrapped[0] = memory.NewBufferBytes(valid)
	}
	for _, buffer := range buffers {
		wrapped = append(wrapped, memory.NewBufferBytes(buffer))
	}
	childData := make([]arrow.ArrayData, len(children))
	for i, child := range children {
		childData[i] = child.Data()
	}
	return array.MakeFromData(array.NewData(dataType, n, wrapped, childData, nulls, 0))
}

// fillBytes makes text or binary from a function that appends the value of each valid row.
func fillBytes(
	to arrow.DataType, n, sizeHint int, valid mask, appendRow func(dst []byte, row int) []byte,
) (arrow.Array, error) {
	values, offsets := make([]byte, 0, min(sizeHint, math.MaxInt32)), make([]int32, n+1)
	for row := range n {
		if valid.has(row) {
			values = appendRow(values, row)
		}
		if len(values) > math.MaxInt32 {
			return nil, errBatchTooLarge()
		}
		offsets[row+1] = int32(len(values))
	}
	return assemble(to, n, valid, [][]byte{arrow.GetBytes(offsets), values}), nil
}

func errBatchTooLarge() error {
	return errs.Data.Errorf("one batch holds more than 2 GiB in one column; write the source in smaller batches")
}
