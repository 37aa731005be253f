package keyindex

import "math/bits"

// record is a rank, and a reference to the rest of its entry or key.
type record struct{ rank, ref uint64 }

// hasTail marks the ref of a record whose key has a tail.
const hasTail = 1 << 63

const (
	maxDigitBits       = 11
	insertionSortBelow = 24
)

// sortRecords sorts by rank, and keeps the order of equals. Two radix passes over the highest bits that differ
// leave few ties, which are sorted in the same way. scratch is as long as records.
func sortRecords(records, scratch []record) {
	if len(records) < insertionSortBelow {
		insertionSort(records)
		return
	}
	lowest, highest, sorted := rankRange(records)
	if sorted {
		return
	}
	width := uint(bits.Len64(highest - lowest))
	digit := min(maxDigitBits, uint(bits.Len(uint(len(records))))/2+2, (width+1)/2)
	shift := width - min(width, 2*digit)
	radixSort(records, scratch, lowest, shift, digit)
	if shift == 0 {
		return
	}
	for start := 0; start < len(records); {
		end, prefix := start+1, (records[start].rank-lowest)>>shift
		for end < len(records) && (records[end].rank-lowest)>>shift == prefix {
			end++
		}
		if end-start > 1 {
			sortRecords(records[start:end], scratch[start:end])
		}
		start = end
	}
}

func rankRange(records []record) (lowest, highest uint64, sorted bool) {
	lowest = records[0].rank
	var descents uint64
	for _, r := range records {
		_, descent := bits.Sub64(r.rank, highest, 0)
		lowest, highest, descents = min(lowest, r.rank), max(highest, r.rank), descents|descent
	}
	return lowest, highest, descents == 0
}

// radixSort sorts by two digits of (rank-lowest)>>shift.
func radixSort(records, scratch []record, lowest uint64, shift, digit uint) {
	const digits = 1 << maxDigitBits
	var low, high [digits]uint32
	mask, lowShift, highShift := uint64(1)<<digit-1, shift%64, (shift+digit)%64
	for _, r := range records {
		low[(r.rank-lowest)>>lowShift&mask%digits]++
		high[(r.rank-lowest)>>highShift%digits]++
	}
	var lowSum, highSum uint32
	for i := range mask + 1 {
		low[i], lowSum = lowSum, lowSum+low[i]
		high[i], highSum = highSum, highSum+high[i]
	}
	for _, r := range records {
		next := &low[(r.rank-lowest)>>lowShift&mask%digits]
		scratch[*next] = r
		*next++
	}
	for _, r := range scratch {
		next := &high[(r.rank-lowest)>>highShift%digits]
		records[*next] = r
		*next++
	}
}

func insertionSort(records []record) {
	for i, r := range records {
		for ; i > 0 && records[i-1].rank > r.rank; i-- {
			records[i] = records[i-1]
		}
		records[i] = r
	}
}
