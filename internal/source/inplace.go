package source

import (
	"context"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/column/value"
)

// ParquetFile is a source file that another program can read where it lies.
type ParquetFile struct {
	Path string
	// URL is the name by which Hadoop knows the file.
	URL  string
	Size int64
	// Modified is zero in an object store.
	Modified time.Time
	// FirstRow counts the rows of the source before this file.
	FirstRow int64
	// For each column asked for, Names has its name in the file, or else "" and Folders has its value.
	Names   []string
	Folders []value.Value
}

// ParquetFiles returns the files that have rows, if all are Parquet files that hold these columns in the very types
// of the schema or in the names of their folders. Otherwise it returns nil.
func (r *Rows) ParquetFiles(ctx context.Context, columns []int) (files []ParquetFile, err error) {
	if r.source.isFiltered {
		return nil, nil
	}
	var rows int64
	for i, p := range r.parts {
		if i == 0 || p.input != r.parts[i-1].input {
			file, err := r.parquetFile(ctx, i, columns)
			if file == nil || err != nil {
				return nil, err
			}
			file.FirstRow = rows
			files = append(files, *file)
		}
		rows += r.rows[i]
	}
	return files, nil
}

func (r *Rows) parquetFile(ctx context.Context, part int, columns []int) (*ParquetFile, error) {
	p := r.parts[part]
	if p.file == nil || strings.HasSuffix(p.file.path, ".gz") || strings.HasSuffix(p.file.path, ".zst") {
		return nil, nil
	}
	group, err := r.Group(ctx, part)
	if group == nil || err != nil {
		return nil, err
	}
	defer group.Close()
	file := &ParquetFile{
		Path: p.file.path, URL: p.file.url(), Size: p.file.version.size,
		Names: make([]string, len(columns)), Folders: make([]value.Value, len(columns)),
	}
	if p.file.store == nil {
		file.Modified = time.Unix(0, p.file.version.modified)
	}
	for i, column := range columns {
		switch at := p.layout.fieldIndex(column); {
		case group.Columns[column] >= 0:
			file.Names[i] = p.layout.fields[at].name
		case at < 0 || !p.layout.fields[at].isFolder || arrow.IsNested(r.columns[column].dataType.ID()):
			return nil, nil
		default:
			file.Folders[i], err = r.firstValue(ctx, part, column)
			if err != nil {
				return nil, err
			}
		}
	}
	return file, nil
}

func (r *Rows) firstValue(ctx context.Context, part, column int) (value.Value, error) {
	cursor, err := r.Cursor(ctx, part, []int{column}, false)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	rows, err := cursor.Next(1)
	if err != nil {
		return nil, err
	}
	return value.At(rows.Column(0), 0), nil
}
