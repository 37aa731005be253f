package table_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/testkit/arrowtest"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/internal/testkit/must"
	tt "mergeinsert/internal/testkit/tabletest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

// stateful is a table whose states are lists of words, a file for each, with their count as the value.
type stateful struct {
	*datasettest.Dataset
	t     *testing.T
	store *blobtest.Memory
}

func newStateful(t *testing.T) stateful {
	store := blobtest.NewMemory()
	s := stateful{datasettest.On(t, store), t, store}
	s.Upsert(storage.Settings{}, `[1,"a"]`)
	return s
}

func (s stateful) open(at table.At) *table.Table {
	return must.Get(formats.Open(s.t.Context(), s.store, tt.Pool(s.t, 0), at))
}

// begin starts a commit that adds a word to a state, and keeps so many of the newest words that it had.
func (s stateful) begin(name, word string, keep int) *table.Txn {
	latest := s.open(table.At{})
	x := latest.Begin(s.t.Context(), true)
	s.t.Cleanup(x.Abort)
	fileName, file, err := x.CreateStateFile(name, ".txt")
	must.Succeed(err)
	size := must.Get(file.Write([]byte(word)))
	must.Succeed(file.Close())
	files := must.Get(latest.State(s.t.Context(), name)).Files
	files = append(files[max(len(files)-keep, 0):], table.StateFile{Name: fileName, Size: int64(size)})
	x.SetState(name, table.State{Value: json.RawMessage(fmt.Sprint(len(files))), Files: files})
	return x
}

func (s stateful) add(name, word string, keep int) {
	must.Get(s.begin(name, word, keep).Commit(table.Commit{}, nil))
}

func (s stateful) words(name string, at table.At) (words []string) {
	state := must.Get(s.open(at).State(s.t.Context(), name))
	for _, file := range state.Files {
		words = append(words, string(must.Get(blob.ReadFile(s.t.Context(), s.store, file.Name, 100))))
	}
	if words != nil && string(state.Value) != fmt.Sprint(len(words)) {
		s.t.Errorf("the words %q have the value %s", words, state.Value)
	}
	return words
}

func (s stateful) stateFiles() []string {
	return slices.DeleteFunc(s.store.Names(), func(name string) bool {
		return !strings.HasPrefix(name, table.StateFolder)
	})
}

func (s stateful) vacuumAll() {
	must.Get(s.Vacuum(s.t.Context(), storage.VacuumOptions{Retain: new(time.Duration(0)), Force: true}))
}

func TestStateFollowsVersionsRestoresAndVacuums(t *testing.T) {
	for seed := range uint64(4) {
		s, random := newStateful(t), rand.New(rand.NewPCG(seed, 0))
		// model has the words of each version; those from readable on were not vacuumed.
		model, readable := [][]string{nil}, 0
		for step := range 40 {
			words := model[len(model)-1]
			switch random.IntN(6) {
			case 0:
				s.Upsert(storage.Settings{}, fmt.Sprintf(`[1,"%d"]`, step))
			case 1:
				version := readable + random.IntN(len(model)-readable)
				must.Get(s.Restore(t.Context(), storage.At{Version: new(int64(version))}))
				words = model[version]
			case 2:
				s.vacuumAll()
				readable = len(model) - 1
				if files := s.stateFiles(); len(files) > len(words)+1 {
					t.Fatalf("seed %d: a vacuum left %q for the words %q", seed, files, words)
				}
			default:
				keep := random.IntN(3)
				s.add("seen", fmt.Sprint(step), keep)
				words = append(slices.Clone(words[max(len(words)-keep, 0):]), fmt.Sprint(step))
			}
			for latest := s.open(table.At{}).Snapshot.Version; int64(len(model)) <= latest; {
				model = append(model, words)
			}
			version := readable + random.IntN(len(model)-readable)
			arrowtest.Equal(t, s.words("seen", table.At{}), words)
			arrowtest.Equal(t, s.words("seen", table.At{Version: new(int64(version))}), model[version])
		}
		must.Get(s.Verify(t.Context()))
	}
}

