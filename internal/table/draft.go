package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// Draft returns a table that the first commit to a log will create. It asks no more of readers than it needs.
func Draft(store blob.Store, log Log, pool *memlimit.Pool, columns *schema.Schema, settings Settings) (*Table, error) {
	// A table without columns shows what the format makes of columns and partitions.
	outline := log.Define(schema.New(&schema.Type{Kind: schema.Struct}, schema.MappingNone), nil)
	if outline.Schema.Mapping() == schema.MappingFieldID {
		outline.Schema, _ = schema.Numbered(columns.Root(), 0)
	} else {
		outline.Schema = columns
	}
	if err := outline.Schema.CheckTimestamps(); err != nil {
		return nil, err
	}
	partitionBy, err := ResolvePartitionBy(outline, settings.PartitionBy)
	if err != nil {
		return nil, err
	}
	blank := &Table{Store: store, Pool: pool, Log: log, Definition: log.Define(columns, partitionBy)}
	return blank.WithSettings(settings)
}

// WithSettings returns a draft with other settings. Partitioning never changes, so PartitionBy is ignored.
func (t *Table) WithSettings(settings Settings) (_ *Table, err error) {
	settings.Compression, err = ParseCompression(settings.Compression)
	if err != nil {
		return nil, err
	}
	if settings.TargetFileSize < 0 {
		return nil, errs.Usage.Errorf("--target-file-size must be more than 0")
	}
	settings.TargetFileSize = cmp.Or(settings.TargetFileSize, DefaultTargetFileSize)
	return t.edited(t.Editor.WithSettings(settings))
}

// Extended returns a draft with the columns and fields that the table lacks; see Editor.Extended.
func (t *Table) Extended(stored *arrow.Schema, declared []arrow.DataType) (*Table, error) {
	return t.edited(t.Editor.Extended(stored, declared))
}

func (t *Table) edited(definition Definition, err error) (*Table, error) {
	if err == nil && definition.Settings.ChangeFeed {
		err = CheckFeedNames(definition.Schema)
	}
	if err != nil {
		return nil, err
	}
	return t.Redefined(definition)
}

// FindColumns returns the positions of columns that the user named with a flag, each once.
func FindColumns(columns *schema.Schema, list []string, flag string) ([]int, error) {
	known := names.Of(columns.Arrow().Fields())
	found := make([]int, 0, len(list))
	for _, name := range list {
		column := names.Find(known, name)
		if column < 0 {
			return nil, errs.Usage.Errorf("%s: the table has no column %q; %s", flag, name, names.Hint(known, name))
		}
		if slices.Contains(found, column) {
			return nil, errs.Usage.Errorf("%s names column %q twice", flag, name)
		}
		found = append(found, column)
	}
	return found, nil
}

// FindFlatColumns is FindColumns for a use that nested types do not have.
func FindFlatColumns(columns *schema.Schema, list []string, flag string) ([]int, error) {
	found, err := FindColumns(columns, list, flag)
	for _, column := range found {
		if field := columns.Arrow().Field(column); arrow.IsNested(field.Type.ID()) {
			return nil, errs.Usage.Errorf("%s: column %q has the nested type %s; choose a column of plain values",
				flag, field.Name, cast.TypeName(field.Type))
		}
	}
	return found, err
}

// CheckFeedNames refuses a column that has the name of one that the change feed adds.
func CheckFeedNames(columns *schema.Schema) error {
	for _, field := range columns.Arrow().Fields() {
		switch strings.ToLower(field.Name) {
		case ChangeTypeColumn, CommitVersionColumn, CommitTimestampColumn:
			return errs.Data.Errorf("column %q has a name that the change feed reserves; "+
				"use --rename or --exclude when merging it", field.Name)
		}
	}
	return nil
}
