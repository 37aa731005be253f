package pkg_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mergeinsert/internal/base/audience"
	"mergeinsert/internal/testkit/must"
)

// A message below the command line may reach a Go caller, so each flag in one must stand for a field that exists.
func TestFlagsInMessagesHaveFields(t *testing.T) {
	api := string(must.Get(os.ReadFile("../testdata/api.txt")))
	literal := regexp.MustCompile("\"(?:[^\"\\\\\n]|\\\\.)*\"|`[^`\n]*`")
	flag := regexp.MustCompile("[ \"`(]--([a-z][a-z0-9-]*[a-z0-9])[^a-z0-9-]")
	command := regexp.MustCompile(`mergeinsert [a-z][^;]*`)
	for _, root := range []string{"../internal", "../pkg"} {
		must.Succeed(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			for _, text := range literal.FindAllString(string(must.Get(os.ReadFile(path))), -1) {
				if !strings.Contains(text, " ") {
					continue // a name, not a message
				}
				for _, match := range flag.FindAllStringSubmatch(command.ReplaceAllString(text, ""), -1) {
					field, _, _ := strings.Cut(audience.Field(match[1]), " ")
					if !strings.Contains(api, field[strings.LastIndex(field, ".")+1:]+" ") {
						t.Errorf("%s names --%s, but the API has no %s; see audience.Field", path, match[1], field)
					}
				}
			}
			return nil
		}))
	}
}
