package local

import (
	"os"

	"golang.org/x/sys/unix"

	"mergeinsert/internal/blob"
)

// copyInKernel appends the start of a range, and returns how many bytes that was: none if the kernel cannot.
func copyInKernel(to, from *os.File, span blob.Range) int64 {
	n, err := unix.CopyFileRange(int(from.Fd()), &span.Offset, int(to.Fd()), nil, int(span.Length), 0)
	if err != nil {
		return 0
	}
	return int64(n)
}

// startWriteBack is only a hint: the sync that follows reports any failure.
func startWriteBack(file *os.File, span blob.Range) {
	_ = unix.SyncFileRange(int(file.Fd()), span.Offset, span.Length, unix.SYNC_FILE_RANGE_WRITE)
}

func renameIfAbsent(folder *os.File, from, to string) error {
	return unix.Renameat2(int(folder.Fd()), from, int(folder.Fd()), to, unix.RENAME_NOREPLACE)
}
