// Package inbox finds the files of a source that a table has not had, and records them with the commit that takes
// them. A file is known by its URL. It is new again once its content differs from that on record.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/blob/stores"
	"mergeinsert/internal/source"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
	"mergeinsert/pkg/plan"
)

// Place is where an inbox is, and for which table.
type Place struct {
	Source  plan.Source
	Options plan.Inbox
	// ByName takes the files in the order of their names, rather than of their times.
	ByName bool
	// Opener opens the source, and has a meter. Store holds the table.
	Opener stores.Opener
	Store  blob.Store
	Pool   *memlimit.Pool
}

// Inbox is one listing of a source, compared with one version of a table's record. It must be closed.
type Inbox struct {
	place  Place
	record *record
	// waiting has the new files that are neither passed over nor set aside, oldest first.
	waiting []*file
	// passed has the files that are worth recording, but bring no rows.
	passed []entry

	// Seen counts the files that the table has had, and Unready the new ones that are left until they are at rest.
	Seen, Unready int
	// Unreadable are the new files that were set aside.
	Unreadable []Failure
}

// Failure is a file that cannot be read.
type Failure struct {
	*source.Listed
	Err error
}

// file is a listed file that may be new.
type file struct {
	*source.Listed
	entry entry
	// recorded is the digest on record, if the table has had a file of this URL.
	recorded   *uint64
	isDigested bool
}

