package source

import (
	"io/fs"
	"syscall"
)

// changeTime returns when a file last changed, which unlike its modification time no program can set. It needs no
// second call to the system, which matters in a folder of many files.
func changeTime(_ string, info fs.FileInfo) int64 {
	if status, ok := info.Sys().(*syscall.Stat_t); ok {
		return status.Ctim.Nano()
	}
	return 0
}
