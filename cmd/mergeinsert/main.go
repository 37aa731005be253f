// Command mergeinsert upserts Parquet, Arrow, CSV and JSON Lines into a Delta Lake table, atomically and within a
// memory limit. Run "mergeinsert help" for its commands.
package main

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/term"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// system is what a command knows of its process, so that tests can run one without starting another.
type system struct {
	stdin                          io.Reader
	stdout, stderr                 io.Writer
	stdoutTerminal, stderrTerminal bool
	getenv                         func(string) string
	// limitMemory is told the limits before the work starts.
	limitMemory func(memlimit.Limits)
}

func main() {
	stopProfile := startProfile()
	code := run(interruptible(), os.Args[1:], system{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, limitMemory: limitMemory,
		stdoutTerminal: term.IsTerminal(int(os.Stdout.Fd())), stderrTerminal: term.IsTerminal(int(os.Stderr.Fd())),
	})
	stopProfile()
	os.Exit(code)
}

// run carries out a command line and returns its exit code.
func run(ctx context.Context, args []string, sys system) int {
	c := &console{system: sys}
	err := guard(func() error { return execute(ctx, c, args) })
	c.progress.stop()
	if err == nil {
		err = c.outputError()
	}
	if err == nil || isClosedPipe(err) && c.outputClosed() {
		return exitDone
	}
	if errors.Is(err, errWouldChange) {
		return exitWouldChange
	}
	// An outcome that is not known matters more than why.
	if signal, ok := errors.AsType[signalled](context.Cause(ctx)); ok && errs.KindOf(err) != errs.UnknownOutcome {
		err = errs.Interrupted.Errorf("%w", signal)
	}
	c.fail(err)
	return exitCode(err)
}

func execute(ctx context.Context, c *console, args []string) error {
	root := newRoot(c)
	preferDatasetName(root, args)
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for the arguments of the process
	err := root.ExecuteContext(audience.CommandLine(ctx))
	if err != nil && !c.started {
		c.json = c.json || asksForJSON(args)
		return errs.Usage.Errorf("%w", err)
	}
	return err
}

// guard turns a panic into an error. Go would exit with 2, which means a mistake of the user's.
func guard(work func() error) (err error) {
	defer parallel.Recover(&err)
	return work()
}

// asksForJSON finds --json in a command line that could not be parsed.
func asksForJSON(args []string) bool {
	for _, arg := range args {
		switch arg {
		case "--":
			return false
		case "--json", "--json=true":
			return true
		}
	}
	return false
}
