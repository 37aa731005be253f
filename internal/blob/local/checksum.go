package local

import (
	"os"
	"path"
)

// removeChecksum deletes the checksum that Hadoop keeps beside a file, before that name gets other content or none.
// Spark refuses a file whose checksum does not match, and reads one that has no checksum.
func removeChecksum(root *os.Root, name string) {
	folder, base := path.Split(name)
	_ = root.Remove(folder + "." + base + ".crc") // there is seldom one
}
