package spark

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mergeinsert/internal/merge/spark/connect"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// restartError is the loss of a session before its MERGE ran. As after a conflict, the merge starts again.
type restartError struct{ error }

func (e restartError) Unwrap() error { return errs.Conflict.Errorf("%w", table.ErrConflict) }

// classify gives an error of Spark's the kind that the local engine would, and makes one line of it.
func classify(err error) error {
	if errors.Is(err, connect.ErrSessionLost) {
		return restartError{err}
	}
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
			hasPrefix(class, "[DELTA_VIOLATE_", "[DELTA_NOT_NULL_", "[DELTA_EXCEED_CHAR_"),
			hasPrefix(class, "[DELTA_CANNOT_MODIFY_APPEND_ONLY", "[DELTA_CAST_OVERFLOW"):
			return errs.Data.Errorf("Spark: %s", strings.TrimPrefix(line, "[USER_RAISED_EXCEPTION] "))
		case hasPrefix(state, "0A"), hasPrefix(class, "[DELTA_UNSUPPORTED_", "[DELTA_INVALID_PROTOCOL_VERSION"):
			return errs.Unsupported.Errorf("Spark: %s", line)
		case hasPrefix(class, "[PATH_NOT_FOUND", "[DELTA_PATH_DOES_NOT_EXIST"),
			hasPrefix(class, "[DELTA_MISSING_DELTA_TABLE", "[DELTA_TABLE_NOT_FOUND"):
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
