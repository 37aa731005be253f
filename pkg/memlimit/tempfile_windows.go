package memlimit

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createSelfDeleting has Windows remove the file when its handle closes, however the process ends.
func createSelfDeleting(dir string) (*os.File, error) {
	name := filepath.Join(dir, "mergeinsert-spill-"+rand.Text())
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
