package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"mergeinsert/internal/format/parquet/encoding"
	"mergeinsert/internal/format/parquet/thrift"
)

const (
	// maxSchemaDepth keeps levels under 128, so that eight compare in one word. A list takes two.
	maxSchemaDepth = 127
	maxSchemaNodes = 200_000
	maxFixedLength = 1 << 28
	noFieldID      = -1
)

// schemaNode is one element of the schema, as the file has it.
type schemaNode struct {
	element format.SchemaElement
	id      int32 // or noFieldID
	// unknownType is true if the element has a logical type that is newer than this code.
	unknownType bool
	parent      *schemaNode
	children    []*schemaNode
	// def and rep are the levels at which the node is present and repeats.
	def, rep uint8
	leaf     *leafColumn // nil for a group
	// leaves are those below the node, or its own.
	leaves []*leafColumn
}

// leafColumn is a primitive node, which has a chunk in each row group.
type leafColumn struct {
	node     *schemaNode
	index    int // among the leaves of the file
	physical format.Type
	// width is the size of a decoded physical value: 1 for a boolean, and 0 for a byte array.
	width          int
	maxDef, maxRep uint8
	dataType       arrow.DataType
	order          columnOrder
	// keepsUnit leaves the bounds of times and timestamps as the file has them.
	keepsUnit bool
	// These follow from who wrote the file.
	miscountsNulls, boundsMeanNoNaN bool
	hybrid                          *hybridCalendar // nil unless its values must be rebased
}

// path returns the names from the top level down to the node.
func (n *schemaNode) path() []string {
	var names []string
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.element.Name)
	}
	slices.Reverse(names)
	return names
}

func (n *schemaNode) repetition() format.FieldRepetitionType { return n.element.RepetitionType.V }

func (f *File) parseSchema(r *thrift.Reader) {
	if f.root != nil {
		r.Fail(thrift.ErrInvalid)
		return
	}
	var nodes []*schemaNode
	decode := thrift.NewDecoder()
	for i := range r.Items() {
		if i == maxSchemaNodes {
			r.Fail(encoding.Refusal(fmt.Sprintf("the schema has more than %d fields", maxSchemaNodes)))
		}
		n := &schemaNode{element: format.SchemaElement{FieldID: noFieldID}}
		encoded := r.Raw()
		if r.Err != nil {
			return
		}
		if decode(encoded, &n.element) != nil {
			r.Fail(thrift.ErrInvalid)
		}
		n.id, n.element.FieldID = max(n.element.FieldID, noFieldID), max(n.element.FieldID, 0)
		n.unknownType = n.element.LogicalType.Value == nil && hasLogicalType(encoded)
		nodes = append(nodes, n)
	}
	if len(nodes) == 0 {
		return
	}
	f.root = nodes[0]
	rest, err := f.addChildren(f.root, nodes[1:], 0)
	if err == nil && len(rest) > 0 {
		err = errors.New("the schema has fields outside its root")
	}
	if err != nil {
		r.Fail(err)
	}
}

func hasLogicalType(element []byte) bool {
	r := thrift.NewReader(element)
	for id := range r.Fields() {
		if id == 10 {
			return true
		}
	}
	return false
}

// addChildren takes the descendants of a group from the front of a depth-first list, and returns the rest.
func (f *File) addChildren(group *schemaNode, nodes []*schemaNode, depth int) ([]*schemaNode, error) {
	if depth == maxSchemaDepth {
		return nil, encoding.Refusal(fmt.Sprintf("the schema is nested more than %d deep", maxSchemaDepth))
	}
	first := len(f.leaves)
	for range group.element.NumChildren.V {
		if len(nodes) == 0 {
			return nil, errors.New("the schema ends early")
		}
		child := nodes[0]
		nodes = nodes[1:]
		err := child.attach(group)
		switch {
		case err != nil:
		case child.element.Type.Valid && child.element.NumChildren.V <= 0:
			err = f.addLeaf(child)
		default:
			nodes, err = f.addChildren(child, nodes, depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	group.leaves = slices.Clip(f.leaves[first:])
	return nodes, nil
}

func (n *schemaNode) attach(parent *schemaNode) error {
	parent.children = append(parent.children, n)
	n.parent, n.def, n.rep = parent, parent.def, parent.rep
	switch n.repetition() {
	case format.Required:
	case format.Optional:
		n.def++
	case format.Repeated:
		n.def++
		n.rep++
	default:
		return fmt.Errorf("field %q has an unknown repetition", n.element.Name)
	}
	return nil
}

func (f *File) addLeaf(n *schemaNode) error {
	leaf := &leafColumn{node: n, index: len(f.leaves), physical: n.element.Type.V, maxDef: n.def, maxRep: n.rep}
	leaf.width = valueWidth(leaf.physical, int(n.element.TypeLength.V))
	if leaf.physical == format.FixedLenByteArray && (leaf.width <= 0 || leaf.width > maxFixedLength) {
		return fmt.Errorf("field %q claims a length of %d", n.element.Name, leaf.width)
	}
	f.leaves = append(f.leaves, leaf)
	n.leaf, n.leaves = leaf, slices.Clip(f.leaves[leaf.index:])
	return nil
}
