package s3_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/pkg/errs"
)

const table = "s3://bucket/a table"

func TestS3Conforms(t *testing.T) {
	fake := startFake(t)
	blobtest.Conformance(t, func(t *testing.T) blob.Store { return open(t, table+"/"+t.Name(), &blob.Meter{}) })
	fake.wantNoOpenUploads()
}

func wantFile(t *testing.T, store blob.Store, name string, want []byte) {
	t.Helper()
	if got, err := blob.ReadFile(t.Context(), store, name, 1<<30); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: %d bytes and %v, want the %d written", name, len(got), err, len(want))
	}
}

func TestS3RequestsOfASmallCommit(t *testing.T) {
	fake := startFake(t)
	for version, probes := range []int{2, 1} {
		var meter blob.Meter
		store := blob.Metered(open(t, table, nil), &meter)
		ok(t, write(t, store, "data", []byte("rows")))
		ok(t, store.Sync(t.Context()))
		ok(t, store.PutIfAbsent(t.Context(), fmt.Sprint(version), strings.NewReader("commit")))
		wantFile(t, store, "data", []byte("rows"))
		fake.wantRequests(map[string]int{"probe": probes, "PUT": 2, "GET": 1})
		requests, written := meter.Requests.Load(), meter.BytesWritten.Load()
		if requests != int64(probes+3) || written != 10 {
			t.Errorf("the meter has %d requests and %d bytes written", requests, written)
		}
	}
}

func TestS3ConditionalPutUnderFaults(t *testing.T) {
	fake := startFake(t)
	for name, fault := range map[string]http.HandlerFunc{
		"lost reply": fake.loseReply,
		"conflict":   refuse(http.StatusConflict, "ConditionalRequestConflict", "try again"),
		"throttled":  refuse(http.StatusServiceUnavailable, "SlowDown", "reduce your request rate"),
		"too many":   refuse(http.StatusTooManyRequests, "TooManyRequests", ""),
	} {
		store := open(t, table, nil)
		fake.inject("PUT", 2, fault)
		if err := store.PutIfAbsent(t.Context(), name, strings.NewReader("ours")); err != nil {
			t.Errorf("%s, with the name free: %v", name, err)
		}
		fake.inject("PUT", 1, fault)
		if err := store.PutIfAbsent(t.Context(), name, strings.NewReader("ours")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s, with the name taken: %v", name, err)
		}
		wantFile(t, store, name, []byte("ours"))
	}
}

func TestS3RefusalAfterALostReplySettlesNothing(t *testing.T) {
	fake := startFake(t)
	fake.inject("PUT", 1, func(w http.ResponseWriter, r *http.Request) {
		fake.inject("PUT", -1, refuse(http.StatusForbidden, "AccessDenied", ""))
		fake.loseReply(w, r)
	})
	err := open(t, table, nil).PutIfAbsent(t.Context(), "commit", strings.NewReader("ours"))
	if err == nil || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
}

func TestS3RefusalAfterThrottlingIsCertain(t *testing.T) {
	fake := startFake(t)
	fake.inject("PUT", 1, func(w http.ResponseWriter, r *http.Request) {
		fake.inject("PUT", -1, refuse(http.StatusForbidden, "AccessDenied", ""))
		refuse(http.StatusTooManyRequests, "TooManyRequests", "")(w, r)
	})
	err := open(t, table, nil).PutIfAbsent(t.Context(), "commit", strings.NewReader("ours"))
	if !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}

func TestS3ServerWithoutConditionsIsRefused(t *testing.T) {
	fake := startFake(t)
	for _, answer := range []http.HandlerFunc{
		refuse(http.StatusNotImplemented, "NotImplemented", ""),
		func(w http.ResponseWriter, r *http.Request) { r.Header.Del("If-None-Match"); fake.serve(w, r) },
	} {
		fake.inject("probe", -1, answer)
		store := open(t, table, nil)
		commit := strings.NewReader("x")
		for _, err := range []error{store.Sync(t.Context()), store.PutIfAbsent(t.Context(), "commit", commit)} {
			if err == nil || errs.KindOf(err) != errs.Unsupported || !strings.Contains(err.Error(), "If-None-Match") {
				t.Errorf("got %v", err)
			}
		}
		fake.wantRequests(map[string]int{"probe": 6})
	}
}

