package table

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/blob"
	"mergeinsert/pkg/errs"
)

// Txn collects the files of one commit. It is safe for concurrent use.
type Txn struct {
	ctx   context.Context
	table *Table
	// definition is the one that the commit gives the table.
	definition Definition
	dataChange bool
	id         string
	data       *stream
	deletes    DeleteWriter

	mu sync.Mutex
	// created has every name that was taken in the store, and open what is needed to abandon those being written.
	created []string
	open    map[*trackedWriter]struct{}
	outputs map[*output]struct{}
	numbers int
	changes *stream
	// idleChangeWriters are the appenders of the change feed that no call is using.
	idleChangeWriters []*changeWriter
	removed           []*File
	marked            []Marked
	states            map[string]State
	keepsAll          bool // the commit landed, or may have
}

// Marked is the entries of a file before and after a commit that deletes some of its rows.
type Marked struct{ Old, New *File }

// Begin starts a commit. dataChange is false for one that only rearranges rows. The commit of a draft carries its
// definition.
func (t *Table) Begin(ctx context.Context, dataChange bool) *Txn {
	x := &Txn{
		ctx: ctx, table: t, definition: t.Definition, dataChange: dataChange, id: uuid.NewString(),
		open: map[*trackedWriter]struct{}{}, outputs: map[*output]struct{}{}, states: map[string]State{},
	}
	x.data = x.newStream(t.stored, t.DataFolder, dataPrefix)
	if len(t.Clustering) > 0 {
		x.data.sorter = t.NewClusterSorter(budget.PartitionedRows.Of(t.Pool))
	}
	x.deletes = t.NewDeleteWriter(x.create)
	return x
}

// Add adds a file that is in the store already. Abort leaves it there.
func (x *Txn) Add(file *File) { x.data.add(x.nextNumber(), file) }

// Added returns the data files that were finished, in the order in which they were started. It is complete after
// Flush, and leaves out files that only got a deletion vector.
func (x *Txn) Added() []*File { return x.data.finished() }

// Remove removes a whole file.
func (x *Txn) Remove(file *File) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.removed = append(x.removed, file)
}

// SetDeleted gives a file of so many physical rows a new deletion vector, which includes the rows of its old one.
// A file with no row left is removed instead.
func (x *Txn) SetDeleted(file *File, rows int64, deleted *roaring64.Bitmap) error {
	if err := x.checkRemovable(); err != nil {
		return err
	}
	switch count := int64(deleted.GetCardinality()); {
	case count == 0 || count == file.DeletedRows():
		return nil // a commit must not both add and remove one identity
	case count == rows:
		x.Remove(file)
		return nil
	case !x.table.AllowsDeletes:
		return errs.Unsupported.Errorf("the table does not allow deletion vectors; "+
			"first run: mergeinsert set %s --write-mode deletion-vectors", x.table.Store.Location())
	}
	marked, err := x.deletes.Mark(file, rows, deleted)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.marked = append(x.marked, Marked{file, marked})
	return nil
}

// Marked returns the files that get a new deletion vector. It is complete after Flush.
func (x *Txn) Marked() []Marked { return x.marked }

func (x *Txn) checkRemovable() error {
	if !x.dataChange {
		return nil
	}
	return x.table.CheckRemovable()
}

// Flush writes what was buffered, on the pool's workers, and returns how many data files the commit adds and
// removes; one that only gets a deletion vector is neither. Every Appender and Rewriter must be closed first.
func (x *Txn) Flush() (added, removed int, err error) {
	if len(x.removed) > 0 {
		if err := x.checkRemovable(); err != nil {
			return 0, 0, err
		}
	}
	if err := x.flushChanges(); err != nil {
		return 0, 0, err
	}
	if err := x.data.flush(); err != nil {
		return 0, 0, err
	}
	return len(x.Added()), len(x.removed), nil
}

