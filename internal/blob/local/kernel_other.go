//go:build !linux

package blob

import (
	"errors"
	"os"
)

func copyInKernel(_, _ *os.File, _ Range) int64 { return 0 }

func startWriteBack(*os.File, Range) {}

func renameIfAbsent(*os.File, string, string) error { return errors.ErrUnsupported }
