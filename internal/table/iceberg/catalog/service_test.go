package catalog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/catalogtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestTheServersConfigurationSurroundsTheUsers(t *testing.T) {
	server, front := startCatalog(t), catalogtest.Start(t)
	front.Config = fields{
		"defaults":  fields{"header.A": "default", "header.B": "default", "prefix": "unused"},
		"overrides": fields{"uri": server.URL, "prefix": "arn%3Ab%2Fc", "header.C": "override"},
	}
	server.Prefix = "/arn:b/c"
	var seen []string
	record := func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		seen = append(seen, fmt.Sprint(r.RequestURI, r.Header["A"], r.Header["B"], r.Header["C"]))
		serve(w, r)
	}
	front.Intercept, server.Intercept = record, record
	p := Properties{"uri": front.URL + "/v1/", "warehouse": "a&b c", "header.B": "user", "header.C": "user"}
	r := must.Get(Connect(t.Context(), p)).Table(must.Get(ParseName("iceberg://a b.c%2Fd.e+%2Ef")))
	if _, err := r.Load(t.Context()); !errors.Is(err, table.ErrNoTable) {
		t.Fatal(err)
	}
	want := "/v1/config?warehouse=a%26b%20c[] [user] [user]\n" +
		"/v1/arn%3Ab%2Fc/namespaces/a%20b%1Fc%2Fd/tables/e%2B.f[default] [user] [override]"
	if got := strings.Join(seen, "\n"); got != want {
		t.Fatalf("the requests were\n%s", got)
	}
}

func TestOAuthTokensAreRenewed(t *testing.T) {
	server := startCatalog(t)
	issued, valid := 0, ""
	server.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		switch {
		case r.URL.Path == "/v1/oauth/tokens":
			must.Succeed(r.ParseForm())
			want := "client_id=me&client_secret=s%3Acret&grant_type=client_credentials&scope=ROLE%3AALL"
			if r.PostForm.Encode() != want {
				t.Errorf("the form is %s", r.PostForm.Encode())
			}
			issued++
			valid = fmt.Sprint("token-", issued)
			_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, valid)
		case r.Header.Get("Authorization") != "Bearer "+valid:
			w.WriteHeader(statusTokenExpired)
		default:
			serve(w, r)
		}
	}
	r := connect(t, server, Properties{"credential": "me:s:cret", "scope": "ROLE:ALL"})
	server.Grant = func() fields { return fields{"config": fields{"token": "the table's, expired"}} }
	base := create(t, r)
	valid = "revoked"
	before := issued
	must.Get(r.Commit(t.Context(), base, withSnapshot(base.JSON, 2)))
	expectMain(t, r, 2)
	if before != 1 || issued != 2 {
		t.Fatalf("%d and then %d tokens were issued", before, issued)
	}
}

