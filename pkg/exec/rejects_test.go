package exec_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/exec"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
	"mergeinsert/pkg/storage"
)

// rejecting returns a merge of some text, whose rejects go to a new file.
func rejecting(t *testing.T, text string) plan.Request {
	request := plan.Request{Source: pipedText(text), MaxRejects: &plan.MaxRejects{Limit: 100, Percent: true}}
	request.Source.Rejects = filepath.Join(t.TempDir(), "rejects.csv")
	return request
}

// rejectedLines returns the line and the text of each row of a rejects file.
func rejectedLines(path string) (lines []string) {
	content, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return nil
	}
	for _, record := range must.Get(csv.NewReader(strings.NewReader(string(content))).ReadAll())[1:] {
		lines = append(lines, record[1]+" "+record[4])
	}
	return lines
}

// belowHundred returns a table of ids and values, which has the constraint v < 100.
func belowHundred(t *testing.T, mode storage.WriteMode, text string) *storage.Dataset {
	dataset := inMemory(t)
	settings := storage.Settings{WriteMode: mode}
	merge(t, dataset, plan.Request{On: []string{"id"}, Source: pipedText(text), Settings: settings})
	const constraint = `"configuration":{"delta.constraints.small":"v < 100",`
	store, name := storeOf(dataset), "_delta_log/00000000000000000000.json"
	file := must.Get(store.Open(t.Context(), name, blob.UnknownSize))
	log := string(must.Get(io.ReadAll(io.NewSectionReader(file, 0, file.Size()))))
	log = strings.Replace(log, `"configuration":{`, constraint, 1)
	must.Succeed(store.Put(t.Context(), name, strings.NewReader(log)))
	return dataset
}

func TestRejectsFollowAModel(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { followRejectsModel(t, rand.New(rand.NewPCG(seed, 14))) })
	}
}

func followRejectsModel(t *testing.T, random *rand.Rand) {
	type candidate struct{ line, v int }
	old, text := map[int]int{}, "id,v\n"
	for id := range 20 {
		old[id] = random.IntN(100)
		text += fmt.Sprintf("%d,%d\n", id, old[id])
	}
	dataset := belowHundred(t, oneOf(random, storage.Rewrite, storage.DeletionVectors), text)
	dataset = limited(t, dataset, memlimit.Limits{BatchSize: oneOf(random, 1, 3, 1000), Threads: oneOf(random, 1, 2)})
	adds, deletes, garbles := oneOf(random, true, false), oneOf(random, true, false), random.IntN(3) == 0

	lines, isBad := []string{"id,v", "100,1"}, map[int]bool{}
	candidates, present, keysUnknown := map[int][]candidate{100: {{2, 1}}}, map[int]bool{}, false
	for range random.IntN(40) {
		id, v, line := random.IntN(30), random.IntN(120), len(lines)+1
		row := fmt.Sprintf("%d,%d", id, v)
		switch kind := random.IntN(12); {
		case kind == 0 && garbles:
			row, isBad[line], keysUnknown = oneOf(random, row+",x", "x"+row, fmt.Sprint(id)), true, true
		case kind == 1:
			row, isBad[line] = row+"x", true
		case kind == 2 && garbles:
			row, isBad[line], keysUnknown = fmt.Sprintf(",%d", v), true, true
		case v%10 == 7 || v >= 100 && !adds:
			isBad[line] = true
		default:
			candidates[id] = append(candidates[id], candidate{line, v})
		}
		lines, present[id] = append(lines, row), true
	}
	want := maps.Clone(old)
	maps.DeleteFunc(want, func(id, _ int) bool { return deletes && !keysUnknown && !present[id] })
	for id, rows := range candidates {
		for _, row := range slices.Backward(rows) {
			if adds {
				row.v += old[id]
			}
			if row.v < 100 {
				want[id] = row.v
				break
			}
			isBad[row.line] = true
		}
	}

	request := rejecting(t, strings.Join(lines, "\n")+"\n")
	request.Dedupe, request.NullKeys, request.Check = plan.DedupeLast, plan.NullKeysFail, []string{"v % 10 <> 7"}
	if adds {
		request.WhenMatched = clauses(adding)
	}
	if deletes {
		request.WhenNotMatchedBySource = clauses("delete")
	}
	result := merge(t, dataset, request)
	var wantRejected []string
	for _, line := range slices.Sorted(maps.Keys(isBad)) {
		wantRejected = append(wantRejected, fmt.Sprint(line, " ", lines[line-1]))
	}
	got := rejectedLines(request.Source.Rejects)
	if !slices.Equal(got, wantRejected) || int(result.Rejected) != len(got) || int(result.SourceRows) != len(lines)-1 {
		t.Errorf("rejected %q, not %q; the result is %+v", got, wantRejected, result)
	}
	var wantRows []string
	for id, v := range want {
		wantRows = append(wantRows, fmt.Sprintf("[%d,%d]", id, v))
	}
	slices.Sort(wantRows)
	if got := slices.Sorted(slices.Values(scan(t, dataset))); !slices.Equal(got, wantRows) {
		t.Errorf("the table has %q, not %q", got, wantRows)
	}
}

// interruptedStore calls a function once, just before the first commit.
type interruptedStore struct {
	blob.Store
	event func()
}

func (s *interruptedStore) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	if event := s.event; event != nil && strings.HasPrefix(name, "_delta_log/") {
		s.event = nil
		event()
	}
	return s.Store.PutIfAbsent(ctx, name, data)
}

