package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/errs"
)

// console sends results to standard output, and progress, hints and errors to standard error. All that it prints
// is safe for a terminal.
type console struct {
	system
	json, quiet bool
	progress    progressLine
	warnings    warningList

	// started is set once the command line is understood.
	started bool
	// committed is set once the dataset has changed: from then on the command succeeds, whatever can be printed.
	committed bool
	// outputErr is the first failure to write to standard output.
	outputErr atomic.Pointer[error]
	// partial is a result that a failure under --json carries beside its error.
	partial any
}

// Write writes to standard output.
func (c *console) Write(data []byte) (int, error) {
	n, err := c.stdout.Write(data)
	if err != nil {
		c.outputErr.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (c *console) outputClosed() bool {
	err := c.outputErr.Load()
	return err != nil && isClosedPipe(*err)
}

// outputError returns the failure to print, if that fails the command.
func (c *console) outputError() error {
	err := c.outputErr.Load()
	if err == nil || c.outputClosed() {
		return nil
	}
	if c.committed {
		c.Warn(fmt.Sprintf("the work is done, but its result could not be printed: %v", *err))
		return nil
	}
	return *err
}

// show prints what a command was asked for: the value under --json, and else the text.
func (c *console) show(value any, text string) {
	c.progress.stop()
	if c.json {
		text = joinJSON(value, warningsJSON{c.warnings.all()})
	}
	c.print(text)
}

func (c *console) print(text string) {
	_, _ = io.WriteString(c, render.SafeLines(strings.TrimSuffix(text, "\n"))+"\n") // Write keeps the error
}

// report is show for the summary of some work, which --quiet leaves out.
func (c *console) report(value any, format string, args ...any) {
	if c.json || !c.quiet {
		c.show(value, fmt.Sprintf(format, args...))
	}
}

func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // results are plain structs
	}
	return render.SafeJSON(text.String())
}

// joinJSON returns one object with the fields of several, in their order.
func joinJSON(objects ...any) string {
	var fields []string
	for _, object := range objects {
		if text := strings.TrimSpace(toJSON(object)); text != "{}" && text != "null" {
			fields = append(fields, text[1:len(text)-1])
		}
	}
	return "{" + strings.Join(fields, ",") + "}"
}

const (
	red    = "31"
	yellow = "33"
	cyan   = "36"
)

// note prints a message that is safe already.
func (c *console) note(label, color, message string) {
	if c.stderrTerminal && c.getenv("NO_COLOR") == "" && c.getenv("TERM") != "dumb" {
		label = "\x1b[1;" + color + "m" + label + "\x1b[0m"
	}
	c.progress.above(func() {
		_, _ = fmt.Fprintf(c.stderr, "%s: %s\n", label, message) // there is nowhere to report this
	})
}

func (c *console) hint(message string) {
	if !c.quiet {
		c.note("hint", cyan, render.Safe(message))
	}
}

// Warn, Phase and Advance make the console a storage.Observer.
func (c *console) Warn(message string) {
	const mostShown = 8
	switch number := c.warnings.add(message); {
	case c.quiet || number == 0:
	case number <= mostShown:
		c.note("warning", yellow, render.Safe(message))
	case number == mostShown+1:
		c.note("warning", yellow, "there are more warnings; --json lists them")
	}
}

func (c *console) Phase(name string, total int64) {
	c.progress.phase.Store(&phase{name: name, total: total, start: time.Now()})
}

func (c *console) Advance(rows int64) {
	if current := c.progress.phase.Load(); current != nil {
		current.done.Add(rows)
	}
}

func (c *console) fail(err error) {
	safe := render.Safe
	if _, ok := errors.AsType[*parallel.Panic](err); ok {
		safe = render.SafeLines
	}
	c.note("mergeinsert", red, safe(err.Error()))
	if !c.json {
		return
	}
	failure := []any{map[string]errorJSON{"error": {errs.KindOf(err), err.Error(), errs.LocationOf(err)}}, c.partial}
	if warnings := c.warnings.all(); len(warnings) > 0 {
		failure = append(failure, warningsJSON{warnings})
	}
	c.print(joinJSON(failure...))
}

type warningsJSON struct {
	Warnings []string `json:"warnings"`
}

type errorJSON struct {
	Kind    errs.Kind `json:"kind"`
	Message string    `json:"message"`
	errs.Location
}

// count returns "1 file" or "1,200 files".
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
