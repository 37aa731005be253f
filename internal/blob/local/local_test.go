package local_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/testkit/blobtest"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, location string, meter *blob.Meter) blob.Store {
	t.Helper()
	store, err := local.Open(location)
	ok(t, err)
	return blob.Metered(store, meter)
}

func write(t testing.TB, store blob.Store, name string, data []byte) error {
	writer, err := store.Create(t.Context(), name)
	if err != nil {
		return err
	}
	defer writer.Abort()
	if _, err := writer.Write(data); err != nil {
		return err
	}
	return writer.Close()
}

func TestLocalConforms(t *testing.T) {
	blobtest.Conformance(t, func(t *testing.T) blob.Store {
		return open(t, filepath.Join(t.TempDir(), "new", "table"), &blob.Meter{})
	})
}

func TestLinksLeadNoChangeOutOfTheRoot(t *testing.T) {
	ctx, outside, directory := t.Context(), t.TempDir(), t.TempDir()
	precious, root := filepath.Join(outside, "precious"), filepath.Join(t.TempDir(), "root")
	ok(t, os.WriteFile(precious, []byte("keep"), 0o666))
	if err := os.Symlink(directory, root); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	ok(t, os.Symlink(outside, filepath.Join(directory, "folder")))
	ok(t, os.Symlink(precious, filepath.Join(directory, "file")))
	store := open(t, root, nil)
	ok(t, write(t, store, "inside/data", nil))

	for call, err := range []error{
		write(t, store, "folder/new", nil),
		write(t, store, "folder/deeper/new", nil),
		write(t, store, "file", nil),
		store.Put(ctx, "folder/precious", strings.NewReader("lost")),
		store.PutIfAbsent(ctx, "folder/new", strings.NewReader("x")),
		store.Delete(ctx, "folder/precious"),
	} {
		if err == nil {
			t.Errorf("call %d went through a link", call)
		}
	}
	if err := write(t, store, "folder/new", nil); !strings.Contains(err.Error(), "symbolic link") {
		t.Errorf("the error does not name the cause: %v", err)
	}
	var listed []string
	ok(t, store.List(ctx, "", blob.ListOptions{Recursive: true}, func(info blob.Info) error {
		listed = append(listed, fmt.Sprint(info.Name, " ", info.Link))
		return nil
	}))
	if got := strings.Join(listed, ", "); got != "file true, folder true, inside/data false" {
		t.Errorf("listed %s", got)
	}
	ok(t, store.Delete(ctx, "file"))
	entries, err := os.ReadDir(outside)
	ok(t, err)
	if data, err := os.ReadFile(precious); err != nil || string(data) != "keep" || len(entries) != 1 {
		t.Errorf("outside the root: %v, %q, %v", entries, data, err)
	}
}

func TestDeleteLeavesNoFolderBehind(t *testing.T) {
	root := filepath.Join(t.TempDir(), "table")
	store := open(t, root, nil)
	var group sync.WaitGroup
	for writer := range 4 { // they keep removing the folder under each other
		group.Go(func() {
			name := fmt.Sprint("a=1/b=2/", writer)
			for range 50 {
				if err := errors.Join(write(t, store, name, nil), store.Delete(t.Context(), name)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	ok(t, write(t, store, "a=1/b=2/last", nil))
	ok(t, store.Delete(t.Context(), "a=1/b=2/last"))
	ok(t, store.Sync(t.Context()))
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the root that the store made is still there: %v", err)
	}
}

func TestMeterCountsCopies(t *testing.T) {
	var meter blob.Meter
	store := open(t, t.TempDir(), &meter)
	ok(t, store.Put(t.Context(), "from", strings.NewReader("0123456789")))
	reader, err := store.Open(t.Context(), "from", 10)
	ok(t, err)
	writer, err := store.Create(t.Context(), "to")
	ok(t, err)
	ok(t, writer.CopyFrom(reader, blob.Range{Offset: 2, Length: 5}))
	ok(t, blob.ReadFull(reader, make([]byte, 3), 0))
	ok(t, errors.Join(writer.Close(), reader.Close(), store.Sync(t.Context())))
	if read, written := meter.BytesRead.Load(), meter.BytesWritten.Load(); read != 8 || written != 15 {
		t.Errorf("read %d, wrote %d; want 8 and 15", read, written)
	}
}
