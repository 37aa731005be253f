//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"mergeinsert/internal/testkit/must"
)

// largeDataset makes the dataset t, whose rows overflow any pipe, from rows.csv.
func largeDataset(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := writeNumbered("rows.csv", 50_000, strings.Repeat("x", 40)); err != nil {
		t.Fatal(err)
	}
	output(t, "merge", "t", "rows.csv", "--on", "id")
}

func start(t *testing.T, stdin, stdout *os.File, args ...string) (*exec.Cmd, *bytes.Buffer) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "mergeinsert", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, &stderr
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func wantExit(t *testing.T, cmd *exec.Cmd, stderr *bytes.Buffer, code int, says string) {
	t.Helper()
	_ = cmd.Wait() // the state tells more
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(stderr.String(), says) ||
		says == "" && stderr.Len() > 0 {
		t.Fatalf("%q: %v with %q; want exit %d with %q", cmd.Args, cmd.ProcessState, stderr, code, says)
	}
}

func TestClosedPipeIsNoFailure(t *testing.T) {
	largeDataset(t)
	for _, line := range []string{"scan t", "scan t --format parquet", "changes t --from 0", "history t",
		"merge t rows.csv"} {
		reader, writer := pipe(t)
		_ = reader.Close()
		cmd, stderr := start(t, os.Stdin, writer, strings.Fields(line)...)
		wantExit(t, cmd, stderr, exitDone, "")
	}
	if info := output(t, "info", "t", "--json"); !strings.Contains(info, `"version":1,`) {
		t.Errorf("the merge did not commit: %s", info)
	}
}

func TestFullOutputFailsOnlyWhatHasNotCommitted(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	defer func() { _ = full.Close() }()
	enterWorkFolder(t)
	cmd, stderr := start(t, os.Stdin, full, "merge", "t", "testdata/orders.parquet", "--on", "id")
	wantExit(t, cmd, stderr, exitDone, "could not be printed")
	for _, command := range []string{"scan", "info"} {
		cmd, stderr = start(t, os.Stdin, full, command, "t")
		wantExit(t, cmd, stderr, exitIO, "no space left")
	}
}

func TestSignalStopsAStalledCommand(t *testing.T) {
	largeDataset(t)
	codes := map[syscall.Signal]int{syscall.SIGINT: exitInterrupted, syscall.SIGTERM: exitTerminated}
	if !signal.Ignored(syscall.SIGHUP) { // a child would ignore it too
		codes[syscall.SIGHUP] = exitHungUp
	}
	for signal, code := range codes {
		// The source never ends. Once the pipe has taken more than it holds, the merge is reading.
		reader, writer := pipe(t)
		cmd, stderr := start(t, reader, os.Stdout, "merge", "new", "-", "--on", "id")
		must.Get(writer.Write(must.Get(os.ReadFile("rows.csv"))))
		_ = cmd.Process.Signal(signal)
		wantExit(t, cmd, stderr, code, "mergeinsert: ")
		if _, err := os.Stat("new"); err == nil {
			t.Error("the interrupted merge left its directory")
		}

		// The reader takes one line and no more.
		reader, writer = pipe(t)
		cmd, stderr = start(t, os.Stdin, writer, "scan", "t")
		must.Get(bufio.NewReader(reader).ReadString('\n'))
		_ = cmd.Process.Signal(signal)
		wantExit(t, cmd, stderr, code, "mergeinsert: ")
	}
}

func TestHangupUnderNohupIsIgnored(t *testing.T) {
	largeDataset(t)
	reader, writer := pipe(t)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "trap '' HUP; exec mergeinsert merge new - --on id")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = reader, &stderr
	must.Succeed(cmd.Start())
	must.Get(writer.Write(must.Get(os.ReadFile("rows.csv"))))
	must.Succeed(cmd.Process.Signal(syscall.SIGHUP))
	must.Succeed(writer.Close())
	wantExit(t, cmd, &stderr, exitDone, "")
}

func TestExportToANamedPipe(t *testing.T) {
	enterWorkFolder(t)
	output(t, "merge", "t", "testdata/orders.parquet", "--on", "id")
	if err := syscall.Mkfifo("pipe.jsonl", 0o600); err != nil {
		t.Fatal(err)
	}
	read := make(chan []byte)
	go func() { read <- must.Get(io.ReadAll(must.Get(os.Open("pipe.jsonl")))) }()
	summary := output(t, "scan", "t", "--columns", "id", "--limit", "1", "-o", "pipe.jsonl")
	if got := string(<-read); got != "{\"id\":1}\n" || summary != "" {
		t.Errorf("the pipe got %q, and standard output %q", got, summary)
	}
}
