package keyindex

import (
	"context"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"

	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/keys"
)

const scanBufferBytes = 64 << 10

// scanner reads the blocks of a tree in the order of the file.
type scanner struct {
	from io.ReaderAt
	tree tree
	salt uint64
	// unused is the bytes that were read but not yet parsed. They start at offset, and lie in buffer.
	offset         int64
	buffer, unused []byte
}

// next parses the next block, which is valid until the next call, or returns io.EOF.
func (s *scanner) next(b *block) error {
	if s.offset == s.tree.bytes {
		return io.EOF
	}
	if err := s.need(blockSizeBytes); err != nil {
		return err
	}
	size := int64(binary.LittleEndian.Uint32(s.unused))
	if err := s.need(size); err != nil {
		return err
	}
	data, seed := s.unused[:size], s.salt+uint64(s.offset)
	s.unused, s.offset = s.unused[size:], s.offset+size
	return b.parse(data, seed)
}

func (s *scanner) need(n int64) error {
	left := s.tree.bytes - s.offset
	switch {
	case n > left || n > s.tree.largestBlock:
		return errDamaged
	case n <= int64(len(s.unused)):
		return nil
	}
	s.buffer = keys.Resize(s.buffer, int(min(left, max(scanBufferBytes, s.tree.largestBlock))))
	kept := copy(s.buffer, s.unused)
	s.unused = s.buffer
	return blob.ReadFull(s.from, s.buffer[kept:], s.offset+int64(kept))
}

// scan returns a scanner for the segment.
func (s *segment) scan() scanner {
	if prefetcher, ok := s.reader.(blob.Prefetcher); ok && s.unreadBytes() > 0 {
		prefetcher.Prefetch([]blob.Range{{Length: s.tree.bytes}})
	}
	from := s.reader
	if s.unreadBytes() == 0 {
		from = blob.FromBytes(s.end)
	}
	return scanner{from: from, tree: s.tree, salt: s.salt}
}

// dropped is the position of an entry that a merge leaves out.
const dropped = ^uint64(0)

// input is one of the sorted sequences of a merge.
type input struct {
	scanner
	// move, if set, changes the positions of each leaf.
	move func(positions []uint64) error
	// err is why the input could not be read.
	err error

	leaf      entries
	at        int
	tailStart uint64
}

// nextLeaf returns false at the end, and after an error.
func (in *input) nextLeaf() bool {
	var b block
	err := in.next(&b)
	for err == nil && b.level > 0 {
		err = in.next(&b)
	}
	if err == nil {
		err = b.unpack(&in.leaf)
	}
	if err == nil && in.move != nil {
		err = in.move(in.leaf.positions)
	}
	if err != io.EOF {
		in.err = err
	}
	in.at, in.tailStart = 0, 0
	return err == nil
}

// merge adds the entries of the inputs to out in rank order.
func merge(ctx context.Context, inputs []*input, out *treeWriter) error {
	var active []*input
	for _, in := range inputs {
		if in.nextLeaf() {
			active = append(active, in)
		} else if in.err != nil {
			return in.err
		}
	}
	for len(active) > 0 {
		ended, err := mergeUntilOneEnds(ctx, active, out)
		if err != nil {
			return err
		}
		active = slices.Delete(active, ended, ended+1)
	}
	return nil
}

// mergeUntilOneEnds runs a tournament in which each node keeps the loser of its match.
func mergeUntilOneEnds(ctx context.Context, inputs []*input, out *treeWriter) (ended int, err error) {
	losers := make([]record, len(inputs))
	winner := playOff(inputs, losers, 1).ref
	for {
		in := inputs[winner]
		leaf, at := &in.leaf, in.at
		if position := leaf.positions[at]; position != dropped {
			out.add(leaf.ranks[at], position, leaf.tails[in.tailStart:leaf.ends[at]])
		}
		in.at, in.tailStart = at+1, leaf.ends[at]
		if in.at == len(leaf.ranks) {
			if !in.nextLeaf() {
				return int(winner), in.err
			}
			if out.err != nil {
				return 0, out.err
			}
			if err := ctx.Err(); err != nil {
				return 0, err
			}
		}
		rank := leaf.ranks[in.at]
		for node := (winner + uint64(len(losers))) / 2; node > 0; node /= 2 {
			// Which of the two wins cannot be predicted, so they swap by mask and not by branch.
			loser := &losers[node]
			_, beaten := bits.Sub64(loser.rank, rank, 0)
			ranks, refs := (loser.rank^rank)&-beaten, (loser.ref^winner)&-beaten
			loser.rank, loser.ref, rank, winner = loser.rank^ranks, loser.ref^refs, rank^ranks, winner^refs
		}
	}
}

func playOff(inputs []*input, losers []record, node int) record {
	if i := node - len(inputs); i >= 0 {
		return record{inputs[i].leaf.ranks[inputs[i].at], uint64(i)}
	}
	winner, loser := playOff(inputs, losers, 2*node), playOff(inputs, losers, 2*node+1)
	if loser.rank < winner.rank {
		winner, loser = loser, winner
	}
	losers[node] = loser
	return winner
}
