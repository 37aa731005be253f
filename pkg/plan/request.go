// Package plan describes a merge: the [Request] that asks for one, and the [Plan] that carries it out. Both are
// plain values. Package exec turns one into the other, and runs it.
package plan

import (
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/pkg/storage"
)

// Request is a merge. Each field has the meaning of the flag of the same name, and its zero value is the flag's
// default.
type Request struct {
	Source Source
	// On is the key. Empty means the key that the dataset was created with.
	On []string
	// Log, if set, makes the request that of the apply command.
	Log *ChangeLog
	// Edit, if set, makes the request that of the append, update or delete command.
	Edit *Edit
	// ReplaceBy names columns that group rows. Each group of the source takes the place of that group in the dataset.
	ReplaceBy []string
	// Inbox, if set, is --once.
	Inbox *Inbox

	WhenMatched            []Clause
	WhenNotMatched         []Clause
	WhenNotMatchedBySource []Clause

	Dedupe   Dedupe
	DedupeBy []string
	NullKeys NullKeys
	Missing  Missing

	// SCD2 keeps history rows. A dataset that has them remembers it, with SCD2Columns and Track.
	SCD2        bool
	SCD2Columns []string
	Track       []string
	// AsOf is nil for the time of the merge.
	AsOf *time.Time

	Rename      []Rename
	Derive      []Assignment
	Exclude     []string
	SourceWhere string
	TargetWhere string
	NewColumns  NewColumns
	// Widen gives a column a wider type of its kind if the source has values that need it.
	Widen bool

	// Check has conditions that must be true of every source row.
	Check []string
	// MaxRejects is nil for 1% of the source's rows.
	MaxRejects *MaxRejects

	MaxDelete        *MaxDelete
	AllowEmptySource bool
	NoCreate         bool
	Txn              *Txn
	UseIndex         UseIndex
	// Message is kept with the commit, for the history.
	Message string

	// Retry is nil for 10 retries within 30 seconds.
	Retry *Retry
	// Settings are remembered by a dataset that the merge creates. An existing dataset must agree with them, except
	// for the write mode, which applies to this merge alone.
	Settings storage.Settings
	// SparkRemote, an sc://HOST:PORT address, runs the merge on a Spark Connect server if Engine is EngineSpark.
	Engine      Engine
	SparkRemote string
}

// Source is the rows to merge: those of Paths in order, or those of Reader.
type Source struct {
	// Paths are files, directories, globs, datasets, the URLs of these in a store, https:// URLs, or "-" for Stdin.
	Paths []string
	// Stdin and Reader are used up by the first call that reads them, Explain too. A second call with them fails.
	Stdin  io.Reader
	Reader array.RecordReader
	// Rejects is the file or the folder, or the URL of one, in which bad rows are set aside. It is never a source.
	Rejects string

	// Format is parquet, arrow, avro, xlsx, csv, tsv or jsonl; empty lets the content decide.
	Format       string
	UnionColumns bool
	// ColumnTypes gives types, by name, to columns that the table lacks.
	ColumnTypes        map[string]string
	TruncateTimestamps bool
	// TimeUnits says, by name, whether the numbers in a timestamp or time column of a Debezium log without its schema
	// count ms, us or ns.
	TimeUnits map[string]string

	// These settle what a text source leaves open. Each is detected when left out.
	Delimiter   string
	Encoding    string
	SkipRows    *int
	NullText    []string
	DecimalMark string
	DateOrder   string
	TimeZone    string
	// Quote is the character around a field, or "none". Escape is the one that makes the next character text.
	Quote, Escape string
	// BlankRows and RepeatedHeader are skip or keep.
	BlankRows, RepeatedHeader string

	// Header names the columns of text that has no header. NoHeader takes the names of Schema, or else of the dataset.
	Header   []string
	NoHeader bool
	// Schema is a column list as in SQL: the text itself, and not the name of a file.
	Schema string
	// Sheet is the name or the number of the sheet of an Excel workbook; empty means the first.
	Sheet string
	// Unnest names columns, in turn, whose elements become rows and whose fields become columns.
	Unnest []string
}

// Rename gives a source column another name.
type Rename struct{ Old, New string }

// MaxDelete refuses a merge that would delete more than Limit rows, or more than Limit percent of them.
type MaxDelete struct {
	Limit   float64
	Percent bool
}

// MaxRejects refuses a merge that would reject more than Limit source rows, or more than Limit percent of them.
type MaxRejects struct {
	Limit   float64
	Percent bool
}

// Txn makes a merge do nothing if App has already committed Version or a higher one.
type Txn struct {
	App     string
	Version int64
}

// Retry bounds how often, and for how long, a merge that lost a race runs again. If either is zero, it does not.
type Retry struct {
	Retries int
	Timeout time.Duration
}

// The defaults of Retry.
const (
	DefaultRetries      = 10
	DefaultRetryTimeout = 30 * time.Second
)

// Dedupe says what a key repeated in the source does. The default is DedupeFail, or DedupeLast with DedupeBy.
type Dedupe string

// The modes of Dedupe.
const (
	DedupeFail  Dedupe = "fail"
	DedupeFirst Dedupe = "first"
	DedupeLast  Dedupe = "last"
)

// NullKeys says what a key with a null part matches. The default is NullKeysDistinct.
type NullKeys string

// The modes of NullKeys.
const (
	NullKeysDistinct NullKeys = "distinct"
	NullKeysMatch    NullKeys = "match"
	NullKeysFail     NullKeys = "fail"
)

// Missing says what a column means that some source rows lack. The default is MissingNull.
type Missing string

// The modes of Missing.
const (
	MissingNull Missing = "null"
	MissingKeep Missing = "keep"
)

// NewColumns says what becomes of source columns that the table lacks. The default is NewColumnsFail.
type NewColumns string

// The modes of NewColumns.
const (
	NewColumnsFail   NewColumns = "fail"
	NewColumnsAdd    NewColumns = "add"
	NewColumnsIgnore NewColumns = "ignore"
)

// UseIndex says when a key index replaces a scan of the keys. The default is UseIndexAuto.
type UseIndex string

// The modes of UseIndex.
const (
	UseIndexAuto   UseIndex = "auto"
	UseIndexAlways UseIndex = "always"
	UseIndexNever  UseIndex = "never"
)

// Engine says where a merge runs. The default is EngineLocal.
type Engine string

// The engines.
const (
	EngineLocal Engine = "local"
	EngineSpark Engine = "spark"
)
