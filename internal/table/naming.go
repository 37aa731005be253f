package table

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/format/hive"
)

// Our files are named part-00012-<uuid of the commit>-mi.parquet, or cdc-... under _change_data/.
const (
	dataPrefix   = "part-"
	changePrefix = "cdc-"
	nameSuffix   = "-mi.parquet"
	changeFolder = reserved.ChangeData + "/"
)

// IsOurFile reports whether a name in the store is that of a data or change file written by this package.
func IsOurFile(name string) bool {
	rest, ours := strings.CutSuffix(path.Base(name), nameSuffix)
	if !ours || !strings.HasPrefix(rest, dataPrefix) && !strings.HasPrefix(rest, changePrefix) {
		return false
	}
	parts := strings.SplitN(rest, "-", 3)
	return len(parts) == 3 && parts[1] != "" && strings.Trim(parts[1], "0123456789") == "" &&
		uuid.Validate(parts[2]) == nil
}

// NewDataFileName returns a name, without a folder, for a data file that a format writes by itself.
func NewDataFileName() string { return fileName(dataPrefix, 0, uuid.NewString()) }

func fileName(prefix string, number int, commit string) string {
	return fmt.Sprintf("%s%05d-%s%s", prefix, number, commit, nameSuffix)
}

// partition is the partition values of a file, as the log holds them. A table without partitions has none.
type partition struct {
	spec   int32
	values map[string]*string
	folder string
}

// partitionOf takes a text for each partition column, or for each field of the spec. Where the Hive-style folder
// would not be safe, its hash stands in for it: readers take the values from the log.
func (l *layout) partitionOf(spec int32, texts []*string) partition {
	if len(texts) == 0 {
		return partition{spec: spec}
	}
	var columns []string
	for _, column := range l.partition {
		columns = append(columns, l.physical.Field(column).Name)
	}
	for _, d := range l.specs[spec] {
		columns = append(columns, d.Name)
	}
	values := make(map[string]*string, len(texts))
	for i, column := range columns {
		values[column] = texts[i]
	}
	folder := hive.Path(columns, texts)
	if !isPortable(folder) {
		folder = fmt.Sprintf("p-%016x/", xxh3.HashString(folder))
	}
	return partition{spec, values, folder}
}

// isPortable reports whether every file system and object store takes a folder, and no tool treats it as hidden.
func isPortable(folder string) bool {
	const longestName, longestPath = 255, 600
	forbidden := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`<>:"\|?*`, r) }
	if len(folder) > longestPath || !utf8.ValidString(folder) || strings.ContainsFunc(folder, forbidden) {
		return false
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(folder, "/"), "/") {
		if name == "" || len(name) > longestName || strings.Trim(name, ". ") != name || name[0] == '_' ||
			reserved.IsHidden(name) {
			return false
		}
	}
	return true
}

func (l *layout) partitionTexts(file *File) []*string {
	texts := make([]*string, len(l.partition))
	for i, column := range l.partition {
		if text := l.partitionText(file, column); text != nil && *text != "" {
			texts[i] = text
		}
	}
	if spec := l.specs[file.Spec]; len(spec) > 0 {
		values := file.PartitionValues()
		for _, d := range spec {
			texts = append(texts, values[d.Name])
		}
	}
	return texts
}

func (l *layout) partitionOfFile(file *File) partition {
	return l.partitionOf(file.Spec, l.partitionTexts(file))
}

// PartitionKey returns a text that two files share only if they are in the same partition.
func (t *Table) PartitionKey(file *File) string {
	var key []byte
	if t.Partitioning != nil {
		key = strconv.AppendInt(key, int64(file.Spec), 10)
	}
	for _, text := range t.layout.partitionTexts(file) {
		if text != nil {
			key = strconv.AppendQuote(key, *text)
		}
		key = append(key, ',')
	}
	return string(key)
}
