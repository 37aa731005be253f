package join

import (
	"cmp"
	"context"

	"mergeinsert/internal/base/progress"
	"mergeinsert/internal/base/spill"
	"mergeinsert/internal/column/keys"
	"mergeinsert/pkg/errs"
)

// finisher is one worker of Finish.
type finisher struct {
	join    *Join
	out     output
	lookup  Lookup
	budget  int64
	table   table
	intKeys []byte
}

// deepest is far more than any data needs: each level at least quarters a partition.
const deepest = 32

func (f *finisher) joinPartition(ctx context.Context, from *partitions, id int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t := &f.table
	switch fits, err := f.join.build(t, from, id, f.budget); {
	case err != nil:
		return err
	case !fits:
		return f.repartition(ctx, from, id)
	}
	var r record
	layout := f.join.layout.forTarget()
	err := from.target.Each(id, func(chunk []byte) error {
		for len(chunk) > 0 {
			if layout.headOnly() {
				r.word, r.position = readHead(chunk)
				chunk = chunk[headBytes:]
			} else {
				chunk = layout.read(chunk, &r)
			}
			if index, _ := t.find(hashOf(r.word, 0), &r); index >= 0 {
				t.mark(index)
				f.out.matched(t.entries[index].position, r.position)
			} else {
				f.out.targetOnly(r.position)
			}
		}
		return cmp.Or(f.out.err, ctx.Err())
	})
	from.target.Drop(id)
	if err != nil {
		return err
	}
	return f.conclude(ctx, t)
}

func (f *finisher) repartition(ctx context.Context, from *partitions, id int) error {
	j := f.join
	if from.depth == deepest {
		return errs.Limit.Errorf("the hash join cannot split its keys to fit in memory; raise --mem-pool-size")
	}
	need := j.layout.tableBytes(from.rows[id].Load(), from.source.Bytes(id))
	parts := newPartitions(j.pool, from.depth+1, max(2*need/f.budget, 4), 0)
	defer func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.deeper = j.deeper.Plus(parts.source.Usage()).Plus(parts.target.Usage())
		parts.close()
	}()
	sourceRows, err := scatter(ctx, j.layout, from.source, id, parts, parts.source)
	if err != nil {
		return err
	}
	if _, err := scatter(ctx, j.layout.forTarget(), from.target, id, parts, parts.target); err != nil {
		return err
	}
	for part, rows := range sourceRows {
		parts.rows[part].Store(rows)
		if err := f.joinPartition(ctx, parts, part); err != nil {
			return err
		}
	}
	return nil
}

// scatter moves the records of one side of a partition into smaller ones, and returns how many each got.
func scatter(
	ctx context.Context, l layout, from *spill.Buckets, id int, parts *partitions, to *spill.Buckets,
) ([]int64, error) {
	defer from.Drop(id)
	writer, rows := to.NewWriter(parts.count()), make([]int64, parts.count())
	var r record
	err := from.Each(id, func(chunk []byte) error {
		for len(chunk) > 0 {
			chunk = l.read(chunk, &r)
			part := parts.of(hashOf(r.word, parts.depth))
			rows[part]++
			l.write(writer, part, &r)
		}
		return cmp.Or(writer.Err(), ctx.Err())
	})
	return rows, cmp.Or(err, writer.Flush())
}

// conclude looks up the keys of a table that has been probed, and reports those that matched nothing.
func (f *finisher) conclude(ctx context.Context, t *table) error {
	if f.lookup != nil && len(t.entries) > 0 {
		err := f.lookup(ctx, len(t.entries), f.encodedKeys(t), func(index int, target uint64) error {
			t.mark(index)
			f.out.matched(t.entries[index].position, target)
			return f.out.err
		})
		if err != nil {
			return err
		}
	}
	for index, e := range t.entries {
		if !t.isMatched(index) {
			f.out.sourceOnly(e.position)
		}
	}
	progress.From(ctx).Advance(int64(len(t.entries)))
	return f.out.flush()
}

// concludeDense is conclude for a chunk of the dense array.
func (f *finisher) concludeDense(ctx context.Context, chunk int) error {
	if f.lookup != nil {
		f.join.dense.list(chunk, &f.table)
		return f.conclude(ctx, &f.table)
	}
	progress.From(ctx).Advance(int64(f.join.dense.reportUnmatched(chunk, &f.out)))
	return f.out.flush()
}

func (f *finisher) encodedKeys(t *table) func(index int) []byte {
	if t.layout.keyBytes {
		return t.key
	}
	appendKey := func(to []byte, index int) []byte {
		word := t.entries[index].word
		if !t.layout.paired {
			return keys.AppendInt(to, int64(word))
		}
		second := t.seconds[index]
		return keys.AppendInt(keys.AppendInt(to, int64(word-second*pairFactor)), int64(second))
	}
	width := len(appendKey(nil, 0))
	f.intKeys = emptied(f.intKeys, width*len(t.entries))
	for index := range t.entries {
		f.intKeys = appendKey(f.intKeys, index)
	}
	return func(index int) []byte { return f.intKeys[index*width : (index+1)*width] }
}
