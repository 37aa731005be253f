package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// newManualCommand is for the build: it writes docs/reference.md and the man pages from the help.
func newManualCommand(c *console) *cobra.Command {
	var directory string
	cmd := &cobra.Command{
		Use:     "manual",
		Long:    "Print the reference as Markdown, or write the man pages.",
		Example: "mergeinsert manual > docs/reference.md\nmergeinsert manual --man-dir man/man1",
		Hidden:  true, Args: checkArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.started = true
			if directory != "" {
				return writeManPages(cmd.Root(), directory)
			}
			cmd.Print(reference(cmd.Root()))
			return nil
		},
	}
	group(cmd, "Manual").add("--man-dir DIR", "", "Write a man page for each command here", into(&directory, parseText))
	return cmd
}

// allCommands lists a command and those below it, parents first.
func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range visibleCommands(cmd) {
		all = append(all, allCommands(child)...)
	}
	return all
}

func reference(root *cobra.Command) string {
	var text strings.Builder
	text.WriteString("# Command reference\n\n")
	text.WriteString("<!-- Generated: go run ./cmd/mergeinsert manual > docs/reference.md -->\n\n")
	text.WriteString(markdown(strings.Join(paragraphs(root), "\n\n")) + "\n\n| Command | Does |\n|---|---|\n")
	for _, cmd := range visibleCommands(root) {
		fmt.Fprintf(&text, "| [`%s`](#%[1]s) | %s |\n", cmd.Name(), cmd.Short)
	}
	// A group of flags that several commands share is listed once, under the first.
	type listing struct {
		helpGroup
		anchor string
	}
	var listed []listing
	for _, cmd := range allCommands(root)[1:] {
		name := strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")
		fmt.Fprintf(&text, "\n## %s\n\n    %s\n\n%s\n\n```sh\n%s\n```\n", name, synopsis(cmd),
			markdown(strings.Join(paragraphs(cmd), "\n\n")), cmd.Example)
		var shared []string
		for _, g := range flagGroups(cmd) {
			if i := slices.IndexFunc(listed, func(l listing) bool { return slices.Equal(l.flags, g.flags) }); i >= 0 {
				shared = append(shared, fmt.Sprintf("[%s](#%s)", g.title, listed[i].anchor))
				continue
			}
			heading := name + ": " + g.title
			anchor := strings.NewReplacer(" ", "-", ":", "").Replace(strings.ToLower(heading))
			listed = append(listed, listing{g, anchor})
			fmt.Fprintf(&text, "\n### %s\n\n%s", heading, flagTable(g))
		}
		if shared != nil {
			fmt.Fprintf(&text, "\nShared flags: %s.\n", strings.Join(shared, ", "))
		}
	}
	fmt.Fprintf(&text, "\n## Exit codes\n\n```\n%s\n```\n", exitCodesHelp)
	return text.String()
}

func flagTable(g helpGroup) string {
	table := "| Flag | Default | Meaning |\n|---|---|---|\n"
	for _, flag := range g.flags {
		meaning := markdown(flag.meaning)
		if flag.twin != "" {
			meaning += ". Also `" + flag.twin + "`; the flag wins"
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", strings.ReplaceAll(flag.spelling, "|", `\|`), flag.fallback,
			meaning)
	}
	return table
}

func markdown(text string) string {
	return strings.NewReplacer("*", `\*`, "_", `\_`, "<", `\<`, "|", `\|`, "[", `\[`).Replace(text)
}

func writeManPages(root *cobra.Command, directory string) error {
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	for _, cmd := range allCommands(root) {
		if err := os.WriteFile(filepath.Join(directory, pageName(cmd)+".1"), []byte(manPage(cmd)), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// roff escapes text that starts a line of a man page.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&").Replace(text) + "\n"
}

func manPage(cmd *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"mergeinsert %s\" \"User Commands\"\n", strings.ToUpper(pageName(cmd)),
		buildInfo().Version)
	page.WriteString(".nh\n.ad l\n") // a hyphenated flag or variable could not be copied
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s.SH DESCRIPTION\n", pageName(cmd), cmd.Short,
		roff(synopsis(cmd)))
	for _, paragraph := range paragraphs(cmd) {
		page.WriteString(roff(paragraph) + ".PP\n")
	}
	if cmd.HasAvailableSubCommands() {
		page.WriteString(".SH COMMANDS\n")
		for _, child := range visibleCommands(cmd) {
			fmt.Fprintf(&page, ".TP\n.BR %s (1)\n%s", pageName(child), roff(child.Short))
		}
	}
	page.WriteString(".SH OPTIONS\n")
	for _, g := range flagGroups(cmd) {
		fmt.Fprintf(&page, ".SS %s\n", g.title)
		for _, flag := range g.flags {
			page.WriteString(".TP\n.B " + roff(flag.spelling) + roff(flag.describe()))
		}
	}
	fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s.fi\n", roff(cmd.Example))
	if cmd.HasParent() {
		fmt.Fprintf(&page, ".SH SEE ALSO\n.BR %s (1)\n", pageName(cmd.Parent()))
	} else {
		fmt.Fprintf(&page, ".SH EXIT STATUS\n.nf\n%s.fi\n", roff(exitCodesHelp))
	}
	return page.String()
}
