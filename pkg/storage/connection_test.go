package storage_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// mapStore is a store as a caller would write it. Its listings come in no order.
type mapStore struct {
	files sync.Map
	// down fails every write and delete but those of the store's own bookkeeping.
	down atomic.Bool
}

type mapFile struct {
	storage.FileInfo
	data []byte
}

var errOutage = errors.New("the store is down")

func (m *mapStore) find(name string) (mapFile, error) {
	if file, ok := m.files.Load(name); ok {
		return file.(mapFile), nil
	}
	return mapFile{}, fs.ErrNotExist
}

func (m *mapStore) Get(_ context.Context, name string, offset, length int64) (io.ReadCloser, storage.FileInfo, error) {
	file, err := m.find(name)
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(file.data), offset, length)), file.FileInfo, err
}

func (m *mapStore) Stat(_ context.Context, name string) (storage.FileInfo, error) {
	file, err := m.find(name)
	return file.FileInfo, err
}

func (m *mapStore) List(_ context.Context, prefix string, visit func(storage.FileInfo) error) error {
	for name, file := range m.files.Range {
		if strings.HasPrefix(name.(string), prefix) {
			if err := visit(file.(mapFile).FileInfo); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mapStore) receive(name string, from io.Reader) (mapFile, error) {
	data, err := io.ReadAll(from)
	if m.down.Load() && !strings.Contains(name, "_mergeinsert/") {
		err = errOutage
	}
	return mapFile{storage.FileInfo{Name: name, Size: int64(len(data)), Modified: time.Now()}, data}, err
}

func (m *mapStore) Put(_ context.Context, name string, data io.Reader) error {
	file, err := m.receive(name, data)
	if err == nil {
		m.files.Store(name, file)
	}
	return err
}

func (m *mapStore) PutIfAbsent(_ context.Context, name string, data io.Reader) error {
	file, err := m.receive(name, data)
	if err != nil {
		return err
	}
	if _, taken := m.files.LoadOrStore(name, file); taken {
		return fs.ErrExist
	}
	return nil
}

func (m *mapStore) Delete(_ context.Context, name string) error {
	if m.down.Load() {
		return errOutage
	}
	m.files.Delete(name)
	return nil
}

func connect(t *testing.T, location string, connections ...storage.Connection) *storage.Dataset {
	return must.Get(storage.Open(t.Context(), location, storage.Options{Connections: connections}))
}

func TestACallersStoreConforms(t *testing.T) {
	blobtest.Conformance(t, func(t *testing.T) blob.Store {
		dataset := connect(t, "own://top/t", storage.Connection{Prefix: "own://top", Store: &mapStore{}})
		return table.PlaceOf(dataset).Store
	})
}

func TestADatasetOutlivesAnOutage(t *testing.T) {
	store, rows := &mapStore{}, "id,p\n"
	for id := range 60 { // more files than a failed merge tries to delete
		rows += fmt.Sprintf("%d,%d\n", id, id)
	}
	dataset := connect(t, "own://top/t", storage.Connection{Prefix: "own://top", Store: store})
	merge := func() error {
		request := plan.Request{On: []string{"id"}, Source: plan.Source{Paths: []string{"-"}}}
		request.Source.Stdin, request.Settings.PartitionBy = strings.NewReader(rows), []string{"p"}
		_, err := exec.Merge(t.Context(), dataset, request)
		return err
	}
	store.down.Store(true)
	if err := merge(); !errors.Is(err, errOutage) {
		t.Fatalf("during the outage: %v", err)
	}
	store.down.Store(false)
	if err := merge(); err != nil {
		t.Errorf("after the outage: %v", err)
	}
}

// serveS3 starts a server whose bucket takes only one key.
func serveS3(t *testing.T, bucket, keyID string) (endpoint string, backend *s3mem.Backend) {
	backend = s3mem.New()
	if err := backend.CreateBucket(bucket); err != nil {
		t.Fatal(err)
	}
	server := gofakes3.New(backend).Server()
	return blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential="+keyID+"/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	}), backend
}

func TestEachURLHasItsOwnConnection(t *testing.T) {
	blobtest.Isolate(t, "AWS_ACCESS_KEY_ID=OTHER", "AWS_SECRET_ACCESS_KEY=other", "AWS_PROFILE=absent")
	lake, _ := serveS3(t, "lake", "LAKE")
	inbox, files := serveS3(t, "lake-inbox", "INBOX")
	must.Get(files.PutObject("lake-inbox", "in/a.csv", nil, strings.NewReader("id\n1\n"), 5, nil))
	own := &mapStore{}
	if err := own.Put(t.Context(), "b.csv", strings.NewReader("id\n2\n")); err != nil {
		t.Fatal(err)
	}
	dataset := connect(t, "s3://lake/t",
		storage.Connection{Prefix: "s3://lake", Settings: map[string]string{
			"aws_endpoint_url": lake, "aws_access_key_id": "LAKE", "aws_secret_access_key": "dummy",
		}},
		storage.Connection{
			Prefix: "s3://", Settings: map[string]string{"AWS_ENDPOINT_URL": inbox},
			Credentials: func(context.Context) (storage.Credentials, error) {
				return storage.Credentials{AccessKeyID: "INBOX", SecretAccessKey: "dummy"}, nil
			},
		},
		storage.Connection{Prefix: "own://top/", Store: own},
	)
	sources := plan.Source{Paths: []string{"s3://lake-inbox/in/*.csv", "own://top/b.csv"}}
	result := must.Get(exec.Merge(t.Context(), dataset, plan.Request{On: []string{"id"}, Source: sources}))
	if result.Inserted != 2 {
		t.Errorf("%d rows were inserted", result.Inserted)
	}
}

func TestAConnectionNeedsAURL(t *testing.T) {
	for _, bad := range []storage.Connection{
		{Prefix: "lake"}, {Store: &mapStore{}}, {Prefix: "own://", Store: &mapStore{}},
	} {
		_, err := storage.Open(t.Context(), t.TempDir(), storage.Options{Connections: []storage.Connection{bad}})
		must.Fail(t, err, errs.Usage, "Prefix")
	}
}
