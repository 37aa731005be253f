package vacuum

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
)

// Erase is a vacuum that keeps only what the latest version needs. It also deletes the data files that other
// engines left behind, and reports hidden files among the unknown ones.
func Erase(ctx context.Context, t *table.Table) (*Report, error) {
	const clockSkew = time.Hour // a file may seem to have been written, or removed, in the future
	return (&run{table: t, retain: -clockSkew, erases: true}).vacuum(ctx)
}

// judgeForErasure decides on a file that no log names, and that is not among those of the log or of the indexes.
func (r *run) judgeForErasure(file blob.Info) {
	folder, base := path.Split(file.Name)
	checked, isChecksum := strings.CutSuffix(strings.TrimPrefix(base, "."), ".crc")
	switch {
	case file.Link || r.needs.mayBeAlias(file.Name):
		r.report.Unknown = append(r.report.Unknown, file.Name)
	case isChecksum && base[0] == '.': // it holds no value, but its folder may be named after one
		if _, needed := r.needs.of(folder + checked); !needed && isEngineFile(checked) {
			r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, false})
		}
	case isEngineFile(base) || r.table.IsOurDeleteFile(file.Name):
		r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, true})
	case file.Size > 0:
		r.report.Unknown = append(r.report.Unknown, file.Name)
	}
}

// isEngineFile reports whether a file is named as engines name their data files, whole or in the making: as Parquet,
// with a UUID.
func isEngineFile(base string) bool {
	const uuidWords = 5
	stem, _, isParquet := strings.Cut(base, ".parquet")
	words := strings.FieldsFunc(stem, func(c rune) bool { return slices.Contains([]rune("-_."), c) })
	for i := 0; isParquet && i+uuidWords <= len(words); i++ {
		if uuid.Validate(strings.Join(words[i:i+uuidWords], "-")) == nil {
			return true
		}
	}
	return false
}
