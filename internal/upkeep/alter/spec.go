package alter

import (
	"math"
	"slices"
	"strings"

	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/internal/table/transform"
	"mergeinsert/pkg/errs"
)

// This file is for tables with a table.Partitioning, whose files keep their spec when the partitioning changes.

const isPartitionColumn = "is a partition column; give --partition-by too"

// definition returns as much of the draft's definition as its partitioning depends on.
func (d *draft) definition() table.Definition {
	if d.table.Partitioning == nil {
		return table.Definition{Schema: d.schema()}
	}
	columns, _ := schema.Numbered(d.columns, math.MaxInt32) // no new member gets the id of a dropped one
	return table.Definition{Schema: columns, Partitioning: d.table.Partitioning}
}

// followSpec returns the current spec in the names of the draft.
func (d *draft) followSpec() ([]string, error) {
	after := d.definition()
	spec := after.Partitioning.Specs[after.Partitioning.Current]
	for _, field := range spec {
		source, _ := d.table.Schema.FieldByID(field.Source)
		if _, kept := after.Schema.FieldByID(field.Source); !kept && field.Transform.Kind != transform.Void {
			return nil, errs.Usage.Errorf("--drop: column %q %s", strings.Join(source.Path, "."), isPartitionColumn)
		}
	}
	return table.ResolvePartitionBy(after, spec.Terms(after.Schema))
}

// outdatesFiles reports whether a file is partitioned otherwise than by these terms.
func (d *draft) outdatesFiles(partitionBy []string) bool {
	after := d.definition()
	if after.Partitioning == nil {
		return false
	}
	isCurrent := map[int32]bool{}
	for number, spec := range after.Partitioning.Specs {
		isCurrent[number] = slices.Equal(spec.Terms(after.Schema), partitionBy) &&
			len(spec.Terms(d.table.Schema)) == len(partitionBy)
	}
	return slices.ContainsFunc(d.table.Files(), func(file *table.File) bool { return !isCurrent[file.Spec] })
}
