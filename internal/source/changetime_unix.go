//go:build unix && !linux

package source

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// changeTime returns when a file last changed, which unlike its modification time no program can set, or else 0.
func changeTime(path string, _ fs.FileInfo) int64 {
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil {
		return 0
	}
	return status.Ctim.Nano()
}
