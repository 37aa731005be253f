package delta

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"testing"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/must"
	"mergeinsert/pkg/errs"
)

func TestLoserGoesOnTopUnlessItClashes(t *testing.T) {
	for name, c := range map[string]struct {
		winner   func(f *fixture) *Commit
		conflict bool
	}{
		"other files": {func(f *fixture) *Commit {
			return commitOf(table.Commit{Removes: changes(f.head.Files[1]), Txns: map[string]int64{"b": 1}})
		}, false},
		"same file": {func(f *fixture) *Commit {
			return commitOf(table.Commit{Removes: changes(f.head.Files[0])})
		}, true},
		"same txn": {func(*fixture) *Commit { return commitOf(table.Commit{Txns: map[string]int64{"a": 1}}) }, true},
		"metadata": {func(f *fixture) *Commit { return &Commit{Metadata: &f.head.Metadata} }, true},
		"protocol": {func(f *fixture) *Commit { return &Commit{Protocol: &f.head.Protocol} }, true},
		"fence":    {func(*fixture) *Commit { return commitOf(table.Commit{Fence: true}) }, true},
		"callback": {func(*fixture) *Commit { return commitOf(table.Commit{Operation: "CLASH"}) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, blobtest.NewMemory())
			f.churn(2)
			base := f.head
			f.commit(commitOf(table.Commit{Adds: changes(f.file(50))}))
			f.commit(c.winner(f))
			ours := commitOf(table.Commit{
				Adds: changes(f.file(60)), Removes: changes(base.Files[0]), Txns: map[string]int64{"a": 1},
			})
			next, err := Publish(t.Context(), f.store, f.pool, base, ours, func(w *table.Commit) (bool, error) {
				return w.Operation == "CLASH", nil
			})
			if errors.Is(err, table.ErrConflict) != c.conflict || (err == nil) == c.conflict {
				t.Fatal(err)
			}
			if err == nil {
				f.head = next
			}
			f.checkLoadsHead()
		})
	}
}

func TestRacingWritersAllLand(t *testing.T) {
	onBothKinds(t, func(t *testing.T, store blob.Store) {
		f := newFixture(t, store, PropertyInCommitTimestamps, "true")
		var writers sync.WaitGroup
		for writer := range 8 {
			writers.Go(func() {
				head := f.head
				for i := range 6 {
					head = must.Get(f.publish(head, commitOf(table.Commit{Adds: changes(f.file(writer*10 + i))})))
				}
			})
		}
		writers.Wait()
		if s := must.Get(f.load(table.At{})); s.Version != 48 || len(s.Files) != 48 {
			t.Errorf("version %d with %d files", s.Version, len(s.Files))
		}
		history := must.Get(Log{store}.History(t.Context(), 0))
		for i, older := range history[1:] {
			if !older.Timestamp.Before(history[i].Timestamp) {
				t.Errorf("version %d is not before the next", older.Version)
			}
		}
	})
}

// Whichever call fails, and however, the outcome that Publish reports is the true one.
func TestOutcomeUnderFaults(t *testing.T) {
	seed := newFixture(t, blobtest.NewMemory())
	seed.churn(9)
	for _, remote := range []bool{false, true} {
		for _, fault := range []blobtest.Fault{
			blobtest.FailOnce, blobtest.LoseReply, blobtest.Crash, blobtest.CrashAfter,
		} {
			for n, fired := 0, true; fired; n++ {
				disk := seed.store.(*blobtest.Memory).Clone()
				faulty := blobtest.FailCall(disk, n, fault)
				var store blob.Store = faulty
				if remote {
					store = blobtest.AsRemote(faulty)
				}
				_, err := Publish(t.Context(), store, seed.pool, seed.head,
					commitOf(table.Commit{Adds: changes(seed.file(99))}), nil)
				fired = faulty.Fired()
				version := must.Get(Load(t.Context(), disk.CrashClone(nil), seed.pool, table.At{})).Version
				unknown := err != nil && errs.KindOf(err) == errs.UnknownOutcome
				if unknown && (fault == blobtest.FailOnce || fault == blobtest.LoseReply) ||
					!unknown && (err == nil) != (version == 10) || version > 10 {
					t.Fatalf("remote %t, fault %v at call %d: version %d, but %v", remote, fault, n, version, err)
				}
			}
		}
	}
}

// meddling runs a function in place of each PutIfAbsent.
type meddling struct {
	blob.Store
	instead func(put func() error) error
}

func (m meddling) PutIfAbsent(ctx context.Context, name string, data io.ReadSeeker) error {
	return m.instead(func() error { return m.Store.PutIfAbsent(ctx, name, data) })
}

func TestOwnCommitIsRecognisedAfterCancellation(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	ctx, cancel := context.WithCancel(t.Context())
	repeated := meddling{f.store, func(put func() error) error {
		cancel()
		return errors.Join(put(), fs.ErrExist)
	}}
	f.head = must.Get(Publish(ctx, blobtest.AsRemote(repeated), f.pool, f.head,
		commitOf(table.Commit{Adds: changes(f.file(1))}), nil))
	f.checkLoadsHead()
	if _, err := Publish(ctx, f.store, f.pool, f.head, &Commit{}, nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestPutThatMayStillArriveIsUnknown(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory())
	for cause, kind := range map[error]errs.Kind{
		errors.New("timeout"): errs.UnknownOutcome, fs.ErrPermission: errs.IO,
	} {
		_, err := Publish(t.Context(), blobtest.AsRemote(meddling{f.store, func(func() error) error { return cause }}),
			f.pool, f.head, &Commit{}, nil)
		must.Fail(t, err, kind, cause.Error())
	}
}

func TestNoCommitIntoAnExpiredStretchOfTheLog(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), "delta.logRetentionDuration", "interval 0 seconds")
	f.churn(2)
	slow := f.head
	f.churn(11)
	for _, file := range must.Get(f.head.ExpireLog(t.Context(), f.store, f.pool, time.Now(), false)) {
		f.remove(file.Name)
	}
	_, err := f.publish(slow, commitOf(table.Commit{Adds: changes(f.file(99))}))
	must.Fail(t, err, errs.Conflict, "expired")
}

func TestNoCommitIntoAReplacedDataset(t *testing.T) {
	for _, remadeUpTo := range []int64{-1, 0, 2, 3} {
		onBothKinds(t, func(t *testing.T, store blob.Store) {
			old := newFixture(t, store)
			old.churn(2)
			slow := must.Get(old.load(table.At{}))
			slow.seen = slow.seen.Add(-trustedFor)
			for version := range int64(3) {
				old.remove(commitName(version))
			}
			time.Sleep(20 * time.Millisecond)
			if remadeUpTo >= 0 { // past the step of any clock
				newFixture(t, store).churn(remadeUpTo)
			}
			_, err := old.publish(slow, commitOf(table.Commit{Adds: changes(old.file(99))}))
			must.Fail(t, err, errs.Conflict, "replaced")
		})
	}
}

func TestAppendOnly(t *testing.T) {
	f := newFixture(t, blobtest.NewMemory(), PropertyAppendOnly, "true")
	f.churn(1)
	_, err := f.publish(f.head, commitOf(table.Commit{Removes: changes(f.head.Files[0])}))
	must.Fail(t, err, errs.Data, "append-only")
	f.commit(commitOf(table.Commit{
		Removes: []table.Change{{File: f.head.Files[0]}}, Adds: []table.Change{{File: f.file(5)}},
	}))
}
