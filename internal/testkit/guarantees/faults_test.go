package guarantees

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// mishap is what happens at a storage call. The process survives all but the crashes.
type mishap struct {
	name    string
	fault   blobtest.Fault
	cancels bool
}

var mishaps = []mishap{
	{name: "failure", fault: blobtest.FailOnce},
	{name: "lost reply", fault: blobtest.LoseReply},
	{name: "cancellation", cancels: true},
	// A crash before a call leaves what a crash after the call before it does.
	{name: "crash", fault: blobtest.CrashAfter},
}

type scenario struct {
	name    string
	before  *blobtest.Memory
	command command
	// makes are parts of the names of files that the command must make, so that the scenario covers them.
	makes []string
}

func scenarios(t *testing.T, format storage.TableFormat) []scenario {
	empty, rewriting := blobtest.NewMemory(), layout{format, storage.Rewrite}
	rewritten := after(t, empty, history(rewriting, 3))
	marked := after(t, empty, history(layout{format, storage.DeletionVectors}, 3))
	expired := after(t, empty, history(rewriting, 12))
	expired.Age(31 * 24 * time.Hour)
	const orphan = "part-00000-8d3c1f0a-52be-4c11-9d6e-000000000001-mi.parquet"
	must.Succeed(expired.Put(t.Context(), byFormat(format, "", "data/")+orphan, strings.NewReader("orphan")))
	upsert := merge("[2,0,1] [9,1,1]", func(request *plan.Request) { request.UseIndex = plan.UseIndexAlways })
	once := fromInbox(t, format, "1,0,1", "2,0,1", "9,1,1")
	feed, fourth := byFormat(format, "_change_data/", ".avro"), byFormat(format, "3.json", "v4.metadata")
	return []scenario{
		{"first files of an inbox", empty, once(0), []string{".files"}},
		{"more files of an inbox", after(t, rewritten, once(1)), once(0), []string{".files"}},
		{"create", empty, create(rewriting), []string{"p=0/", "p=1/"}},
		{"merge by rewriting", rewritten, upsert, []string{feed, ".seg"}},
		{"merge with vectors", marked, upsert, []string{feed, ".seg"}},
		{"merge, checkpoint and fold", after(t, empty, history(rewriting, 10)), merge("[200,0,1]"),
			byFormat(format, []string{"10.checkpoint", "11.json"}, []string{"v12.metadata"})},
		{"append", rewritten, appendRows("[7,0,1] [8,1,1]", ""), []string{"p=1/", ".seg"}},
		{"replace a range", rewritten, appendRows("[7,1,1]", "p = 1"), []string{"p=1/", ".seg"}},
		{"replace groups", marked, replaceGroups("[7,1,1] [8,1,1]"), []string{feed, ".seg"}},
		{"update", rewritten, doubleHits("id < 3"), []string{feed, ".seg"}},
		{"delete", marked, deleteRows("id = 2 or p = 1"), []string{feed}},
		{"compact", marked, compact(), []string{"p=0/", ".seg"}},
		{"sort", rewritten, compact("hits"), []string{"p=0/", ".seg"}},
		{"restore", marked, restoreTo(firstVersion(format)), []string{feed}},
		{"z-order", rewritten, zOrder, []string{"p=0/", ".seg"}},
		{"alter", rewritten, byFormat(format, addCheck, addColumn), []string{fourth}},
		{"alter by rewriting", marked, retypeHits("float64"), []string{"p=0/", ".seg"}},
		{"repartition", rewritten, partitionByHits, []string{"hits=1/", ".seg"}},
		{"set", rewritten, set, []string{fourth}},
		{"vacuum", expired, vacuum, []string{".json"}},
		{"index update", loseSegments(t, rewritten.Clone()), updateIndex, []string{".seg"}},
	}
}

func TestAMishapAtEveryCallLeavesTheOldVersionOrTheNew(t *testing.T) {
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) { strikeEveryCall(t, format) })
	}
}

