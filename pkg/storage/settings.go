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

// TableFormat is the format of a dataset.
type TableFormat string

// The table formats.
const (
	Delta TableFormat = "delta"
	// Iceberg is Apache Iceberg. A new table gets format version 2.
	Iceberg TableFormat = "iceberg"
	// IcebergV3 is Iceberg in format version 3, which has deletion vectors and row lineage.
	IcebergV3 TableFormat = "iceberg-v3"
)

// Settings are what a dataset remembers. A zero field is not given: it keeps the table's value, or the default.
type Settings struct {
	WriteMode   WriteMode
	PartitionBy []string
	ChangeFeed  *bool
	// Compression is snappy, zstd, gzip, lz4 or none.
	Compression    string
	TargetFileSize int64
	// TableFormat never changes. Its default is Delta, or Iceberg for a table in a catalog.
	TableFormat TableFormat
}
