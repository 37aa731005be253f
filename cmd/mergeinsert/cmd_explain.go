package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
)

type explainOptions struct {
	request           *plan.Request
	analyze, exitCode bool
	show              int
	log               plan.ChangeLog
}

func newExplainCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain DATASET SOURCE...",
		Short: "Show the plan of a merge, or try it; change nothing",
		Long: `Print the plan that merge would run with the same flags: the operators, the columns that they read, the
files that are pruned and why, and the limits. It changes nothing. With a flag for change logs, it is the plan of
apply. For any of the commands below, put explain before it.`,
		Example: `mergeinsert explain orders day2.parquet
# A dry run, with five sample changes
mergeinsert explain orders day2.parquet --analyze --show 5
# Fail a CI job if the table differs from the file
mergeinsert explain orders expected.csv --analyze --exit-code \
    --when-matched "update if changed" --when-not-matched-by-source delete`,
	}
	var options explainOptions
	addAnalysisFlags(group(cmd, "Analysis"), &options)
	options.request = addMergeFlags(cmd)
	addLogFlags(group(cmd, "Change logs"), &options.log)
	addLogDetailFlags(group(cmd, "Change logs"), &options.log, &options.request.Source)
	for _, describe := range requestCommands() {
		cmd.AddCommand(newExplainOf(c, describe))
	}
	cmd.AddCommand(newExplainAlterCommand(c))
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runExplain(ctx, j, options) })
}

// newExplainOf returns the form of explain that takes the arguments and the flags of another command.
func newExplainOf(c *console, describe requestCommand) *cobra.Command {
	cmd, request := describe()
	example, _, _ := strings.Cut(strings.TrimPrefix(cmd.Example, "mergeinsert "), "\n")
	cmd.Short = "Show the plan of " + cmd.Name() + ", or try it"
	cmd.Long = "Print the plan that " + cmd.Name() + " would run with the same arguments. It changes nothing."
	cmd.Example = "mergeinsert explain " + example + " --analyze"
	options := explainOptions{request: request}
	addAnalysisFlags(group(cmd, "Analysis"), &options)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runExplain(ctx, j, options) })
}

func addAnalysisFlags(g flagGroup, options *explainOptions) {
	g.toggle("--analyze",
		"Run the merge without writing, and add its exact counts and each operator's rows, time, memory and spill",
		&options.analyze)
	g.add("--show N", "", "With --analyze, print up to N sample changes, old value beside new",
		into(&options.show, atLeast(0)))
	g.toggle("--exit-code", "With --analyze, exit 10 if the merge would change anything", &options.exitCode)
}

// analysisJSON has the fields of the plan and of the result side by side, so that the counts are where merge has them.
type analysisJSON struct {
	*plan.Plan
	exec.Result
	// Version is that of the plan, which would otherwise clash with that of the result.
	Version     int64         `json:"version"`
	WouldChange bool          `json:"would_change"`
	Samples     []exec.Sample `json:"samples"`
	Rejects     []exec.Reject `json:"rejects,omitempty"`
}

func runExplain(ctx context.Context, j job, options explainOptions) error {
	request := j.withSources(*options.request)
	request.Log = cmp.Or(request.Log, logIfGiven(&options.log))
	if options.analyze {
		return runAnalyze(ctx, j, request, options)
	}
	if options.show > 0 || options.exitCode {
		return errs.Usage.Errorf("--show and --exit-code need --analyze")
	}
	planned, err := exec.Explain(ctx, j.dataset, request)
	if err != nil {
		return err
	}
	j.report(planned, "%s", planned)
	return nil
}

func runAnalyze(ctx context.Context, j job, request plan.Request, options explainOptions) error {
	analysis, err := exec.Analyze(ctx, j.dataset, request, options.show)
	if err != nil {
		return err
	}
	result := &analysis.Result
	redefines := analysis.Plan.Version < 0 && analysis.Plan.Find("Write") != nil || len(analysis.AddedColumns) > 0
	counts := rowCounts(result)
	if len(request.Source.Paths) > 0 {
		counts += " (" + count(result.SourceRows, "source row") + ")"
	}
	outcome := "dry run: " + counts + "; nothing was written"
	if result.RejectsFile != "" {
		outcome += " but " + render.Safe(result.RejectsFile)
	}
	if result.TxnSkipped {
		outcome = mergeSummary(result, request)
	}
	value := analysisJSON{
		Plan: analysis.Plan, Result: *result, Version: analysis.Plan.Version,
		WouldChange: result.Changed() || redefines, Samples: append([]exec.Sample{}, analysis.Samples...),
		Rejects: analysis.Rejects,
	}
	j.report(value, "%s%s%s\n%s", analysis.Plan, samplesText(analysis.Samples), rejectsText(analysis), outcome)
	if options.exitCode && value.WouldChange {
		return errWouldChange
	}
	return nil
}

func rejectsText(analysis *exec.Analysis) string {
	var text strings.Builder
	for _, row := range analysis.Rejects {
		at := errs.Location{File: row.File, Line: row.Line, Column: row.Column}
		fmt.Fprintf(&text, "\nreject %s", render.Safe(at.String()+": "+row.Reason))
	}
	if more := analysis.Result.Rejected - int64(len(analysis.Rejects)); more > 0 {
		fmt.Fprintf(&text, "\nand %d more", more)
	}
	if text.Len() > 0 {
		text.WriteByte('\n')
	}
	return text.String()
}

func samplesText(samples []exec.Sample) string {
	var text strings.Builder
	for _, sample := range samples {
		fmt.Fprintf(&text, "\n%s %s\n", sample.Action, render.Safe(sample.Key))
		var lines [][]string
		if len(sample.Columns) == 0 {
			lines = append(lines, []string{"", `no value changes; "update if changed" would leave this row alone`})
		}
		for _, column := range sample.Columns {
			line := []string{"", column.Name, sampleValue(column.Old), "->", sampleValue(column.New)}
			switch sample.Action {
			case plan.Insert:
				line = []string{"", column.Name, sampleValue(column.New)}
			case plan.Delete:
				line = line[:3]
			}
			lines = append(lines, line)
		}
		text.WriteString(render.Columns(lines))
	}
	return text.String()
}

// sampleValue quotes text that would look like another value.
func sampleValue(value *string) string {
	if value == nil {
		return "NULL"
	}
	if *value == "" || *value == "NULL" || strings.TrimSpace(*value) != *value {
		return render.Cell(strconv.Quote(*value))
	}
	return render.Cell(*value)
}

// isExplained reports whether explain can be put before a command.
func isExplained(cmd *cobra.Command) bool {
	form, rest, err := cmd.Root().Find([]string{"explain", cmd.Name()})
	return err == nil && len(rest) == 0 && form != cmd
}
