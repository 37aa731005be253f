// Package changelog reads the change log of a database as rows, one for each event.
package changelog

import (
	"strings"

	"mergeinsert/internal/source"
	"mergeinsert/pkg/errs"
)

// Log is the events of a change log, in any order and with any repeats.
type Log struct {
	// Source has a row for each event: the columns of the row that it changes, and those named below. They are typed
	// or text, like those of any source, and are cast to the table's types in the same way.
	Source *source.Source
	// Op is the text column that ParseOp reads. It stays out of the table.
	Op string
	// Sequence is the columns that order the events, which are never null. They go into the table. Of the events
	// that one key has at one sequence, the later row wins.
	Sequence []string
	// Time, if set, is a timestamp column that bounds history rows in place of the sequence. It stays out of the table.
	Time string
	// Absent, if set, is a text column that names the columns which an event lacks, with AbsentSeparator between
	// them. It is null for an event that lacks none, and stays out of the table. A column that is absent is null.
	Absent string
	// Key is the key that the log declares, if any.
	Key []string
	// Partial names the columns that some updates lack, where the log knows that.
	Partial []string
	// Unfinished is where a transaction begins that a later file may complete, if there is one. It was left out.
	Unfinished errs.Location
}

// AbsentSeparator stands between the names in the column Log.Absent.
const AbsentSeparator = "\x00"

// Op is what an event does.
type Op byte

// The operations. A change of key is two events with one sequence, which no other delete has: a Delete of the old
// key and a Move to the new one.
const (
	// Upsert writes the columns that the event has. Inserts, updates and the rows of a snapshot are all upserts.
	Upsert Op = iota
	// Move is an Upsert that takes the columns which it lacks from the row that was deleted at its sequence.
	Move
	// Delete needs only the key and the sequence.
	Delete
	// Truncate deletes every row of a lower sequence. It needs only the sequence.
	Truncate
)

// String returns a word that ParseOp reads.
func (o Op) String() string { return [...]string{"upsert", "move", "delete", "truncate"}[o] }

// ParseOp reads an operation, as a letter or a word in any case.
func ParseOp(text string) (_ Op, ok bool) {
	switch text {
	case "I", "U", "i", "u", "c", "r", "insert", "update", "upsert", "create", "read":
		return Upsert, true
	case "move":
		return Move, true
	case "D", "d", "delete":
		return Delete, true
	case "t", "truncate":
		return Truncate, true
	}
	if lower := strings.ToLower(text); lower != text {
		return ParseOp(lower)
	}
	return 0, false
}
