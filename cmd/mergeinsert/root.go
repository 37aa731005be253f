package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/column/names"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/storage"
)

func init() { cobra.EnableCommandSorting = false }

func newRoot(c *console) *cobra.Command {
	root := parentCommand(c, &cobra.Command{
		Use:   "mergeinsert COMMAND",
		Short: "Upsert Parquet, Arrow, CSV and JSON Lines into a Delta Lake or Iceberg table",
		Long: `Upsert Parquet, Arrow, CSV and JSON Lines into a Delta Lake or Iceberg table, as one atomic commit and
within a memory limit. A DATASET is a directory, an s3://, az://, abfss:// or gs:// URL, or iceberg://NAMESPACE.TABLE
in a catalog.`,
		Example: `mergeinsert merge orders day1.parquet --on id
mergeinsert merge orders day2.csv --when-matched "update if source.ts > target.ts"
mergeinsert scan orders --where "id = 7"`,
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	})
	root.SetIn(c.stdin)
	root.SetOut(c)
	root.SetErr(c.stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { cmd.Print(helpText(cmd)) })
	root.SetHelpCommand(newHelpCommand())
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			registerCompletions(root)
		}
	}

	output := flagGroup{root.PersistentFlags(), outputGroup}
	output.toggle("--json", "Print the result, or the error, as one JSON object", &c.json)
	output.toggle("-q, --quiet",
		"Print no summary, progress, hints or warnings; --json still lists the warnings", &c.quiet)
	root.PersistentFlags().BoolP("help", "h", false, "Show this help")

	for _, describe := range requestCommands() {
		root.AddCommand(newRequestCommand(c, describe))
	}
	root.AddCommand(
		newExplainCommand(c), newScanCommand(c), newInfoCommand(c), newHistoryCommand(c),
		newChangesCommand(c), newVerifyCommand(c), newIndexCommand(c), newInitCommand(c), newSetCommand(c),
		newAlterCommand(c), newCompactCommand(c), newVacuumCommand(c), newRestoreCommand(c), newVersionCommand(c),
		newCompletionCommand(c), newManualCommand(c),
	)
	return root
}

// parentCommand makes a command that only holds others. It parses no flags, so that a misspelt command is reported
// before the flags that were meant for it.
func parentCommand(c *console, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.DisableFlagParsing = cobra.ArbitraryArgs, true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		word := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		switch {
		case word >= 0:
			return unknownCommand(cmd, args[word])
		case slices.Contains(args, "--help") || slices.Contains(args, "-h"):
			return cmd.Help()
		case slices.Contains(args, "--version"):
			c.json = asksForJSON(args)
			showVersion(c)
			return nil
		case len(args) == 0:
			cmd.PrintErr(helpText(cmd) + "\n")
		}
		return fmt.Errorf("a command is needed: %s", strings.Join(commandNames(cmd), ", "))
	}
	return cmd
}

func commandNames(parent *cobra.Command) (known []string) {
	for _, child := range visibleCommands(parent) {
		known = append(known, child.Name())
	}
	return known
}

func unknownCommand(parent *cobra.Command, typed string) error {
	return fmt.Errorf("unknown command %q; %s", stores.Redact(typed),
		suggest(parent, "", commandNames(parent), typed))
}

// otherWords are what other tools call our commands and flags.
var otherWords = map[string]string{
	"upsert": "merge", "insert": "append", "create": "merge", "remove": "delete", "erase": "delete", "purge": "delete",
	"export": "scan", "select": "scan", "cat": "scan", "describe": "info", "schema": "info",
	"log": "history", "optimize": "compact", "rollback": "restore",
	"table": "dataset", "target": "dataset", "key": "on", "keys": "on", "primary-key": "on",
	"filter": "where", "sep": "delimiter", "memory-limit": "mem-pool-size",
}

