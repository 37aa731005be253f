package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mergeinsert/internal/format/render"
	"mergeinsert/pkg/storage"
)

func newCompletionCommand(c *console) *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a completion script for bash, zsh, fish or powershell",
		Long: "Print a script that completes commands, flags, modes and column names in bash, zsh, fish or " +
			"powershell.",
		Example: `source <(mergeinsert completion bash)
mergeinsert completion zsh > "${fpath[1]}/_mergeinsert"
mergeinsert completion fish > ~/.config/fish/completions/mergeinsert.fish`,
		Args: checkArguments, ValidArgs: shells,
		RunE: func(cmd *cobra.Command, args []string) error {
			shell, err := parseMode[string](shells, nil)(args[0])
			if err != nil {
				return fmt.Errorf("unknown shell %q; %w", args[0], err)
			}
			c.started = true
			return runCompletion(c, cmd.Root(), shell)
		},
	}
}

func runCompletion(c *console, root *cobra.Command, shell string) error {
	switch shell {
	case "bash":
		return root.GenBashCompletionV2(c, true)
	case "zsh":
		return root.GenZshCompletion(c)
	case "fish":
		return root.GenFishCompletion(c, true)
	}
	return root.GenPowerShellCompletionWithDesc(c)
}

// registerCompletions tells cobra how each flag completes. Only a shell's request needs that.
func registerCompletions(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*flagValue); ok && value.complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, value.complete) // it fails only for a flag that is not there
		}
	})
	for _, child := range cmd.Commands() {
		registerCompletions(child)
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeDirectories(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func completeArguments(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	switch {
	case len(args) == 0:
		return nil, cobra.ShellCompDirectiveFilterDirs
	case strings.HasSuffix(cmd.Use, "..."):
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// completeColumns completes the last name in a list, from the dataset on the command line.
func completeColumns(cmd *cobra.Command, args []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
	before := typed[:strings.LastIndexByte(typed, ',')+1]
	for _, name := range columnNames(cmd.Context(), args) {
		if strings.ContainsAny(name, `,"`) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		if strings.HasPrefix(before+name, typed) && !slices.Contains(strings.Split(before, ","), name) &&
			render.Safe(name) == name {
			offers = append(offers, before+name)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func columnNames(ctx context.Context, args []string) (columns []string) {
	if len(args) == 0 {
		return nil
	}
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	dataset, err := storage.Open(ctx, args[0], storage.Options{})
	if err != nil {
		return nil
	}
	info, err := dataset.Info(ctx, storage.At{})
	if err != nil {
		return nil
	}
	for _, column := range info.Schema {
		columns = append(columns, column.Name)
	}
	return columns
}
