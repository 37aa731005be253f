package scan

import (
	"cmp"
	"sort"
	"strings"

	"mergeinsert/internal/column/value"
	"mergeinsert/internal/format/parquet"
)

// span is the rows of a file from start up to end.
type span struct{ start, end int64 }

// mayHold reports whether a row group may hold selected rows, by what is in memory.
func (s *Selection) mayHold(group int) bool {
	if s.only != nil {
		rows := s.File.Groups()[group]
		return holdsAny(s.only, rows.Start, rows.Start+rows.Rows)
	}
	return s.where == nil || s.where.MayMatch(s.File.GroupBounds(group))
}

// spans returns the rows of a row group that the bounds of its pages do not rule out.
func (s *Selection) spans(group int) (spans []span, err error) {
	rows := s.File.Groups()[group]
	last := rows.Start + rows.Rows
	if s.where == nil || s.only != nil {
		return []span{{rows.Start, last}}, nil
	}
	groupBounds := s.File.GroupBounds(group)
	loaded := map[string][]parquet.Page{}
	// Columns break their pages at different rows. A verdict holds until the first page that it asked about ends.
	for start, end := rows.Start, last; start < last; start, end = end, last {
		mayMatch := s.where.MayMatch(func(path []string) value.Bounds {
			name := strings.Join(path, "\x00")
			pages, ok := loaded[name]
			if !ok {
				var failure error
				pages, failure = s.File.FieldPages(group, path)
				loaded[name], err = pages, cmp.Or(err, failure)
			}
			i := sort.Search(len(pages), func(i int) bool { return pages[i].Start+pages[i].Rows > start })
			if i == len(pages) {
				return groupBounds(path)
			}
			end = min(end, pages[i].Start+pages[i].Rows)
			return pages[i].Bounds
		})
		switch {
		case err != nil:
			return nil, err
		case !mayMatch:
		case len(spans) > 0 && spans[len(spans)-1].end == start:
			spans[len(spans)-1].end = end
		default:
			spans = append(spans, span{start, end})
		}
	}
	return spans, nil
}
