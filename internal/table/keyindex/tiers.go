package keyindex

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"mergeinsert/internal/blob"
)

const (
	minTierSegments, maxTierSegments = 4, 16
	// Work is counted in bytes; an entry costs this much besides those that it takes in the file.
	entryWork = 32
	// baseMergeWork is what even the smallest commit may spend on merging: about ten milliseconds.
	baseMergeWork = 16 << 20
	// minTierWork puts all tiny segments in one tier.
	minTierWork = 32 << 10
)

// mergeBudget bounds the work of merging after a commit of so many rows. It doubles with every few segments past a
// dozen, so that their number stays logarithmic.
func mergeBudget(rows int64, segments int) int64 {
	const workPerRow = 8 * entryWork
	return max(baseMergeWork<<min(max(segments-12, 0)/4, 32), rows*workPerRow)
}

// candidate is a segment as the choice of a merge sees it: the work of reading it all, and the part that is needed.
type candidate struct {
	segment      *segment
	work, needed int64
}

// chooseMerge returns the segments to merge into one, or none.
func chooseMerge(candidates []candidate, budget int64) []candidate {
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.needed, b.needed) })
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.work > budget })
	var chosen []candidate
	for start := 0; start < len(candidates) && chosen == nil; start++ {
		var work, smaller int64
		for i, c := range candidates[start:min(start+maxTierSegments, len(candidates))] {
			work += c.work
			if work > budget {
				break
			}
			// An entry is rewritten only into a segment three times the size, and so only a few times ever.
			size := max(c.needed, minTierWork)
			if i+1 >= minTierSegments && 2*size <= smaller {
				chosen = candidates[start : start+i+1]
			}
			smaller += size
		}
	}
	if chosen != nil {
		return chosen
	}
	mostlyDead := func(c candidate) bool { return c.work > max(2*c.needed, minTierWork) }
	if i := slices.IndexFunc(candidates, mostlyDead); i >= 0 {
		return candidates[i : i+1] // mostly dead
	}
	return nil
}

// needs tells which slots and aliases must be kept.
type needs struct {
	// awaited has the row counts of the live files that are not covered. Such a file may be the successor that a
	// rival has committed, and is about to give an alias.
	awaited map[int64]bool
	version int64
}

func (x *Index) needs() needs {
	n := needs{awaited: map[int64]bool{}, version: x.key.table.Snapshot.Version}
	for _, file := range x.uncovered() {
		n.awaited[x.key.table.Files()[file].Rows()] = true
	}
	return n
}

func (n needs) slot(s *segment, i int) bool {
	return s.serves[i] != notServed || n.awaited[s.slots[i].rows]
}
func (n needs) alias(s *segment, i int) bool { return s.inherited[i] || n.awaited[s.aliases[i].rows] }

// judges reports whether our version of the table is recent enough to say what is dead in a segment.
func (n needs) judges(s *segment) bool { return s.version <= n.version }

// weigh returns a segment as a candidate, and whether anything in it is needed.
func (n needs) weigh(s *segment) (c candidate, alive bool) {
	var rows int64
	for i, each := range s.slots {
		if n.slot(s, i) {
			rows, alive = rows+each.rows, true
		}
	}
	for i := range s.aliases {
		alive = alive || n.alias(s, i)
	}
	work := s.tree.bytes + s.tree.entries*entryWork
	return candidate{s, work, int64(float64(work) * float64(rows) / float64(max(s.tree.entries, 1)))}, alive
}

// mergeTier does one merge, if one is due, and reports whether it did. The inputs are deleted after it.
func (x *Index) mergeTier(ctx context.Context, budget int64) (bool, error) {
	needs := x.needs()
	var candidates []candidate
	for _, s := range x.segments {
		if c, alive := needs.weigh(s); alive && needs.judges(s) {
			candidates = append(candidates, c)
		}
	}
	var merged []*segment
	for _, c := range chooseMerge(candidates, budget) {
		merged = append(merged, c.segment)
	}
	if len(merged) == 0 {
		return false, nil
	}
	slots, aliases, inputs := needs.survivors(merged)
	err := x.publish(ctx, slots, aliases, func(out *treeWriter) error { return merge(ctx, inputs, out) })
	if err == nil {
		return true, x.remove(ctx, merged)
	}
	if i := slices.IndexFunc(inputs, func(in *input) bool { return errors.Is(in.err, errDamaged) }); i >= 0 {
		// Left in place, it would fail every later merge of its tier.
		x.catalog.report(ctx, merged[i].name, errDamaged)
		return false, cmp.Or(x.remove(ctx, merged[i:i+1]), err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil // a rival merged them first
	}
	return false, err
}

// survivors returns what is needed of some segments, and inputs that move their entries to the new slots.
func (n needs) survivors(segments []*segment) (slots []slot, aliases []alias, inputs []*input) {
	var next uint64
	for _, s := range segments {
		starts := make([]uint64, len(s.slots))
		for i, each := range s.slots {
			starts[i] = dropped
			if n.slot(s, i) {
				slots, starts[i], next = append(slots, each), next, next+uint64(each.rows)
			}
		}
		for i, each := range s.aliases {
			if n.alias(s, i) {
				aliases = append(aliases, each)
			}
		}
		inputs = append(inputs, &input{scanner: s.scan(), move: func(positions []uint64) error {
			return s.move(positions, starts)
		}})
	}
	return slots, aliases, inputs
}

// move changes positions for slots that start elsewhere, or are dropped.
func (s *segment) move(positions, starts []uint64) error {
	for i, position := range positions {
		if position >= uint64(s.tree.entries) {
			return errDamaged
		}
		slot, row := s.locate(position)
		positions[i] = starts[slot]
		if starts[slot] != dropped {
			positions[i] += uint64(row)
		}
	}
	return nil
}

// remove takes segments out of the index, and deletes them.
func (x *Index) remove(ctx context.Context, segments []*segment) error {
	files := make([]blob.Info, len(segments))
	for i, s := range segments {
		s.close()
		files[i].Name = s.name
	}
	x.segments = slices.DeleteFunc(x.segments, func(s *segment) bool { return slices.Contains(segments, s) })
	x.bind()
	return x.delete(ctx, files)
}

func (x *Index) delete(ctx context.Context, files []blob.Info) error {
	return x.forEach(ctx, len(files), func(i int) error { return x.key.table.Store.Delete(ctx, files[i].Name) })
}

// dead returns the segments that nobody will need again. One that is damaged or stale stays until every file is
// covered without it, so that its warning keeps asking for the update.
func (x *Index) dead() []blob.Info {
	needs := x.needs()
	var dead []blob.Info
	for _, s := range x.segments {
		if _, alive := needs.weigh(s); !alive && needs.judges(s) {
			dead = append(dead, blob.Info{Name: s.name, Size: s.reader.Size()})
		}
	}
	for _, each := range x.unusable {
		if len(needs.awaited) == 0 && (errors.Is(each.err, errDamaged) || errors.Is(each.err, errStale)) {
			dead = append(dead, each.Info)
		}
	}
	return dead
}

// removeDead is the last use of an index before Close.
func (x *Index) removeDead(ctx context.Context) error {
	dead := x.dead()
	x.Close() // Windows deletes no open file
	x.segments = nil
	return x.delete(ctx, dead)
}
