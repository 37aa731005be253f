package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mergeinsert/pkg/errs"
)

// TestContract holds the program to testdata/contract.txt, which lists what scripts may rely on. Lines may be added
// to it, and never changed or removed.
func TestContract(t *testing.T) {
	pinned := strings.Split(strings.TrimSpace(readPage(t, "testdata/contract.txt")), "\n")
	offered := slices.Concat(exitCodeLines(), flagLines(), jsonLines(t))
	for _, line := range pinned {
		if !slices.Contains(offered, line) {
			t.Errorf("a promise is broken: %s", line)
		}
	}
	var unpinned []string
	for _, line := range offered {
		if !slices.Contains(pinned, line) {
			unpinned = append(unpinned, line)
		}
	}
	if unpinned != nil {
		t.Errorf("add to testdata/contract.txt:\n%s", strings.Join(unpinned, "\n"))
	}
}

func exitCodeLines() (lines []string) {
	for _, kind := range []errs.Kind{errs.IO, errs.Usage, errs.Data, errs.Conflict, errs.Limit, errs.Unsupported,
		errs.UnknownOutcome, errs.Interrupted} {
		lines = append(lines, fmt.Sprintf("exit %d %s", exitCode(kind.Errorf("")), kind))
	}
	return append(lines, fmt.Sprintf("exit %d SIGTERM", exitCode(signalled{syscall.SIGTERM})),
		fmt.Sprintf("exit %d SIGHUP", exitCode(signalled{syscall.SIGHUP})),
		fmt.Sprintf("exit %d would change", exitWouldChange))
}

// flagLines has a line for each flag, with its default and its twin, and one for each of its modes.
func flagLines() (lines []string) {
	for _, cmd := range allCommands(newRoot(&console{}))[1:] {
		name := strings.TrimPrefix(cmd.CommandPath(), "mergeinsert ")
		for _, g := range flagGroups(cmd) {
			for _, flag := range g.flags {
				flag.meaning = name + " " + flag.spelling
				lines = append(lines, "flag "+flag.describe())
				_, long, _ := strings.Cut(flag.spelling, "--")
				value := cmd.Flag(strings.Fields(long)[0]).Value.(*flagValue)
				if value.complete == nil || strings.HasPrefix(name, "explain") {
					continue
				}
				modes, _ := value.complete(cmd, nil, "")
				for _, mode := range modes {
					lines = append(lines, "mode "+flag.meaning+" "+mode)
				}
			}
		}
	}
	return lines
}

// jsonLines runs every command that reports, and has a line for each field that it prints, with its type.
func jsonLines(t *testing.T) []string {
	enterWorkFolder(t)
	fields := map[string]bool{}
	record := func(name, line string) {
		stdout, _, _ := capture(append(strings.Fields(line), "--json")...)
		var result map[string]any
		if err := json.Unmarshal([]byte(stdout), &result); err != nil {
			t.Fatalf("%s printed %q: %v", line, stdout, err)
		}
		addFields(fields, "json "+name+" ", result)
	}
	record("merge", "merge t testdata/orders.parquet --on id --write-mode deletion-vectors")
	record("explain", "explain t testdata/updates.csv")
	record("explain", "explain t testdata/updates.csv --engine spark")
	record("explain --analyze", "explain t testdata/updates.csv --analyze --show 1")
	const rejecting = "t testdata/updates.csv --check false --rejects bad.csv --max-rejects 100%"
	record("merge", "merge "+rejecting)
	record("explain --analyze", "explain --analyze "+rejecting)
	record("scan --count", "scan t --count")
	record("scan -o", "scan t -o plain/")
	record("changes -o", "changes t --from 0 -o changes.csv")
	record("init", "init plain --on id")
	record("set", "set plain --write-mode deletion-vectors")
	record("index create", "index create t")
	record("index update", "index update t")
	record("index list", "index list t")
	record("info", "info t")
	record("index drop", "index drop t")
	record("history", "history t")
	record("compact", "compact t --sort-by total")
	record("restore", "restore t --version 0")
	record("vacuum", "vacuum t --retain 0s --force")
	record("verify", "verify t")
	record("alter", "alter t --add note=string")
	record("append", "append log testdata/orders.parquet")
	record("update", "update log --set total=0 --all")
	record("delete", "delete log --where id=1 --purge --force")
	if err := os.Truncate("plain/part-00000.parquet", 10); err != nil {
		t.Fatal(err)
	}
	record("verify", "verify plain")
	record("merge", "merge inbox testdata/orders.parquet plain/part-00000.parquet --on id --once")
	record("version", "version")
	record("failure", "info nowhere")
	return slices.Sorted(maps.Keys(fields))
}

func addFields(fields map[string]bool, prefix string, object map[string]any) {
	// The keys of these objects are data.
	open := []string{"properties", "txns", "changed", "parameters", "metrics"}
	for name, value := range object {
		kind := strings.NewReplacer("float64", "number", "[]interface {}", "list", "map[string]interface {}", "object").
			Replace(fmt.Sprintf("%T", value))
		fields[prefix+name+" "+kind] = true
		children, _ := value.([]any)
		for _, child := range append(children, value) {
			if child, ok := child.(map[string]any); ok && name == "inputs" {
				addFields(fields, prefix, child) // an operator, like its parent
			} else if ok && !slices.Contains(open, name) {
				addFields(fields, prefix+name+".", child)
			}
		}
	}
}
