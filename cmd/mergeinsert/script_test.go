package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"mergeinsert/internal/testkit/must"
)

// TestScripts runs testdata/script/*.txtar in this process. Besides testscript's own commands, they have:
//
//	mergeinsert ARGS [< FILE]       run a command line that must exit 0
//	exits N mergeinsert ARGS        run one that must exit N
//	rows DATASET HEADER ROW...      compare the rows, as CSV, in any order
//	remember DIR, unchanged DIR     check that no file was added, removed or altered
//	numbered FILE N TEXT            write a CSV file id,v of N rows
//	truncate FILE BYTES             cut a file short, to this size
//	shorten FILE BYTES              cut a file short, by this much
//
// With TERMINAL=1, both outputs are terminals. $TESTDATA is the folder above the scripts.
func TestScripts(t *testing.T) {
	testscript.RunT(serial{t}, testscript.Params{
		Dir: filepath.Join(checkout, "testdata", "script"),
		Setup: func(env *testscript.Env) error {
			env.Setenv("TESTDATA", filepath.Join(checkout, "testdata"))
			return os.Chdir(env.WorkDir)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"mergeinsert": command(0, func(ts *testscript.TestScript, args []string) { runInScript(ts, "0", args) }),
			"exits": command(2,
				func(ts *testscript.TestScript, args []string) { runInScript(ts, args[0], args[2:]) }),
			"rows": command(2, compareRows),
			"remember": command(1,
				func(ts *testscript.TestScript, args []string) { ts.Setenv("sum:"+args[0], listFiles(ts, args[0])) }),
			"unchanged": command(1, checkUnchanged),
			"numbered": command(3, func(ts *testscript.TestScript, args []string) {
				ts.Check(writeNumbered(args[0], must.Get(strconv.Atoi(args[1])), args[2]))
			}),
			"shorten": command(2, func(ts *testscript.TestScript, args []string) {
				ts.Check(os.Truncate(args[0], int64(len(ts.ReadFile(args[0]))-must.Get(strconv.Atoi(args[1])))))
			}),
			"truncate": command(2, func(ts *testscript.TestScript, args []string) {
				ts.Check(os.Truncate(args[0], must.Get(strconv.ParseInt(args[1], 10, 64))))
			}),
		},
	})
}

// serial runs one script at a time, since they share the working directory of the process.
type serial struct{ *testing.T }

func (serial) Parallel()     {}
func (serial) Verbose() bool { return testing.Verbose() }

func (s serial) Run(name string, script func(testscript.T)) {
	s.T.Run(name, func(t *testing.T) {
		t.Chdir(checkout) // and back when the script ends
		script(serial{t})
	})
}

func command(leastArgs int, work func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("this command takes no !, and at least %d arguments", leastArgs)
		}
		work(ts, args)
	}
}

func runInScript(ts *testscript.TestScript, wantCode string, args []string) {
	sys := plainSystem(ts.Stdout(), ts.Stderr())
	sys.getenv = ts.Getenv
	sys.stdoutTerminal = ts.Getenv("TERMINAL") == "1"
	sys.stderrTerminal = sys.stdoutTerminal
	if last := len(args) - 1; last > 0 && args[last-1] == "<" {
		sys.stdin, args = strings.NewReader(ts.ReadFile(args[last])), args[:last-1]
	}
	if code := run(context.Background(), args, sys); strconv.Itoa(code) != wantCode {
		ts.Fatalf("exited %d, not %s", code, wantCode)
	}
}

func sortedRows(csv string) []string {
	lines := strings.Split(strings.TrimSuffix(csv, "\n"), "\n")
	slices.Sort(lines[1:])
	return lines
}

func compareRows(ts *testscript.TestScript, args []string) {
	stdout, stderr, _ := capture("scan", args[0])
	if got, want := sortedRows(stdout), sortedRows(strings.Join(args[1:], "\n")); !slices.Equal(got, want) ||
		stderr != "" {
		ts.Fatalf("%sgot  %q\nwant %q", stderr, got, want)
	}
}

func listFiles(ts *testscript.TestScript, directory string) (list string) {
	ts.Check(filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			list += fmt.Sprintf("%s %x\n", path, sha256.Sum256([]byte(ts.ReadFile(path))))
		}
		return err
	}))
	return list
}

func checkUnchanged(ts *testscript.TestScript, args []string) {
	if before, now := ts.Getenv("sum:"+args[0]), listFiles(ts, args[0]); now != before {
		ts.Check(errors.New("the files were\n" + before + "and are\n" + now))
	}
}

func writeNumbered(path string, rows int, text string) error {
	data := []byte("id,v\n")
	for id := range rows {
		data = fmt.Appendf(data, "%d,%s%[1]d\n", id, text)
	}
	return os.WriteFile(path, data, 0o666)
}
