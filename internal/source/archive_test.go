package source

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// cleanBzip2 is cleanCSV; Go has no writer of bzip2.
var cleanBzip2 = string(must.Get(base64.StdEncoding.DecodeString(
	"QlpoOTFBWSZTWQ9X57AAABvblAAQUAd+AAAQPiPQIAAICAAgAFRQADQAMhE9U/VPRNGNNT" +
		"QB5OkWDZ6exWuMByHDJqgs8zkSkjBYSLrXqm/KLvg00zqBURfF3JFOFCQD1fnsAA==")))

func xzOf(content string, config xz.WriterConfig) string {
	var out bytes.Buffer
	w := must.Get(config.NewWriter(&out))
	_, err := io.WriteString(w, content)
	must.Succeed(errors.Join(err, w.Close()))
	return out.String()
}

func zipOf(namesAndContents ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(namesAndContents); i += 2 {
		must.Get(io.WriteString(must.Get(w.Create(namesAndContents[i])), namesAndContents[i+1]))
	}
	must.Succeed(w.Close())
	return out.String()
}

func TestCompressedTextIsWholeOrRefused(t *testing.T) {
	for name, content := range map[string]string{
		"gzip":  gzipped(t, cleanCSV),
		"zstd":  zstdOf(cleanCSV),
		"bzip2": cleanBzip2,
		"xz":    xzOf(cleanCSV, xz.WriterConfig{DictCap: 4096, BlockSize: 42}), // a block ends with a row
		"zip":   zipOf("data/", "", "data/a.csv", cleanCSV, "__MACOSX/data/._a.csv", "\x00\x05"),
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, piped(content), Binding{}, cleanColumns, cleanRows...)
			for length := 10; length < len(content); length++ {
				expectError(t, piped(content[:length]), Binding{}, errs.Data, "cut short")
			}
		})
	}
}

func TestALargeXZDictionaryComesFromThePool(t *testing.T) {
	content := xzOf(cleanCSV, xz.WriterConfig{DictCap: 16 << 20})
	expectError(t, piped(content), Binding{}, errs.Limit, "xz dictionary")
	bound(t, newPool(t, memlimit.DefaultMemPoolSize), piped(content), Binding{})
}

func TestAnArchiveIsLikeAFolder(t *testing.T) {
	archive := zipOf("day=2/b.jsonl.gz", gzipped(t, `{"id":2}`), "day=1/a.csv", "id\n1\n", "day=1/empty.csv", "")
	expect(t, paths(writeFiles(t, "s.zip", archive)), Binding{}, "id int64, day int64", `[1,1]`, `[2,2]`)

	expectError(t, paths(writeFiles(t, "s.zip", zipOf("a.csv", "id\n1\nx\n"))), bindingTo(t, "id int8"), errs.Data,
		"s.zip/a.csv line 3")
	expectError(t, piped(zipOf("inner.zip", archive)), Binding{}, errs.Data, "inside an archive")
	expectError(t, piped(zipOf()), Binding{}, errs.Data, "no files")

	var stored bytes.Buffer
	w := zip.NewWriter(&stored)
	must.Get(io.WriteString(must.Get(w.CreateHeader(&zip.FileHeader{Name: "a.csv"})), "id\n12345\n"))
	must.Succeed(w.Close())
	expectError(t, piped(strings.Replace(stored.String(), "12345", "12346", 1)), Binding{}, errs.Data, "checksum")
}
