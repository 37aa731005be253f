package iceberg

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"mergeinsert/internal/base/budget"
	"mergeinsert/internal/column/batch"
	"mergeinsert/internal/column/keys"
	"mergeinsert/internal/column/rowsort"
	"mergeinsert/internal/column/value"
	"mergeinsert/internal/table"
	"mergeinsert/internal/table/iceberg/manifest"
	"mergeinsert/pkg/memlimit"
)

// If the keys of a list of equality deletes fit in memory, only the data files that are asked for are read. Otherwise
// they are sorted together with the keys of all the files that they apply to, once.

// keySet has the greatest sequence number of the data files from which each key is deleted.
type keySet map[string]int64

// keyCache holds the keys of the lists that were used last.
type keyCache struct {
	memory *memlimit.Reservation
	bytes  int64
	sets   map[*deleteList]keySet
}

var errTooManyKeys = errors.New("the keys do not fit in memory")

func (c *keyCache) clear() {
	c.memory.Release()
	c.bytes, c.sets = 0, nil
}

func (c *keyCache) tryGrow(size, share int64) bool {
	c.bytes += size
	return c.bytes <= share && c.memory.TryGrow(size)
}

func (r *resolver) resolveEquality(ctx context.Context, d *deletes, tail deleteTail) error {
	list := tail.list
	columns, err := r.keyColumnsOf(r.pool, list.equalityIDs)
	if err != nil {
		return err
	}
	if !r.mayDelete(tail.files(), d.file) {
		r.probed[probe{list, d.number}] = true
		return nil
	}
	set, err := r.keySetOf(ctx, columns, list)
	if errors.Is(err, errTooManyKeys) {
		return r.sortAndMatch(ctx, columns, list)
	} else if err != nil {
		return err
	}
	var encoded keys.Encoded
	err = columns.read(ctx, d.file.File, func(parts []arrow.Array, first int64) error {
		encoded.Encode(parts)
		var positions []uint64
		for i := range encoded.Len() {
			if reaches, found := set[string(encoded.Key(i))]; found && reaches >= d.file.sequence {
				positions = append(positions, uint64(first)+uint64(i))
			}
		}
		if positions == nil {
			return nil
		}
		return r.note(d.number, positions...)
	})
	r.probed[probe{list, d.number}] = err == nil
	return err
}

// mayDelete reports whether the statistics let any of these delete files have the key of a row.
func (r *resolver) mayDelete(files []*deleteFile, data dataFile) bool {
	ids, inData := files[0].equalityIDs, metricsIn(data.File)
	types, bounds := make([]manifest.Type, len(ids)), make([]value.Bounds, len(ids))
	for i, id := range ids {
		types[i] = manifest.Type(r.typeOf(id))
		bounds[i] = boundsOf(&inData, int(id), types[i], data.File)
	}
	return slices.ContainsFunc(files, func(file *deleteFile) bool {
		metrics := metricsIn(file.File)
		for i, id := range ids {
			if bounds[i].IsDisjoint(boundsOf(&metrics, int(id), types[i], file.File)) {
				return false
			}
		}
		return true
	})
}

// keySetOf returns errTooManyKeys if the list alone does not fit.
func (r *resolver) keySetOf(ctx context.Context, columns *keyColumns, list *deleteList) (keySet, error) {
	if set, ok := r.keys.sets[list]; ok {
		return set, nil
	}
	hadOthers := len(r.keys.sets) > 0
	set, err := r.readKeySet(ctx, columns, list)
	if err != nil {
		r.keys.clear()
		if hadOthers && errors.Is(err, errTooManyKeys) {
			return r.keySetOf(ctx, columns, list)
		}
		return nil, err
	}
	if r.keys.sets == nil {
		r.keys.sets = map[*deleteList]keySet{}
	}
	r.keys.sets[list] = set
	return set, nil
}

func (r *resolver) readKeySet(ctx context.Context, columns *keyColumns, list *deleteList) (keySet, error) {
	const entryBytes = 64
	set := keySet{}
	var encoded keys.Encoded
	for _, file := range list.files {
		err := columns.read(ctx, file.File, func(parts []arrow.Array, _ int64) error {
			encoded.Encode(parts)
			size := 0
			for i := range encoded.Len() {
				before := len(set)
				set[string(encoded.Key(i))] = file.reaches()
				size += (len(set) - before) * (entryBytes + len(encoded.Key(i)))
			}
			if !r.keys.tryGrow(int64(size), budget.DeletedKeys.Of(r.pool)) {
				return errTooManyKeys
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

// sortAndMatch sorts rows of a key, the number of a data file and a position. A delete has -1 and the sequence number
// that it reaches instead. The deletes are added first and in order, so they come first among equal keys.
func (r *resolver) sortAndMatch(ctx context.Context, columns *keyColumns, list *deleteList) error {
	width, number := len(columns.types), arrow.PrimitiveTypes.Int64
	by := make([]int, width)
	for i := range by {
		by[i] = i
	}
	sorter := rowsort.New(r.pool, "equality deletes", budget.DeletedKeys.Of(r.pool),
		append(slices.Clip(columns.types), number, number), by)
	defer sorter.Close()
	add := func(file *table.File, source int, numberOf func(row int64) int64) error {
		return columns.read(ctx, file, func(parts []arrow.Array, first int64) error {
			numbers := make([]int64, parts[0].Len())
			for i := range numbers {
				numbers[i] = numberOf(first + int64(i))
			}
			sources := batch.Repeat(number, int64(source), len(numbers))
			return sorter.Add(ctx, append(parts, sources, batch.Int64s(numbers)))
		})
	}
	for _, file := range list.files {
		if err := add(file.File, -1, func(int64) int64 { return file.reaches() }); err != nil {
			return err
		}
	}
	for _, d := range r.affected {
		tail := d.tailOf(list)
		if tail == nil || r.probed[probe{list, d.number}] || !r.mayDelete(tail, d.file) {
			continue
		}
		if err := add(d.file.File, d.number, func(row int64) int64 { return row }); err != nil {
			return err
		}
	}
	if err := r.matchSorted(ctx, sorter, width); err != nil {
		return err
	}
	r.noteAllProbed(list)
	return nil
}

func (r *resolver) matchSorted(ctx context.Context, sorter *rowsort.Sorter, width int) error {
	var encoded keys.Encoded
	var deletedKey []byte
	var reaches int64
	return sorter.Each(ctx, func(rows []arrow.Array) error {
		encoded.Encode(rows[:width])
		numbers := arrow.GetValues[int64](rows[width+1].Data(), 1)
		for i, source := range arrow.GetValues[int64](rows[width].Data(), 1) {
			if source < 0 {
				deletedKey, reaches = append(deletedKey[:0], encoded.Key(i)...), numbers[i]
			} else if bytes.Equal(encoded.Key(i), deletedKey) && reaches >= r.affected[source].file.sequence {
				if err := r.note(int(source), uint64(numbers[i])); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
