package local

import (
	"os"
	"path/filepath"
)

// ChecksumOf names the checksum that Hadoop keeps beside a file. It must go before the file gets other content, since
// Spark refuses a file whose checksum does not match, and reads one that has no checksum.
func ChecksumOf(name string) string {
	folder, base := filepath.Split(name)
	return folder + "." + base + ".crc"
}

func removeChecksum(root *os.Root, name string) {
	_ = root.Remove(ChecksumOf(name)) // there is seldom one
}
