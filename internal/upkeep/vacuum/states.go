package vacuum

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// addStates takes in the states of the latest version, and those of the versions that were the latest after the
// cutoff: the records that were written since, and the ones that they replaced.
func (n *needs) addStates(ctx context.Context, cutoff time.Time) error {
	if err := n.addCommittedStates(ctx, n.table.Snapshot.States); err != nil {
		return err
	}
	var recent []string
	err := n.table.Store.List(ctx, table.StateFolder, blob.ListOptions{Recursive: true}, func(file blob.Info) error {
		if table.IsStateRecord(file.Name) && file.Modified.After(cutoff) {
			recent = append(recent, file.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	replaced, err := n.addRecords(ctx, recent)
	if err != nil {
		return err
	}
	_, err = n.addRecords(ctx, slices.DeleteFunc(replaced, func(name string) bool {
		_, taken := n.of(name)
		return taken
	}))
	return err
}

// addCommittedStates takes in states that a version has. If one cannot be read, any file of a state may be its.
func (n *needs) addCommittedStates(ctx context.Context, states map[string]int64) error {
	for state, number := range states {
		name := table.StateRecordName(state, number)
		record, err := table.ReadStateRecord(ctx, n.table.Store, name)
		if err != nil && errs.KindOf(err) != errs.Data {
			return err
		}
		if err != nil {
			n.allStates = true
			progress.Warnf(ctx, "nothing is deleted from %s: %v", table.StateFolder, err)
		}
		n.addRecord(name, record)
	}
	return nil
}

// addRecords returns the records that these replaced. It passes over one that is gone, or that a writer left half done.
func (n *needs) addRecords(ctx context.Context, names []string) (replaced []string, _ error) {
	var mu sync.Mutex
	err := parallel.Each(ctx, concurrentRequests, len(names), func(ctx context.Context, _, i int) error {
		record, err := table.ReadStateRecord(ctx, n.table.Store, names[i])
		if err != nil && errs.KindOf(err) != errs.Data {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		n.addRecord(names[i], record)
		if record.Previous != "" {
			replaced = append(replaced, record.Previous)
		}
		return nil
	})
	return replaced, err
}

func (n *needs) addRecord(name string, record table.StateRecord) {
	n.logged[xxh3.HashString128(name)] = true
	for _, file := range record.Files {
		n.logged[xxh3.HashString128(file.Name)] = true
	}
}

func isOfState(name string) bool { return strings.HasPrefix(name, table.StateFolder+"/") }
