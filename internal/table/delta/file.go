package delta

import (
	"time"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
)

// The details of a file are the stats of its add action, and the members that we only pass on, such as tags, as JSON
// with a comma before each.

func (d definition) NewFile(name string, partition map[string]*string, summary parquet.Summary) *table.File {
	file := &table.File{
		Path: encodePath(name), Size: summary.Bytes, Modified: time.Now().UnixMilli(),
		Partition: table.EncodePartition(partition),
	}
	file.SetRows(summary.Rows)
	file.SetDetails(table.Details{Stats: encodeStats(summary, d.Schema, d.Metadata)})
	return file
}

func (definition) FieldBounds(file *table.File) func(schema.Field) value.Bounds {
	return statsOf(file).Bounds
}

// withVector returns the add action for the same file of so many physical rows, with another vector.
func withVector(file *table.File, vector table.Deletes, rows int64) *table.File {
	old, _ := file.Details() // statistics that cannot be read are left out
	stats := appendNumber([]byte{'{'}, "numRecords", rows)
	for key, member := range members(parseOrNil(old.Stats)) {
		if key != "numRecords" && key != "tightBounds" {
			stats = member.Append(appendKey(stats, key))
		}
	}
	stats = append(stats, `,"tightBounds":false}`...)
	marked := *file
	marked.Deletes = vector
	marked.SetRows(rows)
	marked.SetDetails(table.Details{Stats: string(stats), Rest: old.Rest})
	return &marked
}
