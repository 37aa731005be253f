package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestVendedCredentialsReachEachCloudAndAreRenewed(t *testing.T) {
	const host = "acct.dfs.core.windows.net"
	for root, keys := range map[string]struct{ secret, expiry string }{
		"s3://lake/t":                 {"s3.access-key-id", "s3.session-token-expires-at-ms"},
		"gs://lake/t":                 {"gcs.oauth2.token", "gcs.oauth2.token-expires-at"},
		"abfss://lake@" + host + "/t": {"adls.sas-token." + host, "adls.sas-token-expires-at-ms." + host},
	} {
		t.Run(root, func(t *testing.T) {
			var seen string
			endpoint := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
				seen = r.Header.Get("Authorization") + r.URL.RawQuery
				w.WriteHeader(http.StatusNotFound)
			})
			server := startCatalog(t, "AZURE_STORAGE_ENDPOINT="+endpoint, "AWS_ACCESS_KEY_ID=own",
				"AWS_SECRET_ACCESS_KEY=own")
			r := connect(t, server, nil)
			create(t, r)
			secret, lasts := "sig=first", time.Hour
			server.Grant = func() fields {
				vend := func(prefix, secret string) fields {
					return fields{"prefix": prefix, "config": fields{
						keys.secret: secret, "s3.secret-access-key": "secret",
						keys.expiry: fmt.Sprint(time.Now().Add(lasts).UnixMilli()),
					}}
				}
				return fields{
					"config": fields{"s3.endpoint": endpoint, "gcs.service.host": endpoint, keys.secret: "sig=general"},
					"storage-credentials": []any{
						vend(root+"/", secret), vend(root[:2], "sig=short"), vend(root+"/deeper", "sig=other"),
					},
				}
			}
			expectSigned := func(m *Metadata, want string) {
				opener := must.Get(r.Storage(m, stores.Opener{}).OpenerFor(root))
				_, err := must.Get(opener.Open(t.Context(), root)).Stat(t.Context(), "file")
				if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(seen, want) {
					t.Fatalf("got %v from a request with %q, want %q", err, seen, want)
				}
			}
			fresh := must.Get(r.Load(t.Context()))
			lasts = -time.Second
			expired := must.Get(r.Load(t.Context()))
			secret, lasts = "sig=second", time.Hour
			expectSigned(fresh, "sig=first")
			expectSigned(expired, "sig=second")
		})
	}
}

func TestWhatACatalogAsksOfAClientIsRefusedByName(t *testing.T) {
	server := startCatalog(t)
	r := connect(t, server, nil)
	create(t, r)
	server.Grant = func() fields { return fields{"config": fields{"s3.remote-signing-enabled": "true"}} }
	m := must.Get(r.Load(t.Context()))
	_, err := r.Storage(m, stores.Opener{}).OpenerFor("s3://lake/t")
	must.Fail(t, err, errs.Unsupported, "remote signing", "s3.remote-signing-enabled=false")
	own := connect(t, server, Properties{"s3.remote-signing-enabled": "false"})
	must.Get(own.Storage(m, stores.Opener{}).OpenerFor("s3://lake/t"))

	server.Grant = func() fields { return fields{"config": fields{"scan-planning-mode": "server"}} }
	_, err = r.Load(t.Context())
	must.Fail(t, err, errs.Unsupported, "scan-planning-mode")
}
