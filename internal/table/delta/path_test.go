package delta

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/local"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/hive"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

type inBucket struct{ blob.Store }

func (inBucket) URLs() []string { return []string{"s3a://bucket/table", "s3://bucket/table"} }

func TestLoggedPaths(t *testing.T) {
	root := t.TempDir()
	onDisk := must.Get(local.Open(root))
	absolute := "/" + strings.TrimPrefix(encodePath(filepath.ToSlash(root)), "/")
	for _, c := range []struct {
		store        blob.Store
		logged, want string
	}{
		{onDisk, "p=x%2520y/a+b%20c", "p=x%20y/a+b c"},
		{onDisk, "t=12:/100%", "t=12:/100%"},
		{onDisk, "file://" + absolute + "/a/b", "a/b"},
		{onDisk, "file:" + absolute + "/a", "a"},
		{onDisk, absolute + "x/a", ""},
		{onDisk, absolute + "/../a", ""},
		{onDisk, "a/%2E%2E/../b", ""},
		{onDisk, "s3://bucket/table/a", ""},
		{inBucket{onDisk}, "s3a://bucket/table/a", "a"},
		{inBucket{onDisk}, "s3://bucket/table2/a", ""},
	} {
		name, err := resolvePath(c.store, c.logged)
		if c.want == "" {
			must.Fail(t, err, errs.Unsupported, "outside")
		} else if name != c.want {
			t.Errorf("%s is %q: %v", c.logged, name, err)
		}
	}
}

func TestPathsAreEscapedNoMoreThanNeeded(t *testing.T) {
	for name, want := range map[string]string{
		"p=a+b/c(1),@~.parquet": "p=a+b/c(1),@~.parquet",
		"t=1:2/u=3:4/a":         "t=1%3A2/u=3:4/a",
		"a b%#?é":               "a%20b%25%23%3F%C3%A9",
	} {
		arrowtest.Equal(t, []string{encodePath(name)}, []string{want})
	}
}

func TestPartitionFolders(t *testing.T) {
	for _, text := range []string{"x y", "%20", "a/b", "k=v", "..", "é+"} {
		folder := hive.Path([]string{"a b"}, []*string{&text})
		if got := hive.Parse(strings.Split(folder, "/")); len(got) != 1 ||
			got[0] != (hive.Folder{Key: "a b", Value: text}) {
			t.Errorf("%q is in %s, which reads as %v", text, folder, got)
		}
	}
	long := strings.Repeat("é", 300)
	a, b := hive.Path([]string{"p"}, []*string{new(long + "a")}), hive.Path([]string{"p"}, []*string{new(long + "b")})
	if a == b || len(a) > 255 {
		t.Errorf("long values are in %s and %s", a, b)
	}
}

func TestPartitionValuesReadBackOrAreRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for _, dataType := range arrowtest.Primitives() {
		values, accepted := arrowtest.RandomArray(r, dataType, 300, 0), 0
		for row := range values.Len() {
			v := value.At(values, row)
			text, err := definition{}.FormatPartitionValue(v, dataType)
			if err != nil {
				must.Fail(t, err, errs.Data, "partition value")
				continue
			}
			logged := (&table.File{
				Partition: table.EncodePartition(map[string]*string{"p": text}),
			}).PartitionValues()["p"]
			accepted++
			if value.Compare(must.Get(definition{}.ParsePartitionValue(logged, dataType)), v) != 0 {
				t.Fatalf("%s %v is logged as %q", dataType, v, *logged)
			}
		}
		if accepted == 0 {
			t.Errorf("no %s was accepted", dataType)
		}
	}
	_, err := definition{}.ParsePartitionValue(new("300"), arrowtest.Type(t, "int8"))
	must.Fail(t, err, errs.Data, "300")
}
