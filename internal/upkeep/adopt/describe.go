package adopt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

// describer makes the entries of files. It is safe for concurrent use.
type describer struct {
	table *table.Table

	once sync.Once
	// fields finds a field of the table by its foldedPath.
	fields map[string]schema.Field

	mu sync.Mutex
	// converted has the columns that some file holds in another type than the table's.
	converted map[string]bool
	// respelt has the columns in which some file has a name in another letter case than the table's.
	respelt map[string]bool
}

func foldedPath(path ...string) string { return strings.ToLower(strings.Join(path, "\x00")) }

func (d *describer) describe(ctx context.Context, entry listed, file *parquet.File) (*table.File, error) {
	d.once.Do(func() {
		d.fields, d.converted, d.respelt = map[string]schema.Field{}, map[string]bool{}, map[string]bool{}
		for _, field := range d.table.Schema.Fields() {
			d.fields[foldedPath(field.Path...)] = field
		}
	})
	summary := d.summarize(file)
	summary.Bytes = entry.size
	partition, err := d.partitionValues(entry.name, summary)
	if err == nil {
		err = d.checkValues(ctx, file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be adopted: %w", entry.name, err)
	}
	described := d.table.NewFile(entry.name, partition, summary)
	described.Modified = entry.modified
	return described, nil
}

// summarize returns the statistics of the footer under the table's names, without the bounds that are values of
// another type than the table's.
func (d *describer) summarize(file *parquet.File) parquet.Summary {
	summary := file.Summarize()
	summary.Columns = slices.DeleteFunc(summary.Columns, func(column parquet.ColumnSummary) bool {
		return value.IsVariant(typeAt(file.Schema().Fields(), column.Path))
	})
	for i := range summary.Columns {
		column := &summary.Columns[i]
		field, inFile := d.fields[foldedPath(column.Path...)], typeAt(file.Schema().Fields(), column.Path)
		if stored, err := cast.StoredType(inFile); err != nil || !sameValues(stored, field.Type) {
			column.Bounds = value.Bounds{}
		}
		column.Path = field.PhysicalPath
	}
	return summary
}

func typeAt(fields []arrow.Field, path []string) arrow.DataType {
	dataType := fields[names.Find(names.Of(fields), path[0])].Type
	if inner, ok := dataType.(*arrow.StructType); ok && len(path) > 1 && !value.IsVariant(inner) {
		return typeAt(inner.Fields(), path[1:])
	}
	return dataType
}

// sameValues reports whether a value.Value of one type means the same in the other.
func sameValues(a, b arrow.DataType) bool {
	return b != nil && (arrow.TypeEqual(a, b) ||
		arrow.IsSignedInteger(a.ID()) && arrow.IsSignedInteger(b.ID()) ||
		arrow.IsFloating(a.ID()) && arrow.IsFloating(b.ID()))
}

func (d *describer) partitionValues(name string, summary parquet.Summary) (map[string]*string, error) {
	values := map[string]*string{}
	for _, folder := range foldersOf(name) {
		field := d.fields[foldedPath(folder.Key)]
		var text *string
		if !folder.IsNull {
			text = &folder.Value
		}
		v, err := d.table.ParsePartitionValue(text, field.Type)
		if err != nil {
			return nil, err
		}
		// Readers will take the column from the folder, whatever the file holds.
		for _, column := range summary.Columns {
			if slices.Equal(column.Path, field.PhysicalPath) && summary.Rows > 0 && contradicts(column.Bounds, v) {
				return nil, errs.Data.Errorf("its column %q has other values than its folder says", folder.Key)
			}
		}
		values[field.PhysicalPath[0]], err = d.table.FormatPartitionValue(v, field.Type)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func contradicts(bounds value.Bounds, v value.Value) bool {
	const longestUncut = 16
	if text, ok := v.(string); bounds.Min == nil || bounds.Max == nil {
		return v != nil && bounds.AllNulls
	} else if ok && len(text) > longestUncut {
		return value.Compare(bounds.Min, v) > 0 || value.Compare(bounds.Max, v) < 0
	}
	return v == nil && bounds.Max != "" ||
		v != nil && (value.Compare(bounds.Min, v) != 0 || value.Compare(bounds.Max, v) != 0)
}

// checkValues reads the columns that need a cast, since a value such as a nanosecond may not survive it.
func (d *describer) checkValues(ctx context.Context, file *parquet.File) error {
	for i, inFile := range file.Schema().Fields() {
		field := d.fields[foldedPath(inFile.Name)]
		if slices.Contains(d.table.Settings.PartitionBy, field.Path[0]) {
			continue
		}
		if holdsShredded(inFile.Type) {
			return errs.Unsupported.Errorf("column %q has shredded variants, which not every reader of the dataset "+
				"would understand; merge the files into a new dataset instead", inFile.Name)
		}
		if inFile.Name != field.Path[0] || !speltAlike(field.Type, inFile.Type) {
			d.note(d.respelt, field)
		}
		if holds(field.Type, inFile.Type) {
			continue
		}
		d.note(d.converted, field)
		if err := d.checkColumn(ctx, file, i, field.Type); err != nil {
			return fmt.Errorf("column %q: %w", inFile.Name, err)
		}
	}
	return nil
}

func holdsShredded(dataType arrow.DataType) bool {
	nested, ok := dataType.(arrow.NestedType)
	return ok && slices.ContainsFunc(nested.Fields(), func(field arrow.Field) bool {
		return field.Name == "typed_value" && value.IsVariant(dataType) || holdsShredded(field.Type)
	})
}

func (d *describer) note(columns map[string]bool, field schema.Field) {
	d.mu.Lock()
	defer d.mu.Unlock()
	columns[field.Path[0]] = true
}

// speltAlike reports whether the struct fields in the type of a file have exactly the table's names.
func speltAlike(ofTable, inFile arrow.DataType) bool {
	outer, nested := ofTable.(arrow.NestedType)
	if !nested || ofTable.ID() != inFile.ID() {
		return true
	}
	for i, field := range inFile.(arrow.NestedType).Fields() {
		if ofTable.ID() == arrow.STRUCT {
			i = slices.Index(names.Of(outer.Fields()), field.Name)
		}
		if i < 0 || !speltAlike(outer.Fields()[i].Type, field.Type) {
			return false
		}
	}
	return true
}

// holds reports whether a type has the same leaves as that of a file, and perhaps more.
func holds(ofTable, inFile arrow.DataType) bool {
	outer, nested := ofTable.(arrow.NestedType)
	if !nested || ofTable.ID() != inFile.ID() {
		return inFile.ID() == arrow.NULL || arrow.TypeEqual(ofTable, inFile)
	}
	for i, field := range inFile.(arrow.NestedType).Fields() {
		if ofTable.ID() == arrow.STRUCT {
			i = names.Find(names.Of(outer.Fields()), field.Name)
		}
		if i < 0 || !holds(outer.Fields()[i].Type, field.Type) {
			return false
		}
	}
	return true
}

func (d *describer) checkColumn(ctx context.Context, file *parquet.File, column int, to arrow.DataType) error {
	pool := d.table.Pool
	cursor, err := file.Cursor([]int{column}, parquet.Within(pool, true))
	if err != nil {
		return err
	}
	defer cursor.Close()
	for row := 0; ctx.Err() == nil; {
		rows, err := cursor.Next(pool.BatchRows())
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := cast.To(rows.Column(0), to, cast.Options{}); err != nil {
			if refused, ok := errors.AsType[*cast.RowError](err); ok {
				return errs.Data.Errorf("row %d: %w; %s", row+refused.Row+1, err, mergeInstead)
			}
			return err
		}
		row += int(rows.NumRows())
	}
	return ctx.Err()
}

func (d *describer) warn(ctx context.Context) {
	if len(d.respelt) > 0 {
		progress.Warnf(ctx,
			"some files spell the names in %s in another letter case; a reader that minds case, as delta-rs does, "+
				"sees nulls there, and needs the directory merged into a new dataset",
			names.List(slices.Sorted(maps.Keys(d.respelt))))
	}
	if len(d.converted) > 0 {
		progress.Warnf(ctx, "some files hold %s in another type than the table's; "+
			"a reader that does not convert types, as Spark may not, "+
			"needs the directory merged into a new dataset", names.List(slices.Sorted(maps.Keys(d.converted))))
	}
}
