package keyindex

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
)

// MaxColumns is the most columns in an index. The name of its marker has room for no more.
const MaxColumns = 16

// definition is the key of an index, in one version of a table.
type definition struct {
	table   *table.Table
	columns []int
	// integer is set for a key of one integer, date or timestamp.
	integer bool
	// id starts the names of the index's files, and marker is the one whose presence means that the index exists.
	id, marker string
	// binding is what a segment must have been built for.
	binding string
	// partitions are the physical names of the key's partition columns.
	partitions []string
}

func define(t *table.Table, columns []int) *definition {
	d := &definition{table: t, columns: columns, binding: strconv.Quote(t.ID)}
	var types []arrow.DataType
	var tags string
	for _, column := range columns {
		name, dataType := t.Schema.LastingName(column), t.Schema.Arrow().Field(column).Type
		types, tags = append(types, dataType), tags+columnTag(name)
		d.binding += fmt.Sprintf(" %q %s", name, encodedType(dataType))
		if slices.Contains(t.PartitionColumns(), column) {
			d.partitions = append(d.partitions, name)
		}
	}
	d.integer = keys.IsInt(types)
	d.id = fmt.Sprintf("%016x", xxh3.HashString(t.ID+tags))
	d.marker = indexFolder + d.id + "-" + tags + markerSuffix
	return d
}

// encodedType names a type so that a widening that keeps the bytes of the keys keeps the name.
func encodedType(dataType arrow.DataType) string {
	switch t := dataType.(type) {
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		return "integer"
	case *arrow.Float32Type, *arrow.Float64Type:
		return "float"
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d)", t.Scale)
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return "timestamp_ntz"
		}
	}
	return dataType.Name()
}

const columnTagDigits = 12

func columnTag(physicalName string) string {
	return fmt.Sprintf("%012x", xxh3.HashString(physicalName)>>16)
}

// defineMarked returns the index that a marker stands for, or nil if it is not one of this table.
func defineMarked(t *table.Table, marker string) *definition {
	_, tags, _ := strings.Cut(strings.TrimSuffix(marker, markerSuffix), "-")
	var columns []int
	for tag := range slices.Chunk([]byte(tags), columnTagDigits) {
		column := slices.IndexFunc(t.AllColumns(), func(column int) bool {
			return columnTag(t.Schema.LastingName(column)) == string(tag)
		})
		if column < 0 || keys.Check(t.Schema.Arrow().Field(column)) != nil {
			return nil
		}
		columns = append(columns, column)
	}
	if d := define(t, columns); len(columns) > 0 && d.marker == marker {
		return d
	}
	return nil
}

// isOn reports whether the key has these columns, in any order.
func (d *definition) isOn(columns []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(d.columns)), slices.Sorted(slices.Values(columns)))
}

func (d *definition) columnNames() []string {
	names := make([]string, len(d.columns))
	for i, column := range d.columns {
		names[i] = d.table.Schema.Arrow().Field(column).Name
	}
	return names
}

func (d *definition) identify(file *table.File) identity {
	id := identity{path: file.Path, size: file.Size, modified: file.Modified}
	for _, name := range d.partitions {
		if text := file.PartitionValues()[name]; text != nil {
			id.partition += strconv.Quote(*text)
		}
		id.partition += ","
	}
	return id
}
