package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/memlimit"
)

// checkout is the root of the repository.
var checkout string

// TestMain puts this binary on PATH as mergeinsert, under which name it is the program. So the tests that need a real
// process build nothing.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "mergeinsert" {
		main()
	}
	checkout = must.Get(filepath.Abs("../.."))
	bin := must.Get(os.MkdirTemp("", "mergeinsert-bin"))
	defer func() { _ = os.RemoveAll(bin) }()
	if err := installAs(filepath.Join(bin, "mergeinsert")); err != nil {
		log.Print(err)
	}
	if err := os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		log.Print(err)
	}
	m.Run()
}

// installAs gives this binary another name. Under scripts/arm64.sh only the emulator can start it.
func installAs(name string) error {
	self, emulator := must.Get(os.Executable()), os.Getenv("MERGEINSERT_TEST_EMULATOR")
	if emulator == "" {
		return os.Symlink(self, name)
	}
	return os.WriteFile(name, fmt.Appendf(nil, "#!/bin/sh\nexec %q -0 mergeinsert %q \"$@\"\n", emulator, self), 0o700)
}

// plainSystem has no terminal, no input and an empty environment.
func plainSystem(stdout, stderr io.Writer) system {
	return system{
		stdin: strings.NewReader(""), stdout: stdout, stderr: stderr,
		getenv: func(string) string { return "" }, limitMemory: func(memlimit.Limits) {},
	}
}

func capture(args ...string) (stdout, stderr string, code int) {
	var out, diagnostics strings.Builder
	code = run(context.Background(), args, plainSystem(&out, &diagnostics))
	return out.String(), diagnostics.String(), code
}

// output runs a command that must succeed.
func output(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, code := capture(args...)
	if code != exitDone {
		t.Fatalf("%q exited %d: %s", args, code, stderr)
	}
	return stdout
}

// enterWorkFolder moves the test to an empty folder that has a copy of testdata.
func enterWorkFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.CopyFS("testdata", os.DirFS(filepath.Join(checkout, "testdata"))); err != nil {
		t.Fatal(err)
	}
}
