package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/storage"
)

func newIndexCommand(c *console) *cobra.Command {
	parent := parentCommand(c, &cobra.Command{
		Use:   "index COMMAND DATASET",
		Short: "Create, update, drop or list key indexes",
		Long: `A key index lets a merge find its rows without scanning the keys of the table. Merges keep it up to
date. It lives in _mergeinsert/, and the table is whole without it.`,
		Example: "mergeinsert index create orders\nmergeinsert index list orders",
	})
	add := func(name, short, long, fallback string, work func(context.Context, job, []string) error) {
		cmd := &cobra.Command{
			Use: name + " DATASET", Short: short, Long: long,
			Example: fmt.Sprintf("mergeinsert index %s orders\nmergeinsert index %[1]s orders --on customer,day", name),
		}
		var on []string
		group(cmd, "Index").columns("--on COLS", fallback, "The columns of the index", &on)
		parent.AddCommand(datasetCommand(c, cmd, func(ctx context.Context, j job) error { return work(ctx, j, on) }))
	}
	add("create", "Build an index", "Build an index, or bring it up to date if it exists. No version is committed.",
		"the dataset's key", runIndexCreate)
	add("update", "Bring indexes up to date", "Index the files that other writers added, and replace damaged segments.",
		"every index", runIndexUpdate)
	add("drop", "Delete an index", "Delete an index. The rows stay as they are.", "the dataset's key", runIndexDrop)
	add("list", "List the indexes", "List the indexes, with the files that they cover and their size.", "every index",
		runIndexList)
	return parent
}

func runIndexCreate(ctx context.Context, j job, on []string) error {
	index, err := j.dataset.CreateIndex(ctx, on)
	if err != nil {
		return err
	}
	j.committed = true
	j.report(index, "%s", indexesText([]storage.IndexInfo{*index}))
	return nil
}

func runIndexUpdate(ctx context.Context, j job, on []string) error {
	indexes, err := j.dataset.UpdateIndexes(ctx, on)
	if err != nil {
		return err
	}
	j.committed = true
	j.report(map[string]any{"indexes": indexes}, "%s", indexesText(indexes))
	return nil
}

func runIndexDrop(ctx context.Context, j job, on []string) error {
	if err := j.dataset.DropIndex(ctx, on); err != nil {
		return err
	}
	j.committed = true
	j.report(map[string]bool{"dropped": true}, "dropped the index on %s", cmp.Or(strings.Join(on, ", "), "the key"))
	return nil
}

func runIndexList(ctx context.Context, j job, on []string) error {
	all, err := j.dataset.Indexes(ctx)
	if err != nil {
		return err
	}
	indexes := []storage.IndexInfo{}
	for _, index := range all {
		wanted := len(on) == 0 || len(on) == len(index.Columns)
		for _, name := range on {
			wanted = wanted && names.Find(index.Columns, name) >= 0
		}
		if wanted {
			indexes = append(indexes, index)
		}
	}
	j.show(map[string]any{"indexes": indexes}, indexesText(indexes))
	return nil
}

func indexesText(indexes []storage.IndexInfo) string {
	var text strings.Builder
	for _, index := range indexes {
		text.WriteString("index " + render.Safe(indexText(index)) + "\n")
	}
	return cmp.Or(text.String(), "no indexes")
}

func indexText(index storage.IndexInfo) string {
	text := fmt.Sprintf("on %s: covers %d of %s, %s in %s", strings.Join(index.Columns, ", "), index.CoveredFiles,
		count(index.Files, "file"), size(index.Bytes), count(index.Segments, "segment"))
	if index.DamagedSegments > 0 {
		text += fmt.Sprintf(", %d damaged", index.DamagedSegments)
	}
	return text
}