func strikeEveryCall(t *testing.T, format storage.TableFormat) {
	for i, s := range scenarios(t, format) {
		done := after(t, s.before, s.command)
		for _, part := range s.makes {
			if made := newNames(done, s.before); !strings.Contains(strings.Join(made, " "), part) {
				t.Fatalf("%s made no %s, only %q", s.name, part, made)
			}
		}
		oldRows, newRows := contents(t, s.before), contents(t, done)
		for j, m := range mishaps {
			if !runsOn(format, i+j, len(mishaps)) {
				continue
			}
			t.Run(s.name+"/"+m.name, func(t *testing.T) {
				t.Parallel()
				recovered := map[string]bool{}
				for n, reached := 0, true; reached; n++ {
					disk := s.before.Clone()
					var err error
					reached, err = m.strike(t, s.command, disk, n)
					w := wreck{s, m, disk, err}
					problem := w.checkLeftovers()
					// Many calls in a row leave the same files, such as all the reads of the log.
					if shape := w.shape(); problem == nil && !recovered[shape] {
						recovered[shape], problem = true, w.checkRecovery(t, uint64(n), oldRows, newRows)
					}
					if problem != nil || err != nil && !reached {
						t.Fatalf("call %d, which gave the error %v: %v", n, err, problem)
					}
				}
			})
		}
	}
}

// strike runs a command, and reports whether it made as many calls as n.
func (m mishap) strike(t *testing.T, run command, disk *blobtest.Memory, n int) (reached bool, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	store := blobtest.FailCall(disk, n, m.fault)
	if m.cancels {
		store = blobtest.BeforeCall(disk, n, cancel)
	}
	err = run(ctx, datasettest.On(t, store))
	return store.Fired(), err
}

// wreck is what a command left after a mishap.
type wreck struct {
	scenario scenario
	mishap   mishap
	disk     *blobtest.Memory
	err      error
}

var randomPart = regexp.MustCompile(
	`[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{16}\.seg|[0-9]+\.state|_[0-9]+_[A-Z2-7]+|snap-[0-9]+`)

// shape returns the outcome and the files that were left, without what differs from run to run.
func (w wreck) shape() string {
	var files []string
	for _, name := range w.disk.Names() {
		var size int64
		if table.IsOurFile(name) {
			size = must.Get(w.disk.Stat(context.Background(), name)).Size
		}
		files = append(files, fmt.Sprint(randomPart.ReplaceAllString(name, ""), size))
	}
	slices.Sort(files)
	return fmt.Sprint(w.err == nil, files)
}

func (w wreck) committed() bool {
	return slices.ContainsFunc(newNames(w.disk, w.scenario.before), isOfCommit)
}

func (w wreck) checkLeftovers() error {
	crashed, made := w.mishap.fault == blobtest.CrashAfter, newNames(w.disk, w.scenario.before)
	switch kind := errs.KindOf(w.err); {
	case w.err == nil, kind == errs.UnknownOutcome && crashed:
	case kind != errs.IO && !w.mishap.cancels, kind != errs.Interrupted && w.mishap.cancels:
		return fmt.Errorf("the error is of kind %s", kind)
	case w.scenario.name == "vacuum", w.scenario.name == "index update": // each of their steps stands alone
	case w.committed():
		return errors.New("the command failed, but committed")
	case len(made) > 0 && !crashed:
		return fmt.Errorf("the command left %q", made)
	}
	return nil
}

// checkRecovery cuts the power, which whatever was reported must survive, and goes on using the table.
func (w wreck) checkRecovery(t *testing.T, seed uint64, oldRows, newRows string) error {
	disk := w.disk.CrashClone(rand.New(rand.NewPCG(seed, 0)))
	want := oldRows
	if w.err == nil || w.committed() {
		want = newRows
	}
	if rows := contents(t, disk); rows != want {
		return fmt.Errorf("the rows are %s, want %s", rows, want)
	}
	// The next run needs no repair first. Index segments are not synced, so only they may be torn.
	next := []command{updateIndex, verify}
	if want != newRows || w.scenario.name == "vacuum" || strings.HasSuffix(w.scenario.name, "inbox") {
		next = slices.Insert(next, 0, w.scenario.command)
	}
	if err := inTurn(next...)(t.Context(), datasettest.On(t, disk)); err != nil {
		return fmt.Errorf("afterwards: %w", err)
	}
	if contents(t, disk) != newRows {
		return fmt.Errorf("a second run gives %s, want %s", contents(t, disk), newRows)
	}
	return nil
}

func newNames(now, before *blobtest.Memory) []string {
	old := before.Names()
	return slices.DeleteFunc(now.Names(), func(name string) bool { return slices.Contains(old, name) })
}
