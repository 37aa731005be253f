//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"mergeinsert/internal/testkit/must"
)

func TestWatchPrintsEachCommitAndSurvivesKills(t *testing.T) {
	t.Chdir(t.TempDir())
	must.Succeed(os.Mkdir("in", 0o777))
	const files = 30
	for i := range files {
		must.Succeed(os.WriteFile(fmt.Sprintf("in/%d.csv", i), []byte("id,n\n1,1\n"), 0o666))
	}
	job := []string{"merge", "t", "in", "--on", "id", "--when-matched", "update set n = target.n + source.n", "--json"}
	watch := func(stop syscall.Signal, isLast func(line string) bool) {
		reader, writer := pipe(t)
		cmd, stderr := start(t, os.Stdin, writer, append(job, "--watch", "10ms", "--max-files", "1")...)
		must.Succeed(writer.Close())
		for lines := bufio.NewScanner(reader); lines.Scan() && !isLast(lines.Text()); {
			if !strings.Contains(lines.Text(), `"committed":true`) {
				t.Errorf("a line without a commit: %s", lines.Text())
			}
		}
		must.Succeed(cmd.Process.Signal(stop))
		if stop == syscall.SIGKILL {
			_ = cmd.Wait() // it reports the kill
			return
		}
		wantExit(t, cmd, stderr, exitDone, "")
	}
	for i := range 3 {
		watch(syscall.SIGKILL, func(string) bool { return true }) // so in the middle of the next commit
		must.Succeed(os.WriteFile(fmt.Sprintf("in/late%d.csv", i), []byte("id,n\n1,1\n"), 0o666))
	}
	watch(syscall.SIGTERM, func(line string) bool { return strings.Contains(line, `"waiting":0`) })
	if got, want := output(t, "scan", "t"), fmt.Sprintf("id,n\n1,%d\n", files+3); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
