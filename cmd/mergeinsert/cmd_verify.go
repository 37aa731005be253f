package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"mergeinsert/internal/format/render"
)

func newVerifyCommand(c *console) *cobra.Command {
	return datasetCommand(c, &cobra.Command{
		Use:   "verify DATASET",
		Short: "Check a dataset for damage",
		Long: `Check the log, every page of every live file, the statistics, the deletion vectors, the indexes, and
that the key is unique. It exits 3 if anything is wrong.`,
		Example: "mergeinsert verify orders",
	}, runVerify)
}

func runVerify(ctx context.Context, j job) error {
	report, err := j.dataset.Verify(ctx)
	switch {
	case err == nil:
		j.report(report, "version %d is sound: %s in %s", report.Version, count(report.Rows, "row"),
			count(report.Files, "file"))
	case report != nil && j.json:
		j.partial = report
	case report != nil:
		var text strings.Builder
		for _, problem := range report.Problems {
			if problem.File != "" && !strings.Contains(problem.Message, problem.File) {
				problem.Message = problem.File + ": " + problem.Message
			}
			text.WriteString(render.Safe(problem.Message) + "\n")
		}
		if report.OmittedProblems > 0 {
			text.WriteString("and " + count(report.OmittedProblems, "more problem"))
		}
		j.show(report, text.String())
	}
	return err
}
