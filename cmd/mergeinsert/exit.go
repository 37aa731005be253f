package main

import (
	"errors"
	"syscall"

	"mergeinsert/pkg/errs"
)

const (
	exitDone           = 0
	exitIO             = 1
	exitUsage          = 2
	exitData           = 3
	exitConflict       = 4
	exitLimit          = 5
	exitUnsupported    = 6
	exitUnknownOutcome = 7
	exitWouldChange    = 10
	exitHungUp         = 129
	exitInterrupted    = 130
	exitTerminated     = 143
)

const exitCodesHelp = `  0    done
  1    I/O or internal error
  2    usage
  3    data refused or damaged
  4    conflict with other writers, retries spent
  5    memory or temp limit
  6    table feature not supported
  7    the commit may or may not have landed (rerun with --txn)
  10   the merge would change the dataset (explain --exit-code)
  129  interrupted by SIGHUP
  130  interrupted by SIGINT
  143  interrupted by SIGTERM`

// errWouldChange ends explain --exit-code, and is not a failure.
var errWouldChange = errors.New("the merge would change the dataset")

func exitCode(err error) int {
	switch errs.KindOf(err) {
	case errs.Usage:
		return exitUsage
	case errs.Data:
		return exitData
	case errs.Conflict:
		return exitConflict
	case errs.Limit:
		return exitLimit
	case errs.Unsupported:
		return exitUnsupported
	case errs.UnknownOutcome:
		return exitUnknownOutcome
	case errs.Interrupted:
		if errors.Is(err, signalled{syscall.SIGTERM}) {
			return exitTerminated
		}
		if errors.Is(err, signalled{syscall.SIGHUP}) {
			return exitHungUp
		}
		return exitInterrupted
	}
	return exitIO
}
