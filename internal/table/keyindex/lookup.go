package keyindex

import (
	"bytes"
	"context"
	"math"
	"sort"

	"mergeinsert/internal/blob"
)

const (
	// Blocks this close together are read at once, since a call costs more than the bytes between them.
	joinGapBytes = 4 << 10
	maxReadBytes = 128 << 10
	// maxWants bounds the blocks that are planned ahead on each level, for a key with very many rows.
	maxWants = 4096
)

// DamagedError means that a lookup was incomplete: plan again.
type DamagedError struct{ Segment string }

func (e *DamagedError) Error() string { return "index segment " + e.Segment + " is damaged" }

// Lookup passes found each row of a covered file that holds one of the keys, which are distinct, in any order, and
// encoded by package keys. Rows that deletion vectors remove are found too. It uses the calling goroutine, and
// memory in proportion to count. A damaged block gives a *DamagedError, and the index then no longer covers the
// files of that segment.
func (x *Index) Lookup(
	ctx context.Context, count int, key func(i int) []byte, found func(i, file int, row int64) error,
) error {
	search := &search{ctx: ctx, ranker: ranker{integer: x.key.integer}, key: key, found: found}
	search.probes = search.ranker.probes(count, key)
	for _, s := range x.segments {
		if !s.answers() {
			continue
		}
		switch err := search.run(s); {
		case err == nil:
		case search.stopped:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			s.lost.Store(true)
			x.catalog.report(ctx, s.name, err)
			return &DamagedError{Segment: s.name}
		}
	}
	return nil
}

// probes returns the keys in rank order. A ref is the number of its key.
func (r *ranker) probes(count int, key func(i int) []byte) []record {
	probes := make([]record, count)
	for i := range probes {
		rank, tail := r.split(key(i))
		probes[i] = record{rank, uint64(i)}
		if len(tail) > 0 {
			probes[i].ref |= hasTail
		}
	}
	sortRecords(probes, make([]record, count))
	return probes
}

// search walks down a segment one level at a time, so that reads can be joined and overlapped.
type search struct {
	ctx    context.Context
	ranker ranker
	probes []record
	key    func(i int) []byte
	found  func(i, file int, row int64) error
	// stopped is set if the error is found's.
	stopped bool

	segment *segment
	levels  [maxLevels]struct {
		wants  []want
		buffer []byte
		// reached is the end of the last block wanted; in a sound tree the next lies past it.
		reached int64
	}
}

// want is a block to read, for probes[first:end].
type want struct {
	blob.Range
	first, end int
}

func (w want) limit() int64 { return w.Offset + w.Length }

