package parquet

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/value"
	"mergeinsert/pkg/errs"
)

// leafLayout says how one primitive column is stored.
type leafLayout struct {
	path     []string
	stored   arrow.DataType
	physical format.Type
	// width is the size of a value in a pageValues, or 0 if values carry their length.
	width          int
	maxDef, maxRep uint8
	// steps lead from the top-level array to the values.
	steps []shredStep
}

// hasBounds reports whether the values compare as their physical type does. All stored types do.
func (l *leafLayout) hasBounds() bool {
	switch l.stored.ID() {
	case arrow.UINT32, arrow.UINT64, arrow.FLOAT16:
		return false
	case arrow.FIXED_SIZE_BINARY:
		return l.width <= maxBoundBytes
	}
	return true
}

// allowsDelta reports whether pages may use the delta encoding. Polars fails on a chunk that mixes it with others
// if the field is required and its parent is not.
func (l *leafLayout) allowsDelta() bool {
	return (l.physical == format.Int32 || l.physical == format.Int64) &&
		(l.maxDef == 0 || l.steps[len(l.steps)-1].optional)
}

// name returns the path for messages.
func (l *leafLayout) name() string { return strings.Join(l.path, ".") }

// layoutBuilder turns Arrow fields into the elements of a Parquet schema.
type layoutBuilder struct {
	elements []format.SchemaElement
	leaves   []leafLayout
	// decimals holds the physical layouts to keep, by decimalKey.
	decimals map[string]format.SchemaElement
}

func decimalKey(path []string, decimal arrow.DataType) string {
	return strings.Join(path, "\x00") + "\x00" + decimal.String()
}

// addField adds a field below the parent, of which only the path, levels and steps are set.
func (b *layoutBuilder) addField(field arrow.Field, parent leafLayout) error {
	at := parent
	at.path = append(slices.Clip(parent.path), field.Name)
	if len(at.path) > maxSchemaDepth {
		return errs.Data.Errorf("column %q is nested too deeply to be stored", at.path[0])
	}
	element := format.SchemaElement{Name: field.Name, RepetitionType: thrift.New(format.Required)}
	if text, ok := field.Metadata.GetValue(FieldIDKey); ok {
		if id, err := strconv.ParseInt(text, 10, 32); err == nil && id > 0 {
			element.FieldID = int32(id)
		}
	}
	if value.IsUUID(field.Type) {
		element.LogicalType.Value, field.Type = &format.UUIDType{}, storageOf(field.Type)
	}
	step := shredStep{id: field.Type.ID(), optional: field.Nullable, def: at.maxDef, rep: at.maxRep,
		depth: len(at.path)}
	if field.Nullable {
		element.RepetitionType = thrift.New(format.Optional)
		at.maxDef++
	}
	at.steps = append(slices.Clip(at.steps), step)

	switch dataType := field.Type.(type) {
	case *arrow.StructType:
		if dataType.NumFields() == 0 {
			return errs.Data.Errorf("column %q is a struct without fields, which Parquet cannot store", at.name())
		}
		element.NumChildren = thrift.New(int32(dataType.NumFields()))
		if value.IsVariant(dataType) {
			element.LogicalType.Value = &format.VariantType{SpecificationVersion: 1}
		}
		b.elements = append(b.elements, element)
		return b.addMembers(writtenMembers(dataType), at)
	case *arrow.MapType:
		annotate(&element, &format.MapType{}, deprecated.Map)
		at = b.addRepeated(element, "key_value", 2, at)
		at.steps = append(slices.Clip(at.steps),
			shredStep{id: arrow.STRUCT, def: at.maxDef, rep: at.maxRep, depth: len(at.path)})
		key, item := dataType.KeyField(), dataType.ItemField()
		key.Name, key.Nullable, item.Name = "key", false, "value"
		return b.addMembers([]arrow.Field{key, item}, at)
	case *arrow.ListType:
		annotate(&element, &format.ListType{}, deprecated.List)
		item := dataType.ElemField()
		item.Name = "element"
		return b.addField(item, b.addRepeated(element, "list", 1, at))
	}
	return b.addLeaf(element, field.Type, at)
}

// storageOf returns the type in which an extension type has its values, and any other as it is.
func storageOf(dataType arrow.DataType) arrow.DataType {
	if extension, ok := dataType.(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return dataType
}

const variantMetadata = "metadata"

// writtenMembers returns the fields of a struct as a file has them. A variant is never shredded, so both of its
// fields are required.
func writtenMembers(dataType *arrow.StructType) []arrow.Field {
	if value.IsVariant(dataType) {
		binary := arrow.BinaryTypes.Binary
		return []arrow.Field{{Name: "value", Type: binary}, {Name: variantMetadata, Type: binary}}
	}
	return dataType.Fields()
}

// addMembers adds the fields of the struct that is the parent's last step.
func (b *layoutBuilder) addMembers(fields []arrow.Field, parent leafLayout) error {
	for i, field := range fields {
		parent.steps = slices.Clone(parent.steps)
		parent.steps[len(parent.steps)-1].child = i
		if err := b.addField(field, parent); err != nil {
			return err
		}
	}
	return nil
}

// addRepeated adds the two outer levels of a list or map, and returns the parent of its entries.
func (b *layoutBuilder) addRepeated(outer format.SchemaElement, name string, children int32, at leafLayout) leafLayout {
	outer.NumChildren = thrift.New(int32(1))
	b.elements = append(b.elements, outer, format.SchemaElement{
		Name: name, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(children),
	})
	at.path = append(slices.Clip(at.path), name)
	at.maxDef++
	at.maxRep++
	return at
}

func (b *layoutBuilder) addLeaf(element format.SchemaElement, dataType arrow.DataType, leaf leafLayout) error {
	physical, ok := describeType(&element, dataType)
	if !ok {
		return errs.Data.Errorf("column %q has type %s, which cannot be written as Parquet", leaf.name(), dataType)
	}
	if like, ok := b.decimals[decimalKey(leaf.path, dataType)]; ok {
		physical, element.TypeLength = like.Type.V, like.TypeLength
	}
	element.Type = thrift.New(physical)
	leaf.stored, leaf.physical, leaf.width = dataType, physical, valueWidth(physical, int(element.TypeLength.V))
	b.elements = append(b.elements, element)
	b.leaves = append(b.leaves, leaf)
	return nil
}
