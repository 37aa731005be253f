package adopt

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/cast"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/arrowipc"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/format/parquet"
	"mergeinsert/internal/table/schema"
	"mergeinsert/pkg/errs"
)

const mergeInstead = "init rewrites nothing, so merge the directory into a new dataset instead"

// column is a column of one file, or what the files so far have in common.
type column struct {
	name             string
	stored, declared arrow.DataType
	// from is the file that last decided its type.
	from string
}

func readColumns(_ context.Context, entry listed, file *parquet.File) ([]column, error) {
	columns, seen := make([]column, file.Schema().NumFields()), map[string]bool{}
	declared := file.DeclaredSchema(arrowipc.ParseSchema)
	for i, field := range file.Schema().Fields() {
		stored, err := cast.StoredType(field.Type)
		if err != nil {
			return nil, errs.Data.Errorf("%s cannot be adopted: column %q: %w", entry.name, field.Name, err)
		}
		if countsOtherThanMicroseconds(declared.Field(i).Type) {
			return nil, errs.Data.Errorf("%s cannot be adopted: column %q is %s, but a dataset counts durations in "+
				"microseconds; %s",
				entry.name, field.Name, declared.Field(i).Type, mergeInstead)
		}
		if seen[strings.ToLower(field.Name)] {
			return nil, errs.Data.Errorf("%s cannot be adopted: it has two columns %q, and Delta ignores case in names",
				entry.name, field.Name)
		}
		seen[strings.ToLower(field.Name)] = true
		columns[i] = column{field.Name, stored, declared.Field(i).Type, entry.name}
	}
	return columns, nil
}

// countsOtherThanMicroseconds finds durations that Parquet holds as bare integers, in a unit that no reader would
// convert.
func countsOtherThanMicroseconds(declared arrow.DataType) bool {
	switch declared := declared.(type) {
	case *arrow.DurationType:
		return declared.Unit != arrow.Microsecond
	case *arrow.DictionaryType:
		return countsOtherThanMicroseconds(declared.ValueType)
	case arrow.ExtensionType:
		return countsOtherThanMicroseconds(declared.StorageType())
	case arrow.NestedType:
		return slices.ContainsFunc(declared.Fields(), func(field arrow.Field) bool {
			return countsOtherThanMicroseconds(field.Type)
		})
	}
	return false
}

// shape is the columns that hold the rows of all files so far.
type shape struct {
	columns   []column
	position  map[string]int
	firstFile string
	partition []partitionColumn
}

// partitionColumn knows which types would not spell the names of its folders as they are.
type partitionColumn struct {
	name                                   string
	hasValue, notLong, notDate, notBoolean bool
}

func (s *shape) add(name string, columns []column) error {
	if err := s.addFolders(name); err != nil {
		return err
	}
	for _, next := range columns {
		i, known := s.position[strings.ToLower(next.name)]
		if !known {
			s.position[strings.ToLower(next.name)] = len(s.columns)
			s.columns = append(s.columns, next)
			continue
		}
		so := &s.columns[i]
		common, ok := cast.Common(so.stored, next.stored)
		if !ok {
			return errs.Data.Errorf("%s does not fit the other files: its column %q is %s, but in %s it is %s; "+
				"move it away, and merge it afterwards",
				name, next.name, cast.TypeName(next.stored), so.from, cast.TypeName(so.stored))
		}
		if !arrow.TypeEqual(common, so.stored) {
			so.stored, so.from = common, name
		}
		if so.declared != nil && !arrow.TypeEqual(so.declared, next.declared) {
			so.declared = nil
		}
	}
	return nil
}

func (s *shape) addFolders(name string) error {
	folders := foldersOf(name)
	if s.position == nil {
		s.position, s.firstFile = map[string]int{}, name
		for _, folder := range folders {
			if names.Find(s.partitionBy(), folder.Key) >= 0 {
				return errs.Data.Errorf("%s cannot be adopted: it lies in two folders for the column %q",
					name, folder.Key)
			}
			s.partition = append(s.partition, partitionColumn{name: folder.Key})
		}
	}
	sameName := func(c partitionColumn, f hive.Folder) bool { return strings.EqualFold(c.name, f.Key) }
	if !slices.EqualFunc(s.partition, folders, sameName) {
		return errs.Data.Errorf("%s does not fit the other files: its key=value folders are not those of %s; "+
			"move it away, and merge it afterwards",
			name, s.firstFile)
	}
	for i, folder := range folders {
		if !folder.IsNull {
			s.partition[i].see(folder.Value)
		}
	}
	return nil
}

func (c *partitionColumn) see(text string) {
	number, _ := strconv.ParseInt(text, 10, 64)
	date, err := time.Parse(time.DateOnly, text)
	c.hasValue = true
	c.notLong = c.notLong || strconv.FormatInt(number, 10) != text
	c.notDate = c.notDate || err != nil || date.Year() == 0
	c.notBoolean = c.notBoolean || text != "true" && text != "false"
}

func (c *partitionColumn) dataType() arrow.DataType {
	switch {
	case !c.hasValue:
	case !c.notLong:
		return arrow.PrimitiveTypes.Int64
	case !c.notDate:
		return arrow.FixedWidthTypes.Date32
	case !c.notBoolean:
		return arrow.FixedWidthTypes.Boolean
	}
	return arrow.BinaryTypes.String
}

func (s *shape) partitionBy() (list []string) {
	for _, c := range s.partition {
		list = append(list, c.name)
	}
	return list
}

// schema has the columns of the files, then the partition columns that the files do not hold themselves.
func (s *shape) schema() (*schema.Schema, error) {
	var fields []arrow.Field
	var declared []arrow.DataType
	for _, c := range s.columns {
		fields = append(fields, arrow.Field{Name: c.name, Type: c.stored, Nullable: true})
		declared = append(declared, c.declared)
	}
	for _, c := range s.partition {
		if _, inFiles := s.position[strings.ToLower(c.name)]; !inFiles {
			fields = append(fields, arrow.Field{Name: c.name, Type: c.dataType(), Nullable: true})
		}
	}
	return schema.FromArrow(arrow.NewSchema(fields, nil), declared)
}
