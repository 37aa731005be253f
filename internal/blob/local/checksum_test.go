package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHadoopChecksumsDoNotOutliveTheirContent(t *testing.T) {
	root := t.TempDir()
	store := open(t, root, nil)
	for _, name := range []string{"replaced", "deleted", "kept"} {
		ok(t, store.Put(t.Context(), "log/"+name, strings.NewReader("old")))
	}
	for _, name := range []string{"replaced", "deleted", "kept", "reused"} {
		ok(t, os.WriteFile(filepath.Join(root, "log", "."+name+".crc"), []byte("crc"), 0o600))
	}
	ok(t, store.Put(t.Context(), "log/replaced", strings.NewReader("new")))
	ok(t, store.PutIfAbsent(t.Context(), "log/reused", strings.NewReader("new")))
	ok(t, store.Delete(t.Context(), "log/deleted"))
	left, err := filepath.Glob(filepath.Join(root, "log", "*.crc"))
	if err != nil || len(left) != 1 || filepath.Base(left[0]) != ".kept.crc" {
		t.Fatal(left, err)
	}
}
