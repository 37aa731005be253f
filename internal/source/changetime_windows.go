package source

import (
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// changeTime returns when a file last changed, which tools that keep the modification time do not keep, or else 0.
func changeTime(path string, _ fs.FileInfo) int64 {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }() // it was not even read
	// This is FILE_BASIC_INFO.
	var info struct {
		created, accessed, written, changed int64
		attributes, _                       uint32
	}
	buffer, size := (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info))
	if windows.GetFileInformationByHandleEx(windows.Handle(file.Fd()), windows.FileBasicInfo, buffer, size) != nil {
		return 0
	}
	return info.changed
}
