// Package tombstones keeps, as a state of a table, the events of a change log that its rows do not show. Most are
// deletes, without which a late event would bring a deleted key back.
//
// Each commit adds Parquet files that are sorted by key. Files of about one size are merged when there are several,
// so their number grows with the logarithm of the records.
package tombstones

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// StateName is the state of the table that holds the set.
const StateName = "tombstones"

// Settings is how the log of a table is read. Records mean nothing under other settings.
type Settings struct {
	Key        []string `json:"key"`
	Sequence   []string `json:"sequence"`
	SoftDelete string   `json:"soft_delete,omitempty"`
	History    bool     `json:"history,omitempty"`
}

// Set is the records of one version of a table, and those that a commit adds to them.
type Set struct {
	// Settings is nil until a log has been applied to the table.
	Settings *Settings
	// Added is the columns that the log has added to the table. They expire like records.
	Added []AddedColumn

	mu      sync.Mutex
	files   []file
	changed bool
	// oldest is the time before which records have expired.
	oldest time.Time
}

// AddedColumn is a column that the table's rows did not have, up to the one whose sequence has the order After.
type AddedColumn struct {
	Name    string    `json:"name"`
	After   []byte    `json:"after"`
	Written time.Time `json:"written"`
}

type file struct {
	table.StateFile `json:"-"`

	Rows    int64     `json:"rows"`
	Written time.Time `json:"written"`
	// Partial says that some records are about single columns.
	Partial bool `json:"partial,omitempty"`
	// Truncates says that the records are truncates, which have no key and never expire.
	Truncates bool `json:"truncates,omitempty"`

	// isNew says that the file is of this commit, so that a dry run cannot read it.
	isNew bool
}

// stored is the value of the state. It has an entry for each file of the state.
type stored struct {
	*Settings
	Added []AddedColumn `json:"added,omitempty"`
	Files []file        `json:"files"`
}

// Records is a batch of records.
type Records struct {
	// Ops, of int8, and Details, of bytes, have the meaning that the writer gives them.
	Ops, Details arrow.Array
	Values       []arrow.Array
}

// Layout is the values of records. A file that lacks one of them gives nulls.
type Layout struct {
	Fields []arrow.Field
	// Key is the fields of the key.
	Key []int
}

// Load reads the list of files of a table, which may be nil.
func Load(ctx context.Context, t *table.Table) (*Set, error) {
	if t == nil {
		return new(Set), nil
	}
	state, err := t.State(ctx, StateName)
	if err != nil {
		return nil, err
	}
	var value stored
	if err := state.Decode(StateName, &value); err != nil {
		return nil, err
	}
	if len(value.Files) != len(state.Files) {
		return nil, errs.Data.Errorf("the state %q of the table is damaged; restore it from a backup", StateName)
	}
	for i := range value.Files {
		value.Files[i].StateFile = state.Files[i]
	}
	return &Set{Settings: value.Settings, Added: value.Added, files: value.Files}, nil
}

// Expire forgets the files that were written before a time. Older records in other files go when those are merged.
func (s *Set) Expire(oldest time.Time) {
	s.oldest = oldest
	s.Added = slices.DeleteFunc(s.Added, func(c AddedColumn) bool { return c.Written.Before(oldest) })
	s.files = slices.DeleteFunc(s.files, func(f file) bool { return !f.Truncates && f.Written.Before(oldest) })
}

// NoteAdded adds to Added.
func (s *Set) NoteAdded(columns []string, after []byte) {
	for _, name := range columns {
		s.Added, s.changed = append(s.Added, AddedColumn{name, after, time.Now().UTC()}), true
	}
}

// HasKeys reports whether there are records besides truncates.
func (s *Set) HasKeys() bool {
	return slices.ContainsFunc(s.files, func(f file) bool { return !f.Truncates })
}

// HasPartial reports whether the set knows anything about single columns.
func (s *Set) HasPartial() bool {
	return len(s.Added) > 0 || slices.ContainsFunc(s.files, func(f file) bool { return f.Partial })
}

// Changed reports whether anything was added.
func (s *Set) Changed() bool { return s.changed }

// Save makes the set part of a commit of a table.
func (s *Set) Save(ctx context.Context, t *table.Table, txn *table.Txn, settings Settings, layout Layout) error {
	for similar := s.similarFiles(); similar != nil; similar = s.similarFiles() {
		if err := s.merge(ctx, t, txn, layout, similar); err != nil {
			return err
		}
	}
	value, err := json.Marshal(stored{&settings, s.Added, s.files})
	state := table.State{Value: value}
	for _, f := range s.files {
		state.Files = append(state.Files, f.StateFile)
	}
	txn.SetState(StateName, state)
	return err
}
