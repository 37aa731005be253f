package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/column/value"
)

// node is a type in the Avro schema of a file.
type node struct {
	kind, logical string
	size          int64
	// children are the fields of a record, the branches of a union, or the one item of an array or a map.
	children []*node
	// ids has the field id of each field of a record, or Absent.
	ids []int64
}

// schemaParser bounds its work, since a short schema can name one type many times over.
type schemaParser struct {
	named map[string]*jsonlite.Value
	nodes int
}

func parseSchema(text string) (*node, error) {
	root, err := jsonlite.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("its schema is not JSON: %w", err)
	}
	return (&schemaParser{named: map[string]*jsonlite.Value{}}).parse(root, 0)
}

func member(object *jsonlite.Value, key string, kind jsonlite.Kind) *jsonlite.Value {
	if object.Kind() != jsonlite.Object {
		return nil
	}
	if found := object.Lookup(key); found != nil && found.Kind() == kind {
		return found
	}
	return nil
}

func textOf(object *jsonlite.Value, key string) string {
	if found := member(object, key, jsonlite.String); found != nil {
		return found.String()
	}
	return ""
}

func numberOf(object *jsonlite.Value, key string) int64 {
	if found := member(object, key, jsonlite.Number); found != nil {
		return int64(found.Float())
	}
	return Absent
}

func (p *schemaParser) parse(described *jsonlite.Value, depth int) (*node, error) {
	const deepest, mostNodes = 32, 10_000
	p.nodes++
	if described == nil || depth > deepest || p.nodes > mostNodes {
		return nil, errors.New("its schema is incomplete, recursive or too large")
	}
	n := &node{kind: textOf(described, "type"), logical: textOf(described, "logicalType")}
	var children []*jsonlite.Value
	switch described.Kind() {
	case jsonlite.String:
		n.kind = described.String()
	case jsonlite.Array:
		n.kind = "union"
		for branch := range described.Array {
			children = append(children, branch)
		}
	}
	isObject := described.Kind() == jsonlite.Object
	switch {
	case described.Kind() == jsonlite.Array, isPrimitive(n.kind):
	case isObject && n.kind == "array":
		children = append(children, described.Lookup("items"))
	case isObject && n.kind == "map":
		children = append(children, described.Lookup("values"))
	case isObject && (n.kind == "fixed" || n.kind == "enum"):
		n.size = numberOf(described, "size")
	case n.kind == "record" && member(described, "fields", jsonlite.Array) != nil:
		for field := range described.Lookup("fields").Array {
			if field.Kind() != jsonlite.Object {
				return nil, errors.New("its schema has a field that is no object")
			}
			children, n.ids = append(children, field.Lookup("type")), append(n.ids, numberOf(field, "field-id"))
		}
	default:
		return p.parse(p.named[shortName(n.kind)], depth+1)
	}
	if name := textOf(described, "name"); name != "" {
		p.named[shortName(name)] = described
	}
	for _, child := range children {
		parsed, err := p.parse(child, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, parsed)
	}
	return n, nil
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func isPrimitive(kind string) bool {
	switch kind {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		return true
	}
	return false
}

// read takes one value from a decoder.
type read = func(*decoder)

// binding makes the read for a type that is no union, or nil if it does not expect that type.
type binding func(*node) read

// fields has the binding of each field id that is wanted.
type fields map[int64]binding

// bind returns the read of a type. A null is passed over, and a type that is not expected fails when it is met.
func (b binding) bind(n *node) read {
	switch n.kind {
	case "null":
		return func(*decoder) {}
	case "union":
		branches := make([]read, len(n.children))
		for i, branch := range n.children {
			branches[i] = b.bind(branch)
		}
		return func(d *decoder) {
			if branch := d.long(); branch >= 0 && branch < int64(len(branches)) {
				branches[branch](d)
			} else {
				d.fail(errors.New("a union has no such branch"))
			}
		}
	}
	if bound := b(n); bound != nil {
		return bound
	}
	return func(d *decoder) { d.fail(fmt.Errorf("a field has the wrong type, %s", n.kind)) }
}

func skip(n *node) read {
	switch n.kind {
	case "record":
		return record(nil)(n)
	case "array":
		return array(skip, nil)(n)
	case "map":
		item := binding(skip).bind(n.children[0])
		return func(d *decoder) { d.items(func(d *decoder) { d.bytes(); item(d) }) }
	case "int", "long", "enum":
		return func(d *decoder) { d.long() }
	case "bytes", "string":
		return func(d *decoder) { d.bytes() }
	}
	size := cmp.Or(map[string]int64{"boolean": 1, "float": 4, "double": 8}[n.kind], n.size)
	return func(d *decoder) { d.fixed(size) }
}

func record(wanted fields) binding {
	return func(n *node) read {
		if n.kind != "record" {
			return nil
		}
		reads := make([]read, len(n.children))
		for i, child := range n.children {
			field := wanted[n.ids[i]]
			if field == nil {
				field = skip
			}
			reads[i] = field.bind(child)
		}
		return inTurn(reads)
	}
}

func inTurn(reads []read) read {
	return func(d *decoder) {
		for _, next := range reads {
			next(d)
		}
	}
}

// array calls done, which may be nil, after each item.
func array(item binding, done func()) binding {
	return func(n *node) read {
		if n.kind != "array" {
			return nil
		}
		readItem := item.bind(n.children[0])
		each := readItem
		if done != nil {
			each = func(d *decoder) { readItem(d); done() }
		}
		return func(d *decoder) { d.items(each) }
	}
}

func integer[T ~int | ~int64](into *T) binding {
	return func(n *node) read {
		if n.kind != "int" && n.kind != "long" {
			return nil
		}
		return func(d *decoder) { *into = T(d.long()) }
	}
}

func boolean(into *bool) binding {
	return func(n *node) read {
		if n.kind != "boolean" {
			return nil
		}
		return func(d *decoder) { *into = string(d.fixed(1)) == "\x01" }
	}
}

// bytesOf copies a string, and leaves bytes where they are.
func bytesOf[T string | []byte](into *T) binding {
	return func(n *node) read {
		if n.kind != "bytes" && n.kind != "string" {
			return nil
		}
		return func(d *decoder) { *into = T(d.bytes()) }
	}
}

// scalar reads a partition value.
func scalar(into *value.Value) binding {
	return func(n *node) read {
		take := (*decoder).bytes
		switch n.kind {
		case "boolean":
			return func(d *decoder) { *into = string(d.fixed(1)) == "\x01" }
		case "int", "long":
			return func(d *decoder) { *into = d.long() }
		case "float":
			return func(d *decoder) { *into = decodeFloat(d.fixed(4)) }
		case "double":
			return func(d *decoder) { *into = decodeFloat(d.fixed(8)) }
		case "fixed":
			take = func(d *decoder) []byte { return d.fixed(n.size) }
		case "bytes", "string":
		default:
			return nil
		}
		return func(d *decoder) {
			*into = n.valueOf(take(d))
			if *into == nil {
				d.fail(fmt.Errorf("a partition value is no %s", n.logical))
			}
		}
	}
}

func (n *node) valueOf(data []byte) value.Value {
	switch {
	case n.logical == "decimal":
		return decodeDecimal(data)
	case n.logical == "uuid" && n.kind == "string":
		id, err := uuid.ParseBytes(data)
		if err != nil {
			return nil
		}
		return string(id[:])
	}
	return string(data)
}
