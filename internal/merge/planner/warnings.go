package planner

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
)

func holdsNullType(dataType arrow.DataType) bool { return cast.Holds(dataType, arrow.NULL) }

// oldType returns the type that a column had before this merge, or nil.
func (b *binder) oldType(name string) arrow.DataType {
	if b.Current == nil {
		return nil
	}
	if found, ok := b.Current.Schema.Arrow().FieldsByName(name); ok {
		return found[0].Type
	}
	return nil
}

// warnOfUntypedColumns names the new columns and fields that have only nulls.
func (b *binder) warnOfUntypedColumns(ctx context.Context) {
	var paths []string
	for _, column := range b.kept {
		if field := b.Source.Schema.Field(column); b.Source.readable(column) == nil {
			paths = appendUntyped(paths, field.Name, field.Type, b.oldType(field.Name))
		}
	}
	switch len(paths) {
	case 0:
	case 1:
		progress.Warnf(ctx, "the new column %q has only nulls, so it becomes text; --column-type gives it another type",
			paths[0])
	default:
		progress.Warnf(ctx,
			"the new columns %s have only nulls, so they become text; --column-type gives them other types",
			names.List(paths))
	}
}

// appendUntyped appends the paths at which a type is null and the old type, which may be nil, has nothing.
func appendUntyped(paths []string, path string, now, old arrow.DataType) []string {
	switch now := now.(type) {
	case *arrow.NullType:
		if old == nil {
			return append(paths, path)
		}
	case *arrow.StructType:
		for _, field := range now.Fields() {
			paths = appendUntyped(paths, path+"."+field.Name, field.Type, cast.FieldOf(old, field.Name))
		}
	case arrow.ListLikeType:
		return appendUntyped(paths, path+"[]", now.Elem(), cast.ElementOf(old))
	}
	return paths
}

// warnOfRowLabels points out the column that pandas writes unasked.
func (b *binder) warnOfRowLabels(ctx context.Context) {
	for _, name := range Names(b.Source.Schema, b.kept) {
		isNew := b.Columns.HasField(name) && b.oldType(name) == nil
		if isNew && strings.HasPrefix(name, "__index_level_") && names.Find(b.keyNames(), name) < 0 {
			progress.Warnf(ctx, "the new column %q is the row labels of a pandas data frame; --exclude leaves it out",
				name)
		}
	}
}

// warnOfRespelledKeys points out a key or a partition that is text in the table, but in the source a number with a
// fraction: pandas makes floats of integers with a gap among them, and databases export decimals of a wide scale.
func (b *binder) warnOfRespelledKeys(ctx context.Context) {
	for _, column := range b.kept {
		name, role := b.Source.Schema.Field(column).Name, "key"
		if names.Find(b.keyNames(), name) < 0 {
			role = "partition"
		}
		old := b.oldType(name)
		if b.Source.Count == 0 || old == nil || old.ID() != arrow.STRING ||
			role != "key" && !slices.Contains(b.Table.Settings.PartitionBy, name) {
			continue
		}
		for _, given := range b.Source.given[column] {
			if zeros := fractionDigits(given); zeros > 0 {
				progress.Warnf(ctx,
					`the %s column %q is text in the dataset but %s in the source, so 7 becomes "7.%s" `+
						`and does not match "7"; --derive with a cast to bigint drops the fraction`,
					role, name, cast.TypeName(given), strings.Repeat("0", zeros))
				break
			}
		}
	}
}

// fractionDigits returns how many digits a whole number of a type has after its point, as text.
func fractionDigits(dataType arrow.DataType) int {
	const widest = 76
	if decimal, ok := dataType.(arrow.DecimalType); ok {
		return min(int(decimal.GetScale()), widest)
	}
	if arrow.IsFloating(dataType.ID()) {
		return 1
	}
	return 0
}