func TestARetryRejectsByTheNewTable(t *testing.T) {
	dataset := belowHundred(t, storage.Rewrite, "id,v\n1,90\n2,0\n3,0\n")
	request := rejecting(t, "id,v\n1,50\n2,50\n3,50\n4,4,4\n")
	request.WhenMatched = clauses(adding)
	racing := &interruptedStore{storeOf(dataset), func() {
		if got := rejectedLines(request.Source.Rejects); !slices.Equal(got, []string{"2 1,50", "5 4,4,4"}) {
			t.Errorf("before the commit, the rejects are %q", got)
		}
		merge(t, dataset, plan.Request{Source: pipedText("id,v\n1,0\n2,90\n")})
	}}
	result := merge(t, openStore(t, racing, storage.Options{}), request)
	got := rejectedLines(request.Source.Rejects)
	if !slices.Equal(got, []string{"3 2,50", "5 4,4,4"}) || result.Attempts != 2 || result.Updated != 2 {
		t.Errorf("rejected %q, with %+v", got, result)
	}
}

func TestTheLoserOfARaceLeavesTheRejectsOfTheWinner(t *testing.T) {
	dataset, folder := belowHundred(t, storage.Rewrite, "id,v\n1,1\n"), t.TempDir()
	drop(folder, "a.csv", "id,v\n2,2\n3,lots\n", 0)
	request := onceFrom(folder)
	request.Source.Rejects, request.MaxRejects = filepath.Join(t.TempDir(), "bad.csv"), &plan.MaxRejects{Limit: 1}
	racing := &interruptedStore{storeOf(dataset), func() {
		merge(t, dataset, request)
		drop(folder, "b.csv", "id,v\n4,4\n", 1)
	}}
	result := merge(t, openStore(t, racing, storage.Options{}), request)
	if got := rejectedLines(request.Source.Rejects); !slices.Equal(got, []string{"3 3,lots"}) || result.Inserted != 1 {
		t.Errorf("the rejects are %q, after %+v", got, result)
	}
}

func TestWatchListsAnUnreadableFileOnce(t *testing.T) {
	folder, round := t.TempDir(), 0
	drop(folder, "a.parquet", "PAR1", 0)
	request := onceFrom(folder)
	request.Source.Rejects = t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	nextRound := func() {
		switch round++; round {
		case 3:
			if files := must.Get(os.ReadDir(request.Source.Rejects)); len(files) != 1 {
				t.Errorf("two idle rounds left %v", files)
			}
			drop(folder, "b.csv", "id,v\n1,1\n", 1)
		case 6:
			stop()
		}
	}
	options := storage.Options{Observer: &atPhase{name: "listing the source", event: nextRound}}
	dataset, commits := must.Get(storage.Open(t.Context(), t.TempDir(), options)), 0
	must.Succeed(exec.Watch(ctx, dataset, request, time.Nanosecond, func(*exec.Result) { commits++ }))
	if files := must.Get(os.ReadDir(request.Source.Rejects)); len(files) != 1 || commits != 1 {
		t.Errorf("%d commits left %v", commits, files)
	}
}

func TestRejectsSpill(t *testing.T) {
	const rows = 150_000 // more than one part of the source
	text := []byte("id,v\n")
	for id := range rows {
		text = fmt.Appendf(text, "%d,%s\n", id, []string{"1", "x", "1,1", "100"}[id%4])
	}
	dataset := belowHundred(t, storage.Rewrite, "id,v\n1,1\n")
	request := rejecting(t, string(text))
	result := merge(t, limited(t, dataset, memlimit.Limits{MemPoolSize: memlimit.MinMemPoolSize}), request)
	got := rejectedLines(request.Source.Rejects)
	if result.Inserted != rows/4 || result.SpillBytes == 0 || len(got) != rows*3/4 ||
		got[len(got)-1] != "150001 149999,100" {
		t.Errorf("rejected %d rows, with %+v", len(got), result)
	}
}

func TestCutTextIsNoReject(t *testing.T) {
	for _, text := range []string{"id,v\n1,1\n2", "id,v\n1,1\n2,\"2\n", "{\"id\":1,\"v\":1}\n{\"id\":2,"} {
		_, err := exec.Merge(t.Context(), belowHundred(t, storage.Rewrite, "id,v\n1,0\n"), rejecting(t, text))
		if err == nil || errs.KindOf(err) != errs.Data {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestRejectsInABucketAreNoSource(t *testing.T) {
	backend := s3mem.New()
	must.Succeed(backend.CreateBucket("bucket"))
	server := blobtest.Serve(t, gofakes3.New(backend).Server().ServeHTTP)
	blobtest.Isolate(t, "AWS_ENDPOINT_URL="+server, "AWS_ACCESS_KEY_ID=DUMMY", "AWS_SECRET_ACCESS_KEY=dummy")
	for i, place := range []string{"bad.parquet", "bad/"} {
		in := fmt.Sprintf("s3://bucket/in%d/", i)
		folder := storeOf(must.Get(storage.Open(t.Context(), in, storage.Options{})))
		must.Succeed(folder.Put(t.Context(), "a.csv", strings.NewReader("id,v\n1,1\n2,x\n")))
		dataset := belowHundred(t, storage.Rewrite, "id,v\n1,0\n")
		request := plan.Request{Source: plan.Source{Paths: []string{in}, Rejects: in + place}}
		request.MaxRejects = &plan.MaxRejects{Limit: 1}
		for range 2 {
			result := merge(t, dataset, request)
			_, err := folder.Stat(t.Context(), strings.TrimPrefix(result.RejectsFile, in))
			if err != nil || result.Rejected != 1 || result.SourceRows != 2 {
				t.Errorf("%s gave %+v, and %v", place, result, err)
			}
		}
	}
}
