// Package vacuum deletes the files of a table that no retained version needs.
package vacuum

import (
	"context"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/reserved"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/formats"
	"mergeinsert/internal/table/keyindex"
	"mergeinsert/internal/table/turns"
)

const (
	// longestMerge is the age past which an uncommitted file cannot belong to a merge that still runs.
	longestMerge = 7 * 24 * time.Hour
	// deletesPerLook is how many files are deleted between two looks at the log, for another engine's restore.
	deletesPerLook     = 64
	concurrentRequests = 16
)

// Report lists, by their names in the store, the files that were deleted or would be, and those that are left
// alone because they are neither logged nor ours.
type Report struct {
	Deleted, Unknown []string
	Bytes            int64
}

// Run vacuums the latest version of a table. It deletes only what a listing of the store shows, so neither a link
// nor a logged path leads it outside.
func Run(ctx context.Context, t *table.Table, retain time.Duration, dryRun bool) (*Report, error) {
	return (&run{table: t, retain: retain, dryRun: dryRun}).vacuum(ctx)
}

func (r *run) vacuum(ctx context.Context) (_ *Report, err error) {
	if err := r.table.Refuses.Vacuum; err != nil {
		return nil, err
	}
	if err := formats.CheckNotShared(ctx, r.table); err != nil {
		return nil, err
	}
	r.cutoff, r.report = time.Now().Add(-r.retain), Report{Deleted: []string{}, Unknown: []string{}}
	r.needs, err = readNeeds(ctx, r.table, r.cutoff)
	if err != nil {
		return nil, err
	}
	// The files of the log go last: they are all that tells another writer's removed files from a user's own.
	steps := []func(context.Context) error{r.survey, r.expireLog, r.deleteFiles, r.sweepIndexes, r.deleteExpiredLog}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return &r.report, nil
}

type run struct {
	table    *table.Table
	retain   time.Duration
	cutoff   time.Time
	dryRun   bool
	erases   bool
	needs    *needs
	unneeded []candidate
	// expired are the files of the log that no retained version needs.
	expired []blob.Info
	report  Report
}

type candidate struct {
	name string
	size int64
	// mayBeCommitted is true for a file that a running merge may have written.
	mayBeCommitted bool
}

// survey sorts the files of the store into the unneeded, the unknown and the rest.
func (r *run) survey(ctx context.Context) error {
	var innerTables []string
	err := r.table.Store.List(ctx, "", blob.ListOptions{Recursive: true, AnyOrder: true}, func(file blob.Info) error {
		segments := strings.Split(file.Name, "/")
		if depth, isOfLog := formats.TableDepth(segments); !isOfLog || depth == 0 {
			r.judge(file)
		} else if root := strings.Join(segments[:depth], "/") + "/"; !slices.Contains(innerTables, root) {
			innerTables = append(innerTables, root)
		}
		return nil
	})
	// The files of a table inside this one have our naming, and are in no log that we read.
	inside := func(name string) bool {
		return slices.ContainsFunc(innerTables, func(root string) bool { return strings.HasPrefix(name, root) })
	}
	r.unneeded = slices.DeleteFunc(r.unneeded, func(file candidate) bool { return inside(file.name) })
	r.report.Unknown = append(slices.DeleteFunc(r.report.Unknown, inside), innerTables...)
	slices.Sort(r.report.Unknown)
	slices.SortFunc(r.unneeded, func(a, b candidate) int { return strings.Compare(a.name, b.name) })
	return err
}

func (r *run) judge(file blob.Info) {
	top, _, _ := strings.Cut(file.Name, "/")
	logged, needed := r.needs.of(file.Name)
	old := !file.Modified.After(r.cutoff)
	switch {
	case needed:
	case keyindex.Owns(file.Name): // the index sweeps its own
	case turns.IsExpired(file.Name):
		r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, false})
	case blob.IsTemporary(file.Name) && !file.Link:
		if old {
			r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, false})
		}
	case isOfState(file.Name) && old && !file.Link:
		r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, time.Since(file.Modified) < longestMerge})
	case top == r.table.Log.Folder(), top == keyindex.Folder:
	case logged && !file.Link:
		r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, false})
	case r.erases:
		r.judgeForErasure(file)
	case isHidden(file.Name):
	case file.Link || r.needs.mayBeAlias(file.Name) ||
		!table.IsOurFile(file.Name) && !r.table.IsOurDeleteFile(file.Name):
		r.report.Unknown = append(r.report.Unknown, file.Name)
	case old:
		r.unneeded = append(r.unneeded, candidate{file.Name, file.Size, time.Since(file.Modified) < longestMerge})
	}
}

