package position

import (
	"math"
	"testing"
)

func TestIDsAreToldFromPositions(t *testing.T) {
	for id, inRange := range map[int64]bool{
		0: true, 1 << 40: true, math.MaxInt64 - 2: true,
		-1: false, -2: false, math.MinInt64: false, math.MaxInt64 - 1: false, math.MaxInt64: false,
	} {
		to, ok := OfID(id)
		if back, isID := ID(to); ok != inRange || ok && (back != id || !isID || !IsID(to)) {
			t.Errorf("the id %d gives %#x and %t, and comes back as %d and %t", id, to, ok, back, isID)
		}
	}
	for _, to := range []uint64{0, 1 << 47, NoID, None} {
		if _, hasID := ID(to); hasID || IsID(to) != (to == NoID) {
			t.Errorf("%#x has an id: %t; it is no position: %t", to, hasID, IsID(to))
		}
	}
}
