package exec

import (
	"cmp"

	"mergeinsert/pkg/plan"
)

// Result is what a merge did.
type Result struct {
	// Version is the version that the merge committed, or else the one that it read.
	Version   int64 `json:"version"`
	Committed bool  `json:"committed"`
	Created   bool  `json:"created"`

	SourceRows        int64 `json:"source_rows"`
	Inserted          int64 `json:"inserted"`
	Updated           int64 `json:"updated"`
	Deleted           int64 `json:"deleted"`
	SkippedDuplicates int64 `json:"skipped_duplicates"`
	// Ignored counts the source rows that no clause took, or that history rows had already.
	Ignored int64 `json:"ignored"`
	// TooOld counts the events of a change log that the dataset had already, or had something newer for.
	TooOld int64 `json:"too_old"`
	// Rejected counts the source rows that were set aside, which are among SourceRows.
	Rejected int64 `json:"rejected"`
	// RejectsFile is the file that has them, if one was written. After several commits it is the last.
	RejectsFile string `json:"rejects_file,omitempty"`

	FilesScanned  int   `json:"files_scanned"`
	FilesAdded    int   `json:"files_added"`
	FilesRemoved  int   `json:"files_removed"`
	BytesRead     int64 `json:"bytes_read"`
	BytesWritten  int64 `json:"bytes_written"`
	Requests      int64 `json:"requests"`
	SpillBytes    int64 `json:"spill_bytes"`
	PeakPoolBytes int64 `json:"peak_pool_bytes"`

	Attempts   int     `json:"attempts"`
	TxnSkipped bool    `json:"txn_skipped"`
	Seconds    float64 `json:"seconds"`

	// Purge is set by a delete that purges.
	Purge *Purge `json:"purge,omitempty"`
	// Inbox is nil unless the request has one.
	Inbox *InboxResult `json:"inbox,omitempty"`

	// Hints are advice for people; their wording may change.
	Hints []string `json:"hints,omitempty"`
}

// Purge is what a purge did after it had deleted the rows.
type Purge struct {
	// FilesRewritten counts the data files that still had something of the rows.
	FilesRewritten int   `json:"files_rewritten"`
	FilesDeleted   int   `json:"files_deleted"`
	BytesDeleted   int64 `json:"bytes_deleted"`
	// Unknown are files and links that are no part of the dataset. They are neither searched nor deleted.
	Unknown []string `json:"unknown"`
}

// InboxResult is what became of the files of a source. A dataset among them counts as one.
type InboxResult struct {
	// New counts the files that were taken, and Seen those that the dataset had already.
	New  int `json:"new"`
	Seen int `json:"seen"`
	// Waiting counts the new files that MaxFiles left for later.
	Waiting int `json:"waiting"`
	// Unready counts the files that were younger than MinAge, or that changed while they were read.
	Unready    int              `json:"unready"`
	Unreadable []UnreadableFile `json:"unreadable"`
}

// UnreadableFile is a new file that was not merged. Later runs try it again.
type UnreadableFile struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// add makes a result the sum of its own commit and of the next one of the same inbox.
func (r *Result) add(next *Result) {
	r.Version = next.Version
	r.SourceRows += next.SourceRows
	r.Inserted += next.Inserted
	r.Updated += next.Updated
	r.Deleted += next.Deleted
	r.SkippedDuplicates += next.SkippedDuplicates
	r.Ignored += next.Ignored
	r.TooOld += next.TooOld
	r.Rejected += next.Rejected
	r.RejectsFile = cmp.Or(next.RejectsFile, r.RejectsFile)
	r.FilesScanned += next.FilesScanned
	r.FilesAdded += next.FilesAdded
	r.FilesRemoved += next.FilesRemoved
	r.BytesRead += next.BytesRead
	r.BytesWritten += next.BytesWritten
	r.Requests += next.Requests
	r.SpillBytes += next.SpillBytes
	r.PeakPoolBytes = max(r.PeakPoolBytes, next.PeakPoolBytes)
	r.Attempts += next.Attempts - 1
	r.Seconds += next.Seconds
	if files := next.Inbox; files != nil {
		r.Inbox.New += files.New
		r.Inbox.Waiting, r.Inbox.Unready, r.Inbox.Unreadable = files.Waiting, files.Unready, files.Unreadable
	}
}

// Changed reports whether any row was inserted, updated or deleted.
func (r *Result) Changed() bool { return r.Inserted+r.Updated+r.Deleted > 0 }

// Analysis is a merge that ran without writing.
type Analysis struct {
	// Plan holds what each operator did.
	Plan *plan.Plan
	// Result has the counts of rows and files that the merge would report.
	Result  Result
	Samples []Sample
	// AddedColumns are the columns and fields that the merge would add, even if it changed no row.
	AddedColumns []string
	// Rejects are the rows that the merge would set aside, up to 10,000 of them. The rejects file has them all.
	Rejects []Reject
}

// Reject is a source row that is set aside.
type Reject struct {
	File string `json:"file"`
	// Line is the number of the row in a file that is not text.
	Line int64 `json:"line"`
	// Column is empty if no one column is to blame.
	Column string `json:"column"`
	Reason string `json:"reason"`
	// Row is the row as it came.
	Row string `json:"row"`
}

// Sample is one row that a merge would change.
type Sample struct {
	Action plan.Action `json:"action"`
	// Key is the key, as "id=7".
	Key string `json:"key"`
	// Columns are those that an update alters, or all the columns of an inserted or deleted row.
	Columns []SampleColumn `json:"columns"`
}

// SampleColumn is the old and the new value of a column, as text. Null, and a row that is not there, are nil.
type SampleColumn struct {
	Name string  `json:"name"`
	Old  *string `json:"old"`
	New  *string `json:"new"`
}
