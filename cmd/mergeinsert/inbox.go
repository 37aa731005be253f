package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
)

// addInboxFlags defines --once and the flags that go with it.
func addInboxFlags(g flagGroup, r *plan.Request) {
	inbox := new(plan.Inbox)
	g.add("--once", "", "Take only the files that this dataset has not had, and record them with the commit",
		into(new(bool), func(text string) (bool, error) {
			on, err := parseSwitch(text)
			if on {
				r.Inbox = inbox
			}
			return on, err
		}))
	g.add("--watch INTERVAL", "", "Repeat --once until a signal, with this pause when nothing is waiting",
		into(new(time.Duration), func(text string) (time.Duration, error) {
			r.Inbox = inbox
			return parseDuration(text)
		}))
	g.add("--include GLOB", "", "Take only files with such a name, or such a path if it has a slash. Repeatable",
		appended(&inbox.Include, parseText))
	g.add("--min-age D", "", "Leave a file for later until nothing has written to it for so long",
		into(&inbox.MinAge, parseDuration))
	g.add("--max-files N", "", "Take only so many of the oldest new files in one commit",
		into(&inbox.MaxFiles, atLeast(1)))
}

// readInboxFlags refuses a flag that would have no effect, and returns the interval of --watch, or nil.
func readInboxFlags(cmd *cobra.Command) (watch *time.Duration, _ error) {
	flags := cmd.Flags()
	if flags.Changed("watch") {
		interval, err := parseDuration(cmd.Flag("watch").Value.String())
		return &interval, err
	}
	if flags.Changed("once") {
		if on, _ := parseSwitch(cmd.Flag("once").Value.String()); on {
			return nil, nil
		}
	}
	for _, name := range []string{"include", "min-age", "max-files"} {
		if flags.Changed(name) && cmd.Flag("once") != nil {
			return nil, fmt.Errorf("--%s needs --once or --watch", name)
		}
	}
	return nil, nil
}

// runWatch prints a result for each commit. A signal is the way to end it, and so no failure.
func runWatch(ctx context.Context, j job, request plan.Request) error {
	j.progress.stop()
	return exec.Watch(ctx, j.dataset, request, *j.watch, func(result *exec.Result) {
		reportMerge(j, result, request)
		j.warnings.clear()
	})
}

// noteUnreadable makes sure that --quiet does not hide a file whose rows are missing.
func (c *console) noteUnreadable(files *exec.InboxResult) {
	if files == nil || !c.quiet {
		return // the observer has warned of them
	}
	for _, file := range files.Unreadable {
		c.note("warning", yellow, render.Safe(fmt.Sprintf("%s was not merged: %s", file.File, file.Reason)))
	}
}

// noNewFiles is the summary of a run that found nothing to take.
func noNewFiles(r *exec.Result) string {
	text := "no new files"
	if r.Version >= 0 {
		text += fmt.Sprintf(", still version %d", r.Version)
	}
	if left := filesLeft(r.Inbox); len(left) > 0 {
		text += " (" + strings.Join(left, ", ") + ")"
	}
	return text
}

// fileCounts goes before the count of source rows in a summary. It is empty without --once.
func fileCounts(files *exec.InboxResult) string {
	if files == nil {
		return ""
	}
	return strings.Join(append([]string{count(files.New, "new file")}, filesLeft(files)...), ", ") + ", "
}

func filesLeft(files *exec.InboxResult) (left []string) {
	add := func(n int, why string) {
		if n > 0 {
			left = append(left, humanize.Comma(int64(n))+" "+why)
		}
	}
	add(files.Waiting, "waiting")
	add(files.Unready, "not ready")
	add(len(files.Unreadable), "unreadable")
	return left
}
