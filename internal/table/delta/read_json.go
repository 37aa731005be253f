package delta

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/parquet-go/jsonlite"

	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// longestLine is far above the schema of the widest table.
const longestLine = 64 << 20

// errStop ends the reading of a file early, without an error.
var errStop = errors.New("stop")

func damaged(name string, cause error) error {
	return errs.Data.Errorf("log file %s is damaged: %w; restore it from a backup", name, cause)
}

func gapError(name string) error {
	return errs.Data.Errorf("the log has a gap: %w; restore it from a backup", missingFile(name))
}

// missingFile is fs.ErrNotExist, so that a gap which a purge has just made can count as a conflict.
type missingFile string

func (name missingFile) Error() string { return string(name) + " is missing" }
func (missingFile) Unwrap() error      { return fs.ErrNotExist }

// readJSON passes the actions of a commit or a JSON checkpoint to visit.
func readJSON(ctx context.Context, reader blob.Reader, name string, visit func(action) error) error {
	lines := bufio.NewScanner(io.NewSectionReader(reader, 0, reader.Size()))
	lines.Buffer(make([]byte, min(reader.Size()+1, 1<<20)), longestLine)
	var scratch fileAction
	actions, promised := int64(0), int64(1)
	for number := 1; lines.Scan(); number++ {
		line := lines.Text()
		if strings.TrimSpace(line) == "" {
			continue
		}
		parsed, err := jsonlite.Parse(line)
		if err != nil || parsed.Kind() != jsonlite.Object {
			if lines.Err() != nil { // the line ends where reading failed
				break
			}
			return damaged(name, fmt.Errorf("line %d is not a JSON object", number))
		}
		actions++
		for kind, body := range parsed.Object {
			if absent(body) {
				continue
			}
			decoded, err := decodeAction(kind, body, &scratch)
			if err != nil {
				return damaged(name, fmt.Errorf("line %d: %w", number, err))
			}
			if count, ok := integerOf(lookup(decoded.info, actionCountKey)); ok {
				promised = count
			}
			if err := visit(decoded); err != nil {
				return err
			}
		}
		if number%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return damaged(name, fmt.Errorf("a line is longer than %d MiB", longestLine>>20))
	case err != nil:
		return fmt.Errorf("reading %s: %w", name, err)
	case actions < promised:
		return damaged(name, fmt.Errorf("it was cut short after %d actions", actions))
	}
	return nil
}
