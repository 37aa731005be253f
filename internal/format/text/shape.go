package text

import (
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
)

// MaxFields is the most struct fields, at all depths, that one column of JSON may have.
const MaxFields = 2000

// shape is what the JSON values at one place in a column look like.
type shape struct {
	// wanted is the type that the table has for the place, or nil.
	wanted arrow.DataType
	name   string
	// opaque has the paths below this place that are not looked into.
	opaque [][]string

	kinds           Traits
	objects, arrays bool
	scalars         scalars
	fields          []*shape
	byName          map[string]*shape
	// item is the shape of the elements of arrays, or of the values of a map.
	item *shape

	// These are kept by the root.
	fieldCount int
	tooWide    bool
}

// walk adds the value that the scanner is at.
func (p *shape) walk(s *scanner, root *shape, depth int) (err error) {
	kind := s.kind()
	switch {
	case kind == 0 || depth >= MaxNesting || p.wanted != nil && !cast.Holds(p.wanted, arrow.STRUCT):
		return s.skip(depth)
	case kind != hasNested:
		s.value, err = s.text(s.value[:0], depth)
		p.addScalar(kind, unsafe.String(unsafe.SliceData(s.value), len(s.value)))
		return err
	case s.peek() == '[':
		p.arrays = true
		return s.items(func() error { return p.itemShape().walk(s, root, depth+1) })
	}
	p.objects = true
	return s.items(func() error {
		name, err := s.name()
		if err != nil {
			return err
		}
		if p.wanted != nil && p.wanted.ID() == arrow.MAP {
			return p.itemShape().walk(s, root, depth+1)
		}
		if parse.IsEntry(cast.ElementOf(p.wanted)) {
			entry := p.itemShape()
			entry.objects = true
			entry.field("key", root)
			return entry.field("value", root).walk(s, root, depth+1)
		}
		field := p.byName[string(name)]
		if field == nil {
			field = p.field(string(name), root)
		}
		return field.walk(s, root, depth+1)
	})
}

func (p *shape) addScalar(kind Traits, value string) {
	p.kinds |= kind
	switch {
	case value == "" || kind == hasString && (p.scalars.texts > 0 || !isISO(value)):
		p.scalars.texts++
	default:
		p.scalars.add(value, kind != hasString, "", Example{})
	}
}

func (p *shape) itemShape() *shape {
	if p.item == nil {
		p.item = &shape{}
		switch wanted := p.wanted.(type) {
		case *arrow.MapType:
			p.item.wanted = wanted.ItemType()
		case *arrow.ListType:
			p.item.wanted = wanted.Elem()
		}
	}
	return p.item
}

// field returns the field of a name, in any case, and adds it if it is new.
func (p *shape) field(name string, root *shape) *shape {
	if known := p.byName[name]; known != nil {
		return known
	}
	found := &shape{name: name, opaque: PathsBelow(p.opaque, name)}
	if hasEmptyPath(found.opaque) {
		found.wanted = arrow.BinaryTypes.String
	}
	root.fieldCount++
	if root.fieldCount > MaxFields {
		root.tooWide = true
		return found
	}
	if p.byName == nil {
		p.byName = map[string]*shape{}
	}
	for _, other := range p.fields {
		if strings.EqualFold(other.name, name) {
			p.byName[name] = other
			return other
		}
	}
	if wanted, ok := p.wanted.(*arrow.StructType); ok {
		if i := names.Find(names.Of(wanted.Fields()), name); i >= 0 {
			found.wanted = wanted.Field(i).Type
		}
	}
	p.fields, p.byName[name] = append(p.fields, found), found
	return found
}

func (p *shape) merge(other, root *shape) {
	p.kinds, p.objects, p.arrays = p.kinds|other.kinds, p.objects || other.objects, p.arrays || other.arrays
	p.tooWide = p.tooWide || other.tooWide
	p.scalars.merge(&other.scalars)
	if other.item != nil {
		p.itemShape().merge(other.item, root)
	}
	for _, field := range other.fields {
		p.field(field.name, root).merge(field, root)
	}
}

// dataType returns the wanted type with the struct fields that the values have. Where none is wanted, values of
// different kinds make text, which keeps them as they are written.
func (p *shape) dataType(options cast.Options) arrow.DataType {
	switch wanted := p.wanted.(type) {
	case nil:
	case *arrow.MapType:
		return arrow.MapOf(wanted.KeyType(), p.itemShape().dataType(options))
	case *arrow.ListType:
		return arrow.ListOf(p.itemShape().dataType(options))
	case *arrow.StructType:
		if !p.objects {
			return wanted
		}
		return p.structType(options)
	default:
		return wanted
	}
	switch scalar := p.kinds != 0; {
	case !scalar && !p.objects && !p.arrays:
		return arrow.Null
	case !scalar && !p.objects:
		return arrow.ListOf(p.itemShape().dataType(options))
	case !scalar && !p.arrays && len(p.fields) > 0:
		return p.structType(options)
	case !p.objects && !p.arrays:
		return p.scalars.dataType(options)
	}
	return arrow.BinaryTypes.String
}

func (p *shape) structType(options cast.Options) arrow.DataType {
	fields := make([]arrow.Field, len(p.fields))
	for i, field := range p.fields {
		fields[i] = arrow.Field{Name: field.name, Type: field.dataType(options), Nullable: true}
	}
	return arrow.StructOf(fields...)
}
