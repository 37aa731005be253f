package position

// NoID is the other end of a link to a target row that has no id yet. No position is as high, and the ids follow it.
const NoID = uint64(1) << 63

// OfID returns the other end of a link to the id of a target row, or false if that is out of range.
func OfID(id int64) (uint64, bool) {
	to := NoID + 1 + uint64(id)
	_, ok := ID(to)
	return to, ok
}

// IsID reports whether a link leads to an id, or to NoID, and not to a position.
func IsID(to uint64) bool { return to >= NoID && to != None }

// ID reverses OfID. It returns false for any other end of a link.
func ID(to uint64) (int64, bool) { return int64(to - NoID - 1), to > NoID && to != None }
