package iceberg

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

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
	d.retype(a)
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

// retype makes a new column of one whose type changes by more than a promotion, as Iceberg allows no other change.
func (d definition) retype(a table.Alteration) {
	converts := func(change schema.TypeChange) bool { return !d.Widens(change.From, change.To) }
	for i := range a.Columns.Members {
		column := &a.Columns.Members[i]
		if column.Was == "" || !a.Rewritten {
			continue
		}
		old := d.columns.Root().Member(column.Was)
		if slices.ContainsFunc(schema.Compare(old.Type, column.Type).Retyped, converts) {
			column.ID = 0
			column.Type.ClearIDs()
		}
	}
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
