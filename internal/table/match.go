package table

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
)

// matchFields returns, for each physical field of the table, its position among the fields of a file, or -1.
func matchFields(mapping schema.Mapping, physical, inFile []arrow.Field) []int {
	fileNames := names.Of(inFile)
	found := make([]int, len(physical))
	byID := mapping == schema.MappingID || mapping == schema.MappingFieldID
	next := 0 // files nearly always keep the table's order
	for i, field := range physical {
		switch id := fieldID(field); {
		case byID && id != "" && next < len(inFile) && fieldID(inFile[next]) == id:
			found[i] = next
		case byID && id != "":
			found[i] = slices.IndexFunc(inFile, func(other arrow.Field) bool { return fieldID(other) == id })
		case next < len(fileNames) && fileNames[next] == field.Name:
			found[i] = next
		default:
			found[i] = names.Find(fileNames, field.Name)
		}
		next = max(next, found[i]+1)
	}
	return found
}

func fieldID(field arrow.Field) string {
	id, _ := field.Metadata.GetValue(parquet.FieldIDKey)
	return id
}

// withMappedIDs returns the fields of a struct in a file, and whether it gave ids to any, at any depth, that had none.
func withMappedIDs(inFile []arrow.Field, parent *schema.Type) (_ []arrow.Field, mapped bool) {
	fields := slices.Clone(inFile)
	for i, field := range fields {
		id := fieldID(field)
		if id != "" && !arrow.IsNested(field.Type.ID()) {
			continue
		}
		number, _ := strconv.ParseInt(id, 10, 64)
		at := slices.IndexFunc(parent.Members, func(member schema.Member) bool {
			return member.ID == number || id == "" && slices.Contains(member.Aliases, field.Name)
		})
		if at < 0 {
			continue
		}
		var inside bool
		fields[i].Metadata = schema.IDMetadata(parent.Members[at].ID)
		fields[i].Type, inside = withMappedIDsIn(field.Type, parent.Members[at].Type)
		mapped = mapped || inside || id == ""
	}
	return fields, mapped
}

func withMappedIDsIn(inFile arrow.DataType, t *schema.Type) (_ arrow.DataType, mapped bool) {
	switch inFile := inFile.(type) {
	case *arrow.StructType:
		if t.Kind == schema.Struct {
			fields, mapped := withMappedIDs(inFile.Fields(), t)
			return arrow.StructOf(fields...), mapped
		}
	case *arrow.MapType:
		if t.Kind == schema.Map {
			key, inKey := withMappedIDsIn(inFile.KeyType(), t.Key)
			item, inItem := withMappedIDsIn(inFile.ItemType(), t.Element)
			return arrow.MapOf(key, item), inKey || inItem
		}
	case *arrow.ListType:
		if t.Kind == schema.List {
			element, mapped := withMappedIDsIn(inFile.Elem(), t.Element)
			return arrow.ListOf(element), mapped
		}
	}
	return inFile, false
}

// inTableTerms returns the type of a file's column with the table's logical names and time zones. It has the same
// memory layout, so an array takes it without copying, and a cast by name does the rest.
func inTableTerms(mapping schema.Mapping, inFile, physical, logical arrow.DataType) arrow.DataType {
	if inFile.ID() != logical.ID() || value.IsVariant(logical) {
		return inFile
	}
	switch inFile := inFile.(type) {
	case *arrow.TimestampType:
		// INT96 and old writers do not say whether a time has a zone; the table does.
		return &arrow.TimestampType{Unit: inFile.Unit, TimeZone: logical.(*arrow.TimestampType).TimeZone}
	case *arrow.ListType:
		physical, logical := physical.(*arrow.ListType), logical.(*arrow.ListType)
		return arrow.ListOf(inTableTerms(mapping, inFile.Elem(), physical.Elem(), logical.Elem()))
	case *arrow.MapType:
		physical, logical := physical.(*arrow.MapType), logical.(*arrow.MapType)
		return arrow.MapOf(
			inTableTerms(mapping, inFile.KeyType(), physical.KeyType(), logical.KeyType()),
			inTableTerms(mapping, inFile.ItemType(), physical.ItemType(), logical.ItemType()))
	case *arrow.StructType:
		return structInTableTerms(mapping, inFile, physical.(*arrow.StructType), logical.(*arrow.StructType))
	}
	return inFile
}

func structInTableTerms(mapping schema.Mapping, inFile, physical, logical *arrow.StructType) arrow.DataType {
	fields := inFile.Fields()
	renamed := make([]arrow.Field, len(fields))
	for i, field := range fields {
		// A dropped field may have the name of one that was added since.
		renamed[i] = arrow.Field{Name: fmt.Sprintf("\x00dropped %d", i), Type: field.Type, Nullable: true}
	}
	for i, at := range matchFields(mapping, physical.Fields(), fields) {
		if at >= 0 {
			renamed[at].Name = logical.Field(i).Name
			renamed[at].Type = inTableTerms(mapping, fields[at].Type, physical.Field(i).Type, logical.Field(i).Type)
		}
	}
	return arrow.StructOf(renamed...)
}
