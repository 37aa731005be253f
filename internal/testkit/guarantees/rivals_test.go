package guarantees

import (
	"slices"
	"strings"
	"testing"

	"mergeinsert/internal/testkit/blobtest"
	"mergeinsert/internal/testkit/datasettest"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/storage"
)

func TestARivalAtEveryCallGivesTheRowsOfASerialOrder(t *testing.T) {
	for _, format := range formats {
		t.Run(string(format), func(t *testing.T) { raceAtEveryCall(t, format) })
	}
}

func raceAtEveryCall(t *testing.T, format storage.TableFormat) {
	upsert, theirs := merge("[2,0,1] [9,0,1]"), merge("[2,0,10] [9,0,10] [50,0,10]")
	sync := merge("[2,0,1] [3,0,1]", deletingOthers)
	once := fromInbox(t, format, "1,0,1", "2,0,1", "70,1,1")
	restore := restoreTo(firstVersion(format))
	for i, c := range []struct {
		name        string
		ours, rival command
	}{
		{"merge, merge", upsert, theirs},
		{"merge, merge that deletes", upsert, sync},
		{"merge that deletes, insert", sync, merge("[50,0,10]")},
		{"merge, compact and vacuum", upsert, inTurn(compact(), vacuum)},
		{"merge, vacuum", upsert, vacuum},
		{"merge, restore", upsert, restore},
		{"inbox, inbox", once(0), once(0)},
		{"inbox, part of the inbox and vacuum", once(0), inTurn(once(1), once(1), vacuum)},
		{"inbox, merge", once(0), theirs},
		{"inbox, inbox and restore", once(0), inTurn(once(1), restore)},
		{"merge, set", upsert, set},
		{"check, append that breaks it", addCheck, appendRows("[7,0,-1]", "")},
		{"append that breaks it, check", appendRows("[7,0,-1]", ""), addCheck},
		{"retype, merge and compact", retypeHits("int32"), inTurn(theirs, compact())},
		{"repartition, append", partitionByHits, appendRows("[7,0,1]", "")},
		{"merge, repartition", upsert, partitionByHits},
		{"append, append", appendRows("[7,0,1]", ""), appendRows("[8,0,1]", "")},
		{"append, vacuum", appendRows("[7,0,1]", ""), vacuum},
		{"replace a range, append", appendRows("[7,1,1]", "p = 1"), appendRows("[8,1,1]", "")},
		{"replace groups, merge", replaceGroups("[7,0,1]"), theirs},
		{"update, merge and compact", doubleHits("id < 10"), inTurn(theirs, compact())},
		{"delete, update and compact", deleteRows("hits > 0"), inTurn(doubleHits("id = 3"), compact())},
		{"delete of whole files, append", deleteRows("p = 1"), appendRows("[8,1,1]", "")},
		{"purge, merge and compact", purge("id = 1"), inTurn(theirs, compact())},
		{"purge, purge", purge("id = 1"), purge("id = 6")},
		{"merge, compact and purge", upsert, inTurn(compact(), purge("id = 1"))},
		{"append, purge", appendRows("[7,0,1]", ""), purge("id = 1")},
		{"compact, merge and vacuum", compact(), inTurn(theirs, vacuum)},
		{"compact, restore", compact(), restore},
		{"restore, merge", restore, theirs},
		{"restore, vacuum", restore, vacuum},
		{"vacuum, merge", vacuum, theirs},
		{"vacuum, restore", vacuum, restore},
		{"verify, merge and vacuum", verify, inTurn(theirs, vacuum)},
		{"index update, merge and vacuum", updateIndex, inTurn(theirs, vacuum)},
	} {
		if !runsOn(format, i, 4) || format != storage.Delta && strings.Contains(c.name, "check") {
			continue // Iceberg has no constraints
		}
		for _, mode := range bothModes {
			modeMatters := strings.HasPrefix(c.name, "merge, merge") || strings.Contains(c.name, "compact")
			if mode == storage.DeletionVectors && !modeMatters {
				continue // the mode makes no difference to the others
			}
			t.Run(c.name+"/"+string(mode), func(t *testing.T) {
				t.Parallel()
				before := after(t, blobtest.NewMemory(), history(layout{format, mode}, 3))
				if strings.HasPrefix(c.name, "index update") {
					loseSegments(t, before)
				}
				serial := []outcome{inOrder(t, before, c.ours, c.rival), inOrder(t, before, c.rival, c.ours)}
				for n := 0; ; n++ {
					disk := before.Clone()
					var rivalErr error
					store := blobtest.BeforeCall(disk, n, func() {
						rivalErr = c.rival(t.Context(), datasettest.On(t, disk))
					})
					ourErr := c.ours(t.Context(), datasettest.On(t, store))
					if !store.Fired() {
						return
					}
					if err := verify(t.Context(), datasettest.On(t, disk)); err != nil {
						t.Fatalf("call %d: %v", n, err)
					}
					rows := contents(t, disk)
					// A purge that comes right after a commit deletes all that could tell Iceberg that it had landed.
					isErased := format != storage.Delta && strings.HasSuffix(c.name, "purge")
					if isErased && errs.KindOf(ourErr) == errs.UnknownOutcome && rows == serial[0].rows {
						ourErr = nil
					}
					if !slices.Contains(serial, outcome{rows, ourErr != nil || rivalErr != nil}) {
						t.Fatalf("call %d: the rows %s, with our error %v and the rival's %v; want one of %+v",
							n, rows, ourErr, rivalErr, serial)
					}
				}
			})
		}
	}
}

type outcome struct {
	rows string
	// refused is set if a command failed, as a restore does after a vacuum.
	refused bool
}

func inOrder(t *testing.T, before *blobtest.Memory, first, second command) outcome {
	disk := after(t, before, first)
	err := second(t.Context(), datasettest.On(t, disk))
	return outcome{contents(t, disk), err != nil}
}
