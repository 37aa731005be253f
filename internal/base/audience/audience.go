// Package audience words a message for whoever will read it. Messages are written with the command line's flags. A Go
// caller has no flags, so for it each flag becomes the field of the request or options that does the same.
package audience

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"mergeinsert/internal/base/progress"
)

type commandLineKey struct{}

// CommandLine returns a context whose messages keep their flags.
func CommandLine(ctx context.Context) context.Context {
	return context.WithValue(ctx, commandLineKey{}, true)
}

// Word returns a message as the audience of ctx should read it.
func Word(ctx context.Context, message string) string {
	if ctx.Value(commandLineKey{}) != nil {
		return message
	}
	return flagsAndQuotations().ReplaceAllStringFunc(message, func(match string) string {
		before, flag, _ := strings.Cut(match, "--")
		if before != "" && before != " " && before != "(" || flag == "" {
			return match
		}
		return before + Field(flag)
	})
}

// Quoted text is the user's own, and a suggested command is for a shell, so the flags within them are not matched.
var flagsAndQuotations = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|mergeinsert [a-z][^;]*|(?:^|[ (])--[a-z][a-z0-9-]*`)
})

// WordError, deferred by a function of the public API, applies Word to its error.
func WordError(ctx context.Context, err *error) {
	if *err == nil {
		return
	}
	if message := Word(ctx, (*err).Error()); message != (*err).Error() {
		*err = &Reworded{message, *err}
	}
}

// Reworded is an error with another message. The original, with its kind, is in its chain.
type Reworded struct {
	message  string
	original error
}

func (e *Reworded) Error() string { return e.message }
func (e *Reworded) Unwrap() error { return e.original }

// Observer returns an observer that applies Word to each warning.
func Observer(ctx context.Context, observer progress.Observer) progress.Observer {
	return wordedObserver{observer, ctx}
}

type wordedObserver struct {
	progress.Observer
	ctx context.Context
}

func (o wordedObserver) Warn(message string) { o.Observer.Warn(Word(o.ctx, message)) }

// Field returns the name in the Go API of a flag that is given without its dashes.
func Field(flag string) string {
	switch flag {
	case "column-type":
		return "ColumnTypes"
	case "time-unit":
		return "Source.TimeUnits"
	case "keys":
		return "Source"
	case "source-format":
		return "Source.Format"
	case "conflict-retries":
		return "Retry.Retries"
	case "retry-timeout":
		return "Retry.Timeout"
	case "once":
		return "Inbox"
	case "stored-types":
		return "DeclaredTypes = false"
	case "log-format":
		return "Log.Format"
	case "op-column", "sequence-by", "soft-delete", "keep-tombstones", "table", "restart", "before-prefix":
		return "Log." + camelCase(flag)
	case "zorder-by":
		return "ZOrderBy"
	case "scd2":
		return "SCD2"
	case "scd2-columns":
		return "SCD2Columns"
	case "version":
		return "At.Version"
	case "at":
		return "At.Time"
	}
	return camelCase(flag)
}

func camelCase(flag string) string {
	words := strings.Split(flag, "-")
	for i, word := range words {
		if word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