func TestSigV4SignsAllOfARequest(t *testing.T) {
	server := startCatalog(t, "AWS_ACCESS_KEY_ID=key-id", "AWS_SECRET_ACCESS_KEY=secret", "AWS_SESSION_TOKEN=session")
	server.Intercept = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		body, got := must.Get(io.ReadAll(r.Body)), r.Header.Get("Authorization")
		again := must.Get(http.NewRequest(r.Method, server.URL+r.RequestURI, bytes.NewReader(body)))
		_, signed, _ := strings.Cut(got, "SignedHeaders=")
		for name := range strings.SplitSeq(strings.Split(signed, ",")[0], ";") {
			if name != "host" && name != "content-length" {
				again.Header.Set(name, r.Header.Get(name))
			}
		}
		at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		keys := aws.Credentials{AccessKeyID: "key-id", SecretAccessKey: "secret", SessionToken: "session"}
		hash := fmt.Sprintf("%x", sha256.Sum256(body))
		must.Succeed(v4.NewSigner().SignHTTP(t.Context(), keys, again, hash, "glue", "eu-west-1", at))
		if got != again.Header.Get("Authorization") {
			catalogtest.Refuse(w, http.StatusForbidden, "InvalidSignature", "for key-id with session")
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		serve(w, r)
	}
	p := Properties{"rest.sigv4-enabled": "True", "rest.signing-name": "glue", "rest.signing-region": "eu-west-1"}
	create(t, connect(t, server, p))

	_, err := Connect(t.Context(), overlay(p, Properties{"uri": server.URL, "rest.signing-region": "eu-west-2"}))
	must.Fail(t, err, errs.IO, "for *** with ***", "signed for glue in eu-west-2")

	for endpoint, want := range map[string]string{
		"https://glue.eu-west-1.amazonaws.com/iceberg":     "glue eu-west-1",
		"https://s3tables.cn-north-1.amazonaws.com.cn":     "s3tables cn-north-1",
		"https://glue.eu-west-1.amazonaws.com.example.com": " ",
		"https://glue.s3.eu-west-1.amazonaws.com":          " ",
	} {
		if service, region := awsServiceOf(endpoint); service+" "+region != want {
			t.Errorf("%s is %s in %s", endpoint, service, region)
		}
	}
}

func TestErrorsSayWhatToDoAndShowNoSecret(t *testing.T) {
	blobtest.Isolate(t, "MERGEINSERT_MAX_ATTEMPTS=1")
	url := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body := must.Get(io.ReadAll(r.Body))
		switch {
		case strings.HasPrefix(r.URL.Path, "/page"):
			_, _ = io.WriteString(w, "<html>")
		case strings.HasPrefix(r.URL.Path, "/missing"):
			http.NotFound(w, r)
		case strings.HasSuffix(r.URL.Path, "/tokens"):
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, body)
		default:
			catalogtest.Refuse(w, http.StatusUnauthorized, "NotAuthorized", "\x1b[2J"+r.Header.Get("Authorization"))
		}
	})
	for _, c := range []struct {
		p    Properties
		kind errs.Kind
		want string
	}{
		{nil, errs.IO, tokenVariable},
		{Properties{"token": "hunter2"}, errs.IO, "check the catalog's token"},
		{Properties{"token": "hunter2\nX: y"}, errs.Usage, "line break"},
		{Properties{"credential": "me:hunter2"}, errs.IO, "invalid_client"},
		{Properties{"auth.type": "basic", "auth.basic.password": "hunter2"}, errs.IO, "Basic ***"},
		{Properties{"auth.type": "google"}, errs.Unsupported, `"google"`},
		{Properties{"rest.sigv4-enabled": "true"}, errs.Usage, "AWS_PROFILE"},
		{Properties{"ssl.cabundle": "absent.pem"}, errs.Usage, "absent.pem"},
		{Properties{"uri": strings.Replace(url, "//", "//me:hunter2@", 1)}, errs.Usage, credentialVariable},
		{Properties{"uri": url + "?token=hunter2"}, errs.Usage, "without a query"},
		{Properties{"uri": url + "/page"}, errs.IO, "not that of an Iceberg REST catalog"},
		{Properties{"uri": url + "/missing"}, errs.Usage, "--warehouse"},
	} {
		_, err := Connect(t.Context(), overlay(Properties{"uri": url}, c.p))
		must.Fail(t, err, c.kind, c.want)
		if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("the error is %q", err)
		}
	}
}

func TestParseName(t *testing.T) {
	for _, text := range []string{"iceberg://a.b", "iceberg://a.b%2Ec.d%25 e"} {
		if got := must.Get(ParseName(text)).String(); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, text := range []string{"", "a", "a.", "a..b", "a/b.c", "a.%2E%2E", "a.b%", "a%1Fb.c", "host:1/a.b"} {
		_, err := ParseName("iceberg://" + text)
		must.Fail(t, err, errs.Usage, "NAMESPACE.TABLE")
	}
}
