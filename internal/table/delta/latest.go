package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

const (
	// shortLog is the version below which listing the whole log is as cheap as any other way.
	shortLog = 100
	// mostProbed is how many commits are looked for after the hinted checkpoint before the hint counts as stale.
	mostProbed = 200
)

func noTable(store blob.Store) error {
	return errs.Usage.Errorf("%w at %s", table.ErrNoTable, store.Location())
}

// findLatest returns the files of the latest version, at a cost that does not grow with the log.
func findLatest(ctx context.Context, store blob.Store) (segment, error) {
	listAll := func() (*listing, error) { return listLog(ctx, store, blob.ListOptions{NamesOnly: true}) }
	if store.Traits().Slow() { // a short log is then known after one round trip
		var cancel func()
		listAll, cancel = listInBackground(ctx, store)
		defer cancel()
	}
	var found *listing
	var err error
	if hint := readHint(ctx, store); hint.version >= shortLog {
		found, err = listFrom(ctx, store, hint)
	}
	if found == nil && err == nil {
		found, err = listAll()
	}
	if err != nil {
		return segment{}, err
	}
	if found.latest() < 0 {
		return segment{}, noTable(store)
	}
	return found.segmentFor(found.latest())
}

func listInBackground(ctx context.Context, store blob.Store) (wait func() (*listing, error), cancel func()) {
	ctx, cancel = context.WithCancel(ctx)
	var found *listing
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = listLog(ctx, store, blob.ListOptions{NamesOnly: true})
		done <- err
	}()
	return func() (*listing, error) {
		err := <-done
		return found, err
	}, cancel
}

// readHint returns the checkpoint that _last_checkpoint names, which need not exist. Any trouble gives version 0.
func readHint(ctx context.Context, store blob.Store) checkpoint {
	const largestHint, mostParts = 4 << 20, 1000
	data, err := blob.ReadFile(ctx, store, hintName, largestHint)
	if err != nil {
		return checkpoint{}
	}
	hint := parseOrNil(string(data))
	version, _ := integerOf(lookup(hint, "version"))
	parts, _ := integerOf(lookup(hint, "parts"))
	hinted := checkpoint{version: version}
	switch named := textOf(lookup(hint, "v2Checkpoint", "path")); {
	case named != "":
		size, _ := integerOf(lookup(hint, "v2Checkpoint", "sizeInBytes"))
		hinted.parts = []logFile{{name: Folder + "/" + path.Base(named), size: size}}
	case parts <= 1 || parts > mostParts:
		hinted.parts = []logFile{{name: checkpointName(version)}}
	default:
		for part := range parts {
			name := fmt.Sprintf("%s.checkpoint.%010d.%010d.parquet", versionPrefix(version), part+1, parts)
			hinted.parts = append(hinted.parts, logFile{name: name})
		}
	}
	return hinted
}

// listFrom returns the log from a hinted checkpoint on, or nil if the hint is of no use.
func listFrom(ctx context.Context, store blob.Store, hint checkpoint) (*listing, error) {
	if !store.Traits().ListsFromName {
		return probeFrom(ctx, store, hint)
	}
	found, err := listLog(ctx, store, blob.ListOptions{After: versionPrefix(hint.version)})
	if err != nil || len(found.checkpoints) == 0 {
		return nil, err
	}
	return found, nil
}

// probeFrom asks for the files after a checkpoint one by one. It leaves anything out of the ordinary, such as a
// commit past the first missing one, to a listing.
func probeFrom(ctx context.Context, store blob.Store, hint checkpoint) (_ *listing, err error) {
	found := &listing{}
	exists := func(name string) bool {
		info, statErr := store.Stat(ctx, name)
		if statErr == nil {
			found.add(info)
		} else if !errors.Is(statErr, fs.ErrNotExist) {
			err = statErr
		}
		return statErr == nil
	}
	for _, part := range hint.parts {
		exists(part.name)
	}
	missing := hint.version
	for missing < hint.version+mostProbed && exists(commitName(missing)) {
		missing++
	}
	if len(found.checkpoints) == 0 || missing == hint.version || missing == hint.version+mostProbed {
		return nil, err
	}
	for _, ahead := range [...]int64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 75, 100, 200} {
		if exists(commitName(missing + ahead)) {
			return nil, err
		}
	}
	return found, err
}
