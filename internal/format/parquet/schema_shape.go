package parquet

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet/encoding"
)

// fieldShape is an Arrow field, with the levels that tell its nulls and lengths. A list has its element as its one
// child, and a map the struct of its key and value.
type fieldShape struct {
	node     *schemaNode
	dataType arrow.DataType
	nullable bool
	children []*fieldShape
	leaf     *leafColumn // nil for a list, map or struct
	// An entry starts a slot of the field's array if it repeats at rep or less and is defined to slotDef or more.
	// The slot is not null from def on.
	rep, slotDef, def uint8
	// unreadable says why the field cannot be read. Its children may have reasons of their own.
	unreadable error
}

func shapeChildren(group *schemaNode, slotDef uint8) []*fieldShape {
	shapes := make([]*fieldShape, len(group.children))
	for i, child := range group.children {
		shapes[i] = shapeField(child, slotDef)
	}
	return shapes
}

func shapeField(n *schemaNode, slotDef uint8) *fieldShape {
	if n.repetition() != format.Repeated {
		return shapeValue(n, slotDef)
	}
	// Outside a list or map, a repeated field is a list of itself that is never null.
	list := &fieldShape{node: n, rep: n.rep - 1, slotDef: slotDef, def: n.def - 1}
	return list.asList(shapeValue(n, n.def))
}

// shapeValue shapes one occurrence of a node.
func shapeValue(n *schemaNode, slotDef uint8) *fieldShape {
	s := &fieldShape{node: n, nullable: n.repetition() == format.Optional, rep: n.rep, slotDef: slotDef, def: n.def}
	isList, isMap := n.collection()
	switch {
	case n.leaf != nil:
		s.dataType = leafType(n.leaf)
		if s.dataType == nil {
			s.refuse(describeLeaf(n.leaf))
		}
		s.leaf, n.leaf.dataType = n.leaf, s.dataType
		return s
	case len(n.children) == 0:
		return s.refuse("group without fields")
	case !isList && !isMap:
		return s.asStruct(shapeChildren(n, slotDef))
	case len(n.children) != 1 || n.children[0].repetition() != format.Repeated:
		return s.refuse("LIST or MAP without a single repeated field")
	case isList:
		return s.asList(shapeElement(n.children[0]))
	}
	return s.asMap(n.children[0])
}

func (n *schemaNode) collection() (isList, isMap bool) {
	switch n.element.LogicalType.Value.(type) {
	case *format.ListType:
		return true, false
	case *format.MapType:
		return false, true
	}
	converted, ok := n.element.ConvertedType.Get()
	isMap = ok && (converted == deprecated.Map || converted == deprecated.MapKeyValue)
	return ok && converted == deprecated.List, isMap
}

// shapeElement follows the specification's rules for telling lists of two levels from those of three.
func shapeElement(repeated *schemaNode) *fieldShape {
	name := repeated.element.Name
	if len(repeated.children) != 1 || repeated.children[0].repetition() == format.Repeated ||
		name == "array" || name == repeated.parent.element.Name+"_tuple" {
		return shapeValue(repeated, repeated.def)
	}
	return shapeValue(repeated.children[0], repeated.def)
}

func (s *fieldShape) asList(element *fieldShape) *fieldShape {
	s.children, s.dataType = []*fieldShape{element}, arrow.ListOf(element.dataType)
	return s
}

func (s *fieldShape) asStruct(children []*fieldShape) *fieldShape {
	s.children, s.dataType = children, arrow.StructOf(mapFields(children, (*fieldShape).plain)...)
	return s
}

func (s *fieldShape) asMap(pair *schemaNode) *fieldShape {
	parts := shapeChildren(pair, pair.def)
	switch len(parts) {
	case 1:
		return s.asList(parts[0]) // a map without values is a list of keys
	case 2:
		mapType := arrow.MapOf(parts[0].dataType, parts[1].dataType)
		entries := &fieldShape{
			node: pair, dataType: mapType.Elem(), children: parts, rep: pair.rep, slotDef: pair.def, def: pair.def,
		}
		s.children, s.dataType = []*fieldShape{entries}, mapType
		return s
	}
	return s.refuse(fmt.Sprintf("MAP with entries of %d fields", len(parts)))
}

func (s *fieldShape) refuse(typeName string) *fieldShape {
	s.dataType = arrow.BinaryTypes.Binary
	s.unreadable = encoding.Refusal(fmt.Sprintf("column %q has a Parquet type that cannot be read: %s",
		strings.Join(s.node.path(), "."), typeName))
	return s
}

func (s *fieldShape) name() string { return s.node.element.Name }

// fieldName is name, except that the metadata of a variant gets the name that marks its struct as one.
func (s *fieldShape) fieldName() string {
	_, inVariant := s.node.parent.element.LogicalType.Value.(*format.VariantType)
	if inVariant && s.name() == variantMetadata {
		return value.VariantMetadata
	}
	return s.name()
}

func (s *fieldShape) isStruct() bool { return s.dataType.ID() == arrow.STRUCT }

func mapFields(shapes []*fieldShape, convert func(*fieldShape) arrow.Field) []arrow.Field {
	fields := make([]arrow.Field, len(shapes))
	for i, s := range shapes {
		fields[i] = convert(s)
	}
	return fields
}

func (s *fieldShape) plain() arrow.Field {
	return arrow.Field{Name: s.fieldName(), Type: s.dataType, Nullable: true}
}

func (s *fieldShape) withIDs() arrow.Field {
	field := arrow.Field{Name: s.fieldName(), Type: s.dataType, Nullable: s.nullable}
	if s.node.id != noFieldID {
		field.Metadata = arrow.NewMetadata([]string{FieldIDKey}, []string{strconv.Itoa(int(s.node.id))})
	}
	switch s.dataType.ID() {
	case arrow.STRUCT:
		field.Type = arrow.StructOf(mapFields(s.children, (*fieldShape).withIDs)...)
	case arrow.LIST:
		field.Type = arrow.ListOfField(s.children[0].withIDs())
	case arrow.MAP:
		parts := mapFields(s.children[0].children, (*fieldShape).withIDs)
		parts[0].Name, parts[0].Nullable, parts[1].Name = "key", false, "value"
		field.Type = arrow.MapOfFields(parts[0], parts[1])
	}
	return field
}

// leafAt returns the primitive column or struct field at a path, or nil.
func (f *File) leafAt(path []string) *leafColumn {
	if len(path) == 0 {
		return nil
	}
	found := f.schema.FieldIndices(path[0])
	if len(found) != 1 {
		return nil
	}
	s := f.columns[found[0]]
	for _, name := range path[1:] {
		parent, ok := s.dataType.(*arrow.StructType)
		if !ok {
			return nil
		}
		found = parent.FieldIndices(name)
		if len(found) != 1 {
			return nil
		}
		s = s.children[found[0]]
	}
	if s.unreadable != nil {
		return nil
	}
	return s.leaf
}
