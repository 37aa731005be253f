package avro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/twmb/avro"

	"mergeinsert/internal/column/value"
)

const (
	// The limits on a schema. A named type counts each time that it is used.
	maxTypes   = 100_000
	maxNesting = 64
)

// converter turns the values that the library decodes for one Avro type into those of an Arrow type.
type converter struct {
	dataType arrow.DataType
	// children are for the fields of a record, or for the items of an array or a map.
	children []*converter
	// asJSON is set for a type that Arrow does not have. Its values become text.
	asJSON *avro.Schema
}

// anyName accepts the names of writers that are laxer than the specification.
func anyName(string) error { return nil }

// schemaWalk resolves the names in a schema.
type schemaWalk struct {
	named map[string]*avro.SchemaNode
	// open has the records that the walk is inside.
	open         []*avro.SchemaNode
	types, depth int
}

func convertRecords(root *avro.SchemaNode) (*converter, error) {
	if root.Type != "record" || len(root.Fields) == 0 {
		return nil, fmt.Errorf("its values are of the Avro type %s, and rows must be records with fields", root.Type)
	}
	w := &schemaWalk{named: map[string]*avro.SchemaNode{}}
	w.collectNames(root)
	return w.convert(root)
}

func (w *schemaWalk) collectNames(node *avro.SchemaNode) {
	if node == nil {
		return
	}
	if name := node.Name; name != "" {
		if node.Namespace != "" && !strings.Contains(name, ".") {
			name = node.Namespace + "." + name
		}
		w.named[name] = node
	}
	for i := range node.Fields {
		w.collectNames(&node.Fields[i].Type)
	}
	for i := range node.Branches {
		w.collectNames(&node.Branches[i])
	}
	w.collectNames(node.Items)
	w.collectNames(node.Values)
}

// resolve returns the definition of a type that is given by name. A short name is in its record's namespace.
func (w *schemaWalk) resolve(node *avro.SchemaNode) *avro.SchemaNode {
	if len(w.open) > 0 {
		if found := w.named[w.open[len(w.open)-1].Namespace+"."+node.Type]; found != nil {
			return found
		}
	}
	return cmp.Or(w.named[node.Type], node)
}

func (w *schemaWalk) convert(node *avro.SchemaNode) (*converter, error) {
	w.types, w.depth = w.types+1, w.depth+1
	defer func() { w.depth-- }()
	if w.types > maxTypes || w.depth > maxNesting {
		return nil, fmt.Errorf("its schema is past the limit of %d fields or of %d levels", maxTypes, maxNesting)
	}
	node = w.resolve(node)
	if primitive := primitiveType(node); primitive != nil {
		return &converter{dataType: primitive}, nil
	}
	switch node.Type {
	case "record", "error":
		if len(node.Fields) > 0 && !slices.Contains(w.open, node) {
			return w.convertRecord(node)
		}
	case "array", "map":
		item, err := w.convert(cmp.Or(node.Items, node.Values))
		if err != nil {
			return nil, err
		}
		c := &converter{dataType: arrow.ListOf(item.dataType), children: []*converter{item}}
		if node.Type == "map" {
			c.dataType = arrow.MapOf(arrow.BinaryTypes.String, item.dataType)
		}
		return c, nil
	case "union":
		if only := soleBranch(node); only != nil {
			return w.convert(only)
		}
	}
	schema, err := node.Schema(avro.WithLaxNames(anyName))
	return &converter{dataType: arrow.BinaryTypes.String, asJSON: schema}, err
}

func (w *schemaWalk) convertRecord(node *avro.SchemaNode) (*converter, error) {
	w.open = append(w.open, node)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	c, fields := &converter{}, make([]arrow.Field, len(node.Fields))
	for i := range node.Fields {
		child, err := w.convert(&node.Fields[i].Type)
		if err != nil {
			return nil, err
		}
		c.children = append(c.children, child)
		fields[i] = arrow.Field{Name: node.Fields[i].Name, Type: child.dataType, Nullable: true}
	}
	c.dataType = arrow.StructOf(fields...)
	return c, nil
}

// soleBranch returns the one type that holds all the values of a union, or nil.
func soleBranch(union *avro.SchemaNode) *avro.SchemaNode {
	var kinds []string
	sole := &avro.SchemaNode{Type: "null"}
	for i, branch := range union.Branches {
		if branch.Type != "null" {
			sole, kinds = &union.Branches[i], append(kinds, branch.Type+branch.LogicalType)
		}
	}
	slices.Sort(kinds)
	switch {
	case len(kinds) <= 1:
		return sole
	case slices.Equal(kinds, []string{"int", "long"}), slices.Equal(kinds, []string{"double", "float"}):
		return &avro.SchemaNode{Type: map[string]string{"int": "long", "double": "double"}[kinds[0]]}
	}
	return nil
}

// primitiveType returns nil for a nested type. The specification says to ignore a logical type that does not fit.
func primitiveType(node *avro.SchemaNode) arrow.DataType {
	precision, scale := int32(node.Precision), int32(node.Scale)
	switch name := node.Type + " " + node.LogicalType; {
	case name == "int date":
		return arrow.FixedWidthTypes.Date32
	case name == "int time-millis", name == "long time-micros":
		return arrow.FixedWidthTypes.Time64us
	case name == "fixed duration" && node.Size == 12:
		return arrow.FixedWidthTypes.MonthDayNanoInterval
	case precision > decimal256.MaxPrecision:
		return nil
	case precision > decimal128.MaxPrecision:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	case precision > 0:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	}
	logical, isLocal := strings.CutPrefix(node.LogicalType, "local-")
	units := map[string]arrow.TimeUnit{
		"timestamp-millis": arrow.Millisecond, "timestamp-micros": arrow.Microsecond,
		"timestamp-nanos": arrow.Nanosecond,
	}
	if unit, ok := units[logical]; ok && node.Type == "long" {
		if isLocal {
			return &arrow.TimestampType{Unit: unit}
		}
		return &arrow.TimestampType{Unit: unit, TimeZone: "UTC"}
	}
	if node.Type == "fixed" && node.LogicalType == "uuid" && node.Size == 16 {
		return value.UUID
	}
	return map[string]arrow.DataType{
		"null": arrow.Null, "boolean": arrow.FixedWidthTypes.Boolean,
		"int": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
		"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
		"string": arrow.BinaryTypes.String, "enum": arrow.BinaryTypes.String,
		"bytes": arrow.BinaryTypes.Binary, "fixed": arrow.BinaryTypes.Binary,
	}[node.Type]
}
