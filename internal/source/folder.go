package source

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/format/text"
)

func folderField(position int, folder hive.Folder) field {
	f := field{name: folder.Key, read: arrow.BinaryTypes.String, slot: position, isFolder: true}
	if !folder.IsNull {
		f.traits = text.TraitsOf(folder.Value)
	}
	return f
}

// warnOfOuterFolders points out a key=value folder that an argument spells out, as a shell does for a glob without
// quotes. Only folders below an argument become columns, so the merge goes without its value.
func (r *Rows) warnOfOuterFolders(ctx context.Context, binding Binding, original []string) {
	settled := slices.Concat(original, r.names(), binding.Loose)
	for _, in := range r.source.inputs {
		for _, folder := range hive.Parse(strings.Split(filepath.ToSlash(filepath.Dir(in.name)), "/")) {
			if names.Find(settled, folder.Key) >= 0 {
				continue
			}
			settled = append(settled, folder.Key)
			if binding.Table == nil || names.Find(names.Of(binding.Table.Fields()), folder.Key) >= 0 {
				r.source.warnOnce(ctx, fmt.Sprintf("the source has no column %q, since only the key=value folders "+
					"below a source become columns; name the folder above, quote a glob that has a wildcard in "+
					"that folder's name, or use --derive", folder.Key))
			}
		}
	}
}

// folderValue returns the value of a field that is a folder, as one row of text.
func (in *input) folderValue(f *field) *array.String {
	if folder := in.folders[f.slot]; !folder.IsNull {
		return batch.Repeat(f.read, folder.Value, 1).(*array.String)
	}
	return batch.Nulls(f.read, 1).(*array.String)
}
