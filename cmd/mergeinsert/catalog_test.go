package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/catalogtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

const inCatalog = "iceberg://shop.eu.orders"

func startCatalog(t *testing.T) *catalogtest.Server {
	server := catalogtest.Start(t)
	blobtest.Isolate(t, "MERGEINSERT_CATALOG="+server.URL)
	t.Chdir(t.TempDir())
	must.Succeed(os.WriteFile("first.csv", []byte("id,v\n1,a\n2,b\n"), 0o600))
	must.Succeed(os.WriteFile("second.csv", []byte("id,v\n2,x\n3,c\n"), 0o600))
	return server
}

func expectRows(t *testing.T, dataset, want string) {
	t.Helper()
	if got := strings.Join(sortedRows(output(t, "scan", dataset))[1:], " "); got != want {
		t.Fatalf("%s has the rows %s, want %s", dataset, got, want)
	}
}

func TestACatalogsTableInS3NeedsOnlyVendedCredentials(t *testing.T) {
	server, backend := startCatalog(t), s3mem.New()
	must.Succeed(backend.CreateBucket("lake"))
	s3 := gofakes3.New(backend).Server()
	endpoint := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=vended/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		s3.ServeHTTP(w, r)
	})
	server.Warehouse = "s3://lake/warehouse"
	server.Grant = func() catalogtest.Object {
		return catalogtest.Object{"config": catalogtest.Object{
			"s3.endpoint": endpoint, "s3.access-key-id": "vended", "s3.secret-access-key": "secret",
		}}
	}
	server.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if r.Header.Get("Authorization") != "Bearer from the job" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		serve(w, r)
	}
	job := "dataset: " + inCatalog + "\non: id\ncatalog: " + server.URL + "\ncatalog-property: {token: from the job}\n"
	must.Succeed(os.WriteFile("job.yaml", []byte(job), 0o600))
	output(t, "merge", "--config", "job.yaml", "first.csv")

	t.Setenv("MERGEINSERT_CATALOG_TOKEN", "from the job")
	output(t, "apply", "copy", inCatalog)
	output(t, "index", "create", inCatalog)
	output(t, "merge", inCatalog, "second.csv", "--use-index", "always")
	output(t, "vacuum", inCatalog)
	output(t, "verify", inCatalog)
	output(t, "apply", "copy", inCatalog)
	expectRows(t, inCatalog, "1,a 2,x 3,c")
	expectRows(t, "copy", "1,a 2,x 3,c")
	if info := output(t, "info", inCatalog); !strings.Contains(info, "s3://lake/warehouse/") {
		t.Fatal(info)
	}
}

func TestADryRunOrARefusalCreatesNothingInACatalog(t *testing.T) {
	server := startCatalog(t)
	var hasWarehouse atomic.Bool
	server.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if r.URL.Query().Get("warehouse") == "lake" {
			hasWarehouse.Store(true)
		}
		if r.Method != http.MethodGet {
			t.Errorf("there was a %s to %s", r.Method, r.URL)
		}
		serve(w, r)
	}
	output(t, "explain", inCatalog, "first.csv", "--on", "id")
	output(t, "explain", inCatalog, "first.csv", "--on", "id", "--analyze", "--warehouse", "lake")
	if !hasWarehouse.Load() {
		t.Error("the catalog was not asked for the warehouse")
	}
	for command, want := range map[string]int{
		"merge first.csv --on id --no-create": 2, "merge first.csv --on id --table-format delta": 2,
		"merge first.csv --on id --partition-by absent": 2, "init": 6, "history": 2, "compact": 2, "verify": 2,
	} {
		words := strings.Fields(command)
		if _, stderr, code := capture(append([]string{words[0], inCatalog}, words[1:]...)...); code != want {
			t.Errorf("%s exited %d: %s", command, code, stderr)
		}
	}
}

func TestNothingIsDeletedWhereTwoTablesShareALocation(t *testing.T) {
	server := startCatalog(t)
	for _, format := range []string{"iceberg", "delta"} {
		other := filepath.Join(t.TempDir(), "orders")
		output(t, "merge", other, "first.csv", "--on", "id", "--table-format", format)
		output(t, "merge", inCatalog, "second.csv", "--on", "id", "--catalog-property", "table-location="+other)
		for _, command := range []string{"vacuum --retain 0s --force", "delete --where id=3 --purge --force"} {
			words := strings.Fields(command)
			_, stderr, code := capture(append([]string{words[0], inCatalog}, words[1:]...)...)
			if code != 6 || !strings.Contains(stderr, "shares") {
				t.Errorf("%s exited %d: %s", command, code, stderr)
			}
		}
		expectRows(t, other, "1,a 2,b")
		expectRows(t, inCatalog, "2,x 3,c")
		server.Drop("shop.eu.orders")
	}
}

func TestOneHandleFollowsATableThroughRacesAndADrop(t *testing.T) {
	for _, cannotStage := range []bool{false, true} {
		server := startCatalog(t)
		server.CannotStage = cannotStage
		dataset := must.Get(storage.Open(t.Context(), inCatalog, storage.Options{Catalog: server.URL}))
		upsert := func(file string) {
			request := plan.Request{On: []string{"id"}, Source: plan.Source{Paths: []string{file}}}
			if _, err := exec.Merge(t.Context(), dataset, request); err != nil {
				t.Error(err)
			}
		}
		var creators sync.WaitGroup
		for range 4 {
			creators.Go(func() { upsert("first.csv") })
		}
		creators.Wait()
		expectRows(t, inCatalog, "1,a 2,b")

		server.Drop("shop.eu.orders")
		_, err := dataset.Info(t.Context(), storage.At{})
		must.Fail(t, err, errs.Usage, "no dataset at "+inCatalog)
		output(t, "merge", inCatalog, "second.csv", "--on", "id")
		must.Get(dataset.Verify(t.Context()))
		upsert("first.csv")
		expectRows(t, inCatalog, "1,a 2,b 3,c")
	}
}

func TestAnIcebergDirectoryInS3IsRecognisedAtNoCostToDelta(t *testing.T) {
	startCatalog(t)
	backend := s3mem.New()
	must.Succeed(backend.CreateBucket("lake"))
	s3 := gofakes3.New(backend).Server()
	var askedOfIceberg atomic.Bool
	endpoint := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.RequestURI, "metadata") {
			askedOfIceberg.Store(true)
		}
		s3.ServeHTTP(w, r)
	})
	blobtest.Setenv(t, "AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	output(t, "merge", "s3://lake/ice/t", "first.csv", "--on", "id", "--table-format", "iceberg")
	output(t, "merge", "s3://lake/ice/t", "second.csv")
	for _, source := range []string{"s3://lake/ice/t", "s3://lake/ice", "s3://lake/ice/*"} {
		output(t, "merge", "s3://lake/delta", source, "--on", "id")
		expectRows(t, "s3://lake/delta", "1,a 2,x 3,c")
	}
	for _, source := range []string{"s3://lake/ice/**/*.parquet", "s3://lake/ice/t/data"} {
		if _, stderr, code := capture("merge", "s3://lake/delta", source); code != 2 {
			t.Errorf("merging %s exited %d: %s", source, code, stderr)
		}
	}
	askedOfIceberg.Store(false)
	output(t, "merge", "s3://lake/delta", "first.csv")
	if askedOfIceberg.Load() {
		t.Error("a merge into a Delta table looked for Iceberg's metadata")
	}
}