// suggest offers the known word nearest to a typed one, with its prefix, or else the help.
func suggest(cmd *cobra.Command, prefix string, known []string, typed string) string {
	const shortestPart = 3
	part := slices.IndexFunc(known, func(word string) bool {
		return len(typed) >= shortestPart && strings.Contains(word, typed)
	})
	nearest, ok := names.Nearest(known, typed)
	if part >= 0 && (!ok || strings.HasPrefix(known[part], typed) && !strings.HasPrefix(nearest, typed)) {
		nearest, ok = known[part], true
	}
	if slices.Contains(known, otherWords[typed]) {
		nearest, ok = otherWords[typed], true
	}
	if ok {
		return fmt.Sprintf("did you mean %s%s?", prefix, nearest)
	}
	return fmt.Sprintf("see %s --help", cmd.CommandPath())
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		const shown = 200
		return fmt.Errorf("--%s %.*q: %w", invalid.GetFlag().Name, shown, invalid.GetValue(), invalid.Unwrap())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	typed, dashes := unknown.GetSpecifiedName(), "--"
	if short := unknown.GetSpecifiedShortnames(); short != "" {
		typed, dashes = short, "-"
	}
	if isExplained(cmd) && (typed == "dry-run" || typed == "analyze") {
		return fmt.Errorf("%s has no --%s; for a dry run, give the same arguments to: "+
			"mergeinsert explain --analyze %[1]s", cmd.Name(), typed)
	}
	if cmd.Name() == "set" && typed == "partition-by" {
		return errors.New("to change the partitioning, run: mergeinsert alter DATASET --partition-by COLS --rewrite")
	}
	return fmt.Errorf("unknown flag %s%s; %s", dashes, typed, suggest(cmd, "--", known, typed))
}

// checkArguments compares the arguments with the placeholders in a command's usage line.
func checkArguments(cmd *cobra.Command, args []string) error {
	wanted := strings.Fields(cmd.Use)[1:]
	usage := strings.Join(append([]string{cmd.CommandPath()}, wanted...), " ")
	if len(args) < len(wanted) {
		return fmt.Errorf("%s is missing; usage: %s", strings.TrimSuffix(wanted[len(args)], "..."), usage)
	}
	if len(args) > len(wanted) && !strings.HasSuffix(cmd.Use, "...") {
		return fmt.Errorf("unexpected argument %q; usage: %s", stores.Redact(args[len(wanted)]), usage)
	}
	return nil
}

// checkDataset catches a source in the place of the dataset.
func checkDataset(location string) error {
	if location == "-" {
		return errors.New("the DATASET comes first, and cannot be standard input")
	}
	path := stores.LocalPath(location)
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file; the DATASET comes first, and is a directory", location)
	}
	if target, notLink := os.Readlink(filepath.Clean(path)); notLink == nil && errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is a link to %s, which does not exist; create or mount that directory", location, target)
	}
	return nil
}

// job is what every command on a dataset works with.
type job struct {
	*console
	dataset *storage.Dataset
	limits  memlimit.Limits
	// sources are the arguments after the dataset.
	sources []string
	// watch is the interval of --watch, or nil.
	watch *time.Duration
}

// datasetCommand finishes a command whose first argument is a dataset, after its own flags.
func datasetCommand(c *console, cmd *cobra.Command, work func(context.Context, job) error) *cobra.Command {
	var limits memlimit.Limits
	var options storage.Options
	addCatalogFlags(cmd, &options)
	addLimitFlags(cmd, &limits)
	cmd.Args, cmd.ValidArgsFunction = cobra.ArbitraryArgs, completeArguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := applyConfig(cmd, args)
		if err != nil {
			return err
		}
		if err := cmp.Or(checkArguments(cmd, args), readTwins(cmd, c.getenv)); err != nil {
			return err
		}
		if cmd.Flags().Changed("version") && cmd.Flags().Changed("at") {
			return errors.New("give --version or --at, not both")
		}
		if err := cmp.Or(checkDataset(args[0]), checkCatalogFlags(cmd, args, options)); err != nil {
			return err
		}
		watch, err := readInboxFlags(cmd)
		if err != nil {
			return err
		}
		c.started = true
		limits.Threads = cmp.Or(limits.Threads, runtime.GOMAXPROCS(0)) // which limitMemory may lower
		c.limitMemory(limits)
		if c.stderrTerminal && !c.quiet && c.getenv("TERM") != "dumb" {
			c.progress.start(c.stderr)
		}
		options.Limits, options.Observer = limits, c
		dataset, err := storage.Open(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		return work(cmd.Context(), job{c, dataset, limits, args[1:], watch})
	}
	return cmd
}