func TestVacuumKeepsTheStatesOfRetainedVersions(t *testing.T) {
	s := newStateful(t)
	s.add("seen", "expired", 0)
	s.add("seen", "replaced lately", 0)
	s.store.Age(8 * 24 * time.Hour)
	s.add("seen", "latest", 0)
	if deleted := must.Get(s.Vacuum(t.Context(), storage.VacuumOptions{})).Deleted; len(deleted) != 2 {
		t.Errorf("deleted %q, not one record and its file", deleted)
	}
	arrowtest.Equal(t, s.words("seen", table.At{Version: new(int64(2))}), []string{"replaced lately"})
	_, err := s.Restore(t.Context(), storage.At{Version: new(int64(1))})
	must.Fail(t, err, errs.Data, "cannot be restored", table.StateFolder)
}

func TestOnlyARivalWithTheSameStateOrAVacuumConflicts(t *testing.T) {
	for name, c := range map[string]struct {
		rival    func(s stateful)
		conflict bool
		want     []string
	}{
		"rows":        {func(s stateful) { s.Upsert(storage.Settings{}, `[1,"b"]`) }, false, []string{"ours"}},
		"other state": {func(s stateful) { s.add("other", "theirs", 0) }, false, []string{"ours"}},
		"same state":  {func(s stateful) { s.add("seen", "theirs", 0) }, true, []string{"theirs"}},
		"vacuum":      {stateful.vacuumAll, true, nil},
	} {
		s := newStateful(t)
		ours := s.begin("seen", "ours", 0)
		c.rival(s)
		if _, err := ours.Commit(table.Commit{}, nil); errors.Is(err, table.ErrConflict) != c.conflict {
			t.Errorf("%s: %v", name, err)
		}
		ours.Abort()
		arrowtest.Equal(t, s.words("seen", table.At{}), c.want)
		if files := s.stateFiles(); c.conflict && len(files) != 2*len(c.want) {
			t.Errorf("%s: the loser left %q", name, files)
		}
	}
}

func TestStateIsHiddenAndNeverExpires(t *testing.T) {
	s := newStateful(t)
	s.add("seen", "a", 0)
	info := must.Get(s.Info(t.Context(), storage.At{}))
	if len(info.Txns) != 0 || info.Protocol.MinWriterVersion != 2 {
		t.Errorf("the state shows in %+v", info)
	}
	logged := must.Get(blob.ReadFile(t.Context(), s.store, "_delta_log/00000000000000000001.json", 1<<20))
	if !strings.Contains(string(logged), `"lastUpdated":253402214400000`) {
		t.Errorf("Spark may expire the state in %s", logged)
	}
	x := s.open(table.At{}).Begin(t.Context(), true)
	defer x.Abort()
	_, err := x.Commit(table.Commit{Txns: map[string]int64{"mergeinsert/state/seen": 1}}, nil)
	must.Fail(t, err, errs.Usage, "reserved")
}

func TestLostStateIsAnErrorAndVacuumKeepsTheRest(t *testing.T) {
	for _, lost := range []string{".txt", ".json"} {
		s := newStateful(t)
		s.add("seen", "a", 0)
		at := slices.IndexFunc(s.stateFiles(), func(name string) bool { return strings.HasSuffix(name, lost) })
		name := s.stateFiles()[at]
		must.Succeed(s.store.Delete(t.Context(), name))
		_, err := s.Verify(t.Context())
		must.Fail(t, err, errs.Data, name)
		s.vacuumAll()
		if files := s.stateFiles(); len(files) != 1 {
			t.Errorf("without %s, a vacuum left %q", name, files)
		}
		must.Get(s.Restore(t.Context(), storage.At{Version: new(int64(0))}))
		arrowtest.Equal(t, s.words("seen", table.At{}), nil)
	}
}