// Commit flushes and publishes (see Log.Publish). about gives the operation, parameters, metrics and txns. It
// returns the table at the new version, which shares the pool reservation of the old one.
func (x *Txn) Commit(about Commit, clashes Clashes) (*Table, error) {
	if _, _, err := x.Flush(); err != nil {
		return nil, err
	}
	if err := x.deletes.Close(); err != nil {
		return nil, err
	}
	t := x.table
	x.addFiles(&about)
	states, err := x.writeStates()
	if err != nil {
		return nil, err
	}
	about.States = states
	x.keepsAll = true // also if Publish panics
	snapshot, err := t.Log.Publish(x.ctx, t.Pool, t.Snapshot, x.definition, &about, clashes)
	if err != nil {
		x.keepsAll = errs.KindOf(err) == errs.UnknownOutcome
		return nil, err
	}
	return (&Table{Store: t.Store, Pool: t.Pool, Log: t.Log, Snapshot: snapshot}).Redefined(snapshot.Definition)
}

func (x *Txn) addFiles(commit *Commit) {
	change := func(file *File) Change {
		return Change{File: file, DataChange: x.dataChange}
	}
	commit.Adds, commit.Removes, commit.ChangeFiles = nil, nil, nil
	for _, file := range x.removed {
		commit.Removes = append(commit.Removes, change(file))
	}
	for _, pair := range x.marked {
		commit.Removes = append(commit.Removes, change(pair.Old))
		commit.Adds = append(commit.Adds, change(pair.New))
	}
	for _, file := range x.Added() {
		commit.Adds = append(commit.Adds, change(file))
	}
	if x.changes != nil {
		commit.ChangeFiles = x.changes.finished()
	}
}

// Abort frees everything, and deletes the files that were written, even if the context is cancelled. It deletes
// nothing after a commit that landed or may have landed, so it can always be deferred.
func (x *Txn) Abort() {
	x.data.release()
	if x.changes != nil {
		x.changes.release()
	}
	x.mu.Lock()
	created, open, outputs := x.created, slices.Collect(maps.Keys(x.open)), slices.Collect(maps.Keys(x.outputs))
	x.created, x.idleChangeWriters = nil, nil
	x.mu.Unlock()
	for _, output := range outputs {
		output.release()
	}
	if x.keepsAll {
		return
	}
	for _, writer := range open {
		writer.Abort()
	}
	x.deleteAll(created)
}

func (x *Txn) deleteAll(names []string) {
	const (
		concurrentDeletes = 16
		mostFailures      = 8 // a store that is down would make each attempt wait
	)
	var failures atomic.Int64
	ctx := context.WithoutCancel(x.ctx)
	_ = parallel.Each(ctx, concurrentDeletes, len(names), func(ctx context.Context, _, i int) error {
		err := x.table.Store.Delete(ctx, names[i])
		if err == nil {
			return nil
		}
		count := failures.Add(1)
		if count == 1 {
			progress.Warnf(ctx, "could not remove the unused file %s (%v); vacuum will", names[i], err)
		}
		if count < mostFailures {
			return nil
		}
		return err
	})
}

func (x *Txn) nextNumber() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.numbers++
	return x.numbers - 1
}

// create starts a file that Abort will remove.
func (x *Txn) create(name string) (blob.Writer, error) {
	out, err := x.table.Store.Create(x.ctx, name)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.created = append(x.created, name) // a failure may leave its folders behind
	if err != nil {
		return nil, err
	}
	tracked := &trackedWriter{out, x}
	x.open[tracked] = struct{}{}
	return tracked, nil
}

// trackedWriter tells its commit when it needs no aborting any more.
type trackedWriter struct {
	blob.Writer
	txn *Txn
}

func (w *trackedWriter) Close() error {
	if err := w.Writer.Close(); err != nil {
		return err
	}
	w.forget()
	return nil
}

func (w *trackedWriter) Abort() {
	w.Writer.Abort()
	w.forget()
}

func (w *trackedWriter) forget() {
	w.txn.mu.Lock()
	defer w.txn.mu.Unlock()
	delete(w.txn.open, w)
}