// isHidden reports whether a name is one that every reader skips, such as _SUCCESS or the checksums of Hadoop.
func isHidden(name string) bool {
	switch top, rest, _ := strings.Cut(name, "/"); top {
	case reserved.ChangeData, reserved.DeletionVectors, reserved.SparkStaging: // these hold files to vacuum
		return rest == "" || reserved.HasHidden(rest)
	}
	return reserved.HasHidden(name)
}

func (r *run) stillUnneeded(files []candidate) []candidate {
	return slices.DeleteFunc(files, func(file candidate) bool {
		_, needed := r.needs.of(file.name)
		return needed
	})
}

// deleteFiles deletes the unneeded files. Those that need no fence go first, since a full disk has no room for one.
func (r *run) deleteFiles(ctx context.Context) error {
	store := r.table.Store
	progress.From(ctx).Phase("deleting files", int64(len(r.unneeded)))
	if !r.dryRun && len(r.unneeded) > 0 {
		withdraw, err := post(ctx, store, ofVacuum, r.cutoff)
		defer withdraw()
		if err != nil && !isDiskFull(err) {
			return err
		}
	}
	notices, err := readNotices(ctx, store)
	if err != nil {
		return err
	}
	restoring := slices.ContainsFunc(notices, func(n notice) bool { return n.kind == ofRestore })
	var free, fenced []candidate
	for _, file := range r.unneeded {
		if file.mayBeCommitted || restoring {
			fenced = append(fenced, file)
		} else {
			free = append(free, file)
		}
	}
	if err := r.deleteUnneeded(ctx, free); err != nil {
		return err
	}
	if err := r.needs.catchUp(ctx); err != nil {
		return err
	}
	fenced = r.stillUnneeded(fenced)
	if len(fenced) > 0 || restoring {
		if err := r.fence(ctx); err != nil {
			return err
		}
	}
	if err := r.deleteUnneeded(ctx, fenced); err != nil {
		return err
	}
	// The restores are fenced off, and the files of vacuums that retain no less than this one are gone.
	for _, each := range notices {
		if each.kind == ofRestore || each.time.Before(r.cutoff.Truncate(time.Microsecond)) {
			if err := r.delete(ctx, each.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// fence makes sure that no running merge or restore commits an unneeded file from now on.
func (r *run) fence(ctx context.Context) error {
	if r.dryRun {
		return nil
	}
	_, err := table.Retry(ctx, func() (*table.Snapshot, error) {
		latest, err := r.table.Log.Load(ctx, r.table.Pool, table.At{})
		if err != nil {
			return nil, err
		}
		defer latest.Close()
		fence := &table.Commit{Operation: "VACUUM START", Fence: true}
		return r.table.Log.Publish(ctx, r.table.Pool, latest, latest.Definition, fence, nil)
	})
	return err
}

// deleteUnneeded deletes those of the files that no commit since has added.
func (r *run) deleteUnneeded(ctx context.Context, files []candidate) error {
	for some := range slices.Chunk(files, deletesPerLook) {
		progress.From(ctx).Advance(int64(len(some)))
		if err := r.needs.catchUp(ctx); err != nil {
			return err
		}
		some = r.stillUnneeded(some)
		if err := parallel.Each(ctx, concurrentRequests, len(some), func(ctx context.Context, _, i int) error {
			return r.delete(ctx, some[i].name)
		}); err != nil {
			return err
		}
		for _, file := range some {
			r.report.add(file.name, file.size)
		}
	}
	return nil
}

// sweepIndexes judges by the latest version: an index may be on a column that was added while we were deleting.
func (r *run) sweepIndexes(ctx context.Context) error {
	latest, err := r.table.Reopen(ctx, table.At{})
	if err != nil {
		return err
	}
	defer latest.Close()
	segments, err := keyindex.Load(ctx, latest).Sweep(ctx, r.dryRun)
	for _, segment := range segments {
		r.report.add(segment.Name, segment.Size)
	}
	return err
}

// expireLog comes before any file is deleted, as a format may promise that each version that it lists can be read.
func (r *run) expireLog(ctx context.Context) (err error) {
	if !r.erases { // a purge still reads the log, and then forgets all of it
		r.expired, err = r.table.Snapshot.ExpireLog(ctx, r.table.Store, r.table.Pool, r.cutoff, r.dryRun)
	}
	return err
}

func (r *run) deleteExpiredLog(ctx context.Context) error {
	for _, file := range r.expired {
		if err := r.delete(ctx, file.Name); err != nil {
			return err
		}
		r.report.add(file.Name, file.Size)
	}
	return nil
}

func (r *run) delete(ctx context.Context, name string) error {
	if r.dryRun {
		return nil
	}
	return r.table.Store.Delete(ctx, name)
}

func (r *Report) add(name string, size int64) {
	r.Deleted = append(r.Deleted, name)
	r.Bytes += size
}
