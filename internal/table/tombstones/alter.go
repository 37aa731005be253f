package tombstones

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"mergeinsert/internal/table"
)

// SaveAltered makes the set part of a commit that changes the columns of its table. Settings has the new names
// already, and origins has an entry for each column of after.
func (s *Set) SaveAltered(
	ctx context.Context, txn *table.Txn, before, after *table.Table, origins []table.Origin,
) error {
	a := alteration{newNames: map[string]string{}}
	for column, origin := range origins {
		if origin.Column < 0 {
			continue
		}
		old, field := before.Schema.Arrow().Field(origin.Column), after.Schema.Arrow().Field(column)
		a.newNames[old.Name] = field.Name
		isKey := slices.Contains(s.Settings.Key, field.Name)
		if isKey {
			a.from.Key = append(a.from.Key, len(a.origins))
		}
		if isKey || s.Settings.History || slices.Contains(s.Settings.Sequence, field.Name) {
			a.from.Fields, a.to.Fields = append(a.from.Fields, old), append(a.to.Fields, field)
			a.origins = append(a.origins, origin)
		}
	}
	a.to.Key = a.from.Key
	for i := range s.Added {
		s.Added[i].Name = a.newNames[s.Added[i].Name]
	}
	s.Added = slices.DeleteFunc(s.Added, func(c AddedColumn) bool { return c.Name == "" })
	old := s.files
	s.files = nil
	for _, f := range old {
		if err := s.alterFile(ctx, txn, before, f, a); err != nil {
			return err
		}
	}
	return s.Save(ctx, after, txn, *s.Settings, a.to)
}

// alteration takes records from one layout to another, which has an origin for each field.
type alteration struct {
	from, to Layout
	origins  []table.Origin
	// newNames lacks the columns that are dropped.
	newNames map[string]string
}

func (s *Set) alterFile(ctx context.Context, txn *table.Txn, t *table.Table, f file, a alteration) error {
	w := s.NewWriter(t, txn, a.to)
	defer w.Close()
	w.file.Written, w.file.Truncates = f.Written, f.Truncates
	err := f.read(ctx, t, a.from, nil, func(columns []arrow.Array) (err error) {
		columns[detailColumn] = a.renameInLists(columns[detailColumn].(*array.Binary))
		for i, origin := range a.origins {
			if origin.Convert == nil {
				continue
			}
			columns[ownColumns+i], err = origin.Convert(columns[ownColumns+i])
			if err != nil {
				return fmt.Errorf("a deleted row that apply still remembers does not fit: %w", err)
			}
		}
		return w.write(columns)
	})
	if err != nil {
		return err
	}
	return w.Finish()
}

func (a alteration) renameInLists(lists *array.Binary) arrow.Array {
	renamed := array.NewBinaryBuilder(memory.DefaultAllocator, arrow.BinaryTypes.Binary)
	var list []byte
	for row := range lists.Len() {
		list = list[:0]
		for name, order := range Columns(lists.Value(row)) {
			if newName, kept := a.newNames[string(name)]; kept {
				list = AppendColumn(list, newName, order)
			}
		}
		renamed.Append(list)
	}
	return renamed.NewArray()
}
