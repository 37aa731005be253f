package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	outputGroup = "Output"
	helpWidth   = 100
)

// flagHelp is a flag as the help, the reference and the man pages show it.
type flagHelp struct{ spelling, meaning, fallback, twin string }

// describe returns the meaning with the default and the environment variable.
func (f flagHelp) describe() string {
	var notes []string
	if f.fallback != "" {
		notes = append(notes, "default: "+f.fallback)
	}
	if f.twin != "" {
		notes = append(notes, "$"+f.twin)
	}
	if notes == nil {
		return f.meaning
	}
	return f.meaning + " (" + strings.Join(notes, "; ") + ")"
}

type helpGroup struct {
	title string
	flags []flagHelp
}

// flagGroups returns the flags of a command in the order of their definition, with those of its parents last.
func flagGroups(cmd *cobra.Command) (groups []helpGroup) {
	add := func(flag *pflag.Flag) {
		value, ok := flag.Value.(*flagValue)
		if !ok {
			return
		}
		spelling := strings.TrimSpace("--" + flag.Name + " " + value.placeholder)
		if flag.Shorthand != "" {
			spelling = "-" + flag.Shorthand + ", " + spelling
		}
		i := slices.IndexFunc(groups, func(g helpGroup) bool { return g.title == value.group })
		if i < 0 {
			i, groups = len(groups), append(groups, helpGroup{title: value.group})
		}
		groups[i].flags = append(groups[i].flags, flagHelp{spelling, flag.Usage, flag.DefValue, value.twin})
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	return groups
}

func visibleCommands(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(cmd *cobra.Command) bool {
		return !cmd.IsAvailableCommand()
	})
}

func synopsis(cmd *cobra.Command) string {
	return cmd.CommandPath() + strings.TrimPrefix(cmd.Use, cmd.Name()) + " [flags]"
}

// paragraphs returns the description of a command, each paragraph as one line.
func paragraphs(cmd *cobra.Command) []string {
	list := strings.Split(cmd.Long, "\n\n")
	for i := range list {
		list[i] = strings.ReplaceAll(list[i], "\n", " ")
	}
	return list
}

// newHelpCommand replaces cobra's, which succeeds for a command that does not exist.
func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND]", Short: "Show the help of a command", Long: "Show the help of a command.",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 && topic.HasSubCommands() {
				return unknownCommand(topic, rest[0])
			}
			return topic.Help()
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			topic, _, _ := cmd.Root().Find(args) // with an error too, it is the nearest command
			return commandNames(topic), cobra.ShellCompDirectiveNoFileComp
		},
	}
}

func helpText(cmd *cobra.Command) string {
	var text strings.Builder
	for _, paragraph := range paragraphs(cmd) {
		text.WriteString(wrap(paragraph, 0) + "\n\n")
	}
	fmt.Fprintf(&text, "Usage:\n  %s\n", synopsis(cmd))
	if cmd.Example != "" {
		fmt.Fprintf(&text, "\nExamples:\n  %s\n", strings.ReplaceAll(cmd.Example, "\n", "\n  "))
	}
	if cmd.HasAvailableSubCommands() {
		text.WriteString("\nCommands:\n")
		for _, child := range visibleCommands(cmd) {
			fmt.Fprintf(&text, "  %-12s%s\n", child.Name(), child.Short)
		}
	}
	groups, width := flagGroups(cmd), 0
	for _, g := range groups {
		for _, flag := range g.flags {
			width = max(width, len(flag.spelling))
		}
	}
	const widestSpelling = 26
	width = min(width, widestSpelling)
	for _, g := range groups {
		fmt.Fprintf(&text, "\n%s:\n", g.title)
		for _, flag := range g.flags {
			if len(flag.spelling) > width {
				fmt.Fprintf(&text, "  %s\n", flag.spelling)
				flag.spelling = ""
			}
			fmt.Fprintf(&text, "  %-*s  %s\n", width, flag.spelling, wrap(flag.describe(), width+4))
		}
	}
	if !cmd.HasParent() {
		fmt.Fprintf(&text, "\nExit codes:\n%s\n", exitCodesHelp)
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\nRun \"%s COMMAND --help\" for the flags of a command.\n", cmd.CommandPath())
	}
	return text.String()
}

// wrap breaks text that starts in a column, and indents the later lines to it.
func wrap(text string, indent int) string {
	var wrapped strings.Builder
	column := indent
	for i, word := range strings.Fields(text) {
		if i > 0 && column+1+len(word) > helpWidth {
			wrapped.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		} else if i > 0 {
			word = " " + word
		}
		wrapped.WriteString(word)
		column += len(word)
	}
	return wrapped.String()
}
