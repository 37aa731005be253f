package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

// derivedValue is a field of a partition spec, bound to the columns of a table.
type derivedValue struct {
	PartitionField
	source schema.Field
	// column holds the source, or is -1 if that was dropped.
	column int
	// result is nil if the values cannot be derived or understood.
	result arrow.DataType
	// buckets is set for a bucket transform.
	buckets value.Bucketing
}

func bindSpecs(partitioning *Partitioning, columns *schema.Schema) map[int32][]derivedValue {
	specs := make(map[int32][]derivedValue, len(partitioning.Specs))
	for number, spec := range partitioning.Specs {
		specs[number] = make([]derivedValue, len(spec))
		for i, field := range spec {
			specs[number][i] = bindPartitionField(field, columns)
		}
	}
	return specs
}

func bindPartitionField(field PartitionField, columns *schema.Schema) derivedValue {
	source, ok := columns.FieldByID(field.Source)
	if !ok {
		return derivedValue{PartitionField: field, column: -1}
	}
	d := derivedValue{
		PartitionField: field, source: source, column: columns.Arrow().FieldIndices(source.Path[0])[0],
		result: field.Transform.Result(source.InFile),
	}
	if field.Transform.Kind == transform.Bucket && d.result != nil {
		d.buckets = bucketing{field.Transform, source.InFile}
	}
	return d
}

// bucketing is a bucket transform of the stored values of a field.
type bucketing struct {
	transform transform.Transform
	inFile    arrow.DataType
}

func (b bucketing) Count() int64 { return int64(b.transform.Width) }

func (b bucketing) Of(v value.Value) int64 {
	v = schema.FileValue(v, b.inFile)
	if v == nil {
		return -1
	}
	return b.transform.BucketOf(v, b.inFile)
}

// divides reports whether the value depends on a column.
func (d *derivedValue) divides() bool { return d.column >= 0 && d.Transform.Kind != transform.Void }

// of returns the partition values of some rows, given an entry for each column.
func (d *derivedValue) of(columns []arrow.Array, rows int) (arrow.Array, error) {
	if !d.divides() {
		return batch.Nulls(arrow.PrimitiveTypes.Int64, rows), nil
	}
	values := FieldValues(columns[d.column], d.source.Path[1:])
	if d.source.InFile.ID() == arrow.TIME64 {
		times, err := cast.Restore(values, d.source.InFile)
		if err != nil {
			return nil, errs.Location{Column: d.source.Path[0]}.Wrap(err)
		}
		values = batch.Retype(times, arrow.PrimitiveTypes.Int64)
	}
	if d.result == nil { // equal values have equal partition values, whatever the transform is
		return values, nil
	}
	return d.Transform.Apply(values), nil
}

// logged returns the value that a file has, or false if that is not known.
func (d *derivedValue) logged(format FileFormat, values map[string]*string) (value.Value, bool) {
	text, ok := values[d.Name]
	if !ok || d.result == nil || !d.divides() {
		return nil, false
	}
	v, err := format.ParsePartitionValue(text, d.result)
	return v, err == nil
}

// checkDerivable refuses a current spec by which new rows cannot be divided.
func (l *layout) checkDerivable() error {
	for _, d := range l.specs[l.spec] {
		switch {
		case d.Transform.Kind == transform.Void:
		case d.column < 0:
			return errs.Unsupported.Errorf("the partition field %q comes from a column that the table does not have",
				d.Name)
		case d.result == nil:
			return errs.Unsupported.Errorf("the table is partitioned by the transform %q of column %q, "+
				"which mergeinsert cannot compute, so it cannot write to it",
				d.Transform, strings.Join(d.source.Path, "."))
		}
	}
	return nil
}

// derivedBounds returns what the partition values of a file say of a field.
func (l *layout) derivedBounds(file *File, path []string) (bounds value.Bounds) {
	var values map[string]*string
	spec := l.specs[file.Spec]
	for i := range spec {
		d := &spec[i]
		if !slices.Equal(d.source.Path, path) {
			continue
		}
		if values == nil {
			values = file.PartitionValues()
		}
		switch v, known := d.logged(l.format, values); {
		case !known:
		case v == nil || d.Transform.Kind == transform.Identity:
			return storedBounds(value.Exactly(v), d.source.InFile)
		case d.buckets != nil:
			bounds.NoNulls, bounds.Bucket = true, &value.Bucket{By: d.buckets, Number: v.(int64)}
		default:
			least, greatest := d.Transform.Span(v, d.source.InFile)
			bounds = bounds.Intersect(value.Bounds{Min: least, Max: greatest, NoNulls: true})
		}
	}
	return bounds
}

// PartitionBounds is Bounds from the partition values alone, for a table with a Partitioning.
func (t *Table) PartitionBounds(file *File) func(path []string) value.Bounds {
	return func(path []string) value.Bounds { return t.layout.derivedBounds(file, path) }
}

// PartitionSources returns the columns on which the partition of a row depends, by any spec.
func (t *Table) PartitionSources() []int {
	columns := slices.Clone(t.layout.partition)
	for _, spec := range t.layout.specs {
		for _, d := range spec {
			if d.divides() {
				columns = append(columns, d.column)
			}
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Bucketings returns the ways in which any spec hashes a column.
func (t *Table) Bucketings(column int) (all []value.Bucketing) {
	for _, spec := range t.layout.specs {
		for _, d := range spec {
			if d.column == column && len(d.source.Path) == 1 && d.buckets != nil && !slices.Contains(all, d.buckets) {
				all = append(all, d.buckets)
			}
		}
	}
	return all
}

// MarkMoves marks the rows of a file that belong in another partition once they are updated. old and updated have an
// entry for each column, of which only the PartitionSources are read.
func (t *Table) MarkMoves(file *File, old, updated []arrow.Array, moves []bool) error {
	for _, column := range t.layout.partition {
		batch.MarkDistinct(old[column], updated[column], moves)
	}
	for _, d := range t.layout.specs[file.Spec] {
		before, oldErr := d.of(old, len(moves))
		after, err := d.of(updated, len(moves))
		if err := cmp.Or(oldErr, err); err != nil {
			return err
		}
		both := asBits([]arrow.Array{before, after})
		batch.MarkDistinct(both[0], both[1], moves)
	}
	return nil
}

// isPartitioned reports whether new rows may belong in different partitions.
func (l *layout) isPartitioned() bool { return len(l.partition)+len(l.specs[l.spec]) > 0 }

// partitionValues returns an array for each partition value of some new rows.
func (l *layout) partitionValues(columns []arrow.Array, rows int) ([]arrow.Array, error) {
	values := batch.Pick(columns, l.partition)
	for _, d := range l.specs[l.spec] {
		derived, err := d.of(columns, rows)
		if err != nil {
			return nil, err
		}
		values = append(values, derived)
	}
	return values, nil
}

// partitionAt returns the partition of one row of partitionValues.
func (l *layout) partitionAt(values []arrow.Array, row int) (_ partition, err error) {
	texts := make([]*string, len(values))
	for i, column := range values {
		var field arrow.Field
		if l.specs == nil {
			field = l.logical.Field(l.partition[i])
		} else if d := l.specs[l.spec][i]; d.divides() {
			field = arrow.Field{Name: d.Name, Type: d.result}
		} else {
			continue
		}
		texts[i], err = l.format.FormatPartitionValue(value.At(column, row), field.Type)
		if err != nil {
			return partition{}, errs.Data.Errorf("partition column %q: %w", field.Name, err)
		}
	}
	return l.partitionOf(l.spec, texts), nil
}
