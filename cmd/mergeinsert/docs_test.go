package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/must"
)

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile(filepath.Join(checkout, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestReferenceIsCurrent(t *testing.T) {
	if readPage(t, "docs/reference.md") != output(t, "manual") {
		t.Error("run: go run ./cmd/mergeinsert manual > docs/reference.md")
	}
}

func TestEveryCommandHasExamplesAndAManPage(t *testing.T) {
	pages := t.TempDir()
	output(t, "manual", "--man-dir", pages)
	for _, cmd := range allCommands(newRoot(&console{})) {
		words := strings.Fields(cmd.CommandPath())[1:]
		help := output(t, append(words, "--help")...)
		if !regexp.MustCompile(`Examples:\n.*` + cmd.CommandPath()).MatchString(help) {
			t.Errorf("%s has no example:\n%s", cmd.CommandPath(), help)
		}
		page := string(must.Get(os.ReadFile(filepath.Join(pages, pageName(cmd)+".1"))))
		if !strings.Contains(page, ".SH EXAMPLES") || !strings.Contains(page, `\-\-json`) {
			t.Errorf("the man page of %s is:\n%s", cmd.CommandPath(), page)
		}
	}
}

var (
	// A block of sh is run. A block of text right after it is what it prints, in any order.
	shellBlock = regexp.MustCompile("(?m)^```sh\n((?:[^`\n].*\n|\n)*)```\n(?:\n```text\n((?:[^`\n].*\n|\n)*)```\n)?")
	// These lines need the checkout, and have tests of their own.
	checkoutLine = regexp.MustCompile(`(?m)^(go |git |cd |(\./)?(scripts|\.ci)/).*\n`)
	// These vary from run to run.
	timing = regexp.MustCompile(`\b[\d.]+(µs|ms|s)\)| +`)
)

func comparableLines(text string) []string {
	return slices.Sorted(strings.Lines(timing.ReplaceAllString(text, " ")))
}

func TestDocumentedCommands(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the pages are written for bash, which is not on PATH")
	}
	pages := []string{
		"docs/getting-started.md", "docs/merge.md", "docs/recipes.md", "docs/unattended.md",
		"docs/edits.md", "docs/apply.md", "docs/log-formats.md", "docs/history-rows.md", "docs/alter.md",
		"docs/rejects.md", "docs/iceberg.md",
	}
	for _, name := range append(must.Get(fs.Glob(os.DirFS(checkout), "README*")), pages...) {
		t.Run(name, func(t *testing.T) {
			blocks := shellBlock.FindAllStringSubmatch(readPage(t, name), -1)
			if len(blocks) == 0 {
				t.Fatal("the page has no commands")
			}
			enterWorkFolder(t)
			for _, block := range blocks {
				script, want := checkoutLine.ReplaceAllString(block[1], ""), block[2]
				got, err := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script).CombinedOutput()
				if err != nil || want != "" && script != "" &&
					!slices.Equal(comparableLines(string(got)), comparableLines(want)) {
					t.Fatalf("%s\nended with %v, and printed:\n%s", script, err, got)
				}
			}
		})
	}
}

func TestDemo(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the demo needs bash, which is not on PATH")
	}
	scratch := t.TempDir()
	demo := exec.CommandContext(t.Context(), filepath.Join(checkout, "scripts", "demo.sh"))
	demo.Env = append(os.Environ(), "MERGEINSERT="+must.Get(exec.LookPath("mergeinsert")), "TMPDIR="+scratch)
	got, err := demo.CombinedOutput()
	if err != nil || !strings.Contains(string(got), "version 1: 1 inserted, 2 updated, 0 deleted") {
		t.Fatalf("%v: %s", err, got)
	}
	if left := must.Get(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
