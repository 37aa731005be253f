package keyindex

// Effort bounds the indexing that follows a merge, so that having an index never makes a merge much slower.
type Effort struct {
	// Rows may be added to each index, whatever that costs.
	Rows int64
	// Wanted is the key of the index that the merge had a use for, or nil.
	Wanted []int
	// Spare is a time, in nanoseconds of one core, that the indexes may share besides.
	Spare float64
}

const (
	// anyRows go into every index, and wantedRows into the one that the merge had a use for.
	anyRows, wantedRows = 8 << 10, 256 << 10
	// What indexing a row costs, in nanoseconds.
	costPerIntegerEntry, costPerEntry = 55, 250
)

// allowance is the rows that one index may still take.
type allowance struct {
	rows int64
	// spare rows may also go to large files that others wrote, or that an earlier merge left.
	spare int64
}

func (e Effort) shareOf(key *definition, indexes int) allowance {
	may, cost := allowance{rows: max(e.Rows, anyRows)}, float64(costPerEntry)
	if key.isOn(e.Wanted) {
		may.rows = max(may.rows, wantedRows)
	}
	if key.integer {
		cost = costPerIntegerEntry
	}
	may.spare = int64(e.Spare / float64(indexes) / cost)
	return may
}

// take reports whether so many rows are allowed, and counts them if so.
func (a *allowance) take(rows int64) bool {
	if rows > a.rows {
		return a.takeSpare(rows)
	}
	a.rows -= rows
	return true
}

func (a *allowance) takeSpare(rows int64) bool {
	if rows > a.spare {
		return false
	}
	a.spare -= rows
	return true
}
