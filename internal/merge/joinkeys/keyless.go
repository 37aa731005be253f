package joinkeys

import (
	"context"
	"slices"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/merge/planner"
	"mergeinsert/internal/merge/stage"
	"mergeinsert/internal/sql/expr"
	"mergeinsert/internal/table"
)

// selectRows is the stage for a merge without a key, in which every target row is unmatched.
func (s *Stage) selectRows(ctx context.Context, newSink func() *sink) (stage.Report, error) {
	report, err := s.scanKeys(ctx, nil, newSink)
	report.FilesScanned = len(s.access.Scanned)
	if err != nil {
		return report, err
	}
	for _, item := range s.access.Whole {
		deleted, err := s.merge.Table.CountDeleted(ctx, s.access.Files[item])
		if err != nil {
			return report, err
		}
		rows := s.access.Space.Rows(item) - deleted
		report.Count(s.merge.BySource[0].Action, int(rows))
		report.InWholeFiles += rows
	}
	return report, nil
}

// markSelected marks the rows of a batch that a by-source clause changes.
func (s *keyScanner) markSelected(in expr.Input, first uint64, rows []int32) error {
	chosen, err := planner.Choose(s.merge.BySource, in, rows)
	if err != nil {
		return err
	}
	for label, picked := range chosen {
		s.sink.report.Count(s.merge.BySource[label].Action, len(picked))
		for _, row := range picked {
			s.sink.toMarks.Add(first+uint64(row), label)
		}
	}
	return s.sink.toMarks.Err()
}

// keepSelectedPages passes on the rows of a row group, less the pages that one column of the conditions rules out.
func (s *keyScanner) keepSelectedPages(file *table.DataFile, group int, keep func(start, rows int64)) error {
	inGroup := file.GroupBounds(group)
	for _, column := range s.columns {
		pages, err := file.Pages(group, column)
		if err != nil {
			return err
		}
		name, kept := s.merge.Columns.Field(column).Name, pages[:0:0]
		for _, page := range pages {
			inPage := func(path []string) value.Bounds {
				if slices.Equal(path, []string{name}) {
					return page.Bounds
				}
				return inGroup(path)
			}
			if s.access.MayMeetBySource(inPage) {
				kept = append(kept, page)
			}
		}
		if len(kept) < len(pages) {
			for _, page := range kept {
				keep(page.Start, page.Rows)
			}
			return nil
		}
	}
	keep(file.Groups()[group].Start, file.Groups()[group].Rows)
	return nil
}
