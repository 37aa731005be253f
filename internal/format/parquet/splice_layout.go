package parquet

import (
	"io"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"
)

// CanCopy tells, without reading any values, whether a validating splice of a row group works on its pages, and so
// pays. columns gives the file's column, or -1, for each column of the writer.
func (w *Writer) CanCopy(from *File, group int, columns []int) bool {
	if w.err != nil || len(columns) != len(w.columns) {
		return false
	}
	for i, column := range columns {
		if column < 0 {
			continue
		}
		chunks, err := w.matchingChunks(from, group, i, column)
		if err != nil || chunks == nil && !convertsCheaply(w.schema.Field(i), from.columns[column]) {
			return false
		}
		for _, chunk := range chunks {
			if !from.canPatch(chunk) {
				return false
			}
		}
	}
	return true
}

// convertsCheaply reports whether a column differs from the writer's only in ways in which writers of the same type
// often do: in how a decimal is stored, or in that it cannot be null.
func convertsCheaply(field arrow.Field, shape *fieldShape) bool {
	return shape.unreadable == nil && shape.leaf != nil && shape.leaf.physical != format.Int96 &&
		(field.Nullable || !shape.nullable) && arrow.TypeEqual(field.Type, shape.dataType)
}

// canPatch reports whether a chunk can be worked on page by page. No row may span two pages, which for lists only
// an offset index promises, and no page may be so large that it must be streamed, as only a cursor can.
// Damage gives false, and the cursor reports it.
func (f *File) canPatch(c *chunkMeta) bool {
	isList := c.leaf.maxRep > 0
	if !isList && c.uncompressedSize <= hugePageBytes {
		return true
	}
	locations, err := f.pageLocations(c)
	if err != nil || locations == nil {
		return err == nil && !isList && !f.hasHugePage(c)
	}
	largest := locations[0].Offset - c.start // the dictionary
	for _, page := range locations {
		largest = max(largest, int64(page.CompressedPageSize))
	}
	decoded := c.uncompressedSize
	if isList { // a page of lists is decoded at once
		decoded = max(decoded, c.entries*indexWidth)
	}
	return float64(largest)/float64(c.size)*float64(decoded) <= hugePageBytes
}

// matchingChunks returns the chunks of a file's column, or nil unless their levels and values mean the same in a
// column of the writer.
func (w *Writer) matchingChunks(from *File, group, column, source int) ([]*chunkMeta, error) {
	if source < 0 || !sameShape(w.schema.Field(column), from.columns[source]) {
		return nil, nil
	}
	var chunks []*chunkMeta
	for i, theirs := range from.root.children[source].leaves {
		ours := &w.columns[column][i]
		if !ours.hasBounds() || ours.physical != theirs.physical || ours.width != theirs.width ||
			ours.maxDef != theirs.maxDef || ours.maxRep != theirs.maxRep {
			return nil, nil
		}
		chunk, err := from.chunk(group, theirs)
		if err != nil {
			return nil, from.failure(theirs, err)
		}
		if chunk.needsRebasing() {
			return nil, nil
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}

// sameShape reports whether a file's field has the same types and nullability, and its structs the same members.
func sameShape(field arrow.Field, shape *fieldShape) bool {
	field.Type = storageOf(field.Type)
	if shape.unreadable != nil || field.Nullable != shape.nullable || field.Type.ID() != shape.dataType.ID() {
		return false
	}
	switch dataType := field.Type.(type) {
	case *arrow.StructType:
		members := writtenMembers(dataType)
		same := len(members) == len(shape.children)
		for i := 0; same && i < len(shape.children); i++ {
			same = sameMember(members[i], shape.children[i]) && sameShape(members[i], shape.children[i])
		}
		return same
	case *arrow.MapType:
		parts := shape.children[0].children
		return sameShape(dataType.KeyField(), parts[0]) && sameShape(dataType.ItemField(), parts[1])
	case *arrow.ListType:
		return sameShape(dataType.ElemField(), shape.children[0])
	}
	return arrow.TypeEqual(field.Type, shape.dataType)
}

func sameMember(field arrow.Field, shape *fieldShape) bool {
	id, hasID := field.Metadata.GetValue(FieldIDKey)
	return field.Name == shape.name() &&
		(!hasID || shape.node.id == noFieldID || id == strconv.Itoa(int(shape.node.id)))
}

// decimalLayouts returns, by decimalKey, the decimals of a file that we can write in the same way. The file may be nil.
func decimalLayouts(f *File) map[string]format.SchemaElement {
	if f == nil {
		return nil
	}
	layouts := map[string]format.SchemaElement{}
	for _, leaf := range f.leaves {
		decimal, ok := leaf.dataType.(*arrow.Decimal128Type)
		if ok && leaf.width <= arrow.Decimal128SizeBytes && leaf.width >= decimalBytes(decimal.Precision) {
			layouts[decimalKey(leaf.node.path(), decimal)] = leaf.node.element
		}
	}
	return layouts
}

func (f *File) hasHugePage(c *chunkMeta) bool {
	var pages pageReader
	defer pages.release()
	pages.reset(f, c)
	for {
		if page, err := pages.next(); err != nil || page.uncompressedSize > hugePageBytes {
			return err != io.EOF
		}
	}
}
