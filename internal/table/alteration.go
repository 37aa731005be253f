package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/table/schema"
)

// Alteration is the columns and rules that a table is to have, in its new names.
type Alteration struct {
	// Columns comes from Schema.Draft.
	Columns          *schema.Type
	Key, PartitionBy []string
	Constraints      map[string]string
	// Rewritten is set if the commit replaces every data file.
	Rewritten bool
}

// Altered returns a draft with other columns and rules; see Editor.Altered.
func (t *Table) Altered(a Alteration) (*Table, error) { return t.edited(t.Editor.Altered(a)) }

// WithProperties returns a draft with other properties; see Editor.WithProperties.
func (t *Table) WithProperties(set map[string]string, unset []string) (*Table, error) {
	return t.edited(t.Editor.WithProperties(set, unset))
}

// Origin is where a column of an altered table gets its values.
type Origin struct {
	// Column is that of the table before, or -1 for a new one.
	Column int
	// Convert is nil if the values stay as they are.
	Convert func(arrow.Array) (arrow.Array, error)
}

// As returns the file in the columns of a draft, which has an origin for each and is partitioned by the same values.
// The two share one handle, so only one is closed.
func (f *DataFile) As(draft *Table, origins []Origin) (*DataFile, error) {
	altered, entry := *f, *f.Entry
	altered.table, altered.layout, altered.Entry = draft, draft.stored, &entry
	for hidden := f.layout.visible(); hidden < len(f.from); hidden++ {
		origins = append(slices.Clip(origins), Origin{Column: hidden})
	}
	partition := map[string]*string{}
	for _, column := range draft.layout.partition {
		partition[draft.layout.physical.Field(column).Name] = f.layout.partitionText(f.Entry, origins[column].Column)
	}
	entry.Partition = EncodePartition(partition)
	altered.from, altered.converters = slices.Repeat([]int{-1}, len(origins)), make([]converter, len(origins))
	for column, origin := range origins {
		if origin.Column < 0 || f.from[origin.Column] < 0 {
			continue
		}
		read, err := f.converter(origin.Column)
		if err != nil {
			return nil, err
		}
		altered.from[column], altered.converters[column] = f.from[origin.Column], inTurn(read, origin.Convert)
	}
	return &altered, nil
}

func inTurn(first, second converter) converter {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(values arrow.Array) (arrow.Array, error) {
		values, err := first(values)
		if err != nil {
			return nil, err
		}
		return second(values)
	}
}

// PartitionRow returns one row with an entry for each column: the file's value of a partition column, and else nil.
func (t *Table) PartitionRow(file *File) ([]arrow.Array, error) {
	row := make([]arrow.Array, t.layout.logical.NumFields())
	for _, column := range t.layout.partition {
		v, err := t.layout.partitionValue(file, column)
		if err != nil {
			return nil, err
		}
		row[column] = (&constant{dataType: t.layout.logical.Field(column).Type, value: v}).rows(1)
	}
	return row, nil
}
