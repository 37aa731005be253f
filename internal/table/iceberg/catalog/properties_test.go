package catalog

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestConfigure(t *testing.T) {
	home, special := t.TempDir(), t.TempDir()
	blobtest.Isolate(t, "HOME="+home, "USERPROFILE="+home)
	t.Chdir(t.TempDir())
	write := func(folder, text string) {
		must.Succeed(os.WriteFile(filepath.Join(folder, pyicebergFile), []byte(text), 0o600))
	}
	expect := func(name string, given, want Properties) {
		t.Helper()
		if got := must.Get(Configure(name, given)); !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	refuse := func(name string, kind errs.Kind, parts ...string) {
		t.Helper()
		_, err := Configure(name, nil)
		must.Fail(t, err, kind, parts...)
	}
	refuse("", errs.Usage, "--catalog")
	write(".", "catalog:\n  default:\n    uri: http://here\n")
	expect("", nil, Properties{"uri": "http://here"})

	write(home, `
default-catalog: Prod
catalog:
  PROD: {uri: "http://prod", Warehouse: 007, token: own, ssl: {cabundle: ca.pem}}
  open: {uri: "http://open"}
  aws: {type: glue}
  local: {type: sql, uri: "sqlite:///x"}`)
	blobtest.Setenv(t, "PYICEBERG_HOME="+special, "PYICEBERG_CATALOG__PROD__S3__ACCESS_KEY_ID=id",
		tokenVariable+"=general", "MERGEINSERT_WAREHOUSE=w")
	prod := Properties{"uri": "http://prod", "warehouse": "007", "ssl.cabundle": "ca.pem", "s3.access-key-id": "id"}
	expect("", nil, overlay(prod, Properties{"token": "own"}))
	expect("prod", Properties{"Credential": "a:b"}, overlay(prod, Properties{"credential": "a:b"}))
	expect("open", nil, Properties{"uri": "http://open", "token": "general", "warehouse": "w"})
	refuse("aws", errs.Unsupported, "glue.REGION")
	refuse("local", errs.Unsupported, `"sql"`)
	refuse("typo", errs.Usage, `"typo"`, "open")

	write(special, "catalog: [")
	refuse("prod", errs.Usage, special)
	t.Setenv("MERGEINSERT_CATALOG", "http://variable")
	want := Properties{"uri": "http://variable", "token": "general", "warehouse": "flag"}
	expect("", Properties{"warehouse": "flag"}, want)
}
