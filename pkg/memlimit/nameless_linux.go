package memlimit

import (
	"os"

	"golang.org/x/sys/unix"
)

// createNameless makes a file that never has a name, where the file system can.
func createNameless(dir string) (*os.File, bool) {
	file, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	return file, err == nil
}
