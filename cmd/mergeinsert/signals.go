package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"mergeinsert/pkg/errs"
)

// signalled is the cause of a context that a signal cancelled.
type signalled struct{ signal os.Signal }

func (s signalled) Error() string {
	switch s.signal {
	case syscall.SIGTERM:
		return "stopped by SIGTERM"
	case syscall.SIGHUP:
		return "stopped by SIGHUP"
	}
	return "interrupted"
}

// Unwrap keeps the kind of the error where a package returns the cause in place of the context's own error.
func (signalled) Unwrap() error { return context.Canceled }

// interruptible returns a context that SIGINT, SIGTERM or SIGHUP cancels, so that the command removes its files. A
// later signal ends the process at once.
func interruptible() context.Context {
	// One event often sends two signals: to the process, and to its group.
	const sameEvent = time.Second
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Ignore(syscall.SIGPIPE) // a merge that has committed must not die of printing its summary
	go func() {
		cause := signalled{<-signals}
		cancel(cause)
		for first := time.Now(); time.Since(first) < sameEvent; {
			<-signals
		}
		os.Exit(exitCode(errs.Interrupted.Errorf("%w", cause)))
	}()
	return ctx
}

func isClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData))
}
