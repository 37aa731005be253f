package alter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/parse"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// draft is the columns of a table while they are being changed.
type draft struct {
	table   *table.Table
	columns *schema.Type
	steps   []string
	// given has the Arrow type that the user named for each part that is new or has a new type.
	given map[*schema.Type]arrow.DataType
	// reshaped and tightened hold the types of the columns in which a name or a type changes, or a NOT NULL is new.
	reshaped, tightened map[*schema.Type]bool
	newChecks           []string
}

func newDraft(t *table.Table) *draft {
	return &draft{
		table: t, columns: t.Schema.Draft(), given: map[*schema.Type]arrow.DataType{},
		reshaped: map[*schema.Type]bool{}, tightened: map[*schema.Type]bool{},
	}
}

func (d *draft) note(format string, args ...any) {
	d.steps = append(d.steps, fmt.Sprintf(format, args...))
}

func (d *draft) schema() *schema.Schema { return schema.New(d.columns, schema.MappingNone) }

// apply makes the changes to the columns themselves.
func (d *draft) apply(c Changes) error {
	for _, path := range c.Drop {
		if err := d.drop(path); err != nil {
			return err
		}
	}
	if err := d.rename(c.Rename); err != nil {
		return err
	}
	for _, each := range []struct {
		pairs  []Pair
		change func(Pair) error
	}{{c.Add, d.add}, {c.Type, d.retype}, {c.Comment, d.comment}} {
		for _, pair := range each.pairs {
			if err := each.change(pair); err != nil {
				return err
			}
		}
	}
	if err := d.setNullability(c.NotNull, c.Nullable); err != nil {
		return err
	}
	d.redeclare()
	return checkStructs(d.columns)
}

func (d *draft) drop(path string) error {
	at, err := d.findMember("--drop", path)
	if err != nil {
		return err
	}
	d.note("drop %s", path)
	d.reshaped[at.column] = true
	name := at.member.Name
	at.parent.Members = slices.DeleteFunc(at.parent.Members, func(m schema.Member) bool { return m.Name == name })
	return nil
}

// rename finds every member before it renames one, so that two can swap their names.
func (d *draft) rename(renames []Pair) error {
	newNames := map[*schema.Member]string{}
	for _, rename := range renames {
		at, err := d.findMember("--rename", rename.Name)
		if err != nil {
			return err
		}
		if _, twice := newNames[at.member]; twice {
			return errs.Usage.Errorf("--rename names %q twice", rename.Name)
		}
		old, path := splitPath(rename.Name), splitPath(rename.Value)
		isBeside := slices.EqualFunc(old[:len(old)-1], path[:len(path)-1], strings.EqualFold)
		name := path[len(path)-1]
		if name == "" || len(path) > 1 && !isBeside {
			return errs.Usage.Errorf("--rename cannot move %q to %q; give only the new name, in double quotes if it "+
				"has a dot", rename.Name, rename.Value)
		}
		d.note("rename %s to %s", rename.Name, name)
		newNames[at.member], d.reshaped[at.column] = name, true
	}
	for member, name := range newNames {
		member.Name = name
	}
	return nil
}

func (d *draft) add(pair Pair) error {
	path := splitPath(pair.Name)
	parent, name := d.columns, path[len(path)-1]
	if len(path) > 1 {
		at, err := d.walk("--add", path[:len(path)-1])
		if err != nil {
			return err
		}
		parent = elementOf(at.part)
		if parent.Kind != schema.Struct {
			return errs.Usage.Errorf("--add %q: %q is not a struct", pair.Name, at.path)
		}
		d.reshaped[at.column] = true
	}
	if parent.Member(name) != nil {
		return errs.Usage.Errorf("--add: the dataset has %q already; --type changes its type", pair.Name)
	}
	member, declared, err := d.newMember("--add", name, pair.Value)
	if err != nil {
		return err
	}
	d.note("add %s %s", pair.Name, cast.TypeName(declared))
	parent.Members, d.given[member.Type] = append(parent.Members, member), declared
	return nil
}

func (d *draft) newMember(flag, name, typeName string) (member schema.Member, declared arrow.DataType, err error) {
	hasFileTypes, parseType := d.table.Schema.Mapping() == schema.MappingFieldID, parse.Type
	if hasFileTypes {
		parseType = parse.DeclaredType
	}
	declared, err = parseType(typeName)
	if err == nil {
		member, err = schema.NewMember(name, declared)
	}
	if err != nil {
		return member, nil, errs.Usage.Errorf("%s %q: %v", flag, name, err)
	}
	if hasFileTypes {
		member.Type = schema.Fitted(member.Type, declared)
	}
	return member, declared, nil
}

func (d *draft) retype(pair Pair) error {
	at, err := d.find("--type", pair.Name)
	if err != nil {
		return err
	}
	wanted, declared, err := d.newMember("--type", pair.Name, pair.Value)
	if err != nil {
		return err
	}
	if d.given[at.part] != nil {
		return errs.Usage.Errorf("--type: %q is given a type twice", pair.Name)
	}
	isSmall := cast.Holds(declared, arrow.INT8) || cast.Holds(declared, arrow.INT16)
	if isSmall && d.table.Schema.Mapping() == schema.MappingFieldID {
		return errs.Unsupported.Errorf("--type %q: Iceberg has no %s; its narrowest integer has 32 bits", pair.Name,
			cast.TypeName(declared))
	}
	if !takeTypes(at.part, wanted.Type) {
		return errs.Usage.Errorf("--type: %q cannot become %s, which has another shape; change a struct's fields with "+
			"--add, --drop and --rename, or add a column and fill it with update", pair.Name, cast.TypeName(declared))
	}
	d.note("change %s to %s", pair.Name, cast.TypeName(declared))
	d.given[at.part], d.reshaped[at.column] = declared, true
	return nil
}

