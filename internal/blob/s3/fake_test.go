package s3_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
)

const dummyID, dummySecret, dummyToken = "DUMMYKEYID", "dummy/secret+key", "dummy-session-token"

// useEndpoint points the SDK at a server, with dummy credentials and none of this machine's settings.
func useEndpoint(t *testing.T, endpoint string) {
	blobtest.Isolate(t, "AWS_ENDPOINT_URL="+endpoint,
		"AWS_ACCESS_KEY_ID="+dummyID, "AWS_SECRET_ACCESS_KEY="+dummySecret)
}

// fakeS3 is a server with one bucket, named "bucket".
type fakeS3 struct {
	t       *testing.T
	url     string
	handler http.Handler

	mu sync.Mutex
	// fault, if set, sees each request first, and reports whether it answered.
	fault  func(w http.ResponseWriter, r *http.Request) bool
	counts map[string]int
}

func startFake(t *testing.T) *fakeS3 {
	backend := s3mem.New()
	ok(t, backend.CreateBucket("bucket"))
	f := &fakeS3{t: t, handler: gofakes3.New(backend).Server(), counts: map[string]int{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	useEndpoint(t, server.URL)
	return f
}

func kindOf(r *http.Request) string {
	switch query := r.URL.Query(); {
	case strings.HasSuffix(r.URL.Path, "-probe"):
		return "probe"
	case r.Header.Get("X-Amz-Copy-Source") != "":
		return "copy"
	case query.Has("partNumber"):
		return "part"
	case query.Has("uploadId") && r.Method == http.MethodPost:
		return "complete"
	case query.Has("list-type"):
		return "list"
	}
	return r.Method
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.counts[kindOf(r)]++
	fault := f.fault
	f.mu.Unlock()
	if fault == nil || !fault(w, r) {
		f.serve(w, r)
	}
}

func (f *fakeS3) serve(w http.ResponseWriter, r *http.Request) {
	if kindOf(r) != "copy" {
		f.handler.ServeHTTP(w, r)
		return
	}
	// gofakes3 cannot copy a part, so that becomes a get and a put.
	get := httptest.NewRequest(http.MethodGet, "/"+r.Header.Get("X-Amz-Copy-Source"), nil)
	get.Header.Set("Range", r.Header.Get("X-Amz-Copy-Source-Range"))
	data := f.record(get).Body.Bytes()
	put := httptest.NewRequest(http.MethodPut, r.URL.String(), bytes.NewReader(data))
	put.Header.Set("Content-Length", strconv.Itoa(len(data)))
	_, _ = fmt.Fprintf(w, "<CopyPartResult><ETag>%s</ETag></CopyPartResult>", f.record(put).Header().Get("ETag"))
}

func (f *fakeS3) record(r *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	f.serve(recorder, r)
	return recorder
}

// inject has the next so many requests of a kind answered by answer; all of them if times is negative.
func (f *fakeS3) inject(kind string, times int, answer http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = func(w http.ResponseWriter, r *http.Request) bool {
		f.mu.Lock()
		due := kindOf(r) == kind && times != 0
		if due {
			times--
		}
		f.mu.Unlock()
		if due {
			answer(w, r)
		}
		return due
	}
}

func refuse(status int, code, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	}
}

// loseReply carries a request out, and drops the connection.
func (f *fakeS3) loseReply(_ http.ResponseWriter, r *http.Request) {
	f.record(r)
	panic(http.ErrAbortHandler)
}

// breakOff sends half of the reply.
func (f *fakeS3) breakOff(w http.ResponseWriter, r *http.Request) {
	reply := f.record(r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

// take returns the number of requests of each kind since the last call.
func (f *fakeS3) take() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	counts := f.counts
	f.counts = map[string]int{}
	return counts
}

func (f *fakeS3) wantRequests(want map[string]int) {
	f.t.Helper()
	if got := f.take(); !maps.Equal(got, want) {
		f.t.Errorf("requests: %v, want %v", got, want)
	}
}

func (f *fakeS3) wantNoOpenUploads() {
	f.t.Helper()
	open := f.record(httptest.NewRequest(http.MethodGet, "/bucket?uploads", nil)).Body.String()
	if strings.Contains(open, "<Upload>") {
		f.t.Errorf("uploads were left open: %s", open)
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, location string, meter *blob.Meter) blob.Store {
	t.Helper()
	store, err := stores.Opener{Meter: meter}.Open(t.Context(), location)
	ok(t, err)
	return store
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
