//go:build !linux

package local

import (
	"errors"
	"os"

	"mergeinsert/internal/blob"
)

func copyInKernel(_, _ *os.File, _ blob.Range) int64 { return 0 }

func startWriteBack(*os.File, blob.Range) {}

func renameIfAbsent(*os.File, string, string) error { return errors.ErrUnsupported }
