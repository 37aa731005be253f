package planner

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// bindTable settles the columns of the table, and types the source by them.
func (b *binder) bindTable(ctx context.Context) (err error) {
	if b.Current == nil {
		err = b.draftTable(ctx)
	} else {
		err = b.adoptTable(ctx)
	}
	if err != nil {
		return err
	}
	b.Columns = b.Table.Schema.Arrow()
	b.scope.TargetLogical = b.Table.Schema.Logical
	b.warnOfRowLabels(ctx)
	b.warnOfRespelledKeys(ctx)
	// A new column that had only nulls, or small integers, may just have been given a type that the source must take.
	if b.Table != b.Current && slices.ContainsFunc(Types(b.Source.Schema, b.kept), b.mayBeRetyped) {
		b.warnOfUntypedColumns(ctx)
		if err := b.rebindSource(ctx, b.Table.Schema); err != nil {
			return err
		}
	}
	b.Feeds = slices.Repeat([]int{-1}, b.Columns.NumFields())
	for _, column := range b.kept {
		if found := b.Columns.FieldIndices(b.Source.Schema.Field(column).Name); len(found) > 0 {
			b.Feeds[found[0]] = column
		}
	}
	b.Numbering = b.Table.NewNumbering()
	if b.Request.Engine == plan.EngineSpark {
		b.Rules, err = b.Table.KnownRules(b.scope.Cast.TimeZone)
	} else {
		b.Rules, err = b.Table.RulesIn(b.scope.Cast.TimeZone)
	}
	return err
}

func (b *binder) mayBeRetyped(stored arrow.DataType) bool {
	isSmall := cast.Holds(stored, arrow.INT8) || cast.Holds(stored, arrow.INT16)
	return holdsNullType(stored) || isSmall && b.Table.Schema.Mapping() == schema.MappingFieldID
}

func (b *binder) rebindSource(ctx context.Context, columns *schema.Schema) (err error) {
	b.Source, err = bindSource(ctx, b.opened, b.Request, columns, b.scope)
	if err != nil {
		return err
	}
	b.Source.pool = b.Pool
	if err := b.deleteUnwanted(); err != nil {
		return err
	}
	excluded := make([]bool, b.Source.Schema.NumFields())
	for _, name := range b.Request.Exclude {
		column, err := mustFind(b.Source.Schema, "the source", "--exclude column", name)
		if err == nil {
			excluded[column] = true
		} else if !b.Source.IsShapeless() {
			return err
		}
	}
	b.kept = nil
	for column := range excluded {
		if !excluded[column] && !b.Source.Rows.IsLocation(column) {
			b.kept = append(b.kept, column)
		}
	}
	return nil
}

// keptColumns returns the source columns that may go into the table, with the types that they were declared with.
func (b *binder) keptColumns() (*arrow.Schema, []arrow.DataType) {
	fields, declared := make([]arrow.Field, len(b.kept)), make([]arrow.DataType, len(b.kept))
	for i, column := range b.kept {
		fields[i], declared[i] = b.Source.Schema.Field(column), b.Source.declared(column)
	}
	return arrow.NewSchema(fields, nil), declared
}

func (b *binder) draftTable(ctx context.Context) error {
	given := b.Request.Settings
	if len(b.Request.On) == 0 && !b.InsertsEveryRow() {
		return errs.Usage.Errorf("there is no dataset at %s yet; to create it, name its key with --on",
			b.store.Location())
	}
	if err := b.rebindSource(ctx, nil); err != nil {
		return err
	}
	if b.Source.IsShapeless() {
		return errs.Data.Errorf("the source has no rows and names no columns, so it cannot create a dataset")
	}
	if err := b.Source.checkReadable(b.kept); err != nil {
		return err
	}
	stored, declared := b.keptColumns()
	b.DeletionVectors = given.WriteMode == storage.DeletionVectors
	settings := table.Settings{
		PartitionBy: given.PartitionBy, DeletionVectors: b.DeletionVectors,
		ChangeFeed:  given.ChangeFeed != nil && *given.ChangeFeed,
		Compression: given.Compression, TargetFileSize: given.TargetFileSize,
	}
	for _, name := range b.Request.On {
		column, err := mustFind(b.Source.Schema, "the source", "key column", name)
		if err != nil {
			return err
		}
		if !slices.Contains(b.kept, column) {
			return errs.Usage.Errorf("--exclude names %q, which is a key column", name)
		}
		settings.Key = append(settings.Key, b.Source.Schema.Field(column).Name)
	}
	stored, err := b.addFoldColumns(stored.Fields())
	if err != nil {
		return err
	}
	columns, err := schema.FromArrow(stored, declared)
	if err != nil {
		return err
	}
	format, err := formats.ForNew(b.store, formats.Format(given.TableFormat))
	if err != nil {
		return err
	}
	if err := b.checkEngine(format); err != nil {
		return err
	}
	b.Table, err = format.Draft(ctx, b.store, b.Pool, columns, settings)
	return err
}

func (b *binder) checkEngine(format formats.Format) error {
	if b.Request.Engine == plan.EngineSpark {
		return format.CheckSpark()
	}
	return nil
}

func (b *binder) checkPurge(ctx context.Context) error {
	if !b.Purges() {
		return nil
	}
	if err := b.Table.Refuses.Purge; err != nil {
		return err
	}
	return formats.CheckNotShared(ctx, b.Table)
}

