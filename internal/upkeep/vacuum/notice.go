package vacuum

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/pkg/errs"
)

// A restore brings back the very files that a vacuum deletes. So each posts a notice, an empty file, and only then
// looks for the other's: at least one of them sees the other, and neither waits. A restore that sees a vacuum gives up
// if it needs an unneeded file. A vacuum that sees a restore commits a fence, which makes the restore start again.
const (
	noticeFolder        = keyindex.Folder + "/notices"
	ofVacuum, ofRestore = "vacuum", "restore"
)

// notice is named by its kind, by a time in microseconds, which for a vacuum is its cutoff, and by chance.
type notice struct {
	name, kind string
	time       time.Time
}

func post(ctx context.Context, store blob.Store, kind string, at time.Time) (withdraw func(), err error) {
	name := path.Join(noticeFolder, fmt.Sprintf("%s_%d_%s", kind, at.UnixMicro(), rand.Text()))
	withdraw = func() { _ = store.Delete(context.WithoutCancel(ctx), name) } // the next vacuum clears it
	return withdraw, store.Put(ctx, name, strings.NewReader(""))
}

func readNotices(ctx context.Context, store blob.Store) (notices []notice, err error) {
	err = store.List(ctx, noticeFolder, blob.ListOptions{NamesOnly: true}, func(file blob.Info) error {
		kind, rest, _ := strings.Cut(path.Base(file.Name), "_")
		digits, _, _ := strings.Cut(rest, "_")
		if micros, err := strconv.ParseInt(digits, 10, 64); err == nil {
			notices = append(notices, notice{file.Name, kind, time.UnixMicro(micros)})
		}
		return nil
	})
	return notices, err
}

// Spare keeps vacuums from deleting files that a commit on top of latest is about to bring back, until release is
// called, which must be done after an error too. Only then may the caller check that the files are there.
func Spare(ctx context.Context, latest *table.Table, files []*table.File) (release func(), err error) {
	release, err = post(ctx, latest.Store, ofRestore, time.Now())
	if err != nil {
		return release, err
	}
	notices, err := readNotices(ctx, latest.Store)
	if err != nil {
		return release, err
	}
	var cutoff time.Time
	for _, each := range notices {
		if each.kind == ofVacuum && each.time.After(cutoff) {
			cutoff = each.time
		}
	}
	if cutoff.IsZero() {
		return release, nil
	}
	needs, err := readNeeds(ctx, latest, cutoff)
	if err != nil {
		return release, err
	}
	for _, file := range files {
		if name, unneeded := needs.findUnneeded(file); unneeded {
			return release, errs.Data.Errorf("a vacuum is deleting its file %s", name)
		}
	}
	return release, nil
}

// isDiskFull reports whether nothing can be written. A vacuum is then needed most, and no restore can commit.
func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
