package delta

import (
	"testing"

	"mergeinsert/internal/table"
	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/pkg/errs"
)

func FuzzCheckpoint(f *testing.F) {
	seed := newFixture(f, blobtest.NewMemory())
	seed.churn(10)
	whole := seed.read(checkpointName(10))
	f.Add(whole, `{"version":10}`)
	f.Add(whole[:len(whole)-8]+"\xff\xff\xff\x7fPAR1", `{"version":100,"parts":999999999}`)
	f.Fuzz(func(t *testing.T, checkpoint, hint string) {
		log := &fixture{TB: t, store: blobtest.NewMemory(), pool: seed.pool}
		log.put(checkpointName(10), checkpoint)
		log.put(hintName, hint)
		s, err := log.load(table.At{})
		if err == nil && s.Version != 10 {
			t.Fatalf("loaded version %d", s.Version)
		}
		if kind := errs.KindOf(err); err != nil && (checkpoint == whole ||
			kind != errs.Data && kind != errs.Unsupported && kind != errs.Limit) {
			t.Fatalf("%s: %v", kind, err)
		}
	})
}
