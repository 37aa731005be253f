package spark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode"

	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// Prepare applies the settings to a session.
func (s *Script) Prepare(ctx context.Context, session *connect.Session) error {
	return classify(session.Set(ctx, s.Settings))
}

// Commit is a version that Spark wrote for us.
type Commit struct {
	Version                    int64
	Inserted, Updated, Deleted int64
	FilesAdded, FilesRemoved   int
}

// Commit runs the MERGE on a table that had this version, and returns what it committed, or nil. The log decides,
// not Spark's answer: that may be lost, or be an error from after the commit.
func (t *Translation) Commit(ctx context.Context, session *connect.Session, s *Script, base int64) (*Commit, error) {
	const patience = time.Minute
	runErr := session.Run(ctx, s.Merge)
	searching, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	commit, err := t.findCommit(searching, base)
	_, ended := errors.AsType[*connect.Failure](runErr)
	switch {
	case commit != nil, err == nil && runErr == nil:
		return commit, nil
	case err == nil && (ended || errors.Is(runErr, connect.ErrStopped)):
		return nil, classify(runErr)
	case runErr != nil:
		err = classify(runErr)
	}
	return nil, errs.UnknownOutcome.Errorf("%v; Spark may or may not commit the merge, so look for it in \"mergeinsert history\", or rerun with --txn", err)
}

// findCommit looks for our mark in the later versions.
func (t *Translation) findCommit(ctx context.Context, base int64) (*Commit, error) {
	for found, err := range t.Table.CommitsAfter(ctx, base) {
		if err != nil {
			return nil, err
		}
		if found.Message != t.mark() || found.Operation != "MERGE" { // an auto compaction has the mark too
			continue
		}
		metrics := found.Metrics
		return &Commit{
			Version: found.Version, Inserted: metrics["numTargetRowsInserted"],
			Updated: metrics["numTargetRowsUpdated"], Deleted: metrics["numTargetRowsDeleted"],
			FilesAdded: int(metrics["numTargetFilesAdded"]), FilesRemoved: int(metrics["numTargetFilesRemoved"]),
		}, nil
	}
	return nil, nil
}

// classify gives an error of Spark's the kind that the local engine would, and makes one line of it.
func classify(err error) error {
	failure, ok := errors.AsType[*connect.Failure](err)
	if !ok {
		return err
	}
	for _, message := range slices.Backward(failure.Messages) {
		class, _, _ := strings.Cut(message, "]")
		_, state, _ := strings.Cut(message, "SQLSTATE: ")
		line := firstLine(message)
		switch {
		case hasPrefix(class, "[DELTA_CONCURRENT_", "[DELTA_METADATA_CHANGED", "[DELTA_PROTOCOL_CHANGED"):
			return fmt.Errorf("%w (Spark: %s])", table.ErrConflict, firstLine(class))
		case hasPrefix(state, "22", "23", "P0001"),
			hasPrefix(class, "[DELTA_VIOLATE_", "[DELTA_NOT_NULL_", "[DELTA_EXCEED_CHAR_", "[DELTA_CANNOT_MODIFY_APPEND_ONLY", "[DELTA_CAST_OVERFLOW"):
			return errs.Data.Errorf("Spark: %s", strings.TrimPrefix(line, "[USER_RAISED_EXCEPTION] "))
		case hasPrefix(state, "0A"), hasPrefix(class, "[DELTA_UNSUPPORTED_", "[DELTA_INVALID_PROTOCOL_VERSION"):
			return errs.Unsupported.Errorf("Spark: %s", line)
		case hasPrefix(class, "[PATH_NOT_FOUND", "[DELTA_PATH_DOES_NOT_EXIST", "[DELTA_MISSING_DELTA_TABLE", "[DELTA_TABLE_NOT_FOUND"):
			return errs.IO.Errorf("the cluster must see the dataset at the same place as this machine; Spark: %s", line)
		}
	}
	outermost, innermost := firstLine(failure.Messages[0]), firstLine(failure.Messages[len(failure.Messages)-1])
	if innermost != outermost {
		return errs.IO.Errorf("Spark: %s; caused by: %s", outermost, innermost)
	}
	return errs.IO.Errorf("Spark: %s", outermost)
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// firstLine drops the stack traces, the SQL, and the advice to turn Spark's checks off.
func firstLine(message string) string {
	for _, noise := range []string{"\n\tat ", "\n==", " SQLSTATE: ", " Use `try_", " Use 'try_", " If necessary set "} {
		message, _, _ = strings.Cut(message, noise)
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' })
	return fmt.Sprintf("%.400s", strings.Join(words, " "))
}

// CheckLatest returns a conflict if the table has moved on from a version, so that what was counted is stale.
func (t *Translation) CheckLatest(ctx context.Context, version int64) error {
	_, err := t.Table.Log.ReadCommit(ctx, version+1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, table.ErrConflict)
}