func (b *binder) adoptTable(ctx context.Context) (err error) {
	b.Table = b.Current
	chosen := formats.Format(b.Request.Settings.TableFormat)
	if err := cmp.Or(formats.CheckChoice(b.Table, chosen), b.checkEngine(formats.Of(b.Table))); err != nil {
		return err
	}
	// Spark has its own features and refusals.
	if err := b.Table.CheckWritable(); err != nil && b.Request.Engine != plan.EngineSpark {
		return err
	}
	if err := b.checkPurge(ctx); err != nil {
		return err
	}
	if err := b.checkSettings(); err != nil {
		return err
	}
	if err := b.widenTable(ctx); err != nil {
		return err
	}
	if err := b.rebindSource(ctx, b.Table.Schema); err != nil {
		return err
	}
	if err := b.extendForFold(); err != nil {
		return err
	}
	stored, declared := b.keptColumns()
	missing := b.Table.Schema.Missing(stored)
	switch {
	case len(missing) == 0 || b.Request.NewColumns == plan.NewColumnsIgnore:
		return nil
	case b.Request.NewColumns == plan.NewColumnsAdd:
		if err := b.Source.checkReadable(b.kept); err != nil {
			return err
		}
		b.AddedColumns = append(b.AddedColumns, missing...)
		b.Table, err = b.Table.Extended(stored, declared)
		return err
	case b.writesSourceColumns():
		return b.newColumnsError(missing)
	}
	return nil
}

func (b *binder) newColumnsError(missing []string) error {
	noun, them, typo := "column", "it", ""
	columns := names.Of(b.Table.Schema.Arrow().Fields())
	if len(missing) > 1 {
		noun, them = "columns", "them"
	}
	lacking := slices.DeleteFunc(slices.Clone(columns), b.Source.Schema.HasField)
	if len(lacking) == len(columns) {
		return errs.Data.Errorf("the source has the %s %s, and none of the dataset's, which are %s; "+
			"match them with --rename or, for CSV, check that it has a header line, and see --delimiter and "+
			"--skip-rows", noun, names.List(missing), names.List(columns))
	}
	if nearest, ok := names.Nearest(lacking, missing[0]); ok {
		typo = ", or --rename " + names.List([]string{missing[0] + "=" + nearest})
	}
	return errs.Data.Errorf("the source has the %s %s, which the dataset lacks; "+
		"use --new-columns add to add %s, or --new-columns ignore to leave %s out%s",
		noun, names.List(missing), them, them, typo)
}

// writesSourceColumns reports whether a clause writes all that the source has, and so would lose a new column.
func (b *binder) writesSourceColumns() bool {
	bare := func(c plan.Clause) bool {
		return (c.Action == plan.Update || c.Action == plan.Insert) && (c.SetAll || len(c.Set) == 0)
	}
	r := b.Request
	return len(r.WhenMatched) == 0 || slices.ContainsFunc(r.WhenMatched, bare) ||
		slices.ContainsFunc(r.WhenNotMatched, bare) || len(r.WhenNotMatched) == 0 && b.doubtAboutInsert() == ""
}

const howToRepartition = "to change that, run: mergeinsert alter DATASET --partition-by COLS --rewrite"

// checkSettings holds the settings of the request against those of an existing table.
func (b *binder) checkSettings() (err error) {
	given, have := b.Request.Settings, b.Table.Settings
	differs := func(flag, value string) error {
		return errs.Usage.Errorf("%s differs from the dataset's setting, which is %s; "+
			"drop the flag, or change the setting with \"mergeinsert set\"", flag, value)
	}
	if given.Compression != "" {
		given.Compression, err = table.ParseCompression(given.Compression)
		if err != nil {
			return err
		}
	}
	switch {
	case len(given.PartitionBy) > 0 && len(have.PartitionBy) == 0:
		return errs.Usage.Errorf("--partition-by was given, but the dataset is not partitioned; %s", howToRepartition)
	case len(given.PartitionBy) > 0 && !b.Table.IsPartitionedBy(given.PartitionBy):
		return errs.Usage.Errorf("--partition-by differs from the dataset's, which is %s; %s",
			names.List(have.PartitionBy), howToRepartition)
	case given.ChangeFeed != nil && *given.ChangeFeed && b.Table.Refuses.ChangeFeed != nil:
		return b.Table.Refuses.ChangeFeed
	case given.ChangeFeed != nil && *given.ChangeFeed != have.ChangeFeed:
		return differs("--change-feed", map[bool]string{true: "on", false: "off"}[have.ChangeFeed])
	case given.Compression != "" && given.Compression != have.Compression:
		return differs("--compression", have.Compression)
	case given.TargetFileSize != 0 && given.TargetFileSize != have.TargetFileSize:
		return differs("--target-file-size", humanize.IBytes(uint64(have.TargetFileSize)))
	case given.WriteMode == storage.DeletionVectors && !b.Table.AllowsDeletes:
		return errs.Unsupported.Errorf("the dataset does not have the deletionVectors feature, "+
			"and a merge never upgrades the protocol; "+
			"first run: mergeinsert set %s --write-mode deletion-vectors", b.store.Location())
	}
	b.DeletionVectors = given.WriteMode == storage.DeletionVectors || given.WriteMode == "" && have.DeletionVectors
	return nil
}
