// Package manifest reads and writes the Avro files that list the files of an Iceberg table: manifests, and the
// manifest list of a snapshot. It reads format versions 1 to 3 by field id, a block at a time, and writes 2 and 3.
//
// It decodes Avro itself, because a library would match fields by name or build a map for every column of every file.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"mergeinsert/internal/column/value"
)

// Absent stands for a number that is null.
const Absent = -1

// Status says what the snapshot that wrote a manifest did with a file.
type Status int

// The statuses of an entry.
const (
	Existing Status = iota
	Added
	Deleted
)

// Content is what a file holds.
type Content int

// The contents of a file.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// The formats of a file. Writers differ in their case.
const (
	Parquet = "PARQUET"
	Puffin  = "PUFFIN"
)

// Entry is a data file or a delete file in a manifest.
type Entry struct {
	Status     Status
	SnapshotID int64
	// Sequence orders the file among the deletes, and FileSequence is that of the snapshot which added it.
	Sequence, FileSequence int64

	Content      Content
	Path, Format string
	// Partition has a value for each field of the manifest's partition spec.
	Partition  []value.Value
	Rows, Size int64
	Metrics
	KeyMetadata               []byte
	SplitOffsets, EqualityIDs []int64
	SortOrderID, FirstRowID   int64
	// DataFile is set if all the deletes are of that one file. Offset and Length place a vector in a Puffin file.
	DataFile       string
	Offset, Length int64
}

// NewEntry returns the entry of an added file, whose optional fields are null.
func NewEntry() Entry {
	return Entry{
		Status: Added, SnapshotID: Absent, Sequence: Absent, FileSequence: Absent, SortOrderID: Absent,
		FirstRowID: Absent, Offset: Absent, Length: Absent,
	}
}

// PartitionField is a field of a partition spec, with the type that its transform gives.
type PartitionField struct {
	ID   int
	Name string
	Type Type
}

// Read passes visit each entry of a manifest, with all that it inherits. visit must not keep the entry or its slices.
func Read(stream io.Reader, m *Manifest, partition []PartitionField, visit func(*Entry) error) error {
	e := Entry{Partition: make([]value.Value, len(partition))}
	e.reset()
	nextRowID, entries := m.FirstRowID, int64(0)
	err := readContainer(m.Path, stream, func(map[string]string) binding { return e.binding(partition) }, func() error {
		defer e.reset()
		entries++
		e.Inherit(m, &nextRowID)
		if err := e.check(m); err != nil {
			return Damaged(m.Path, err)
		}
		return visit(&e)
	})
	listed := m.Files[Existing] + m.Files[Added] + m.Files[Deleted]
	if err == nil && m.HasCounts() && entries < listed { // an Avro file may end after any block
		return Damaged(m.Path, fmt.Errorf("it has %d entries, but the manifest list says %d", entries, listed))
	}
	return err
}

func (e *Entry) reset() {
	fresh := NewEntry()
	fresh.Status, fresh.Rows, fresh.Size = Absent, Absent, Absent
	clear(e.Partition)
	fresh.Partition, fresh.Metrics = e.Partition, e.emptied()
	fresh.SplitOffsets, fresh.EqualityIDs = e.SplitOffsets[:0], e.EqualityIDs[:0]
	*e = fresh
}

// Inherit fills in what an entry takes from its manifest. nextRowID starts at the manifest's FirstRowID.
func (e *Entry) Inherit(m *Manifest, nextRowID *int64) {
	if e.SnapshotID == Absent {
		e.SnapshotID = m.SnapshotID
	}
	if e.Status == Added || m.Sequence == 0 {
		if e.Sequence == Absent {
			e.Sequence = m.Sequence
		}
		if e.FileSequence == Absent {
			e.FileSequence = m.Sequence
		}
	}
	if m.FirstRowID == Absent {
		e.FirstRowID = Absent
	} else if e.FirstRowID == Absent && e.Content == Data && e.Status != Deleted {
		e.FirstRowID = *nextRowID
		*nextRowID += e.Rows
	}
}

func (e *Entry) check(m *Manifest) error {
	switch {
	case e.Status < Existing || e.Status > Deleted || e.Path == "" || e.Size < 0:
		return errors.New("an entry lacks its status, its path or its size")
	case e.Content < Data || e.Content > EqualityDeletes || (e.Content != Data) != m.HoldsDeletes:
		return fmt.Errorf("%s does not have the content that the manifest list says", e.Path)
	case e.Status != Deleted && (e.Sequence < 0 || e.Rows < 0):
		return fmt.Errorf("%s has no sequence number or no count of rows", e.Path)
	case e.Content == EqualityDeletes && len(e.EqualityIDs) == 0:
		return fmt.Errorf("the equality deletes in %s name no column", e.Path)
	}
	return nil
}

func (e *Entry) binding(partition []PartitionField) binding {
	return record(fields{
		0: integer(&e.Status), 1: integer(&e.SnapshotID), 3: integer(&e.Sequence), 4: integer(&e.FileSequence),
		2: record(fields{
			134: integer(&e.Content), 100: bytesOf(&e.Path), 101: bytesOf(&e.Format),
			102: tuple(e.Partition, partition), 103: integer(&e.Rows), 104: integer(&e.Size),
			108: counts(&e.Sizes, 117), 109: counts(&e.Values, 119), 110: counts(&e.Nulls, 121),
			137: counts(&e.NaNs, 138), 125: bounds(&e.Lower, 126), 128: bounds(&e.Upper, 129),
			131: bytesOf(&e.KeyMetadata), 132: longs(&e.SplitOffsets), 135: longs(&e.EqualityIDs),
			140: integer(&e.SortOrderID), 142: integer(&e.FirstRowID), 143: bytesOf(&e.DataFile),
			144: integer(&e.Offset), 145: integer(&e.Length),
		}),
	})
}

func longs(into *[]int64) binding {
	var item int64
	return array(integer(&item), func() { *into = append(*into, item) })
}

// tuple reads partition values by their ids. In version 1 those may not be the spec's, and the order decides.
func tuple(into []value.Value, partition []PartitionField) binding {
	return func(n *node) read {
		byID, found := fields{}, 0
		for i, field := range partition {
			byID[int64(field.ID)] = scalar(&into[i])
			if slices.Contains(n.ids, int64(field.ID)) {
				found++
			}
		}
		if found == len(partition) {
			return record(byID)(n)
		}
		if len(n.ids) != len(partition) {
			return func(d *decoder) { d.fail(errors.New("its partition fields are not those of its spec")) }
		}
		reads := make([]read, len(partition))
		for i, child := range n.children {
			reads[i] = scalar(&into[i]).bind(child)
		}
		return inTurn(reads)
	}
}
