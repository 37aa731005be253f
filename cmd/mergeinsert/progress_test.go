package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// screen returns the lines that text leaves on a terminal, where a carriage return goes back to overwrite one.
func screen(text string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		var shown []rune
		for pass := range strings.SplitSeq(line, "\r") {
			if strings.HasPrefix(pass, "\x1b[2K") {
				shown, pass = nil, pass[len("\x1b[2K"):]
			}
			over := []rune(pass)
			shown = append(over, shown[min(len(over), len(shown)):]...)
		}
		lines = append(lines, strings.TrimSpace(string(shown)))
	}
	return strings.Join(lines, "\n")
}

func TestProgressShowsPhaseRateAndTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		c := &console{system: plainSystem(nil, &stderr)}
		after := func(wait time.Duration) (shown string) {
			time.Sleep(wait)
			synctest.Wait()
			return screen(stderr.String())
		}
		c.progress.start(&stderr)
		c.Phase("joining", 8000)
		c.Advance(2000)
		if shown := after(300 * time.Millisecond); shown != "" {
			t.Errorf("short work drew %q", shown)
		}
		if shown := after(700 * time.Millisecond); !strings.HasPrefix(shown, "25% |") ||
			!strings.HasSuffix(shown, "joining, 2,000 rows/s, 3s left") {
			t.Errorf("after a second it shows %q", shown)
		}
		c.Warn("look")
		c.Phase("reading", 0)
		c.Advance(500)
		if shown := after(time.Second); !strings.HasPrefix(shown, "warning: look\n") ||
			!strings.HasSuffix(shown, "reading, 500 rows/s, 500 rows") {
			t.Errorf("in a phase of unknown length it shows %q", shown)
		}
		c.progress.stop()
		if shown := after(time.Second); shown != "warning: look\n" {
			t.Errorf("it leaves %q", shown)
		}
	})
}

// slowInput takes a second to start.
type slowInput struct{ *strings.Reader }

func (s slowInput) Read(p []byte) (int, error) {
	time.Sleep(time.Second)
	return s.Reader.Read(p)
}

func TestProgressIsOnlyForATerminal(t *testing.T) {
	for _, c := range []struct {
		terminal, quiet, drawn bool
	}{{terminal: true, drawn: true}, {terminal: true, quiet: true}, {}} {
		synctest.Test(t, func(t *testing.T) {
			var stdout, stderr strings.Builder
			sys := plainSystem(&stdout, &stderr)
			sys.stdin, sys.stderrTerminal = slowInput{strings.NewReader("id\n1\n")}, c.terminal
			args := []string{"explain", t.TempDir(), "-", "--on", "id"}
			if c.quiet {
				args = append(args, "--quiet")
			}
			code := run(t.Context(), args, sys)
			if code != exitDone || strings.Contains(stderr.String(), "reading the source") != c.drawn ||
				screen(stderr.String()) != "" {
				t.Errorf("%+v: exit %d with %q", c, code, stderr.String())
			}
		})
	}
}
