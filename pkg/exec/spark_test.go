package exec_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/sparktest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// sparkTable returns a dataset on disk, and a request for Spark to merge one row into it.
func sparkTable(t *testing.T) (folder string, dataset *storage.Dataset, request plan.Request) {
	const columns = "id int64, v string, f float64"
	folder = t.TempDir()
	dataset = must.Get(storage.Open(t.Context(), folder, storage.Options{}))
	merge(t, dataset, plan.Request{Source: rowsOf(t, columns, `[1,"a",0]`), On: []string{"id"}})
	return folder, dataset, plan.Request{Source: rowsOf(t, columns, `[1,"b",0]`), Engine: plan.EngineSpark}
}

func TestExplainOnSparkPrintsTheMerge(t *testing.T) {
	folder, dataset, request := sparkTable(t)
	request.NullKeys, request.TargetWhere = plan.NullKeysMatch, "id > 0"
	request.WhenMatched = clauses("ignore if source.v is null", "update set v = 'it''s ${x}'")
	request.WhenNotMatchedBySource = clauses("delete")
	statements := must.Get(exec.Explain(t.Context(), dataset, request)).SQL
	want := strings.ReplaceAll(`MERGE INTO delta."file:`+filepath.ToSlash(folder)+`" AS target
USING source_kept AS source
ON target."id" <=> source."id" AND (target."id" > 0L)
WHEN MATCHED AND ((source."v" IS NULL) IS NOT TRUE) THEN UPDATE SET "v" = 'it\'s \u0024{x}'
WHEN NOT MATCHED THEN INSERT ("id", "v", "f") VALUES (source."id", source."v", source."f")
WHEN NOT MATCHED BY SOURCE AND (target."id" > 0L) THEN DELETE`, `"`, "`")
	const setting = "SET spark.sql.variable.substitute = `false`"
	if got := statements[len(statements)-1]; got != want || !slices.Contains(statements, setting) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(statements, "\n"), want)
	}
}

func TestSparkRefusesBeforeItConnects(t *testing.T) {
	server := sparktest.Start(t, func(c sparktest.Call) { t.Errorf("%s was called", c.Method) })
	for flag, change := range map[string]func(*plan.Request){
		"--spark-remote": func(r *plan.Request) { r.SparkRemote = "" },
		"--use-index":    func(r *plan.Request) { r.UseIndex = plan.UseIndexAlways },
		"--txn":          func(r *plan.Request) { r.Txn = &plan.Txn{App: "${x}", Version: 1} },
		"--when-matched": func(r *plan.Request) { r.WhenMatched = clauses("update set v = source.f") },
		"--target-where": func(r *plan.Request) { r.TargetWhere = "id < cast(f as decimal(38,30))" },
		"--date-order":   func(r *plan.Request) { r.Source.DateOrder, r.TargetWhere = "dmy", "year(v) = 1" },
	} {
		_, dataset, request := sparkTable(t)
		request.SparkRemote = server.URL
		change(&request)
		_, err := exec.Merge(t.Context(), dataset, request)
		must.Fail(t, err, errs.Usage, flag)
	}
}

func TestSparkUnreachable(t *testing.T) {
	_, dataset, request := sparkTable(t)
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	request.SparkRemote = "sc://" + listener.Addr().String() + "/;token=secret"
	_, err := exec.Merge(t.Context(), dataset, request)
	must.Fail(t, err, errs.IO, "cannot reach", listener.Addr().String())
	if strings.Contains(err.Error(), "secret") {
		t.Fatal(err)
	}
}

func TestTheLogDecidesWhatSparkDid(t *testing.T) {
	const conflict, done = "[DELTA_CONCURRENT_APPEND] Files were added", errs.Kind("done")
	hangUp := func(sparktest.Call) { panic(http.ErrAbortHandler) }
	fail := func(message string) func(sparktest.Call) { return func(c sparktest.Call) { c.Fail(message) } }
	for name, c := range map[string]struct {
		commits, interrupts bool
		end                 func(sparktest.Call)
		cause               string
		want                errs.Kind
		says                string
	}{
		"success":                 {commits: true, end: func(sparktest.Call) {}, want: done},
		"error after the commit":  {commits: true, end: fail("a hook failed"), want: done},
		"answer lost":             {commits: true, end: hangUp, want: done},
		"interrupted too late":    {commits: true, interrupts: true, end: fail("[OPERATION_CANCELED]"), want: done},
		"connection lost":         {end: hangUp, want: errs.UnknownOutcome, says: "may or may not"},
		"committed somewhere":     {end: func(sparktest.Call) {}, want: errs.UnknownOutcome, says: "no new version"},
		"interrupted":             {interrupts: true, end: fail("[OPERATION_CANCELED]"), want: errs.Interrupted},
		"interrupted, and silent": {interrupts: true, end: hangUp, want: errs.UnknownOutcome},
		"always beaten":           {end: fail(conflict), want: errs.Conflict, says: "attempt 2"},
		"bad value": {
			end: fail("Task failed"), cause: "[ARITHMETIC_OVERFLOW] long \x1b overflow. SQLSTATE: 22003\n\tat x",
			want: errs.Data, says: "Spark: [ARITHMETIC_OVERFLOW] long overflow.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder, dataset, request := sparkTable(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			marks := make(chan string, 2)
			server := sparktest.Start(t, func(call sparktest.Call) {
				switch {
				case call.Method == "Config":
					marks <- string(regexp.MustCompile("mergeinsert-.{36}").Find(call.Body))
				case strings.HasPrefix(call.SQL, "SELECT"):
					call.Rows(arrowtest.Batch(t, "a int64, b int64, c int64, d int64, e int64", "[1,1,null,null,null]"))
				case call.Method == "FetchErrorDetails" && c.cause != "":
					call.Cause(c.cause)
				case strings.HasPrefix(call.SQL, "MERGE"):
					const info = `{"commitInfo":{"operation":"MERGE","userMetadata":%q,` +
						`"operationMetrics":{"numTargetRowsUpdated":"1"}}}`
					for version, mark := range []string{"a rival", <-marks} {
						if name := fmt.Sprintf("%s/_delta_log/%020d.json", folder, version+1); c.commits {
							must.Succeed(os.WriteFile(name, fmt.Appendf(nil, info, mark), 0o600))
						}
					}
					if c.interrupts {
						interrupt()
					}
					c.end(call)
				}
			})
			request.SparkRemote, request.Retry = server.URL, &plan.Retry{Retries: 1, Timeout: 1 << 40}
			result, err := exec.Merge(ctx, dataset, request)
			if c.want != done {
				must.Fail(t, err, c.want, c.says)
			} else if err != nil || !result.Committed || result.Version != 2 || result.Updated != 1 {
				t.Fatal(result, err)
			}
			released := slices.ContainsFunc(server.Calls(), func(call sparktest.Call) bool {
				return call.Method == "ReleaseSession"
			})
			if staged := must.Get(filepath.Glob(folder + "/_spark/*/*")); len(staged) > 0 || !released {
				t.Fatalf("left %v, or the session", staged)
			}
		})
	}
}