// Open lists a source, and finds the files that are not in a state, which is that of StateName.
func Open(ctx context.Context, place Place, state table.State) (*Inbox, error) {
	record, err := loadRecord(ctx, place.Pool, place.Store, state)
	if err != nil {
		return nil, err
	}
	b := &Inbox{place: place, record: record}
	if err := b.list(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close frees the record.
func (b *Inbox) Close() { b.record.close() }

// IsFor reports whether the inbox was opened with this state.
func (b *Inbox) IsFor(state table.State) bool { return b.record.state.Equal(state) }

// Waiting counts the new files that are ready.
func (b *Inbox) Waiting() int { return len(b.waiting) }

func (b *Inbox) list(ctx context.Context) error {
	p := b.place
	filter, err := newFilter(p.Options.Include)
	if err != nil {
		return err
	}
	now := time.Now()
	found, err := source.List(ctx, p.Pool, p.Opener, p.Source, func(listed *source.Listed) (bool, error) {
		if !filter.admits(listed) {
			return false, nil
		}
		e := newEntry(listed.URL, listed.Stamp)
		switch old, known, err := b.record.find(e); {
		case err != nil:
			return false, err
		case known && listed.Stamp != "" && old.stamp() == e.stamp():
			b.Seen++
			return false, nil
		case p.Options.MinAge > 0 && now.Sub(listed.Modified) < p.Options.MinAge:
			b.Unready++
			return false, nil
		}
		return true, nil
	}, p.Store.Location())
	if err != nil {
		return err
	}
	if err := b.enqueue(found); err != nil {
		return err
	}
	// A file that was only touched, or copied over itself, has a new stamp but is not new.
	return b.digest(ctx, slices.DeleteFunc(slices.Clone(b.waiting), func(f *file) bool { return f.recorded == nil }))
}

// enqueue puts the files in order, each once, however many arguments have named it.
func (b *Inbox) enqueue(found []*source.Listed) error {
	stamps := make(map[string]string, len(found))
	for _, listed := range found {
		if stamp, twice := stamps[listed.URL]; twice && stamp != listed.Stamp {
			return errs.Data.Errorf("the sources have %s twice, with different contents; --once needs it named once",
				listed.Name)
		} else if twice {
			continue
		}
		stamps[listed.URL] = listed.Stamp
		f := &file{Listed: listed, entry: newEntry(listed.URL, listed.Stamp)}
		old, known, err := b.record.find(f.entry)
		if err != nil {
			return err
		}
		if known {
			f.recorded = new(old.digest())
		}
		b.waiting = append(b.waiting, f)
	}
	slices.SortFunc(b.waiting, func(x, y *file) int {
		if b.place.ByName {
			return strings.Compare(x.URL, y.URL)
		}
		return cmp.Or(x.Modified.Compare(y.Modified), strings.Compare(x.URL, y.URL))
	})
	return nil
}

// Next returns the oldest files that are waiting, and at most so many.
func (b *Inbox) Next(ctx context.Context, most int) ([]*source.Listed, error) {
	for {
		files := b.waiting[:min(most, len(b.waiting))]
		undigested := slices.DeleteFunc(slices.Clone(files), func(f *file) bool { return f.isDigested })
		if len(undigested) == 0 {
			next := make([]*source.Listed, len(files))
			for i, f := range files {
				next[i] = f.Listed
			}
			return next, nil
		}
		if err := b.digest(ctx, undigested); err != nil {
			return nil, err
		}
	}
}

// digest hashes the content of some waiting files. Those that turn out to be on record, or to be unreadable, stop
// waiting.
func (b *Inbox) digest(ctx context.Context, files []*file) error {
	failures := make([]error, len(files))
	err := parallel.Each(ctx, b.place.Pool.Workers(), len(files), func(ctx context.Context, _, i int) error {
		digest, err := files[i].Digest(ctx, b.place.Opener.Meter)
		files[i].entry.setDigest(digest)
		files[i].isDigested, failures[i] = err == nil, err
		return nil
	})
	if err != nil {
		return err
	}
	gone := map[*file]bool{}
	for i, f := range files {
		switch {
		case failures[i] == nil && f.recorded != nil && *f.recorded == f.entry.digest():
			b.Seen++
			b.passed = append(b.passed, f.entry) // with its new stamp, it need not be read again
		case failures[i] == nil:
			continue
		case f.HasChanged(ctx):
			b.postpone(ctx, f)
		case isFaultOfFile(failures[i]):
			b.Unreadable = append(b.Unreadable, Failure{f.Listed, failures[i]})
		default:
			return failures[i]
		}
		gone[f] = true
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(f *file) bool { return gone[f] })
	return nil
}

func (b *Inbox) postpone(ctx context.Context, f *file) {
	b.Unready++
	progress.Warnf(ctx, "%s changed while it was being read, so it is left for the next run; "+
		"--min-age waits until a file is at rest", f.Name)
}

// isFaultOfFile tells an error that is about one file from a failure of its store or of this process.
func isFaultOfFile(err error) bool {
	kind := errs.KindOf(err)
	return kind == errs.Data || kind == errs.Unsupported || errors.Is(err, fs.ErrPermission)
}

// PassOver is for the first files that Next returned, if they have no rows. They are recorded if a commit follows.
func (b *Inbox) PassOver(count int) {
	for _, f := range b.waiting[:count] {
		b.passed = append(b.passed, f.entry)
	}
	b.waiting = b.waiting[count:]
}

// Screen is for the first files that Next returned, after a merge of them has failed. It reads each alone, takes out
// those that have changed or cannot be read, and reports whether there were any. An error that blames a line is about
// a row, and takes no file out unless --rejects could not set it aside.
// Only the files for which isSuspect is true are read.
func (b *Inbox) Screen(ctx context.Context, count int, failure error, isSuspect func(name string) bool) bool {
	gone := map[*file]bool{}
	for _, f := range b.waiting[:count] {
		var err error
		if source.IsUnparsed(failure, f.Name) { // as plain rows, the events of other tables would make it look sound
			err = failure
		} else if isSuspect(f.Name) {
			err = b.read(ctx, f)
		}
		switch {
		case ctx.Err() != nil:
			return false
		case f.HasChanged(ctx):
			b.postpone(ctx, f)
		case err != nil && isFaultOfFile(err) && (errs.LocationOf(err).Line == 0 || b.place.Source.Rejects != ""):
			b.Unreadable = append(b.Unreadable, Failure{f.Listed, err})
		default:
			continue
		}
		gone[f] = true
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(f *file) bool { return gone[f] })
	return len(gone) > 0
}

func (b *Inbox) read(ctx context.Context, f *file) error {
	p := b.place
	alone, err := source.Reading{}.OpenListed(ctx, p.Pool, p.Opener, p.Source, []*source.Listed{f.Listed})
	if err != nil {
		return err
	}
	defer alone.Close()
	return alone.CheckReadable(ctx)
}

// Record makes a commit remember the first files that Next returned, and those that were passed over.
func (b *Inbox) Record(txn *table.Txn, count int) error {
	entries := slices.Clone(b.passed)
	for _, f := range b.waiting[:count] {
		entries = append(entries, f.entry)
	}
	return b.record.add(txn, entries)
}
