package source

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/batch"
	"mergeinsert/internal/hive"
	"mergeinsert/internal/source/text"
)

func folderField(position int, folder hive.Folder) field {
	f := field{name: folder.Key, read: arrow.BinaryTypes.String, slot: position, isFolder: true}
	if !folder.IsNull {
		f.traits = text.TraitsOf(folder.Value)
	}
	return f
}

// folderValue returns the value of a field that is a folder, as one row of text.
func (in *input) folderValue(f *field) *array.String {
	if folder := in.folders[f.slot]; !folder.IsNull {
		return batch.Repeat(f.read, folder.Value, 1).(*array.String)
	}
	return batch.Nulls(f.read, 1).(*array.String)
}
