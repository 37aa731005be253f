package exec_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

func TestSourcesOnAWebServer(t *testing.T) {
	const rows = "id,v\n1,a\n2,b\n"
	blobtest.Isolate(t)
	server := blobtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.Query().Get("key") != "hush-hush-hush" { // as a signed URL
			http.Error(w, r.URL.String(), http.StatusForbidden)
			return
		}
		switch r.URL.Path {
		case "/ranges.csv":
			http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(rows))
		case "/moved":
			http.Redirect(w, r, "/ranges.csv?key=hush-hush-hush", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "/stream/", "/cut":
			_, _ = io.WriteString(w, rows)
			w.(http.Flusher).Flush()
			if r.URL.Path == "/cut" {
				panic(http.ErrAbortHandler)
			}
		case "/login":
			_, _ = io.WriteString(w, "<!DOCTYPE html>\n<p>Log in</p>\n")
		default:
			http.NotFound(w, r)
		}
	})
	for path, want := range map[string]string{
		"/ranges.csv?": "", "/moved?": "", "/stream/?": "",
		"/cut?": "unexpected EOF", "/loop?": "redirects too often", "/login?": "web page",
		"/absent*.csv?": "does not exist", "/ranges.csv?key=hush-wrong&": "403",
	} {
		dataset := must.Get(storage.Open(t.Context(), t.TempDir(), storage.Options{}))
		source := plan.Source{Paths: []string{server + path + "key=hush-hush-hush"}}
		result, err := exec.Merge(t.Context(), dataset, plan.Request{On: []string{"id"}, Source: source})
		if want == "" && (err != nil || result.Inserted != 2) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %+v and %v, want %q", path, result, err, want)
		}
		if strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%s: %v", path, err)
		}
	}
	_, err := storage.Open(t.Context(), server+"/table", storage.Options{})
	must.Fail(t, err, errs.Usage, "web server")
}