func (s *search) run(in *segment) error {
	first := sort.Search(len(s.probes), func(i int) bool { return s.probes[i].rank >= in.tree.lowest })
	end := sort.Search(len(s.probes), func(i int) bool { return s.probes[i].rank > in.tree.highest })
	if first >= end {
		return nil
	}
	s.segment = in
	for level := range in.tree.height {
		s.levels[level].reached = 0
	}
	if err := s.plan(in.tree.height-1, want{in.tree.root(), first, end}); err != nil {
		return err
	}
	for level := in.tree.height - 1; level >= 0; level-- {
		if err := s.readLevel(level); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) plan(level int, next want) error {
	l := &s.levels[level]
	if next.Offset < l.reached {
		return errDamaged
	}
	l.wants, l.reached = append(l.wants, next), next.limit()
	if len(l.wants) == maxWants {
		return s.readLevel(level)
	}
	return nil
}

// readLevel reads and searches the blocks that are planned on a level.
func (s *search) readLevel(level int) error {
	l := &s.levels[level]
	wants := l.wants
	l.wants = wants[:0]
	s.prefetch(wants)
	for len(wants) > 0 {
		span, n := joined(wants)
		data, err := s.segment.read(&l.buffer, span)
		if err != nil {
			return err
		}
		for _, w := range wants[:n] {
			if err := s.searchBlock(level, w, data[w.Offset-span.Offset:][:w.Length]); err != nil {
				return err
			}
		}
		wants = wants[n:]
	}
	return s.ctx.Err()
}

// joined returns one read for the first n wants.
func joined(wants []want) (span blob.Range, n int) {
	start := wants[0].Offset
	for n = 1; n < len(wants); n++ {
		if wants[n].Offset-wants[n-1].limit() > joinGapBytes || wants[n].limit()-start > maxReadBytes {
			break
		}
	}
	return blob.Range{Offset: start, Length: wants[n-1].limit() - start}, n
}

func (s *search) prefetch(wants []want) {
	prefetcher, ok := s.segment.reader.(blob.Prefetcher)
	if !ok {
		return
	}
	var spans []blob.Range
	for len(wants) > 0 && wants[0].Offset < s.segment.unreadBytes() {
		span, n := joined(wants)
		spans, wants = append(spans, span), wants[n:]
	}
	prefetcher.Prefetch(spans)
}

func (s *search) searchBlock(level int, w want, data []byte) error {
	var b block
	if err := b.parse(data, s.segment.salt+uint64(w.Offset)); err != nil {
		return err
	}
	switch {
	case b.level != level:
		return errDamaged
	case level == 0:
		return s.searchLeaf(&b, s.probes[w.first:w.end])
	}
	return s.planChildren(&b, w)
}

func (s *search) planChildren(b *block, w want) error {
	for i, first := 0, w.first; first < w.end; i++ {
		i = b.ranks.seek(i, b.count, s.probes[first].rank)
		if i == b.count {
			break
		}
		span, err := s.segment.child(b, w.Offset, i)
		if err != nil {
			return err
		}
		last, end := b.ranks.at(i), first
		for end < w.end && s.probes[end].rank <= last {
			end++
		}
		if err := s.plan(b.level-1, want{span, first, end}); err != nil {
			return err
		}
		// Entries of the child's last rank may go on in the next child.
		for first < end && s.probes[first].rank < last {
			first++
		}
	}
	return nil
}

func (s *search) searchLeaf(b *block, probes []record) error {
	at := 0
	for _, probe := range probes {
		// Where probes are dense, the entry is one of the next few.
		if near := min(at+4, b.count-1); b.ranks.at(near) >= probe.rank {
			at = b.ranks.seek(at, near, probe.rank)
		} else {
			at = b.ranks.seek(near+1, b.count, probe.rank)
		}
		for i := at; i < b.count && b.ranks.at(i) == probe.rank; i++ {
			if err := s.compare(b, i, probe); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare reports an entry of the probe's rank if the rest of the key is the same too.
func (s *search) compare(b *block, i int, probe record) error {
	tail, err := b.tail(i)
	if err != nil {
		return err
	}
	number := int(probe.ref &^ hasTail)
	var wanted []byte
	if probe.ref&hasTail != 0 {
		wanted = s.ranker.pack(s.key(number))
	}
	if !bytes.Equal(tail, wanted) {
		return nil
	}
	position := b.positions.at(i)
	if position >= uint64(s.segment.tree.entries) {
		return errDamaged
	}
	if slot, row := s.segment.locate(position); s.segment.serves[slot] != notServed {
		err = s.found(number, s.segment.serves[slot], row)
		s.stopped = err != nil
	}
	return err
}

// What a lookup costs, in nanoseconds. The local figures are from BenchmarkLookup, with the segment in the page cache.
const (
	costPerKey           = 60
	costPerTail          = 150
	costPerKeyPerSegment = 15
	costPerBlock         = 120
	costPerRead          = 800
	costPerByte          = 0.2
	costPerRoundTrip     = 30e6
	costPerRemoteByte    = 3
)

// LookupCost estimates, in nanoseconds of one core, a lookup of so many keys.
func (x *Index) LookupCost(keys int64) float64 {
	cost := float64(keys) * costPerKey
	if !x.key.integer {
		cost += float64(keys) * costPerTail
	}
	for _, s := range x.segments {
		if s.answers() && keys > 0 {
			cost += s.lookupCost(float64(keys), x.remote())
		}
	}
	return cost
}

// lookupCost assumes the worst: that the keys are spread evenly over the segment.
func (s *segment) lookupCost(keys float64, remote bool) float64 {
	cost := keys * costPerKeyPerSegment
	unread, leafBytes := float64(s.unreadBytes()), float64(s.tree.bytes)/float64(max(s.tree.leaves, 1))
	for blocks := float64(s.tree.leaves); blocks > 1; blocks /= fanOut {
		touched := -blocks * math.Expm1(-keys/blocks)
		cost += touched * (costPerBlock + leafBytes*costPerByte)
		// Either each block is read alone, or they lie so close that everything is.
		if !remote {
			cost += min(touched*costPerRead, unread*costPerByte)
		} else if unread > 0 {
			cost += costPerRoundTrip + min(touched*costPerRoundTrip/remoteCallsAtOnce, unread*costPerRemoteByte)
		}
	}
	return cost
}
