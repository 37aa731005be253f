package storage

// WriteMode says how a merge replaces rows.
type WriteMode string

// The write modes.
const (
	// Rewrite replaces the files that hold changed rows. Every Delta reader opens the result.
	Rewrite WriteMode = "rewrite"
	// DeletionVectors marks old rows and appends new ones. Readers need the deletionVectors feature.
	DeletionVectors WriteMode = "deletion-vectors"
)

// Settings are what a dataset remembers. A zero field is not given: it keeps the table's value, or the default.
type Settings struct {
	WriteMode   WriteMode
	PartitionBy []string
	ChangeFeed  *bool
	// Compression is snappy, zstd, gzip, lz4 or none.
	Compression    string
	TargetFileSize int64
}
