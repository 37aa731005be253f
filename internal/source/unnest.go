package source

import (
	"context"
	"fmt"
	"slices"

	"mergeinsert/internal/base/parallel"
	"mergeinsert/internal/column/names"
	"mergeinsert/internal/format/text"
	"mergeinsert/pkg/errs"
)

// unnestAll applies each --unnest to each input: a list gives a row for each element, and a struct a column for each
// field. The result goes into the spool, so that rows keep fixed positions.
func (s *Source) unnestAll(ctx context.Context) error {
	for _, name := range s.options.unnest {
		clear(s.layouts) // or a new layout with the same names would inherit the traits of the lists
		err := parallel.Each(ctx, s.pool.Workers(), len(s.inputs), func(ctx context.Context, _, i int) error {
			return s.unnest(ctx, s.inputs[i], name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) unnest(ctx context.Context, in *input, name string) error {
	if in.isEmpty {
		return nil
	}
	fields := slices.DeleteFunc(slices.Clone(in.layout.fields), func(f field) bool { return f.isFolder })
	at := names.Find(namesOf(fields), name)
	switch content, isText := in.content.(textContent); {
	case at < 0 && !in.hasRows():
		return nil
	case at < 0:
		return errs.Data.Errorf("--unnest: %s has no column %q; %s", in.name, name, names.Hint(namesOf(fields), name))
	case isText:
		return s.unnestText(ctx, in, content.file, fields, at)
	}
	return s.unnestRecords(ctx, in, fields, at)
}

func namesOf(fields []field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.name
	}
	return list
}

// innerName returns the name of the column for a field of an unnested one.
func (s *Source) innerName(ctx context.Context, outer []field, at int, name string) string {
	if taken := names.Find(namesOf(outer), name); taken < 0 || taken == at {
		return name
	}
	longer := outer[at].name + "_" + name
	s.warnOnce(ctx, fmt.Sprintf("the source has a column %q already, so that field of %q is called %q; see --rename",
		name, outer[at].name, longer))
	return longer
}

func (s *Source) unnestText(ctx context.Context, in *input, file *text.File, fields []field, at int) error {
	for _, f := range fields {
		file.Columns = append(file.Columns, text.Column{Name: f.name, Slot: f.slot})
	}
	file, inner, err := file.Unnest(ctx, in.name, at, s.spool)
	if err != nil {
		return err
	}
	for i := len(file.Columns) - inner; i < len(file.Columns); i++ {
		file.Columns[i].Name = s.innerName(ctx, fields, at, file.Columns[i].Name)
	}
	if len(file.Blocks) == 0 { // without an element, the columns are not known
		file.Columns, file.JSON = nil, true
	}
	return s.describeText(in, file)
}