// takeTypes gives a type the primitives of another, and reports whether the two have one shape.
func takeTypes(t, wanted *schema.Type) bool {
	if t == nil || t.Kind != wanted.Kind {
		return t == nil
	}
	t.Stored, t.InFile = wanted.Stored, wanted.InFile
	return takeTypes(t.Key, wanted.Key) && takeTypes(t.Element, wanted.Element) &&
		slices.EqualFunc(t.Members, wanted.Members, func(own, other schema.Member) bool {
			return strings.EqualFold(own.Name, other.Name) && takeTypes(own.Type, other.Type)
		})
}

func (d *draft) comment(pair Pair) error {
	at, err := d.findMember("--comment", pair.Name)
	if err != nil {
		return err
	}
	d.note("comment on %s", pair.Name)
	at.member.Comment = pair.Value
	return nil
}

func (d *draft) setNullability(notNull, nullable []string) error {
	loosened := map[*bool]bool{}
	for _, path := range nullable {
		at, err := d.find("--nullable", path)
		if err != nil {
			return err
		}
		if at.nullable == nil {
			return errs.Usage.Errorf("--nullable: %q is the key of a map, which is never null", path)
		}
		d.note("allow null in %s", path)
		*at.nullable, loosened[at.nullable] = true, true
	}
	for _, path := range notNull {
		at, err := d.find("--not-null", path)
		switch {
		case err != nil:
			return err
		case loosened[at.nullable]:
			return errs.Usage.Errorf("--not-null and --nullable both name %q", path)
		case at.member != nil && at.isRepeated:
			return errs.Usage.Errorf("--not-null: %q is inside a list or a map, where Spark refuses NOT NULL", path)
		case at.nullable != nil && *at.nullable:
			*at.nullable, d.tightened[at.column] = false, true
		}
		d.note("forbid null in %s", path)
	}
	return nil
}

func (d *draft) tightenedColumns() (columns []int) {
	for i, column := range d.columns.Members {
		if d.tightened[column.Type] {
			columns = append(columns, i)
		}
	}
	return columns
}

// checkStructs refuses a struct that is left without fields, or with two of one name.
func checkStructs(columns *schema.Type) (err error) {
	columns.Walk(func(t *schema.Type) {
		if t.Kind == schema.Struct && len(t.Members) == 0 {
			err = errs.Usage.Errorf("--drop would leave the dataset without columns, or a struct without fields")
		}
		seen := map[string]bool{}
		for _, member := range t.Members {
			if seen[strings.ToLower(member.Name)] {
				err = errs.Usage.Errorf("--rename gives two columns the name %q; a dataset ignores case in names",
					member.Name)
			}
			seen[strings.ToLower(member.Name)] = true
		}
	})
	return err
}

// redeclare keeps what each reshaped column means beyond its stored type, such as that a field is a UUID.
func (d *draft) redeclare() {
	stored, before := d.schema().Arrow(), d.table.Schema.Root().Names()
	for i := range d.columns.Members {
		column := &d.columns.Members[i]
		if !d.reshaped[column.Type] || column.Type.Kind == schema.Primitive && d.given[column.Type] == nil {
			continue
		}
		var logical arrow.DataType
		if column.Was != "" {
			logical = d.table.Schema.Logical(names.Find(before, column.Was))
		}
		column.Declared = ""
		if declared := d.declared(column.Type, logical); !arrow.TypeEqual(declared, stored.Field(i).Type) {
			column.Declared = cast.MarshalType(declared)
		}
	}
}

// declared returns the Arrow type of a part of the draft, which was of a logical type before.
func (d *draft) declared(part *schema.Type, before arrow.DataType) arrow.DataType {
	if given := d.given[part]; given != nil {
		return given
	}
	old, isStruct := before.(*arrow.StructType)
	if !isStruct || part.Kind != schema.Struct { // a variant is stored as a struct
		return mapParts(before, part, d.declared)
	}
	fields := make([]arrow.Field, len(part.Members))
	for i, member := range part.Members {
		field, _ := old.FieldByName(member.Was)
		fields[i] = arrow.Field{Name: member.Name, Type: d.declared(member.Type, field.Type), Nullable: true}
	}
	return arrow.StructOf(fields...)
}

// mapParts returns a list or a map with its parts changed, and any other type as it is.
func mapParts(
	dataType arrow.DataType, t *schema.Type, change func(*schema.Type, arrow.DataType) arrow.DataType,
) arrow.DataType {
	switch dataType := dataType.(type) {
	case *arrow.MapType:
		return arrow.MapOf(change(t.Key, dataType.KeyType()), change(t.Element, dataType.ItemType()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(dataType.Len(), change(t.Element, dataType.Elem()))
	case *arrow.ListType:
		return arrow.ListOf(change(t.Element, dataType.Elem()))
	}
	return dataType
}
