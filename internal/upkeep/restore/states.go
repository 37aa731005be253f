package restore

import (
	"context"

	"mergeinsert/internal/table"
)

// differingStates returns, as the old version has them, the states in which it differs from the latest.
func differingStates(ctx context.Context, latest, old *table.Table) (map[string]table.State, error) {
	states := map[string]table.State{}
	for name, number := range latest.Snapshot.States { // the log never forgets a name
		if number == old.Snapshot.States[name] {
			continue
		}
		then, err := old.State(ctx, name)
		if err != nil {
			return nil, err
		}
		// A restore is also the way past a state that is damaged.
		if now, err := latest.State(ctx, name); err != nil || !now.Equal(then) {
			states[name] = then
		}
	}
	return states, nil
}

// stateFiles describes the files of states as the log does data files, to be spared and checked with those.
func stateFiles(states map[string]table.State) (files []*table.File) {
	for _, state := range states {
		for _, file := range state.Files {
			files = append(files, &table.File{Path: file.Name, Size: file.Size})
		}
	}
	return files
}