func TestS3ListsInPages(t *testing.T) {
	fake := startFake(t)
	store := open(t, table, nil)
	for i := range 7 {
		ok(t, store.Put(t.Context(), fmt.Sprint("log/", i), strings.NewReader("")))
	}
	fake.inject("list", -1, func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery += "&max-keys=2"
		fake.serve(w, r)
	})
	var names string
	ok(t, store.List(t.Context(), "log", blob.ListOptions{After: "log/1"}, func(info blob.Info) error {
		names += info.Name + " "
		return nil
	}))
	fake.wantRequests(map[string]int{"PUT": 7, "list": 3})
	if names != "log/2 log/3 log/4 log/5 log/6 " {
		t.Errorf("listed %s", names)
	}
}

func TestS3FailedUploadStaysWithItsCommand(t *testing.T) {
	fake := startFake(t)
	store, failing := open(t, table, nil), blob.WithCommand(t.Context())
	fake.inject("PUT", 1, refuse(http.StatusForbidden, "AccessDenied", ""))
	writer, err := store.Create(failing, "lost")
	ok(t, err)
	ok(t, writer.Close())
	for _, ctx := range []context.Context{failing, t.Context()} {
		if err := store.Sync(ctx); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("Sync after a failed upload: %v", err)
		}
	}
	ok(t, store.Sync(blob.WithCommand(t.Context())))
}

func TestS3FailedUploadsAreAborted(t *testing.T) {
	fake := startFake(t)
	for kind, size := range map[string]int{"PUT": 10, "POST": 6 << 20, "part": 11 << 20, "complete": 6 << 20} {
		store := open(t, table, nil)
		fake.inject(kind, 1, refuse(http.StatusForbidden, "AccessDenied", ""))
		err := errors.Join(write(t, store, "data", make([]byte, size)), store.Sync(t.Context()))
		if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), table+"/data") {
			t.Errorf("a refused %s gave %v", kind, err)
		}
		fake.wantNoOpenUploads()
		ok(t, errors.Join(store.Delete(t.Context(), "data"), store.Sync(t.Context())))
	}
}

func TestS3UploadSurvivesLostRepliesAndItsContext(t *testing.T) {
	fake := startFake(t)
	store, data := open(t, table, nil), blobtest.Bytes(1, 6<<20)
	for _, kind := range []string{"part", "complete"} {
		fake.inject(kind, 1, fake.loseReply)
		ctx, cancel := context.WithCancel(t.Context())
		writer, err := store.Create(ctx, kind)
		ok(t, err)
		_, err = writer.Write(data)
		ok(t, errors.Join(err, writer.Close()))
		cancel() // as a group of workers does when it ends
		ok(t, store.Sync(t.Context()))
		wantFile(t, store, kind, data)
	}
}

func TestS3CloseDoesNotWaitForTheUpload(t *testing.T) {
	fake := startFake(t)
	store, release := open(t, table, nil), make(chan struct{})
	fake.inject("PUT", -1, func(w http.ResponseWriter, r *http.Request) { <-release; fake.serve(w, r) })
	for i := range 10 {
		ok(t, write(t, store, fmt.Sprint(i), make([]byte, 300<<10)))
	}
	close(release)
	wantFile(t, store, "9", make([]byte, 300<<10))
	ok(t, store.Sync(t.Context()))
}

func TestS3CopiesLargeRangesInsideTheServer(t *testing.T) {
	fake := startFake(t)
	var meter blob.Meter
	store, data := open(t, table, &meter), blobtest.Bytes(2, 16<<20)
	ok(t, write(t, store, "p=a+b %/from", data))
	from, err := store.Open(t.Context(), "p=a+b %/from", int64(len(data)))
	ok(t, err)
	writer, err := store.Create(t.Context(), "to")
	ok(t, err)
	_, err = writer.Write(data[:4<<20])
	ok(t, errors.Join(err, writer.CopyFrom(from, blob.Range{Offset: 4 << 20, Length: 12 << 20})))
	ok(t, errors.Join(writer.Close(), from.Close()))
	ok(t, store.Sync(t.Context()))
	if copies, read := fake.take()["copy"], meter.BytesRead.Load(); copies != 2 || read > 2<<20 {
		t.Errorf("%d copies, and %d bytes read", copies, read)
	}
	wantFile(t, store, "to", data)
}

