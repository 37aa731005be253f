package blobtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"testing"
)

// Unpack returns a store with the files of one folder of a .tar.gz archive.
func Unpack(t testing.TB, archive, folder string) *Memory {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatalf("%s: %v", archive, err)
		}
	}
	data, err := os.ReadFile(archive)
	check(err)
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	check(err)
	store, entries := NewMemory(), tar.NewReader(unzipped)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return store
		}
		check(err)
		if name, ok := strings.CutPrefix(path.Clean(entry.Name), folder+"/"); ok && entry.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(entries)
			check(err)
			check(store.Put(t.Context(), name, bytes.NewReader(content)))
		}
	}
}
