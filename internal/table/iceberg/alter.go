package iceberg

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

func (d definition) Widens(from, to arrow.DataType) bool {
	switch from := from.(type) {
	case *arrow.Int32Type:
		return to.ID() == arrow.INT64
	case *arrow.Float32Type:
		return to.ID() == arrow.FLOAT64
	case *arrow.Decimal128Type:
		wider, ok := to.(*arrow.Decimal128Type)
		return ok && wider.Scale == from.Scale && wider.Precision >= from.Precision
	case *arrow.NullType:
		return true
	}
	return false
}

// Lacks nothing, as field ids let every Iceberg table rename, drop and widen its columns.
func (definition) Lacks(schema.Difference) []string { return nil }

func (d definition) Altered(a table.Alteration) (_ table.Definition, err error) {
	if len(a.Constraints) > 0 {
		return table.Definition{}, errs.Unsupported.Errorf("--check: an Iceberg table has no CHECK constraints")
	}
	if err := d.retype(a); err != nil {
		return table.Definition{}, err
	}
	columns, _ := schema.Numbered(a.Columns, d.meta.LastColumnID)
	fields := d.withDefaults(columns)
	if err := d.setDefaults(columns, fields); err != nil {
		return table.Definition{}, err
	}
	next := d.draft()
	next.meta.setColumns(columns, fields, identifiersIn(fields, d.meta.currentSchema().Identifiers))
	next, err = d.log.define(next.meta)
	if err != nil {
		return table.Definition{}, err
	}
	if err := next.setKey(a.Key); err != nil {
		return table.Definition{}, err
	}
	if next.checkSpec() != nil || !slices.Equal(a.PartitionBy, next.settings().PartitionBy) {
		spec, err := table.NewPartitionSpec(next.columns, a.PartitionBy)
		if err != nil {
			return table.Definition{}, err
		}
		next.meta.setSpec(spec)
	}
	if err := next.checkPartitionNames(); err != nil {
		return table.Definition{}, err
	}
	return next.finish()
}

// retype settles the types that the files hold. Iceberg lets a field only be promoted, so a column with any other
// change of type loses its ids, and counts as a new one.
func (d definition) retype(a table.Alteration) error {
	for i := range a.Columns.Members {
		column := &a.Columns.Members[i]
		if column.Was == "" {
			continue
		}
		old := d.columns.Root().Member(column.Was)
		changes := schema.Compare(old.Type, column.Type).Retyped
		for _, change := range changes {
			if change.To.ID() == arrow.INT8 || change.To.ID() == arrow.INT16 {
				return errs.Unsupported.Errorf("--type %q: Iceberg has no %s; its narrowest integer has 32 bits",
					column.Name, cast.TypeName(change.To))
			}
		}
		converts := func(change schema.TypeChange) bool { return !d.Widens(change.From, change.To) }
		if a.Rewritten && slices.ContainsFunc(changes, converts) {
			renew(column)
		} else if column.Declared != old.Declared && !keepsFileTypes(*column) {
			return errs.Unsupported.Errorf("--type %q: in Iceberg a time, a UUID and bytes of a fixed width are types "+
				"of their own; add a column and fill it with update", column.Name)
		}
	}
	return nil
}

// renew takes from a column its ids and the types in its files, so that schema.Numbered gives it new ones.
func renew(column *schema.Member) {
	column.ID = 0
	column.Type.Walk(func(t *schema.Type) {
		t.InFile, t.KeyID, t.ElementID = nil, 0, 0
		for i := range t.Members {
			t.Members[i].ID = 0
		}
	})
}

// keepsFileTypes reports whether the files hold a column as they would if it were made anew from its declared type.
func keepsFileTypes(column schema.Member) bool {
	kept, _ := schema.Numbered(&schema.Type{Kind: schema.Struct, Members: []schema.Member{column}}, 0)
	alone := kept.Draft()
	renew(&alone.Members[0])
	anew, _ := schema.Numbered(alone, 0)
	return arrow.TypeEqual(meaningOf(kept.Root()), meaningOf(anew.Root()))
}

// setDefaults writes the defaults that were changed into the fields of the columns.
func (d definition) setDefaults(columns *schema.Schema, fields []schemaField) (err error) {
	for i, column := range columns.Root().Members {
		if old, _ := d.columns.FieldByID(column.ID); column.Default == old.Default {
			continue
		}
		fields[i].WriteDefault = nil
		if column.Default != "" {
			fields[i].WriteDefault, err = writeDefault(column)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// identifiersIn returns the identifier fields if they are all still there and required, and else none.
func identifiersIn(fields []schemaField, identifiers []int64) []int64 {
	var count func(fields []schemaField) int
	count = func(fields []schemaField) (found int) {
		for _, field := range fields {
			if field.Required && slices.Contains(identifiers, field.ID) {
				found++
			} else if field.Required {
				found += count(field.Type.Fields)
			}
		}
		return found
	}
	if count(fields) < len(identifiers) {
		return nil
	}
	return identifiers
}

// checkPartitionNames refuses a column that has the name of a partition field of another, as other engines do.
func (d definition) checkPartitionNames() error {
	for _, field := range d.meta.defaultSpec().Fields {
		if column, taken := d.columns.Field([]string{field.Name}); taken && column.ID != field.SourceID {
			return errs.Usage.Errorf("column %q would have the name of a partition field; choose another", field.Name)
		}
	}
	return nil
}
