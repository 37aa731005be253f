package table

import (
	"fmt"
	"slices"
	"strings"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

// Partitioning is the partitioning of a table whose partition values are derived from fields that its data files hold.
// It may change while the files stay, so each file names the spec by which it was written.
type Partitioning struct {
	// Specs has every spec by its number. That of a table without partitions is empty.
	Specs map[int32]PartitionSpec
	// Current is the spec of new rows.
	Current int32
}

// PartitionSpec is one way to divide rows.
type PartitionSpec []PartitionField

// PartitionField is one partition value of a spec.
type PartitionField struct {
	// Name is that of the value in File.Partition, and of its folder.
	Name string
	// Source is the id of a field of the schema, or of one that has been dropped.
	Source    int64
	Transform transform.Transform
}

// ResolvePartitionBy checks --partition-by for the format and the columns of a definition, and returns it as
// Settings.PartitionBy would have it.
func ResolvePartitionBy(d Definition, written []string) ([]string, error) {
	if d.Partitioning != nil {
		spec, err := NewPartitionSpec(d.Schema, written)
		return spec.Terms(d.Schema), err
	}
	known := names.Of(d.Schema.Arrow().Fields())
	for _, text := range written {
		if term, err := transform.ParseTerm(text); err == nil && term.Column != text && names.Find(known, text) < 0 {
			return nil, errs.Usage.Errorf("--partition-by: %q is a transform, which only Iceberg tables have; "+
				"create the table with --table-format iceberg, or partition by a column from --derive", text)
		}
	}
	columns, err := FindFlatColumns(d.Schema, written, "--partition-by")
	if err == nil && len(columns) == len(known) {
		err = errs.Usage.Errorf("--partition-by takes every column; leave at least one for the data files")
	}
	return batch.Pick(known, columns), err
}

// IsPartitionedBy reports whether --partition-by says what the table has, in any spelling.
func (d Definition) IsPartitionedBy(written []string) bool {
	resolved, err := ResolvePartitionBy(d, written)
	return err == nil && slices.EqualFunc(resolved, d.Settings.PartitionBy, strings.EqualFold)
}

// NewPartitionSpec resolves the terms of --partition-by (see transform.Term) in a schema with field ids.
func NewPartitionSpec(columns *schema.Schema, partitionBy []string) (PartitionSpec, error) {
	var spec PartitionSpec
	for _, text := range partitionBy {
		term, source, err := resolveTerm(columns, text)
		if err != nil {
			return nil, errs.Usage.Errorf("--partition-by: %w", err)
		}
		field := PartitionField{Name: term.DefaultName(), Source: source.ID, Transform: term.Transform}
		if at := slices.IndexFunc(spec, field.repeats); at >= 0 {
			return nil, errs.Usage.Errorf("--partition-by has both %q and %q; keep one of them", partitionBy[at], text)
		}
		for n := 2; term.Kind != transform.Identity && spec.isTaken(columns, field.Name); n++ {
			field.Name = fmt.Sprintf("%s_%d", term.DefaultName(), n)
		}
		spec = append(spec, field)
	}
	return spec, nil
}

// repeats reports whether two fields divide rows alike, or by two units of one time, which other writers refuse.
func (f PartitionField) repeats(other PartitionField) bool {
	units := []transform.Kind{transform.Year, transform.Month, transform.Day, transform.Hour}
	return f.Source == other.Source && (f.Transform == other.Transform ||
		slices.Contains(units, f.Transform.Kind) && slices.Contains(units, other.Transform.Kind))
}

func (s PartitionSpec) isTaken(columns *schema.Schema, name string) bool {
	return columns.Root().Member(name) != nil ||
		slices.ContainsFunc(s, func(field PartitionField) bool { return field.Name == name })
}

// resolveTerm returns a term in the table's spelling, and its field. The name of a column is never read as a transform.
func resolveTerm(columns *schema.Schema, text string) (term transform.Term, _ schema.Field, err error) {
	known := make([]string, len(columns.Fields()))
	for i, field := range columns.Fields() {
		known[i] = strings.Join(field.Path, ".")
	}
	term = transform.Term{Transform: transform.Transform{Kind: transform.Identity}, Column: text}
	if names.Find(known, text) < 0 {
		term, err = transform.ParseTerm(text)
		if err != nil {
			return term, schema.Field{}, err
		}
	}
	at := names.Find(known, term.Column)
	if at < 0 {
		return term, schema.Field{}, fmt.Errorf("the table has no column %q; %s", term.Column,
			names.Hint(known, term.Column))
	}
	source := columns.Fields()[at]
	term.Column = known[at]
	if term.Result(source.InFile) == nil {
		return term, source, fmt.Errorf("%s does not apply to column %q, which has the type %s", term.Kind, term.Column,
			cast.TypeName(source.InFile))
	}
	return term, source, nil
}

// Terms returns the spec as Settings.PartitionBy has it. A field that divides nothing is left out.
func (s PartitionSpec) Terms(columns *schema.Schema) (terms []string) {
	for _, field := range s {
		if source, ok := columns.FieldByID(field.Source); ok && field.Transform.Kind != transform.Void {
			term := transform.Term{Transform: field.Transform, Column: strings.Join(source.Path, ".")}
			terms = append(terms, term.String())
		}
	}
	return terms
}
