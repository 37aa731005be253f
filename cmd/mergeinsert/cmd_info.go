package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/storage"
)

func newInfoCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "info DATASET",
		Short: "Show the schema, settings and size",
		Long: `Show the schema of a dataset, its key, settings and protocol, the time of its last commit, its rows,
files and size, and what its indexes cover.`,
		Example: "mergeinsert info orders\nmergeinsert info orders --version 3 --json",
	}
	var at storage.At
	addVersionFlags(group(cmd, "Version"), &at)
	return datasetCommand(c, cmd, func(ctx context.Context, j job) error { return runInfo(ctx, j, at) })
}

func runInfo(ctx context.Context, j job, at storage.At) error {
	info, err := j.dataset.Info(ctx, at)
	if err != nil {
		return err
	}
	columns := [][]string{{"column", "type"}}
	for _, column := range info.Schema {
		if !column.Nullable {
			column.Type += " not null"
		}
		if column.Default != "" {
			column.Type += " default " + column.Default
		}
		if column.Comment != "" {
			column.Type += " -- " + column.Comment
		}
		columns = append(columns, []string{column.Name, column.Type})
	}
	j.show(info, render.Columns(infoLines(info))+"\n"+render.Columns(columns))
	return nil
}

func infoLines(info *storage.Info) [][]string {
	rows, feed := humanize.Comma(info.Rows), "off"
	if info.DeletedRows > 0 {
		rows += fmt.Sprintf(" (and %s marked as deleted)", humanize.Comma(info.DeletedRows))
	}
	if info.ChangeFeed {
		feed = "on"
	}
	committed := "unknown"
	if info.Timestamp != nil {
		committed = timeText(*info.Timestamp)
	}
	lines := [][]string{
		{"dataset", info.Location},
		{"version", fmt.Sprint(info.Version)},
		{"committed", committed},
		{"rows", rows},
		{"files", humanize.Comma(int64(info.Files))},
		{"size", size(info.Bytes)},
		{"key", listOrNone(info.Key)},
		{"partition by", listOrNone(info.PartitionBy)},
		{"write mode", string(info.WriteMode)},
		{"change feed", feed},
		{"compression", info.Compression},
		{"target file size", size(info.TargetFileSize)},
	}
	if info.FormatVersion == 0 {
		lines = append(lines, []string{"protocol", protocolText(info.Protocol)})
	} else {
		lines = append(lines, []string{"format", fmt.Sprintf("%s, version %d", info.TableFormat, info.FormatVersion)},
			[]string{"root", info.Root})
	}
	for _, index := range info.Indexes {
		lines = append(lines, []string{"index", indexText(index)})
	}
	if len(info.Indexes) == 0 {
		lines = append(lines, []string{"index", "none"})
	}
	for _, name := range slices.Sorted(maps.Keys(info.Constraints)) {
		lines = append(lines, []string{"check", name + ": " + info.Constraints[name]})
	}
	for _, txn := range txnTexts(info.Txns) {
		lines = append(lines, []string{"txn", txn})
	}
	return lines
}

func listOrNone(list []string) string { return cmp.Or(strings.Join(list, ", "), "none") }

func protocolText(p storage.Protocol) string {
	text := fmt.Sprintf("reader %d, writer %d", p.MinReaderVersion, p.MinWriterVersion)
	if len(p.WriterFeatures) > 0 {
		text += " (" + strings.Join(p.WriterFeatures, ", ") + ")"
	}
	return text
}
