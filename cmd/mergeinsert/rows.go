package main

import (
	"cmp"
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/spf13/cobra"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

// exportOptions say where the rows of scan and changes go.
type exportOptions struct {
	path        string
	format      render.Format
	storedTypes bool
}

func addExportFlags(cmd *cobra.Command, options *exportOptions) {
	g := group(cmd, "Format")
	g.add("-o, --output FILE", "",
		"Write to a file or URL, or with DIR/ to a new directory of files; they appear only when whole",
		into(&options.path, parseText)).complete = nil
	addMode(g, "--format FORMAT", "by the extension of -o; else table on a terminal, and csv",
		"table, csv, tsv, jsonl, parquet or arrow",
		&options.format, oneOf("table", "csv", "tsv", "jsonl", "parquet", "arrow").
			or(map[string]string{"json": "jsonl", "ndjson": "jsonl"}))
	g.toggle("--stored-types",
		"Export Parquet and Arrow in Delta's types, not those that the columns were created from", &options.storedTypes)
}

// exportRows settles the format, opens the rows in the types that it needs, and writes them.
func exportRows(
	ctx context.Context, j job, options exportOptions, open func(declaredTypes bool) (*storage.Rows, error),
) error {
	options.path = stores.LocalPath(options.path)
	if options.path == "-" || options.path == "/dev/stdout" {
		options.path = ""
	}
	export := func(rows array.RecordReader, how render.Options) (int64, error) {
		return render.Export(options.path, rows, how)
	}
	if stores.IsURL(options.path) {
		target, err := openUploadTarget(ctx, j, options.path)
		if err != nil {
			return err
		}
		options.path = target.url
		export = func(rows array.RecordReader, how render.Options) (int64, error) {
			return target.write(ctx, rows, how)
		}
	}
	format, err := chooseFormat(j, options)
	if err != nil {
		return err
	}
	rows, err := open(format.IsBinary() && !options.storedTypes)
	if err != nil {
		return err
	}
	how := render.Options{Format: format, Limits: j.limits}
	if options.path == "" {
		return printRows(ctx, j, rows, how)
	}
	defer rows.Release()
	written, err := export(rows, how)
	if err != nil {
		return err
	}
	if !render.IsStream(options.path) { // which may be standard output itself
		j.report(map[string]any{"rows": written, "output": options.path, "format": format}, "wrote %s to %s",
			count(written, "row"), options.path)
	}
	return nil
}

func chooseFormat(j job, options exportOptions) (render.Format, error) {
	switch path := options.path; {
	case path == "" && j.stdoutTerminal && options.format.IsBinary():
		return "", errs.Usage.Errorf("%s is not for a terminal; give -o FILE, or redirect the output", options.format)
	case path == "" && j.json && cmp.Or(options.format, render.JSONL) != render.JSONL:
		return "", errs.Usage.Errorf("--json prints rows as JSON Lines; "+
			"with --format %s, give -o FILE too", options.format)
	case path == "" && j.json:
		return render.JSONL, nil
	case path == "" && j.stdoutTerminal:
		return cmp.Or(options.format, render.Table), nil
	case path == "":
		return cmp.Or(options.format, render.CSV), nil
	case !stores.IsURL(path) && render.IsInside(path, j.dataset.Location()):
		return "", errs.Usage.Errorf("-o %s is inside the dataset; write the export somewhere else", path)
	case render.IsDirectory(path):
		return cmp.Or(options.format, render.Parquet), nil
	case render.IsStream(path):
		return cmp.Or(options.format, render.FormatOf(path), render.CSV), nil
	case options.format == "" && render.FormatOf(path) == "":
		return "", errs.Usage.Errorf("-o %s has no known extension (.csv, .tsv, .jsonl, .parquet, .arrow); "+
			"give --format", path)
	}
	return cmp.Or(options.format, render.FormatOf(options.path)), nil
}

// stalledReader is how long an interrupted export waits for its reader.
const stalledReader = 200 * time.Millisecond

// printRows returns when it is interrupted, even if a reader that has stalled holds up the writing.
func printRows(ctx context.Context, j job, rows *storage.Rows, how render.Options) error {
	how.Terminal = j.stdoutTerminal
	if how.Terminal {
		j.progress.stop()
	}
	done := make(chan error, 1)
	go func() {
		done <- guard(func() error {
			defer rows.Release()
			_, err := render.Write(j.console, rows, how)
			return err
		})
	}()
	select {
	case err := <-done:
		if j.outputClosed() {
			return nil // the reader has all that it wants, as in "scan | head"
		}
		return err
	case <-ctx.Done():
		select {
		case <-done: // the rows now end in a mark of the failure
		case <-time.After(stalledReader):
		}
		j.json = false // standard output may be blocked, or in the middle of a row
		return ctx.Err()
	}
}
