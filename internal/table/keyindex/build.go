package keyindex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/blob"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/table"
	"mergeinsert/pkg/errs"
)

// partBytes is how much of a data file makes one task, so that one large file keeps several workers busy.
const partBytes = 16 << 20

// part is the number'th of count equal shares of a file's row groups.
type part struct {
	file          *table.File
	number, count int
}

func partsOf(files []*table.File, workers int) []part {
	var parts []part
	for _, file := range files {
		count := int(min(max(file.Size, 0)/partBytes+1, int64(4*workers)))
		for number := range count {
			parts = append(parts, part{file, number, count})
		}
	}
	return parts
}

// readKeys passes visit the keys of a part, batch by batch, with the row of the first.
func (d *definition) readKeys(
	ctx context.Context, file *table.DataFile, p part, encoded *keys.Encoded, visit func(row int64) error,
) error {
	groups := file.Groups()
	groups = groups[len(groups)*p.number/p.count : len(groups)*(p.number+1)/p.count]
	if len(groups) == 0 {
		return nil
	}
	cursor, err := file.Cursor(d.columns, true)
	if err != nil {
		return err
	}
	defer cursor.Close()
	row, end := groups[0].Start, groups[len(groups)-1].Start+groups[len(groups)-1].Rows
	if err := cursor.SkipTo(row); err != nil {
		return err
	}
	for row < end {
		rows, err := cursor.Next(int(min(end-row, int64(d.table.Pool.BatchRows()))))
		if errors.Is(err, io.EOF) {
			return errs.Data.Errorf("%s has fewer rows than its footer says", p.file.Path)
		} else if err != nil {
			return err
		}
		encoded.Encode(rows.Columns())
		if err := cmp.Or(visit(row), ctx.Err()); err != nil {
			return err
		}
		row += rows.NumRows()
	}
	return nil
}

// builder sorts the keys of some data files.
type builder struct {
	key     *definition
	sorter  *sorter
	advance func(rows int64)

	mu sync.Mutex
	// The log may not know a file's rows, so it gets its slot when it is first opened.
	slots  []slot
	starts map[*table.File]uint64
	total  uint64
}

type buildWorker struct {
	buffer  *runBuffer
	encoded keys.Encoded
}

// build publishes a segment with the keys of these live files, and these aliases.
func (x *Index) build(ctx context.Context, live []int, aliases []alias, advance func(rows int64)) error {
	if len(live)+len(aliases) == 0 {
		return nil
	}
	files := make([]*table.File, len(live))
	for i, file := range live {
		files[i] = x.key.table.Files()[file]
	}
	b := &builder{key: x.key, sorter: newSorter(x.key.table.Pool), advance: advance, starts: map[*table.File]uint64{}}
	defer b.sorter.close()
	if err := b.gather(ctx, files); err != nil {
		return err
	}
	return x.publish(ctx, b.slots, aliases, func(out *treeWriter) error { return b.sorter.drain(ctx, out) })
}

func (b *builder) gather(ctx context.Context, files []*table.File) error {
	parts := partsOf(files, b.key.table.Pool.Workers())
	workers := make([]buildWorker, min(b.key.table.Pool.Workers(), len(parts)))
	for i := range workers {
		workers[i].buffer = b.sorter.newBuffer()
		defer workers[i].buffer.memory.Release()
	}
	err := parallel.Each(ctx, len(workers), len(parts), func(ctx context.Context, worker, task int) error {
		return b.gatherPart(ctx, &workers[worker], parts[task])
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, len(workers), len(workers), func(_ context.Context, _, worker int) error {
		return workers[worker].buffer.flush()
	})
}

func (b *builder) gatherPart(ctx context.Context, w *buildWorker, p part) error {
	file, err := b.key.table.OpenFile(ctx, p.file)
	if err != nil {
		return err
	}
	defer file.Close()
	start := b.startOf(p.file, file.Rows())
	ranker := ranker{integer: b.key.integer}
	return b.key.readKeys(ctx, file, p, &w.encoded, func(row int64) error {
		for i := range w.encoded.Len() {
			rank, tail := ranker.split(w.encoded.Key(i))
			if err := w.buffer.add(rank, start+uint64(row)+uint64(i), tail); err != nil {
				return err
			}
		}
		b.advance(int64(w.encoded.Len()))
		return nil
	})
}

func (b *builder) startOf(file *table.File, rows int64) uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.starts[file]; !known {
		b.starts[file], b.total = b.total, b.total+uint64(rows)
		b.slots = append(b.slots, slot{b.key.identify(file), rows})
	}
	return b.starts[file]
}

// publish writes a segment and takes it into the index.
func (x *Index) publish(ctx context.Context, slots []slot, aliases []alias, fill func(*treeWriter) error) error {
	x.sequence++
	t, name := x.key.table, segmentName(x.key.id, x.sequence)
	about := footer{binding: x.key.binding, version: t.Snapshot.Version, slots: slots, aliases: aliases}
	size, err := writeSegment(ctx, t.Store, name, about, fill)
	if err != nil {
		return err
	}
	published, err := openSegment(ctx, t.Store, blob.Info{Name: name, Size: size})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a rival has merged it already
	} else if err != nil {
		return fmt.Errorf("index segment %s: %w", name, err)
	}
	x.segments = append([]*segment{published}, x.segments...)
	x.bind()
	return nil
}
