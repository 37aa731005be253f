package blobtest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/blob"
)

func TestMemoryConforms(t *testing.T) {
	Conformance(t, func(*testing.T) blob.Store { return NewMemory() })
}

func TestFaultyConformsUntilItFails(t *testing.T) {
	Conformance(t, func(*testing.T) blob.Store { return FailCall(NewMemory(), -1, Crash) })
}

func TestCrashLosesWhatIsNotDurable(t *testing.T) {
	memory := NewMemory()
	s := suite{t, t.Context(), memory}
	s.start("open", []byte("x"))
	volatile, err := memory.CreateVolatile(s.ctx, "volatile")
	s.ok(err)
	s.ok(volatile.Close())
	s.write("synced", []byte("x"))
	s.ok(s.start("closed", []byte("x")).Close())
	s.ok(memory.PutIfAbsent(s.ctx, "commit", strings.NewReader("x")))
	if got := memory.CrashClone(nil).Names(); !slices.Equal(got, []string{"commit", "synced"}) {
		t.Errorf("survivors: %q", got)
	}
}

func TestFaults(t *testing.T) {
	for fault, want := range map[Fault][]string{
		FailOnce: {"a", "c"}, LoseReply: {"a", "b", "c"}, Crash: {"a"}, CrashAfter: {"a", "b"},
	} {
		memory := NewMemory()
		store := FailCall(memory, 1, fault)
		var results []error
		for _, name := range []string{"a", "b", "c"} {
			results = append(results, store.PutIfAbsent(t.Context(), name, strings.NewReader("x")))
		}
		secondFailed := results[0] == nil && errors.Is(results[1], ErrInjected) && store.Fired()
		if !slices.Equal(memory.Names(), want) || !secondFailed {
			t.Errorf("fault %d: files %q, results %v", fault, memory.Names(), results)
		}
	}
}
