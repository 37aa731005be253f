package blob

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"mergeinsert/pkg/errs"
)

// Open returns the store rooted at a local path or an s3://bucket/prefix URL, which need not exist yet. The meter
// may be nil.
func Open(ctx context.Context, location string, meter *Meter) (Store, error) {
	var store Store
	var err error
	location = LocalPath(location)
	switch scheme := schemeOf(location); {
	case location == "":
		err = errs.Usage.Errorf("the location is empty; give a directory or an s3://bucket/prefix URL")
	case scheme == "":
		store, err = openLocal(location)
	case scheme == "s3", scheme == "s3a":
		store, err = openS3(ctx, location)
	case scheme == "file":
		err = errs.Usage.Errorf("%s names another host; a local file URL has three slashes, as in file:///data/orders", location)
	default:
		err = errs.Usage.Errorf("%s:// locations are not supported; give a directory or an s3://bucket/prefix URL", scheme)
	}
	if err != nil {
		return nil, err
	}
	return Metered(store, meter), nil
}

// LocalPath returns the path that a file URL names, as in file:///a, file://localhost/a or Spark's file:/a. It returns
// any other location as it is.
func LocalPath(location string) string {
	scheme, path, _ := strings.Cut(location, ":")
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		path = strings.TrimPrefix(rest, "localhost")
	}
	if !strings.EqualFold(scheme, "file") || !strings.HasPrefix(path, "/") {
		return location
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	if filepath.VolumeName(path[1:]) != "" { // file:///C:/data
		path = path[1:]
	}
	return filepath.FromSlash(path)
}

// IsRemote reports whether a location is a URL of an object store.
func IsRemote(location string) bool { return schemeOf(location) != "" }

// schemeOf returns the scheme of a URL in lower case, or "" for a path. One letter is a Windows drive.
func schemeOf(location string) string {
	scheme, _, found := strings.Cut(location, "://")
	scheme = strings.ToLower(scheme)
	if !found || len(scheme) < 2 || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+") != "" {
		return ""
	}
	return scheme
}

// CheckName refuses a name that could leave the root of a store.
func CheckName(name string) error {
	if name == "" || name[0] == '/' || strings.Contains(name, "\x00") || strings.Contains("/"+name+"/", "/../") {
		return errOutside(name)
	}
	return nil
}

func errOutside(name string) error {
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
