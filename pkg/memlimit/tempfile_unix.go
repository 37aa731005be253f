//go:build !windows

package memlimit

import (
	"errors"
	"os"
)

// createSelfDeleting unlinks the file at once, so that not even SIGKILL leaves its bytes behind.
func createSelfDeleting(dir string) (*os.File, error) {
	if file, ok := createNameless(dir); ok {
		return file, nil
	}
	file, err := os.CreateTemp(dir, "mergeinsert-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
