package table

import (
	"maps"
	"slices"

	"github.com/parquet-go/jsonlite"
)

// File is a data file, as the log describes it. A table may have a million, so it is kept small.
type File struct {
	// Path is as logged; see Log.Resolve.
	Path string
	// Size is blob.UnknownSize for a removed file whose commit does not say.
	Size     int64
	Modified int64 // milliseconds
	// Deletes is nil if no row is deleted.
	Deletes Deletes
	// Partition is the text of EncodePartition, which files share.
	Partition string
	// Spec is the number of the spec of those values, if the table has a Partitioning.
	Spec int32

	// rowsPlusOne is zero when the number of rows is unknown.
	rowsPlusOne int64
	// The details lie at an offset in a block, which may be nil.
	block  *block
	offset int
}

// Details are the bulky parts of a file's entry, in the format's own encoding. Few files are asked for them.
type Details struct {
	Stats string
	// Rest is what the format only passes on.
	Rest string
}

// ID returns the identity of the file: its path with the id of its deletes.
func (f *File) ID() string {
	if f.Deletes == nil {
		return f.Path
	}
	return f.Path + "\x00" + f.Deletes.ID()
}

// Rows returns the physical rows, deleted ones too, or -1 if the log does not say.
func (f *File) Rows() int64 { return f.rowsPlusOne - 1 }

// LikelyRows is Rows, or else a guess from the size.
func (f *File) LikelyRows() int64 {
	const typicalRowBytes = 64
	if f.Rows() < 0 {
		return f.Size / typicalRowBytes
	}
	return f.Rows()
}

// SetRows sets the physical rows.
func (f *File) SetRows(rows int64) { f.rowsPlusOne = rows + 1 }

// DeletedRows returns how many rows of the file are deleted, or -1 if the log does not say; see Table.CountDeleted.
func (f *File) DeletedRows() int64 {
	if f.Deletes == nil {
		return 0
	}
	return f.Deletes.Rows()
}

// DeletesBytes returns the stored size of the positions of the deleted rows.
func (f *File) DeletesBytes() int64 {
	if f.Deletes == nil {
		return 0
	}
	return f.Deletes.Bytes()
}

// LiveRows returns the rows that are not deleted, or -1 if the log does not say.
func (f *File) LiveRows() int64 {
	if f.Rows() < 0 || f.DeletedRows() < 0 {
		return -1
	}
	return f.Rows() - f.DeletedRows()
}

// EstimatedRows is LiveRows for a guess: it takes a count that the log does not have for 0.
func (f *File) EstimatedRows() int64 { return max(f.Rows()-max(f.DeletedRows(), 0), 0) }

// Details may have to read them back from a spill file.
func (f *File) Details() (Details, error) {
	if f.block == nil {
		return Details{}, nil
	}
	return f.block.detailsAt(f.offset)
}

// SetDetails gives the file details that lie in no arena.
func (f *File) SetDetails(details Details) {
	f.block, f.offset = &block{plain: string(appendDetails(nil, details))}, 0
}

// EncodePartition returns partition values, by physical column name, as a JSON object; nothing if there are none.
func EncodePartition(values map[string]*string) string {
	if len(values) == 0 {
		return ""
	}
	var text []byte
	for _, column := range slices.Sorted(maps.Keys(values)) {
		text = append(jsonlite.AppendQuote(append(text, ','), column), ':')
		if values[column] == nil {
			text = jsonlite.AppendNull(text)
		} else {
			text = jsonlite.AppendQuote(text, *values[column])
		}
	}
	return "{" + string(text[1:]) + "}"
}

// PartitionValues returns the logged values by physical column name; a nil text is null.
func (f *File) PartitionValues() map[string]*string {
	if f.Partition == "" {
		return nil
	}
	values := map[string]*string{}
	object, err := jsonlite.Parse(f.Partition)
	if err != nil || object.Kind() != jsonlite.Object {
		return values
	}
	for column, text := range object.Object {
		values[column] = nil
		if text.Kind() != jsonlite.Null {
			values[column] = new(text.String())
		}
	}
	return values
}
