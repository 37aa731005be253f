package exec_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/internal/testkit/sparktest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/plan"
)

// cluster has the state of a Spark session, and loses it once, after one of its calls.
type cluster struct {
	t            *testing.T
	folder       string
	restartAfter int
	restart      func()

	mu            sync.Mutex
	mark          string
	hasViews      bool
	calls, merges int
}

func (c *cluster) answer(call sparktest.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case call.Method == "Config":
		c.mark = string(regexp.MustCompile("mergeinsert-.{36}").Find(call.Body))
	case call.Method != "ExecutePlan":
		return
	case strings.Contains(call.SQL, "VIEW source_read"):
		c.hasViews = true
	case !c.hasViews:
		call.Fail("[TABLE_OR_VIEW_NOT_FOUND] source_read")
	case strings.HasPrefix(call.SQL, "SELECT"):
		call.Rows(arrowtest.Batch(c.t, "a int64, b int64, c int64, d int64, e int64", "[1,1,null,null,null]"))
	case strings.HasPrefix(call.SQL, "MERGE"):
		c.merges++
		commit := fmt.Appendf(nil, `{"commitInfo":{"operation":"MERGE","userMetadata":%q}}`, c.mark)
		must.Succeed(os.WriteFile(fmt.Sprintf("%s/_delta_log/%020d.json", c.folder, c.merges), commit, 0o600))
	}
	c.calls++
	if c.calls == c.restartAfter {
		c.mark, c.hasViews = "", false
		c.restart()
	}
}

func TestARestartOfSparkNeverMergesTwice(t *testing.T) {
	for _, version := range []int{3, 4} {
		for restartAfter := 1; restartAfter <= 7; restartAfter++ {
			folder, dataset, request := sparkTable(t)
			c := &cluster{t: t, folder: folder, restartAfter: restartAfter, restart: func() {}}
			c.mu.Lock()
			if version == 3 {
				request.SparkRemote = sparktest.StartSpark3(t, c.answer).URL
			} else {
				server := sparktest.Start(t, c.answer)
				request.SparkRemote, c.restart = server.URL, server.Restart
			}
			c.mu.Unlock()
			_, err := exec.Merge(t.Context(), dataset, request)
			c.mu.Lock()
			// Spark 3 cannot say why the views are gone, so the merge may fail, with nothing committed.
			failedCleanly := version == 3 && err != nil && errs.KindOf(err) == errs.IO && c.merges == 0
			if (err != nil || c.merges != 1) && !failedCleanly {
				t.Errorf("Spark %d, restarted after call %d: %d merges, %v", version, restartAfter, c.merges, err)
			}
			c.mu.Unlock()
		}
	}
}

func TestAMergeOfUnknownOutcomeIsNotSentAgain(t *testing.T) {
	for name, end := range map[string]func(sparktest.Call){
		"unavailable":     func(call sparktest.Call) { call.Status("14", "no upstream") },
		"another session": func(call sparktest.Call) { call.InSession("a new one") },
		"session closed":  func(call sparktest.Call) { call.Fail("[INVALID_HANDLE.SESSION_CLOSED] It was closed.") },
	} {
		t.Run(name, func(t *testing.T) {
			folder, dataset, request := sparkTable(t)
			c := &cluster{t: t, folder: folder}
			var merges atomic.Int64
			server := sparktest.Start(t, func(call sparktest.Call) {
				if !strings.HasPrefix(call.SQL, "MERGE") {
					c.answer(call)
					return
				}
				merges.Add(1)
				end(call)
			})
			request.SparkRemote, request.Retry = server.URL, &plan.Retry{Retries: 3, Timeout: time.Minute}
			_, err := exec.Merge(t.Context(), dataset, request)
			must.Fail(t, err, errs.UnknownOutcome, "may or may not")
			if merges.Load() != 1 {
				t.Errorf("%d merges", merges.Load())
			}
		})
	}
}
