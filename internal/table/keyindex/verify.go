package keyindex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/zeebo/xxh3"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/errs"
)

const repairHint = "`mergeinsert index update` replaces it"

// Verify checks every block of every index, and compares the entries with the keys in the data files. It returns a
// line for each thing that is wrong. A file that is not covered is not wrong.
func (c *Catalog) Verify(ctx context.Context) (problems []string, err error) {
	for _, key := range c.listing.definitions(c.table) {
		x := c.open(ctx, key, c.listing)
		found, err := x.verify(ctx)
		x.Close()
		problems = append(problems, found...)
		if err != nil {
			return problems, key.explain(err)
		}
	}
	return problems, cmp.Or(c.listErr, ctx.Err())
}

func (x *Index) verify(ctx context.Context) (problems []string, err error) {
	damaged := func(name string) {
		problems = append(problems, fmt.Sprintf("%s: segment %s is damaged; %s", x.key, name, repairHint))
	}
	for _, each := range x.unusable {
		if errors.Is(each.err, errDamaged) {
			damaged(each.Name)
		} else if !errors.Is(each.err, errStale) {
			return problems, fmt.Errorf("segment %s: %w", each.Name, each.err)
		}
	}
	for _, s := range x.segments {
		digests := make([]uint64, len(s.slots))
		switch err := s.check(ctx, digests); {
		case errors.Is(err, errDamaged):
			damaged(s.name)
		case errors.Is(err, fs.ErrNotExist): // a rival merged it into another
		case err != nil:
			return problems, err
		default:
			wrong, err := x.compareWithData(ctx, s, digests)
			problems = append(problems, wrong...)
			if err != nil {
				return problems, err
			}
		}
	}
	return problems, nil
}

// digest is summed over the entries of a file, so that their order does not matter.
func digest(rank uint64, row int64, tail []byte) uint64 {
	mixed := (rank ^ xxh3.Hash(tail)) * 0x9E3779B97F4A7C15
	mixed = (mixed ^ mixed>>32 + uint64(row)) * 0xBF58476D1CE4E5B9
	return mixed ^ mixed>>29
}

func (x *Index) compareWithData(ctx context.Context, s *segment, digests []uint64) ([]string, error) {
	t, problems := x.key.table, make([]string, len(s.slots))
	encoded := make([]keys.Encoded, t.Pool.Workers())
	err := parallel.Each(ctx, len(encoded), len(s.slots), func(ctx context.Context, worker, slot int) error {
		if s.serves[slot] == notServed {
			return nil
		}
		whole := part{file: t.Files()[s.serves[slot]], count: 1}
		sum, err := x.key.digestFile(ctx, whole, &encoded[worker])
		switch {
		case err != nil && errs.KindOf(err) == errs.Data: // the check of the data files reports it
			return nil
		case err == nil && sum != digests[slot]:
			problems[slot] = fmt.Sprintf("%s: segment %s does not match the keys in %s; "+
				"drop the index and create it again",
				x.key, s.name, whole.file.Path)
		}
		return err
	})
	return slices.DeleteFunc(problems, func(problem string) bool { return problem == "" }), err
}

func (d *definition) digestFile(ctx context.Context, whole part, encoded *keys.Encoded) (sum uint64, err error) {
	file, err := d.table.OpenFile(ctx, whole.file)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	ranker := ranker{integer: d.integer}
	err = d.readKeys(ctx, file, whole, encoded, func(row int64) error {
		for i := range encoded.Len() {
			rank, tail := ranker.split(encoded.Key(i))
			sum += digest(rank, row+int64(i), tail)
		}
		return nil
	})
	return sum, err
}

// checker follows the blocks of a segment through the file.
type checker struct {
	segment *segment
	digests []uint64
	// orphans has, for each level, the blocks whose parent is still to come.
	orphans [maxLevels + 1]entries
	leaf    entries
	entries int64
	rank    uint64
}

// check reads every block, and makes sure that a search would find each entry. digests is nil, or gets a sum for
// each slot.
func (s *segment) check(ctx context.Context, digests []uint64) error {
	c, scanner := checker{segment: s, digests: digests, rank: s.tree.lowest}, s.scan()
	for {
		var b block
		offset := scanner.offset
		err := scanner.next(&b)
		if err == io.EOF {
			return c.checkEnd()
		}
		if err == nil && b.level == 0 {
			err = cmp.Or(c.checkLeaf(&b), ctx.Err())
		} else if err == nil {
			err = c.checkParent(&b)
		}
		if err != nil {
			return err
		}
		orphans := &c.orphans[b.level]
		if len(orphans.ranks) == fanOut {
			return errDamaged
		}
		orphans.ranks = append(orphans.ranks, c.rank)
		orphans.positions = append(orphans.positions, uint64(offset))
		orphans.ends = append(orphans.ends, uint64(scanner.offset-offset))
	}
}

func (c *checker) checkLeaf(b *block) error {
	if err := b.unpack(&c.leaf); err != nil {
		return err
	}
	var start uint64
	for i, rank := range c.leaf.ranks {
		position := c.leaf.positions[i]
		if rank < c.rank || position >= uint64(c.segment.tree.entries) {
			return errDamaged
		}
		if c.digests != nil {
			slot, row := c.segment.locate(position)
			c.digests[slot] += digest(rank, row, c.leaf.tails[start:c.leaf.ends[i]])
		}
		c.rank, start = rank, c.leaf.ends[i]
	}
	c.entries += int64(b.count)
	return nil
}

func (c *checker) checkParent(b *block) error {
	children := &c.orphans[b.level-1]
	if b.count != len(children.ranks) {
		return errDamaged
	}
	for i, rank := range children.ranks {
		if b.ranks.at(i) != rank || b.positions.at(i) != children.positions[i] || b.ends.at(i) != children.ends[i] {
			return errDamaged
		}
	}
	children.reset()
	return nil
}

// checkEnd expects the root, and only the root, to be without a parent.
func (c *checker) checkEnd() error {
	t := &c.segment.tree
	for level, orphans := range c.orphans {
		var want []uint64
		if level == t.height-1 {
			want = []uint64{uint64(t.root().Offset)}
		}
		if !slices.Equal(orphans.positions, want) {
			return errDamaged
		}
	}
	if c.entries != t.entries || c.rank != t.highest {
		return errDamaged
	}
	return nil
}
