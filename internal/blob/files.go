package blob

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"strings"

	"mergeinsert/pkg/errs"
)

// CheckName refuses a name that could leave the root of a store.
func CheckName(name string) error {
	if name == "" || name[0] == '/' || strings.Contains(name, "\x00") || strings.Contains("/"+name+"/", "/../") {
		return ErrOutside(name)
	}
	return nil
}

// ErrOutside is the refusal of a name that leaves the root.
func ErrOutside(name string) error {
	return errs.Data.Errorf("%q is not the name of a file inside the dataset", name)
}

// ReadFile returns a whole file, a small one in one request, and refuses one of more than limit bytes.
func ReadFile(ctx context.Context, store Store, name string, limit int64) ([]byte, error) {
	reader, err := store.Open(ctx, name, UnknownSize)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	if reader.Size() > limit {
		return nil, errs.Data.Errorf("%s has %d bytes, and the limit for such a file is %d", name, reader.Size(), limit)
	}
	data := make([]byte, reader.Size())
	if err := ReadFull(reader, data, 0); err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// ReadFull fills data from an offset. A file that ends too soon is io.ErrUnexpectedEOF.
func ReadFull(reader io.ReaderAt, data []byte, offset int64) error {
	if len(data) == 0 {
		return nil
	}
	switch n, err := reader.ReadAt(data, offset); {
	case n == len(data):
		return nil
	case err == nil || err == io.EOF:
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}

// FromBytes returns a Reader over memory.
func FromBytes(data []byte) Reader { return memoryReader{bytes.NewReader(data)} }

type memoryReader struct{ *bytes.Reader }

func (memoryReader) Close() error { return nil }

const copyBufferBytes = 256 << 10

// CopyRange is Writer.CopyFrom through memory.
func CopyRange(to io.Writer, from io.ReaderAt, span Range) error {
	buffer := make([]byte, max(min(span.Length, copyBufferBytes), 0))
	for done := int64(0); done < span.Length; done += int64(len(buffer)) {
		buffer = buffer[:min(span.Length-done, int64(len(buffer)))]
		if err := ReadFull(from, buffer, span.Offset+done); err != nil {
			return err
		}
		if _, err := to.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}

const temporaryPrefix, temporarySuffix = ".mergeinsert-", ".tmp"

// IsTemporary reports whether a file is one that a store writes before giving it its name. An old one was left by
// a process that died.
func IsTemporary(name string) bool {
	return strings.HasPrefix(path.Base(name), temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}

// TemporaryBeside returns a fresh temporary name in the folder of a file.
func TemporaryBeside(name string) string {
	return path.Join(path.Dir(name), fmt.Sprintf("%s%016x%s", temporaryPrefix, rand.Uint64(), temporarySuffix))
}
