package sequence

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func ordersOf(values ...string) *Orders {
	text := array.NewStringBuilder(memory.DefaultAllocator)
	text.AppendValues(values, nil)
	return Of(text.NewArray())
}

func TestPositionsCompareAsNumbers(t *testing.T) {
	for _, rising := range [][]string{
		{"0/0", "0/9", "0/a", "0/FFFFFF8", "0/10000000", "1/0", "F/0", "10/0"},
		{"0", "9", "10", "0011", "20260101000000000000000000000000001"},
		{"0019", "001A", "0020", "00A0"},
		{"bin.000003:4", "bin.000003:154", "bin.999999:4", "bin.1000000:4"},
		{"2026-01-01T00:00:00.12", "2026-01-01T00:00:00.5", "2026-01-02T00:00:00"},
		{"00000027:0000071A:0005", "00000027:00000720:0001"},
	} {
		orders := ordersOf(rising...)
		for i := 1; i < len(rising); i++ {
			between := orders.At(i).JustBefore()
			if !orders.At(i-1).Before(between) || !between.Before(orders.At(i)) {
				t.Errorf("%s is not before %s", rising[i-1], rising[i])
			}
		}
	}
	if same := ordersOf("0/00ab", "0/AB"); !same.At(0).Equal(same.At(1)) {
		t.Error("two spellings of one position differ")
	}
}
