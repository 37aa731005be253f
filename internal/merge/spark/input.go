package spark

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/source"
	"mergeinsert/internal/sql/sparksql"
)

// Input is how Spark reads the source: views that end in source_read, which has the aliases and the row number.
type Input struct {
	views []string
	// Staged is set if Stage must write the rows first.
	Staged bool
}

// Input returns the source's own files if Spark would read them as we do, and else the staged ones.
func (t *Translation) Input(ctx context.Context) (Input, error) {
	files, err := t.Source.Rows.ParquetFiles(ctx, t.read)
	if err != nil {
		return Input{}, err
	}
	if in, ok := t.inPlace(files); ok {
		return in, nil
	}
	return t.StagedInput(), nil
}

// StagedInput returns the files that Stage writes.
func (t *Translation) StagedInput() Input {
	fields := t.stagedSchema().Fields()
	if t.Source.Count == 0 {
		nulls := make([]string, len(fields))
		for i, field := range fields {
			nulls[i] = sparksql.Value(field.Type, nil) + " AS " + sparksql.Name(field.Name)
		}
		return Input{views: []string{view("source_read", "SELECT "+commas(nulls)+" WHERE false")}}
	}
	columns := make([]string, len(fields))
	for i, field := range fields {
		columns[i] = sparksql.Name(field.Name) + " " + sparksql.Type(field.Type)
	}
	literally := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
	folder := sparksql.Text(literally.Replace(t.root) + "/" + t.stageFolder())
	return Input{Staged: true, views: []string{fmt.Sprintf(`-- mergeinsert first writes the source to this folder
CREATE OR REPLACE TEMPORARY VIEW source_read (%s)
USING parquet OPTIONS (path %s, recursiveFileLookup 'true')`, commas(columns), folder)}}
}

func view(name, query string) string {
	return "CREATE OR REPLACE TEMPORARY VIEW " + name + " AS\n" + query
}

// inPlace joins each row to a list of the files, which gives its number and the values of its folders. A file that
// is not the one we saw, by size or time, joins nothing, and so shows in the count of rows.
func (t *Translation) inPlace(files []source.ParquetFile) (Input, bool) {
	folder, ok := t.relocate(files)
	if !ok {
		return Input{}, false
	}
	selected, listed := []string{}, []string{"name", "size", "modified", "first_row"}
	for i, column := range t.read {
		from := fmt.Sprint("list.folder", i)
		if name := files[0].Names[i]; name == "" {
			listed = append(listed, strings.TrimPrefix(from, "list."))
		} else {
			from = sparksql.Cast("file."+sparksql.Name(name), t.readType(column))
		}
		selected = append(selected, from+" AS "+sparksql.Name(t.aliases[column]))
	}
	var rows, paths []string
	for _, file := range files {
		row := []string{sparksql.Text(file.Path)}
		for _, number := range []int64{file.Size, file.Modified.Unix(), file.FirstRow} {
			row = append(row, fmt.Sprint(number, "L"))
		}
		for i, column := range t.read {
			if file.Names[i] == "" {
				row = append(row, sparksql.Value(t.readType(column), file.Folders[i]))
			}
		}
		rows, paths = append(rows, "("+commas(row)+")"), append(paths, strings.TrimPrefix(file.Path, folder))
	}
	on := "regexp_replace(file._metadata.file_path, '^file:/+', 'file:/') = list.name" +
		" AND file._metadata.file_size = list.size"
	if !files[0].Modified.IsZero() {
		on += "\n  AND unix_seconds(file._metadata.file_modification_time) = list.modified"
	}
	glob := sparksql.Name(folder + "{" + strings.Join(paths, ",") + "}")
	query := fmt.Sprintf(`SELECT /*+ BROADCAST(list) */ %s, list.first_row + file._metadata.row_index AS %s
FROM parquet.%s AS file JOIN (VALUES %s) AS list(%s)
ON %s`, commas(selected), sparksql.Name(t.row), glob, strings.Join(rows, ",\n  "), commas(listed), on)
	return Input{views: []string{view("source_read", query)}}, true
}

// relocate gives the files Spark's names for them, and returns the folder that holds them all. It fails unless they
// have one layout, lie where the cluster may see them, and have paths that neither a glob nor a URL would alter.
func (t *Translation) relocate(files []source.ParquetFile) (folder string, ok bool) {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-="
	seen := map[string]bool{}
	for i, file := range files {
		name := file.URL
		scheme, rest, _ := strings.Cut(name, ":")
		elsewhere := !strings.HasPrefix(t.root, scheme+":") // the cluster need have no access there
		hidden := strings.ContainsAny(path.Base(name)[:1], "._")
		if elsewhere || hidden || seen[name] || strings.Trim(rest, plain) != "" ||
			!slices.Equal(file.Names, files[0].Names) || slices.Contains(file.Names, "_metadata") {
			return "", false
		}
		files[i].Path, seen[name] = name, true
		if i == 0 {
			folder = name
		}
		for folder != "" && (!strings.HasSuffix(folder, "/") || !strings.HasPrefix(name, folder)) {
			folder = folder[:len(folder)-1]
		}
	}
	return folder, folder != "" && !strings.HasSuffix(folder, "://")
}

// readType returns the type in which a column is read, before any --derive replaces it.
func (t *Translation) readType(column int) arrow.DataType {
	if t.Source.IsShapeless() {
		return t.Source.Schema.Field(column).Type
	}
	return t.Source.Rows.Schema().Field(column).Type
}