func TestS3ReadsUnderFaults(t *testing.T) {
	fake := startFake(t)
	store, data := open(t, table, nil), blobtest.Bytes(3, 1<<20)
	ok(t, store.Put(t.Context(), "data", bytes.NewReader(data)))
	fake.inject("GET", 2, fake.breakOff)
	wantFile(t, store, "data", data)

	buffer := make([]byte, 10)
	for _, size := range []int64{1 << 19, 1 << 21} {
		reader, err := store.Open(t.Context(), "data", size)
		ok(t, err)
		if _, err := reader.ReadAt(buffer, size-10); err == nil || errs.KindOf(err) != errs.Data {
			t.Errorf("told %d bytes: %v", size, err)
		}
		ok(t, reader.Close())
	}
	reader, err := store.Open(t.Context(), "data", blob.UnknownSize)
	ok(t, err)
	ok(t, store.Put(t.Context(), "data", bytes.NewReader(blobtest.Bytes(4, 1<<20))))
	if _, err := reader.ReadAt(buffer, 1<<19); err == nil || errs.KindOf(err) != errs.Data {
		t.Errorf("after the object was replaced: %v", err)
	}
	ok(t, reader.Close())
}

func TestS3ErrorsAreClearAndHoldNoSecret(t *testing.T) {
	fake := startFake(t)
	list := func(location string) error {
		store, err := stores.Opener{}.Open(t.Context(), location)
		if err != nil {
			return err
		}
		return store.List(t.Context(), "", blob.ListOptions{}, func(blob.Info) error { return nil })
	}
	want := func(err error, text string) {
		t.Helper()
		message := fmt.Sprintf("%+v", err)
		if !strings.Contains(message, text) || strings.Contains(message, "\n") || errors.Is(err, fs.ErrNotExist) ||
			strings.Contains(strings.ToLower(message), "dummy") {
			t.Errorf("got %s, want one line with %q", message, text)
		}
	}
	t.Setenv("AWS_SESSION_TOKEN", dummyToken)
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	want(list("s3://absent/table"), `no bucket "absent"`)
	want(list("s3://"+dummyID+":"+dummySecret+"@bucket/table"), "takes no credentials")
	fake.inject("list", 1, func(w http.ResponseWriter, r *http.Request) {
		echo := r.Header.Get("Authorization") + "\n" + r.Header.Get("X-Amz-Security-Token") + dummySecret
		refuse(http.StatusForbidden, "SignatureDoesNotMatch", echo)(w, r)
	})
	want(list(table), "Signature=***")
	fake.inject("list", -1, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		refuse(http.StatusMovedPermanently, "PermanentRedirect", "")(w, r)
	})
	want(list(table), "AWS_REGION=eu-west-1")
	fake.inject("list", -1, fake.loseReply)
	t.Setenv("AWS_ENDPOINT_URL", strings.Replace(fake.url, "://", "://user:dummy-password@", 1))
	want(list(table), "no answer from the server")

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	t.Setenv("AWS_SESSION_TOKEN", "")
	fake.inject("list", -1, refuse(http.StatusForbidden, "AccessDenied", ""))
	want(list(table), "no AWS credentials were found; tried AWS_ACCESS_KEY_ID")
	if runtime.GOOS != "windows" {
		config := filepath.Join(t.TempDir(), "config")
		profile := "[default]\ncredential_process = echo dummy-secret-in-bad-json\n"
		ok(t, os.WriteFile(config, []byte(profile), 0o666))
		t.Setenv("AWS_CONFIG_FILE", config)
		want(list(table), "credential_process failed")
	}
}
