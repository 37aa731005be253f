package s3_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/object"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

// watch has check see every request first. What it returns is a reason to refuse.
func (f *fakeS3) watch(check func(r *http.Request) (refusal string)) {
	f.fault = func(w http.ResponseWriter, r *http.Request) bool {
		refusal := check(r)
		if refusal != "" {
			refuse(http.StatusBadRequest, "InvalidRequest", refusal)(w, r)
		}
		return refusal != ""
	}
}

// exercise makes every kind of request, with a copy that starts and ends inside a part.
func exercise(t *testing.T, store blob.Store) {
	data := blobtest.Bytes(5, 12<<20)
	ok(t, write(t, store, "from", data))
	from := must.Get(store.Open(t.Context(), "from", blob.UnknownSize))
	writer := must.Get(store.Create(t.Context(), "to"))
	must.Get(writer.Write(data[:1<<20]))
	ok(t, writer.CopyFrom(from, blob.Range{Offset: 1 << 20, Length: 11 << 20}))
	ok(t, errors.Join(writer.Close(), from.Close(), store.Sync(t.Context())))
	wantFile(t, store, "to", data)
	ok(t, store.PutIfAbsent(t.Context(), "commit", strings.NewReader("x")))
	must.Get(store.Stat(t.Context(), "commit"))
	ok(t, store.List(t.Context(), "", blob.ListOptions{}, func(file blob.Info) error {
		return store.Delete(t.Context(), file.Name)
	}))
}

func TestS3SuitsStrictServers(t *testing.T) {
	fake := startFake(t)
	fake.watch(func(r *http.Request) string {
		var first, last int64
		_, _ = fmt.Sscanf(r.Header.Get("X-Amz-Copy-Source-Range"), "bytes=%d-%d", &first, &last)
		switch kind := kindOf(r); {
		case strings.Contains(r.Header.Get("Authorization"), "accept-encoding"):
			return "Google changes Accept-Encoding before it checks the signature"
		case r.Method == http.MethodPut && kind != "copy" && r.Header.Get("Content-MD5") == "":
			return "Object Lock needs a checksum"
		case kind == "copy" && last-first+1 != object.PartBytes,
			kind == "part" && r.FormValue("partNumber") != "3" && r.ContentLength != object.PartBytes:
			return "R2 needs parts of one size"
		}
		return ""
	})
	exercise(t, open(t, table, nil))
}

func TestS3SendsThePayerAndTheEncryption(t *testing.T) {
	const encryption = "X-Amz-Server-Side-Encryption"
	for _, c := range []struct {
		variable, header string
		kinds            string
	}{
		{"AWS_REQUEST_PAYER=true", "X-Amz-Request-Payer", "DELETE GET HEAD POST PUT complete copy list part probe"},
		{"AWS_SERVER_SIDE_ENCRYPTION=AES256", encryption, "POST PUT probe"},
		{"AWS_SSE_KMS_KEY_ID=alias/lake", encryption + "-Aws-Kms-Key-Id", "POST PUT probe"},
		{
			"AWS_SSE_CUSTOMER_KEY_BASE64=" + strings.Repeat("A", 43) + "=", encryption + "-Customer-Key-Md5",
			"GET HEAD POST PUT complete copy part probe",
		},
	} {
		fake := startFake(t)
		blobtest.Setenv(t, c.variable)
		fake.watch(func(r *http.Request) string {
			signed := strings.Contains(r.Header.Get("Authorization"), strings.ToLower(c.header))
			if signed != slices.Contains(strings.Fields(c.kinds), kindOf(r)) {
				return fmt.Sprintf("%s in a %s: %v", c.header, kindOf(r), signed)
			}
			return ""
		})
		exercise(t, open(t, table, nil))
	}
	blobtest.Setenv(t, "AWS_SERVER_SIDE_ENCRYPTION=AES256")
	_, err := stores.Opener{}.Open(t.Context(), table)
	must.Fail(t, err, errs.Usage, "sse-c")
}

func TestS3ListsWhereThereIsNoOrderAndNoStartAfter(t *testing.T) {
	useEndpoint(t, blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		key, next := "3", "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>"
		switch query, isDirectory := r.URL.Query(), strings.Contains(r.URL.Path, "--x-s3"); {
		case query.Has("session"):
			_, _ = io.WriteString(w, "<CreateSessionResult><Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b"+
				"</SecretAccessKey><SessionToken>c</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>"+
				"</Credentials></CreateSessionResult>")
			return
		case query.Has("start-after"), isDirectory && query.Get("prefix") != "log/":
			refuse(http.StatusNotImplemented, "NotImplemented", "")(w, r)
			return
		case query.Get("continuation-token") == "3":
			key = "1"
		case query.Get("continuation-token") == "1":
			key, next = "2", "<Last>%s</Last>"
		}
		_, _ = fmt.Fprintf(w, "<ListBucketResult><Contents><Key>log/v%s</Key></Contents>"+next+"</ListBucketResult>",
			key, key)
	}))
	for _, bucket := range []string{"s3://lake--use1-az4--x-s3", "s3://lake"} {
		var names []string
		options := blob.ListOptions{After: "log/v1", Prefix: "log/v"}
		ok(t, open(t, bucket, nil).List(t.Context(), "log", options, func(file blob.Info) error {
			names = append(names, file.Name)
			return nil
		}))
		if !slices.Equal(names, []string{"log/v2", "log/v3"}) {
			t.Errorf("%s lists %q", bucket, names)
		}
	}
}

func TestS3FindsAPublicBucketInAnotherRegion(t *testing.T) {
	fake := startFake(t)
	fake.fault = func(w http.ResponseWriter, r *http.Request) bool {
		signature := r.Header.Get("Authorization")
		misdirected := signature != "" && !strings.Contains(signature, "/eu-west-1/")
		if misdirected {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refuse(http.StatusMovedPermanently, "PermanentRedirect", "")(w, r)
		}
		return misdirected
	}
	ok(t, open(t, table, nil).Put(t.Context(), "a", strings.NewReader("x")))
	blobtest.Setenv(t, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	fake.take()
	wantFile(t, open(t, table, nil), "a", []byte("x"))
	fake.wantRequests(map[string]int{"GET": 1})
}

func TestS3RenewsCredentialsForABucketInAnotherRegion(t *testing.T) {
	fake := startFake(t)
	fake.fault = func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/"):
			refuse(http.StatusMovedPermanently, "PermanentRedirect", "")(w, r)
		case r.Header.Get("X-Amz-Security-Token") == "token-1":
			refuse(http.StatusBadRequest, "ExpiredToken", "")(w, r)
		default:
			return false
		}
		return true
	}
	fetches := 0
	config := object.Config{Credentials: func(context.Context) (object.Credentials, error) {
		fetches++
		token := fmt.Sprint("token-", fetches)
		return object.Credentials{AccessKeyID: dummyID, SecretAccessKey: dummySecret, SessionToken: token}, nil
	}}
	store := must.Get(stores.Opener{Connections: []stores.Connection{{Config: config}}}.Open(t.Context(), table))
	ok(t, store.List(t.Context(), "", blob.ListOptions{}, func(blob.Info) error { return nil }))
	fake.wantRequests(map[string]int{"list": 3})
}
