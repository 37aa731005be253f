package inbox

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/spool"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
	"mergeinsert/pkg/memlimit"
)

// StateName is the state of a table that holds its record of files.
const StateName = "inbox"

const recordFormat = 1

// An entry is a file that the table has had: the hashes of its URL, of its stamp and of its content.
type entry [entryBytes]byte

const entryBytes, idBytes = 32, 16

func newEntry(url, stamp string) (e entry) {
	id := xxh3.HashString128(url).Bytes()
	copy(e[:], id[:])
	binary.BigEndian.PutUint64(e[idBytes:], xxh3.HashString(stamp))
	return e
}

func (e *entry) id() []byte              { return e[:idBytes] }
func (e *entry) stamp() uint64           { return binary.BigEndian.Uint64(e[idBytes:]) }
func (e *entry) digest() uint64          { return binary.BigEndian.Uint64(e[idBytes+8:]) }
func (e *entry) setDigest(digest uint64) { binary.BigEndian.PutUint64(e[idBytes+8:], digest) }

func compareIDs(a, b entry) int { return bytes.Compare(a.id(), b.id()) }

// record is the files that a version of a table has had. They are in segments, each a file of the state with entries
// in the order of their ids. A later segment overrides an earlier one, and is less than half as long.
type record struct {
	state    table.State
	value    recordValue
	spool    *spool.Spool
	segments []blob.Reader
	// probe is where find reads to, so that it allocates nothing.
	probe entry
}

type recordValue struct {
	Format int `json:"format"`
	// Checksums has one for each segment. Damage would otherwise make old files look new.
	Checksums []uint64 `json:"checksums"`
}

// loadRecord reads the segments of a state into a spool, which spills. The result must be closed.
func loadRecord(ctx context.Context, pool *memlimit.Pool, store blob.Store, state table.State) (*record, error) {
	r := &record{state: state, value: recordValue{Format: recordFormat}, spool: spool.New(pool)}
	if err := r.load(ctx, store); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *record) load(ctx context.Context, store blob.Store) error {
	switch err := r.state.Decode(StateName, &r.value); {
	case err != nil:
		return err
	case r.value.Format != recordFormat:
		return errs.Unsupported.Errorf("a later release wrote this dataset's record of files; upgrade to use --once")
	case len(r.value.Checksums) != len(r.state.Files):
		return damaged(table.StateFolder + "/" + StateName)
	}
	for i, file := range r.state.Files {
		if err := r.loadSegment(ctx, store, file, r.value.Checksums[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *record) loadSegment(ctx context.Context, store blob.Store, file table.StateFile, checksum uint64) error {
	stored, err := store.Open(ctx, file.Name, file.Size)
	if err != nil {
		return err
	}
	defer stored.Close() //nolint:errcheck // it was only read
	if remote, ok := stored.(blob.Prefetcher); ok {
		remote.Prefetch([]blob.Range{{Length: file.Size}})
	}
	hash := xxh3.New()
	kept, err := r.spool.Keep(io.TeeReader(io.NewSectionReader(stored, 0, file.Size), hash))
	if err != nil {
		return err
	}
	if hash.Sum64() != checksum {
		return damaged(file.Name)
	}
	r.segments = append(r.segments, kept)
	return nil
}

func damaged(name string) error {
	return errs.Data.Errorf("the dataset's record of the files that it has had is damaged, in %s; "+
		"restore that from a backup", name)
}

func (r *record) close() { r.spool.Close() }

// find returns the latest entry that has the id of this one.
func (r *record) find(wanted entry) (_ entry, found bool, err error) {
	for _, segment := range slices.Backward(r.segments) {
		compare := func(i int) int {
			if err == nil {
				err = blob.ReadFull(segment, r.probe[:], int64(i)*entryBytes)
			}
			return compareIDs(wanted, r.probe)
		}
		count := int(segment.Size() / entryBytes)
		i := sort.Search(count, func(i int) bool { return compare(i) <= 0 })
		found = i < count && compare(i) == 0
		if found || err != nil {
			return r.probe, found, err
		}
	}
	return entry{}, false, nil
}

// add sets the state to the record with more entries. It writes one segment, into which it folds the last few if they
// are not much longer, so an entry is rewritten only each time that its segment grows by half.
func (r *record) add(txn *table.Txn, entries []entry) error {
	slices.SortFunc(entries, compareIDs)
	added := make([]byte, 0, len(entries)*entryBytes)
	for _, e := range entries {
		added = append(added, e[:]...)
	}
	kept, size := len(r.segments), int64(len(added))
	for ; kept > 0 && r.segments[kept-1].Size() <= 2*size; kept-- {
		size += r.segments[kept-1].Size()
	}
	name, file, err := txn.CreateStateFile(StateName, ".files")
	if err != nil {
		return err
	}
	defer file.Abort()
	hash := xxh3.New()
	folded := append(slices.Clone(r.segments[kept:]), blob.FromBytes(added))
	size, err = mergeSegments(io.MultiWriter(file, hash), folded)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	value, err := json.Marshal(recordValue{recordFormat, append(slices.Clone(r.value.Checksums[:kept]), hash.Sum64())})
	if err != nil {
		return err
	}
	files := append(slices.Clone(r.state.Files[:kept]), table.StateFile{Name: name, Size: size})
	txn.SetState(StateName, table.State{Value: value, Files: files})
	return nil
}

// mergeSegments writes the entries of some segments in order. Of those with one id, it keeps the last segment's.
func mergeSegments(to io.Writer, segments []blob.Reader) (size int64, _ error) {
	type cursor struct {
		from *bufio.Reader
		left int64
		head entry
	}
	var cursors []*cursor
	advance := func(c *cursor) (err error) {
		c.left--
		if c.left >= 0 {
			_, err = io.ReadFull(c.from, c.head[:])
		}
		return err
	}
	for _, segment := range slices.Backward(segments) {
		c := &cursor{from: bufio.NewReader(io.NewSectionReader(segment, 0, segment.Size()))}
		c.left, cursors = segment.Size()/entryBytes, append(cursors, c)
		if err := advance(c); err != nil {
			return 0, err
		}
	}
	out := bufio.NewWriterSize(to, 64<<10)
	for {
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.left < 0 })
		if len(cursors) == 0 {
			return size, out.Flush()
		}
		least := slices.MinFunc(cursors, func(a, b *cursor) int { return compareIDs(a.head, b.head) }).head
		if _, err := out.Write(least[:]); err != nil {
			return 0, err
		}
		size += entryBytes
		for _, c := range cursors {
			if compareIDs(c.head, least) != 0 {
				continue
			}
			if err := advance(c); err != nil {
				return 0, err
			}
		}
	}
}
