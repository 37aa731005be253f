package rowsort

// Spill lets a test end a run where it likes.
var Spill = (*Sorter).spill
