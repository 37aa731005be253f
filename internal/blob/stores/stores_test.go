package stores_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestURLsLeadToTheirStores(t *testing.T) {
	blobtest.Isolate(t, "AZURE_STORAGE_ACCOUNT_NAME=mine")
	const lake = "abfss://lake@acme.dfs.core.windows.net/a b"
	const oneLake = "abfss://Sales@onelake.dfs.fabric.microsoft.com/s.Lakehouse/Tables/t"
	for url, want := range map[string]string{
		"S3://lake/t/":  "s3a://lake/t",
		"s3a://lake":    "s3a://lake",
		"gs://lake/a/b": "gs://lake/a/b",
		"az://lake/t":   "abfss://lake@mine.dfs.core.windows.net/t",
		"abfs://lake/t": "abfss://lake@mine.dfs.core.windows.net/t",
		lake:            lake,
		"wasbs://lake@acme.blob.core.windows.net/a b":                 lake,
		"https://acme.blob.core.windows.net/lake/a%20b?sv=1&sig=hush": lake,
		"https://ACME.dfs.core.windows.net/lake/a%20b/":               lake,
		"abfss://lake@acme.dfs.core.chinacloudapi.cn/t?sig=hush":      "abfss://lake@acme.dfs.core.chinacloudapi.cn/t",
		oneLake: oneLake,
		"https://onelake.dfs.fabric.microsoft.com/Sales/s.Lakehouse/Tables/t": oneLake,
		"https://me:hush@files.example/a%20b.csv?key=hush#top":                "https://files.example/a b.csv",
	} {
		store := must.Get(stores.Opener{}.Open(t.Context(), url))
		if got := store.URLs()[0]; got != want || strings.Contains(store.Location()+stores.Redact(url), "hush") {
			t.Errorf("%s is %s, shown as %s and %s; want %s", url, got, store.Location(), stores.Redact(url), want)
		}
	}
}

func TestBadLocationsAreRefusedWithoutTheirSecrets(t *testing.T) {
	blobtest.Isolate(t)
	for url, want := range map[string]string{
		"":                                 "empty",
		"ftp://me:hush@host/t":             "not supported",
		"file://host/t":                    "three slashes",
		"s3://":                            "s3://bucket/prefix",
		"gs:///t":                          "gs://bucket/prefix",
		"s3://la*/t":                       "no glob",
		"s3://lake/a/../b":                 "not the URL of a folder",
		"s3://id:hush/hush@lake/t":         "takes no credentials",
		"s3://lake/t?X-Amz-Signature=hush": "takes no credentials",
		"az://lake/t?sig=hush":             "names no storage account",
		"az://lake/t?sv=1":                 "in quotes",
		"abfss://lake@files.example/t":     "has the form",
		"abfss://lake@acme.dfs.core.windows.net.example/t": "has the form",
		"abfss://lake:hush@acme.dfs.core.windows.net/t":    "takes no key",
		"https://acme.blob.core.windows.net?sig=hush":      "has the form",
		"https://me:hush@files.example":                    "a host and a file",
	} {
		_, err := stores.Opener{}.Open(t.Context(), url)
		must.Fail(t, err, errs.Usage, want)
		if strings.Contains(fmt.Sprint(err, stores.Redact(url)), "hush") {
			t.Errorf("%s gave %v, and is shown as %s", url, err, stores.Redact(url))
		}
	}
}

func TestARoleHasItsOwnLogin(t *testing.T) {
	var signed atomic.Value
	server := blobtest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, key, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		key, _, _ = strings.Cut(key, "/")
		signed.Store(key + r.Header.Get("X-Amz-Security-Token"))
	})
	blobtest.Isolate(t, "AWS_ENDPOINT_URL="+server,
		"AWS_ACCESS_KEY_ID=dataset", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_SESSION_TOKEN=+token",
		"MERGEINSERT_SOURCE_AWS_ACCESS_KEY_ID=source", "MERGEINSERT_SOURCE_AWS_SECRET_ACCESS_KEY=dummy",
		"MERGEINSERT_OUTPUT_AWS_SKIP_SIGNATURE=true")
	for role, want := range map[stores.Role]string{"": "dataset+token", stores.Source: "source", stores.Output: ""} {
		must.Get(must.Get(stores.Opener{}.As(role).Open(t.Context(), "s3://lake")).Stat(t.Context(), "a"))
		if got := signed.Load(); got != want {
			t.Errorf("the role %q signed as %q", role, got)
		}
	}
}

// TestEmulatorsConform is run by scripts/stores.sh, whose settings lead to the servers that it has started.
func TestEmulatorsConform(t *testing.T) {
	buckets := strings.Fields(os.Getenv("MERGEINSERT_TEST_BUCKETS"))
	if len(buckets) == 0 {
		t.Skip("needs servers; scripts/stores.sh starts them and sets MERGEINSERT_TEST_BUCKETS")
	}
	for _, bucket := range buckets {
		scheme, _, _ := strings.Cut(bucket, ":")
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			blobtest.Conformance(t, func(t *testing.T) blob.Store {
				return must.Get(stores.Opener{}.Open(t.Context(), bucket+"/"+rand.Text()))
			})
		})
	}
}

func TestEachHostOfOneLakeLeadsToItsBlobService(t *testing.T) {
	blobtest.Isolate(t)
	for host, want := range map[string]string{
		"api.onelake": "onelake", "westus-api.onelake": "westus-onelake", "westus-onelake.dfs": "westus-onelake",
		"c047.zc0.onelake": "c047.zc0",
	} {
		store := must.Get(stores.Opener{}.Open(t.Context(), "https://"+host+".fabric.microsoft.com/Sales/t"))
		urls := strings.Join(store.URLs(), " ")
		if !strings.Contains(urls, "https://"+want+".blob.fabric.microsoft.com/Sales/t") {
			t.Errorf("%s leads to %s", host, urls)
		}
		if store.Traits().ListsFromName {
			t.Errorf("%s is taken to list from a name", host)
		}
	}
}
